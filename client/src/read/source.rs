//! A run of packets from one replica, over QUIC or from the disk of this host's datanode.

use std::collections::VecDeque;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use tokio::task::{JoinHandle, spawn_blocking};
use wire::data::{
    BlockStream, Buffer, LocalContents, LocalReplica, OpenLocal, Packet, ReadBlock, VerifyReplica, packet_ranges,
};
use wire::namenode::{LocatedBlock, NodeLocation};
use wire::{Error, Result, Role, blocking, joined};

use crate::Client;

/// How long a node may be silent before another replica is tried.
const PATIENCE: Duration = Duration::from_millis(1250);
/// Packets that are read from the local disk while the caller works on an earlier one.
const LOCAL_READ_AHEAD: usize = 3;

pub(super) enum Source {
    Remote(BlockStream),
    Local(LocalSource),
}

pub(super) struct LocalSource {
    replica: Arc<(LocalReplica, LocalContents)>,
    ranges: Box<dyn Iterator<Item = Range<u64>> + Send + Sync>,
    reading: VecDeque<JoinHandle<Result<Packet>>>,
}

impl Source {
    pub async fn remote(client: &Client, node: &NodeLocation, from: &LocatedBlock, range: Range<u64>) -> Result<Self> {
        let request = ReadBlock { block: from.block, range, capability: from.capability };
        let peer = client.endpoint().peer(&node.address, Role::Datanode);
        Ok(Self::Remote(BlockStream::open(peer, &request, PATIENCE).await?))
    }

    pub async fn local(socket: Arc<Path>, from: &LocatedBlock, range: Range<u64>) -> Result<Self> {
        let request = OpenLocal { block: from.block, capability: from.capability };
        let replica = Arc::new(blocking(move || request.call(&socket)).await?);
        let ranges = Box::new(packet_ranges(range, replica.0.length));
        Ok(Self::Local(LocalSource { replica, ranges, reading: VecDeque::new() }))
    }

    /// The next packet, not yet verified.
    pub async fn next(&mut self) -> Result<Packet> {
        match self {
            Self::Remote(stream) => stream.next().await,
            Self::Local(source) => source.next().await,
        }
    }
}

impl LocalSource {
    async fn next(&mut self) -> Result<Packet> {
        let too_short = || Error::Protocol("the local datanode offered too short a replica".into());
        if let LocalContents::Bytes(_) = self.replica.1 {
            return read_local(&self.replica, self.ranges.next().ok_or_else(too_short)?);
        }
        for range in self.ranges.by_ref().take(1 + LOCAL_READ_AHEAD - self.reading.len()) {
            let replica = self.replica.clone();
            self.reading.push_back(spawn_blocking(move || read_local(&replica, range)));
        }
        joined(self.reading.pop_front().ok_or_else(too_short)?).await
    }
}

fn read_local((replica, contents): &(LocalReplica, LocalContents), range: Range<u64>) -> Result<Packet> {
    let data = match contents {
        LocalContents::Bytes(bytes) => bytes.slice(range.start as usize..range.end as usize),
        LocalContents::File(file) => Buffer::filled(range.end - range.start, |room| file.read_at(room, range.start))?,
    };
    Ok(Packet::stored(range.start, data, &replica.hashes))
}

/// Asks a node to check its replica. Waits, so that the word gets out even if the program is about to exit.
pub(super) async fn report_damage(client: &Client, node: &NodeLocation, block: &LocatedBlock) {
    let request = VerifyReplica { block: block.block.id, capability: block.capability };
    let peer = client.endpoint().peer(&node.address, Role::Datanode);
    tokio::time::timeout(PATIENCE, peer.call(&request)).await.ok();
}
