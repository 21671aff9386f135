//! Reading a range of a block from one datanode.

use std::ops::Range;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{CHUNK_SIZE, Packet, PacketHeader};
use crate::namenode::Block;
use crate::{BlockId, Capability, Error, Peer, Receiver, Result, call};

/// Answered by the packets of [`packet_ranges`](super::packet_ranges), as stored. The reader verifies them.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct ReadBlock {
    /// The replica must have at least this generation and length.
    pub block: Block,
    pub range: Range<u64>,
    pub capability: Capability,
}
call!("block.read": ReadBlock => PacketHeader);

/// Asks a node to check a replica that looked bad, and to tell the namenode if it is. A reader's word alone
/// condemns nothing. The reply does not wait for the check.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct VerifyReplica {
    pub block: BlockId,
    pub capability: Capability,
}
call!("block.verify": VerifyReplica => ());

/// The packets that answer a [`ReadBlock`].
pub struct BlockStream {
    peer: Peer,
    receiver: Receiver,
    offset: u64,
    patience: Duration,
}

impl BlockStream {
    /// Any wait fails once the node has been silent for `patience`.
    pub async fn open(peer: Peer, request: &ReadBlock, patience: Duration) -> Result<Self> {
        let (_, receiver) = unless_silent(&peer, patience, peer.open(request)).await?;
        let offset = request.range.start - request.range.start % CHUNK_SIZE as u64;
        Ok(Self { peer, receiver, offset, patience })
    }

    /// The next packet, not yet verified. The caller knows when it has had enough.
    pub async fn next(&mut self) -> Result<Packet> {
        let Self { peer, receiver, offset, patience } = self;
        let receive = async { receiver.recv::<PacketHeader>().await?.receive(*offset, receiver).await };
        let packet = unless_silent(peer, *patience, receive).await?;
        *offset = packet.end();
        Ok(packet)
    }
}

/// Gives up on a dead or paused peer much sooner than a deadline that must allow for a slow one.
pub(super) async fn unless_silent<T>(
    peer: &Peer,
    patience: Duration,
    work: impl Future<Output = Result<T>>,
) -> Result<T> {
    tokio::select! {
        biased;
        outcome = work => outcome,
        () = peer.silence(patience) => Err(Error::TimedOut(peer.address().to_string())),
    }
}
