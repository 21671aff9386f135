//! Sends one block down a chain of datanodes, and down another whenever a node fails.
//!
//! Every packet is kept until the whole chain has it. After a failure the namenode gives the block a new generation
//! and fills the chain up again, and sending resumes from the last acknowledged byte.

use std::collections::VecDeque;

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, mpsc, oneshot};
use wire::data::{Ack, ChainFailure, Step, WriteBlock};
use wire::namenode::{AddBlock, Block, Pipeline, Placement, RecoverBlock, StoredBlock};
use wire::{Error, Generation, NodeId, Result, WriteId};

use crate::Client;
use crate::suspects::backoff;

/// How often nodes that failed get another chance when there are no others, which takes about ten seconds.
const ROUNDS: u32 = 8;
/// Failures in a row after which the fault is unlikely to lie with the nodes.
const MAX_FAILURES: u32 = 40;

pub(super) struct Command {
    pub step: Step,
    /// The packet's share of the writer's memory.
    pub _permit: Option<OwnedSemaphorePermit>,
    pub synced: Option<oneshot::Sender<StoredBlock>>,
}

struct BlockSender {
    client: Client,
    write: WriteId,
    pipeline: Pipeline,
    commands: mpsc::UnboundedReceiver<Command>,
    unacknowledged: Mutex<VecDeque<Command>>,
    progress: Progress,
    /// The nodes that have failed this block.
    avoid: Vec<NodeId>,
}

/// The state of things at the last acknowledgement.
struct Progress {
    length: u64,
    /// Zero until the first acknowledgement.
    generation: Generation,
    /// Only these are sure to hold the first `length` bytes. A node that joined later may have an older version.
    holders: Vec<NodeId>,
    failures: u32,
    rounds: u32,
}

/// Carries out `commands` up to the close, in a new block unless `pipeline` names one.
pub(super) async fn send_block(
    client: Client,
    write: WriteId,
    pipeline: Option<Pipeline>,
    commands: mpsc::UnboundedReceiver<Command>,
) -> Result<StoredBlock> {
    let pipeline = match pipeline {
        Some(pipeline) => pipeline,
        None => client.change(AddBlock { write, placement: placement(&client) }).await?,
    };
    let progress = Progress::at(pipeline.block.length, &pipeline, pipeline.holders);
    let (unacknowledged, avoid) = (Mutex::default(), Vec::new());
    let mut sender = BlockSender { client, write, pipeline, commands, unacknowledged, progress, avoid };
    loop {
        match sender.attempt().await {
            Ok(stored) => return Ok(stored),
            Err(failure) => sender.recover(failure).await?,
        }
    }
}

/// Where a new block should go: away from the nodes that failed lately, unless there are no others.
pub(super) fn placement(client: &Client) -> Placement {
    Placement { near: client.near(), avoid: client.suspects.current() }
}

impl Progress {
    fn at(length: u64, pipeline: &Pipeline, holders: usize) -> Self {
        let holders = pipeline.nodes.iter().take(holders).map(|node| node.id).collect();
        Self { length, generation: Generation(0), holders, failures: 0, rounds: 0 }
    }
}

impl BlockSender {
    async fn attempt(&mut self) -> Result<StoredBlock, ChainFailure> {
        let Self { client, pipeline, commands, unacknowledged, progress, .. } = self;
        let request = WriteBlock {
            block: pipeline.block.id,
            capability: pipeline.capability,
            offset: progress.length,
            since: progress.generation,
            holders: pipeline.nodes.iter().take(pipeline.holders).cloned().collect(),
            chain: pipeline.nodes.clone(),
        };
        let (mut sender, mut receiver) = request.open(client.endpoint()).await?;
        let replay: Vec<Step> = unacknowledged.lock().iter().map(|command| command.step.clone()).collect();
        let sending = async {
            for step in replay {
                sender.send(&step).await;
            }
            while let Some(command) = commands.recv().await {
                let step = command.step.clone();
                unacknowledged.lock().push_back(command);
                sender.send(&step).await;
            }
            std::future::pending().await
        };
        let receiving = async {
            loop {
                let ack = receiver.next().await?;
                if let Some(stored) = settle(ack, &mut unacknowledged.lock(), progress, pipeline)? {
                    return Ok(stored);
                }
            }
        };
        tokio::select! {
            biased;
            never = sending => never,
            outcome = receiving => outcome,
        }
    }

    async fn recover(&mut self, ChainFailure { node, error }: ChainFailure) -> Result<()> {
        tracing::debug!(%node, %error, block = %self.pipeline.block.id, "a write pipeline broke");
        if !matches!(error, Error::BadCapability(_)) {
            self.avoid.push(node);
            self.client.suspects.add(node);
        }
        // An idle writer needs no chain. Waiting also keeps the new generation behind the commit of the last sync.
        if self.unacknowledged.get_mut().is_empty() {
            let command = self.commands.recv().await.ok_or(Error::LeaseLost)?;
            self.unacknowledged.get_mut().push_back(command);
        }
        self.progress.failures += 1;
        while self.progress.failures <= MAX_FAILURES {
            if let Some(pipeline) = self.next_pipeline().await? {
                self.pipeline = pipeline;
                return Ok(());
            }
            if self.progress.rounds == ROUNDS || matches!(error, Error::DiskFull(_)) {
                break;
            }
            tokio::time::sleep(backoff(self.progress.rounds)).await;
            self.progress.rounds += 1;
            self.avoid.clear();
        }
        Err(error)
    }

    /// `None` if too few nodes have not failed, or none that has the earlier bytes.
    async fn next_pipeline(&mut self) -> Result<Option<Pipeline>> {
        let survivors = self.progress.holders.iter().copied().filter(|node| !self.avoid.contains(node)).collect();
        let placement = Placement { near: self.client.near(), avoid: self.avoid.clone() };
        let request = RecoverBlock { write: self.write, block: self.pipeline.block.id, survivors, placement };
        match self.client.change(request).await {
            Err(Error::TooFewNodes { .. }) => Ok(None),
            outcome => Ok(Some(outcome?).filter(|pipeline| {
                let has_bytes = pipeline.holders > 0 || self.progress.length == 0;
                has_bytes && pipeline.nodes.iter().all(|node| !self.avoid.contains(&node.id))
            })),
        }
    }
}

/// Forgets the commands that `ack` covers. Returns the block if the last of them closed it.
fn settle(
    ack: Ack,
    unacknowledged: &mut VecDeque<Command>,
    progress: &mut Progress,
    pipeline: &Pipeline,
) -> Result<Option<StoredBlock>, ChainFailure> {
    let mut length = progress.length;
    let covered = unacknowledged.iter().position(|command| {
        if let Step::Data(packet) = &command.step {
            length = packet.end();
        }
        command.step.is_acknowledged()
    });
    let last = covered.filter(|_| length == ack.length).and_then(|last| unacknowledged.drain(..=last).next_back());
    let Some(Command { step, synced, .. }) = last else {
        let error = Error::Protocol(format!("a datanode acknowledged {} bytes of {length}", ack.length));
        return Err(ChainFailure { node: pipeline.nodes[0].id, error });
    };
    *progress =
        Progress { generation: pipeline.block.generation, ..Progress::at(length, pipeline, pipeline.nodes.len()) };
    let stored = StoredBlock { block: Block { length, ..pipeline.block }, receipts: ack.receipts };
    if let Some(synced) = synced {
        synced.send(stored).ok();
        return Ok(None);
    }
    Ok(matches!(step, Step::Close).then_some(stored))
}
