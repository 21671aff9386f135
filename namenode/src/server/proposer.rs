//! Group commit: the commands that arrive while one entry is being synced share the next.

use std::sync::Arc;

use tokio::sync::{mpsc, oneshot};
use wire::{Result, Timestamp};

use super::{Server, raft_failed};
use crate::namespace::{Command, Outcome};
use crate::raft::Batch;

pub const QUEUE: usize = 4_096;
const BATCH_COMMANDS: usize = 512;
const BATCH_BYTES: usize = 1 << 20;

pub struct Proposal {
    command: Command,
    bytes: usize,
    reply: oneshot::Sender<Result<Outcome>>,
}

impl Server {
    /// Resolves once the command is durable on most namenodes and has been applied here.
    pub(super) async fn propose(&self, command: Command) -> Result<Outcome> {
        let (reply, outcome) = oneshot::channel();
        let size = postcard::serialize_with_flavor(&command, postcard::ser_flavors::Size::default());
        let proposal = Proposal { bytes: size.expect("plain data can be encoded"), command, reply };
        self.proposals.send(proposal).await.map_err(|_| self.not_leader())?;
        outcome.await.map_err(|_| self.not_leader())?
    }

    pub(super) async fn propose_batches(self: Arc<Self>, mut queue: mpsc::Receiver<Proposal>) -> Result<()> {
        while let Some(first) = queue.recv().await {
            let (mut commands, mut replies, mut bytes) = (vec![first.command], vec![first.reply], first.bytes);
            while commands.len() < BATCH_COMMANDS && bytes < BATCH_BYTES {
                let Ok(next) = queue.try_recv() else { break };
                bytes += next.bytes;
                commands.push(next.command);
                replies.push(next.reply);
            }
            // Dropping the replies sends the callers to look for the leader. They may safely ask it again.
            tokio::select! {
                biased;
                written = self.raft.client_write(Batch { time: Timestamp::now(), commands }) => match written {
                    Ok(written) => replies.into_iter().zip(written.data).for_each(|(reply, outcome)| drop(reply.send(outcome))),
                    Err(error) => error.into_fatal().map_or(Ok(()), |fatal| Err(raft_failed(fatal)))?,
                },
                () = self.cut_off() => {}
            }
        }
        Ok(())
    }
}
