//! Fetches a block from other datanodes, for repair or to join a write that is under way.
//!
//! Only verified bytes are written, and whatever replica is here stays until the copy is whole and durable.
//! Damage in a source costs only its chunk, so several damaged replicas can make one good one.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Semaphore;
use wire::data::{BlockStream, ReadBlock, VerifyReplica};
use wire::namenode::{Block, NodeLocation};
use wire::{BlockId, Capability, Error, Peer, Result, Role};

use crate::claims::superseded;
use crate::node::Node;
use crate::pace::Pace;
use crate::writing::Writing;
use crate::{Settings, scrub};

const COPIES_AT_ONCE: usize = 8;
const PATIENCE: Duration = Duration::from_secs(3);

pub(crate) struct Copier {
    slots: Semaphore,
    pace: Pace,
}

impl Copier {
    pub fn new(settings: &Settings) -> Self {
        Self { slots: Semaphore::new(COPIES_AT_ONCE), pace: Pace::new(settings.copy_mib_per_s) }
    }
}

/// Carries out a copy order.
pub(crate) async fn obey(node: Arc<Node>, block: Block, from: Vec<NodeLocation>, capability: Capability) {
    let fetch = Fetch { block, from: &from, capability, pace: Some(&node.copier.pace) };
    carry_out(&node, block.id, copy(&node, fetch)).await;
}

/// Carries out a verify order.
pub(crate) async fn vouch(node: Arc<Node>, block: BlockId) {
    carry_out(&node, block, verify_and_report(&node, block)).await;
}

async fn carry_out(node: &Node, block: BlockId, order: impl Future<Output = Result<()>>) {
    let _slot = node.copier.slots.acquire().await;
    let outcome = order.await.inspect_err(|error| tracing::warn!(%block, %error, "an order failed"));
    node.ended_orders.lock().push((block, outcome.is_ok()));
    node.news.notify_one();
}

async fn verify_and_report(node: &Node, block: BlockId) -> Result<()> {
    let before = node.store.index().get(block);
    scrub::verify(node, block, Some(&node.copier.pace)).await?;
    let mut index = node.store.index();
    if before.is_some_and(|before| index.current(&before).is_none()) {
        return Err(Error::NotReady(format!("{block} changed while it was being verified")));
    }
    index.touch(block);
    Ok(())
}

async fn copy(node: &Node, fetch: Fetch<'_>) -> Result<()> {
    let block = fetch.block;
    let claim = node.claims.acquire(block.id, None).await?;
    if node.store.index().get(block.id).is_some_and(|entry| entry.holds(block) && !entry.damaged) {
        drop(claim);
        return verify_and_report(node, block.id).await;
    }
    let evicted = claim.evicted.clone();
    let writing = Writing::new(node.store.create(block.id, block.generation), claim);
    let fetched = evicted.run_until_cancelled(fetch.run(node, &writing)).await;
    if let Err(error) = fetched.unwrap_or_else(|| Err(superseded(block.id))) {
        return writing.discard(node).await.and(Err(error));
    }
    writing.commit(node).await.map(drop)
}

pub(crate) struct Fetch<'a> {
    /// The bytes to fetch, and the least generation to accept.
    pub block: Block,
    pub from: &'a [NodeLocation],
    pub capability: Capability,
    pub pace: Option<&'a Pace>,
}

impl Fetch<'_> {
    /// Goes round the sources for as long as one of them gets further.
    pub async fn run(&self, node: &Node, writing: &Writing) -> Result<()> {
        let (mut sources, mut fruitless) = (self.from.iter().cycle(), 0);
        let mut failure = Error::NoReplica(self.block.id);
        while let Some(source) = sources.next().filter(|_| fruitless < self.from.len()) {
            let (peer, before) = (node.namenodes.endpoint().peer(&source.address, Role::Datanode), writing.length());
            let Some(error) = self.take_from(&peer, node, writing).await? else { return Ok(()) };
            if let Error::Corrupt(_) | Error::Io(_) = error {
                let request = VerifyReplica { block: self.block.id, capability: self.capability };
                tokio::time::timeout(PATIENCE, peer.call(&request)).await.ok();
            }
            fruitless = if writing.length() > before { 1 } else { fruitless + 1 };
            failure = error;
        }
        Err(failure)
    }

    /// Returns the source's failure, if it had one. An `Err` is this node's own.
    async fn take_from(&self, peer: &Peer, node: &Node, writing: &Writing) -> Result<Option<Error>> {
        let Self { block, capability, .. } = *self;
        let request = ReadBlock { block, range: writing.length()..block.length, capability };
        let mut stream = match BlockStream::open(peer.clone(), &request, PATIENCE).await {
            Ok(stream) => stream,
            Err(error) => return Ok(Some(error)),
        };
        while writing.length() < block.length {
            let packet = match stream.next().await {
                Ok(packet) => packet,
                Err(error) => return Ok(Some(error)),
            };
            let intact_end = packet.offset + packet.intact_length() as u64;
            let is_damaged = intact_end < packet.end().min(block.length);
            let packet = packet.cut_at(intact_end.min(block.length));
            let length = packet.data.len() as u64;
            writing.write(node, packet).await?;
            node.counters.bytes_copied.add(length);
            if is_damaged {
                return Ok(Some(Error::Corrupt(block.id)));
            }
            if let Some(pace) = self.pace {
                pace.spend(length).await;
            }
        }
        Ok(None)
    }
}
