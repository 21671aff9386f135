//! Finds verified bytes for any position in a file, from whichever replica has them.
//!
//! Damage costs only the chunk that it is in, so a block can be read as long as each chunk is whole somewhere.
//! When every replica has failed the namenode is asked again, a bounded number of times.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use wire::namenode::{FileVersion, Locate, LocatedBlock, LocatedFile, NodeLocation};
use wire::{Error, FilePath, NodeId, Result};

use super::source::{Source, report_damage};
use crate::Client;
use crate::suspects::backoff;

/// Rounds over all replicas, which together wait about three seconds for a node to come back.
const ROUNDS: u32 = 7;
/// The first request after a seek. Later ones grow with the distance read, so little is fetched in vain.
const FIRST_REQUEST: u64 = 256 << 10;

pub(super) struct Cursor {
    client: Client,
    path: FilePath,
    file: FileVersion,
    blocks: Arc<[LocatedBlock]>,
    stream: Option<Stream>,
    /// The bytes that have been read since the last seek.
    run: Range<u64>,
    /// Nodes that have failed this reader, in the order of their failures.
    demoted: Vec<NodeId>,
}

struct Stream {
    source: Source,
    node: NodeLocation,
    /// What it has yet to deliver, as positions in the file.
    left: Range<u64>,
}

impl Cursor {
    pub fn new(client: Client, path: FilePath, file: FileVersion, blocks: Arc<[LocatedBlock]>) -> Self {
        Self { client, path, file, blocks, stream: None, run: 0..0, demoted: Vec::new() }
    }

    pub async fn locate(
        client: &Client,
        path: &FilePath,
        file: Option<FileVersion>,
        offset: u64,
    ) -> Result<LocatedFile> {
        let (path, length) = (path.clone(), u64::MAX - offset);
        client.call(&Locate { path, file, offset, length, near: client.near() }).await
    }

    /// At least one byte from `position`. Bytes up to `wanted` are asked for at once, and any later ones lazily.
    pub async fn fetch(&mut self, position: u64, wanted: u64) -> Result<Bytes> {
        if self.run.end != position {
            self.run = position..position;
        }
        // Reading just past `wanted`, as to finish a line, says nothing of how much more will be read.
        let unforeseen = position.saturating_sub(self.run.start.max(wanted));
        let guess = position.saturating_add(FIRST_REQUEST.max(3 * unforeseen));
        let range = position..if position < wanted { wanted } else { guess };
        let bytes = self.fetch_range(range).await?;
        self.run.end += bytes.len() as u64;
        Ok(bytes)
    }

    async fn fetch_range(&mut self, range: Range<u64>) -> Result<Bytes> {
        if let Some(stream) = self.stream.take().filter(|stream| stream.left.start == range.start)
            && let Some(block) = self.block_at(range.start)
            && let Ok(bytes) = self.pull(stream, &block).await
        {
            return Ok(bytes);
        }
        let mut block = match self.block_at(range.start) {
            Some(block) => block,
            None => self.discover(range.start).await?,
        };
        let mut round = 0;
        loop {
            let failures = match self.try_replicas(&block, &range).await {
                Ok(bytes) => return Ok(bytes),
                Err(failures) => failures,
            };
            round += 1;
            let all_corrupt = !failures.is_empty() && failures.iter().all(|error| matches!(error, Error::Corrupt(_)));
            if round == ROUNDS || (all_corrupt && round > 1) {
                let cause = failures.last().map_or("no live datanode holds it".into(), Error::to_string);
                return Err(Error::Unreadable { path: self.path.clone(), block: block.block.id, cause });
            }
            // The first retry is for an expired capability or a moved replica, which need no wait.
            if round > 1 {
                tokio::time::sleep(backoff(round - 2)).await;
            }
            block = self.discover(range.start).await?;
        }
    }

