//! Writing a block down a chain of datanodes.
//!
//! The writer and each datanode talk to the next node in the same way. [`Step`]s go down, and every node
//! verifies, forwards and stores them. [`Ack`]s come back once the whole rest of the chain has done so. A failure
//! names the node to leave out of the next attempt.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::read::unless_silent;
use super::{PACKET_SIZE, Packet, PacketHeader};
use crate::namenode::{NodeLocation, Receipt};
use crate::{BlockId, Capability, Endpoint, Error, Generation, NodeId, Peer, Receiver, Role, Sender, call};

/// Longer than a reader's patience, since leaving a node out of a write costs a copy.
const PATIENCE: Duration = Duration::from_secs(3);

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct WriteBlock {
    pub block: BlockId,
    /// Names the generation. A higher one takes the block over from a write in progress.
    pub capability: Capability,
    /// Where the first packet starts. Each node drops whatever it has past this.
    pub offset: u64,
    /// The generation under which `offset` was acknowledged, or zero if those bytes are all committed. A holder that
    /// crashed may have fallen back to an older replica, just as long, with another writer's uncommitted bytes.
    pub since: Generation,
    /// The nodes that have the bytes before `offset`. They lead the chain, and the others copy from them.
    pub holders: Vec<NodeLocation>,
    /// The node that is called, then those after it.
    pub chain: Vec<NodeLocation>,
}
call!("block.write": WriteBlock => Result<Ack, ChainFailure>);

#[derive(Clone, Debug, Deserialize, Serialize)]
pub enum Step<P = Packet> {
    Data(P),
    /// Makes everything so far durable.
    Sync,
    /// A sync that also ends the write.
    Close,
}

impl Step {
    /// Data is acknowledged only so that the writer may forget it, and once for each whole packet's worth is enough.
    pub fn is_acknowledged(&self) -> bool {
        match self {
            Self::Data(packet) => packet.end().is_multiple_of(PACKET_SIZE as u64),
            Self::Sync | Self::Close => true,
        }
    }
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Ack {
    /// The chain holds this many bytes of the block.
    pub length: u64,
    /// For a sync or close, one from each node. Otherwise empty: the bytes are not durable yet.
    pub receipts: Vec<Receipt>,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct ChainFailure {
    pub node: NodeId,
    pub error: Error,
}

pub struct ChainSender(Sender);

pub struct ChainReceiver {
    node: NodeId,
    peer: Peer,
    receiver: Receiver,
}

impl WriteBlock {
    /// Calls the first node of the chain, which must not be empty.
    pub async fn open(&self, endpoint: &Endpoint) -> Result<(ChainSender, ChainReceiver), ChainFailure> {
        let node = self.chain[0].id;
        let peer = endpoint.peer(&self.chain[0].address, Role::Datanode);
        let opened = unless_silent(&peer, PATIENCE, peer.open(self)).await;
        let (mut sender, mut receiver) = opened.map_err(|error| ChainFailure { node, error })?;
        // A writer may idle for as long as it likes. Each node bounds the waits for its own disk.
        sender.set_timeout(None);
        receiver.set_timeout(None);
        Ok((ChainSender(sender), ChainReceiver { node, peer, receiver }))
    }
}

impl ChainSender {
    /// Never returns if the chain has broken: the [`ChainReceiver`] knows which node to blame, and says so.
    pub async fn send(&mut self, step: &Step) {
        if self.try_send(step).await.is_err() {
            std::future::pending().await
        }
    }

    async fn try_send(&mut self, step: &Step) -> crate::Result<()> {
        match step {
            Step::Data(packet) => {
                self.0.send(&Step::Data(packet.header())).await?;
                self.0.send_bytes(packet.data.clone()).await
            }
            Step::Sync => self.0.send(&Step::<PacketHeader>::Sync).await,
            Step::Close => self.0.send(&Step::<PacketHeader>::Close).await,
        }
    }
}

impl ChainReceiver {
    pub async fn next(&mut self) -> Result<Ack, ChainFailure> {
        let reply = unless_silent(&self.peer, PATIENCE, self.receiver.recv()).await;
        reply.map_err(|error| ChainFailure { node: self.node, error })?
    }
}
