//! The control socket between a runner and a worker. A worker runs users' code, so the runner trusts nothing that it says.

use std::io;
use std::marker::PhantomData;
use std::path::PathBuf;

use bytes::{Buf, BufMut, BytesMut};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;
use tokio::net::unix::{OwnedReadHalf, OwnedWriteHalf};
use wire::{Address, NodeId};

use super::runners::Assignment;
use super::shuffle::Pass;
use crate::cluster::AttemptId;
use crate::runtime::{JobSpec, Progress, Split};
use crate::sort::Segment;

/// A user's binary may have been built with another release, so each side first sends this.
const VERSION: u8 = 1;
const MAX_MESSAGE: usize = 64 << 20;

/// The first message to a worker.
#[derive(Deserialize, Serialize)]
pub struct Briefing {
    pub spec: JobSpec,
    pub pass: Pass,
    pub maps: u32,
    pub node: NodeId,
    /// The datanode's socket for reading local blocks.
    pub socket: PathBuf,
    /// Holds the shipped files.
    pub files: PathBuf,
    /// Holds the job's spills and map output on this node.
    pub scratch: PathBuf,
}

#[derive(Deserialize, Serialize)]
pub enum Command {
    Brief(Box<Briefing>),
    /// The small splits of the attempts that will follow, to read ahead all at once.
    Prefetch(Vec<Split>),
    Run(Assignment),
    /// For the running reducer. A later entry for a map replaces an earlier one.
    Outputs(Vec<(AttemptId, Whereabouts)>),
}

#[derive(Clone, Deserialize, Serialize)]
pub enum Whereabouts {
    /// On this node, with the reducer's segments.
    Here(Vec<Segment>),
    At(Address),
}

#[derive(Deserialize, Serialize)]
pub enum Notice {
    Progress(Progress),
    Shuffled,
    Unfetchable(AttemptId),
    Done(Result<Vec<Segment>, Fault>, Progress),
}

#[derive(Deserialize, Serialize)]
pub struct Fault {
    pub message: String,
    /// Whether the cause was a map's output, which has been reported as unfetchable.
    pub input_lost: bool,
}

pub fn channel<Out, In>(socket: std::os::unix::net::UnixStream) -> io::Result<(Outbox<Out>, Inbox<In>)> {
    socket.set_nonblocking(true)?;
    let (reader, writer) = UnixStream::from_std(socket)?.into_split();
    Ok((Outbox(writer, BytesMut::new(), PhantomData), Inbox(reader, BytesMut::new(), PhantomData)))
}

/// Dropping it shuts this direction of the socket down.
pub struct Outbox<T>(OwnedWriteHalf, BytesMut, PhantomData<T>);

impl<T: Serialize> Outbox<T> {
    /// If this is cancelled, the rest of the message goes before the next.
    pub async fn send(&mut self, message: &T) -> io::Result<()> {
        let body = super::encode(message);
        self.1.put_u8(VERSION);
        self.1.put_u32_le(u32::try_from(body.len()).map_err(io::Error::other)?);
        self.1.put(body);
        self.0.write_all_buf(&mut self.1).await
    }
}

pub struct Inbox<T>(OwnedReadHalf, BytesMut, PhantomData<T>);

impl<T: DeserializeOwned> Inbox<T> {
    /// Cancelling this loses nothing.
    pub async fn recv(&mut self) -> io::Result<T> {
        let bad = |cause: &str| io::Error::new(io::ErrorKind::InvalidData, cause);
        loop {
            if let Some((&[version, a, b, c, d], body)) = self.1.split_first_chunk() {
                let length = u32::from_le_bytes([a, b, c, d]) as usize;
                if version != VERSION {
                    return Err(bad("the job's binary was built with another release of sengi; build it again"));
                } else if length > MAX_MESSAGE {
                    return Err(bad("a message between the task and its node is too large; use fewer reducers"));
                } else if let Some(body) = body.get(..length) {
                    let message = postcard::from_bytes(body).map_err(|_| bad("the task sent a malformed message"));
                    self.1.advance(5 + length);
                    return message;
                }
            }
            self.1.reserve(4096);
            if self.0.read_buf(&mut self.1).await? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        }
    }
}