    async fn try_replicas(&mut self, block: &LocatedBlock, range: &Range<u64>) -> Result<Bytes, Vec<Error>> {
        let left = range.start..range.end.min(block.offset + block.block.length);
        let within = left.start - block.offset..left.end - block.offset;
        let mut failures = Vec::new();
        for node in self.candidates(block) {
            let socket = self.client.local_sockets.get(&node.id).cloned();
            if let Some(socket) = socket
                && let Ok(source) = Source::local(socket, block, within.clone()).await
                && let Ok(bytes) = self.pull(Stream { source, node: node.clone(), left: left.clone() }, block).await
            {
                return Ok(bytes);
            }
            let outcome = match Source::remote(&self.client, &node, block, within.clone()).await {
                Ok(source) => self.pull(Stream { source, node, left: left.clone() }, block).await,
                Err(error) => Err(self.demote(&node, block, error).await),
            };
            match outcome {
                Ok(bytes) => return Ok(bytes),
                Err(error) => failures.push(error),
            }
        }
        Err(failures)
    }

    /// In the namenode's order, but with this host's first and those that have failed last.
    fn candidates(&self, block: &LocatedBlock) -> Vec<NodeLocation> {
        let suspects = self.client.suspects.current();
        let mut nodes = [&block.nodes[..], &block.damaged].concat();
        nodes.sort_by_key(|node| {
            let is_handy = self.client.local_sockets.contains_key(&node.id) && block.nodes.contains(node);
            (suspects.contains(&node.id), self.demoted.iter().position(|id| *id == node.id), !is_handy)
        });
        nodes
    }

    /// The verified bytes of the stream's next packet. The stream is kept if it has more to give.
    async fn pull(&mut self, mut stream: Stream, block: &LocatedBlock) -> Result<Bytes> {
        let packet = match stream.source.next().await {
            Ok(packet) => packet,
            Err(error) => return Err(self.demote(&stream.node, block, error).await),
        };
        let intact = packet.intact_length();
        let start = (stream.left.start - block.offset - packet.offset) as usize;
        let end = intact.min((block.block.length - packet.offset) as usize);
        if start >= end {
            return Err(self.demote(&stream.node, block, Error::Corrupt(block.block.id)).await);
        }
        stream.left.start += (end - start) as u64;
        self.stream = (intact == packet.data.len() && !stream.left.is_empty()).then_some(stream);
        Ok(packet.data.slice(start..end))
    }

    async fn demote(&mut self, node: &NodeLocation, block: &LocatedBlock, error: Error) -> Error {
        tracing::debug!(node = %node.id, block = %block.block.id, %error, "a replica failed");
        match error {
            Error::BadCapability(_) | Error::NoReplica(_) => return error,
            Error::Corrupt(_) | Error::Io(_) => report_damage(&self.client, node, block).await,
            _ => self.client.suspects.add(node.id),
        }
        self.demoted.retain(|id| *id != node.id);
        self.demoted.push(node.id);
        error
    }

    /// The known blocks, which include the one at `position`, and where they end.
    pub async fn page_at(&mut self, position: u64) -> Result<(Arc<[LocatedBlock]>, u64)> {
        if self.block_at(position).is_none() {
            self.discover(position).await?;
        }
        Ok((self.blocks.clone(), self.blocks.last().map_or(position, |last| last.offset + last.block.length)))
    }

    fn block_at(&self, position: u64) -> Option<LocatedBlock> {
        let index = self.blocks.partition_point(|block| block.offset + block.block.length <= position);
        self.blocks.get(index).filter(|block| block.offset <= position).cloned()
    }

    /// Learns the blocks from `position` on, and where they are now.
    async fn discover(&mut self, position: u64) -> Result<LocatedBlock> {
        self.blocks = Self::locate(&self.client, &self.path, Some(self.file), position).await?.blocks.into();
        self.block_at(position).ok_or_else(|| Error::Truncated(self.path.clone()))
    }
}
