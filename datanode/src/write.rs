//! This node's link in a write chain: it verifies each packet, then forwards and stores it at the same time.
//!
//! A step is acknowledged only when this node and all those after it have done it. If the chain breaks, what was
//! written is committed, so that the writer can resume from any byte that was acknowledged.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tokio::sync::mpsc;
use wire::data::{Ack, ChainFailure, ChainReceiver, ChainSender, Packet, PacketHeader, Step, WriteBlock};
use wire::namenode::{Block, Receipt};
use wire::{Access, Caller, Error, Generation, Receiver, Result, Sender};

use crate::claims::{Claim, superseded};
use crate::copy::Fetch;
use crate::node::Node;
use crate::writing::Writing;

/// Packets that may wait for the disk.
const DISK_QUEUE: usize = 2;
/// Acknowledgements that may wait for those of the next node.
const ACK_QUEUE: usize = 64;

pub(crate) async fn serve(
    node: Arc<Node>,
    _: Caller,
    request: WriteBlock,
    mut upstream: Sender,
    mut packets: Receiver,
) -> Result<()> {
    packets.set_timeout(None);
    let Err(failure) = Link::serve(&node, &request, &mut upstream, &mut packets).await else { return Ok(()) };
    tracing::info!(block = %request.block, node = %failure.node, error = %failure.error, "a write ended early");
    node.counters.failed_writes.add(1);
    upstream.send(&Err::<Ack, _>(failure)).await
}

struct Link<'a> {
    node: &'a Node,
    request: &'a WriteBlock,
    writing: Writing,
    /// A writer that closes its file after a sync has nothing more to tell the chain, and just leaves.
    left_after_sync: AtomicBool,
}

/// What this node has done of one step.
struct Done {
    length: u64,
    receipt: Option<Receipt>,
    is_last: bool,
}

impl<'a> Link<'a> {
    async fn serve(
        node: &'a Node,
        request: &'a WriteBlock,
        upstream: &mut Sender,
        packets: &mut Receiver,
    ) -> Result<(), ChainFailure> {
        let ours = |error| ChainFailure { node: node.store.node(), error };
        let (generation, claim) = admit(node, request).await.map_err(ours)?;
        let evicted = claim.evicted.clone();
        let writing = begin(node, request, generation, claim).await.map_err(ours)?;
        let link = Self { node, request, writing, left_after_sync: AtomicBool::new(false) };
        let outcome = evicted.run_until_cancelled(link.relay(upstream, packets)).await;
        let outcome = outcome.unwrap_or_else(|| Err(ours(superseded(request.block))));
        if outcome.is_err() {
            link.writing.salvage(request.offset);
        }
        if link.left_after_sync.into_inner() { Ok(()) } else { outcome }
    }

    async fn relay(&self, upstream: &mut Sender, packets: &mut Receiver) -> Result<(), ChainFailure> {
        let WriteBlock { block, capability, offset, since, ref holders, ref chain } = *self.request;
        if self.writing.length() < offset {
            let block = Block { id: block, generation: since, length: offset };
            let fetch = Fetch { block, from: holders, capability, pace: None };
            fetch.run(self.node, &self.writing).await.map_err(|error| self.ours(error))?;
        }
        // Only now is the next node called, so a node that copies finds every holder ready.
        let (forward, downstream) = match &chain[1..] {
            [] => (None, None),
            rest => {
                let request = WriteBlock { chain: rest.to_vec(), ..self.request.clone() };
                Some(request.open(self.node.namenodes.endpoint()).await?).unzip()
            }
        };
        let (to_disk, steps) = mpsc::channel(DISK_QUEUE);
        let (stored, done) = mpsc::channel(ACK_QUEUE);
        tokio::select! {
            biased;
            Err(error) = self.receive(packets, to_disk, forward) => Err(self.ours(error)),
            Err(error) = self.store(steps, stored) => Err(self.ours(error)),
            outcome = self.acknowledge(done, downstream, upstream) => outcome,
        }
    }

    async fn receive(
        &self,
        packets: &mut Receiver,
        to_disk: mpsc::Sender<Step>,
        mut forward: Option<ChainSender>,
    ) -> Result<()> {
        let (mut offset, mut is_synced) = (self.request.offset, false);
        loop {
            let step = packets.recv::<Step<PacketHeader>>().await;
            self.left_after_sync.store(is_synced && step.is_err(), Ordering::Relaxed);
            is_synced = matches!(step, Ok(Step::Sync));
            let step = match step? {
                Step::Data(header) => {
                    let packet = header.receive(offset, packets).await?;
                    offset = packet.end();
                    Step::Data(Some(packet).filter(Packet::is_intact).ok_or(Error::Corrupt(self.request.block))?)
                }
                Step::Sync => Step::Sync,
                Step::Close => Step::Close,
            };
            to_disk.send(step.clone()).await.ok();
            if let Some(forward) = &mut forward {
                forward.send(&step).await;
            }
            if let Step::Close = step {
                return Ok(());
            }
        }
    }

    async fn store(&self, mut steps: mpsc::Receiver<Step>, stored: mpsc::Sender<Done>) -> Result<()> {
        while let Some(step) = steps.recv().await {
            let (is_acknowledged, is_last) = (step.is_acknowledged(), matches!(step, Step::Close));
            let receipt = if let Step::Data(packet) = step {
                self.node.counters.bytes_written.add(packet.data.len() as u64);
                self.writing.write(self.node, packet).await.map(|()| None)?
            } else {
                Some(Receipt { node: self.node.store.node(), mark: self.writing.commit(self.node).await? })
            };
            if is_acknowledged {
                stored.send(Done { length: self.writing.length(), receipt, is_last }).await.ok();
            }
        }
        Ok(())
    }

    async fn acknowledge(
        &self,
        mut done: mpsc::Receiver<Done>,
        mut downstream: Option<ChainReceiver>,
        upstream: &mut Sender,
    ) -> Result<(), ChainFailure> {
        loop {
            // The next node comes first, so that its failure is noticed even while nothing is due.
            let mut receipts = match &mut downstream {
                Some(downstream) => downstream.next().await?.receipts,
                None => Vec::new(),
            };
            let Some(Done { length, receipt, is_last }) = done.recv().await else {
                return std::future::pending().await;
            };
            receipts.splice(..0, receipt);
            let ack = Ok::<_, ChainFailure>(Ack { length, receipts });
            upstream.send(&ack).await.map_err(|error| self.ours(error))?;
            if is_last {
                return Ok(());
            }
        }
    }

    fn ours(&self, error: Error) -> ChainFailure {
        ChainFailure { node: self.node.store.node(), error }
    }
}

/// Checks the request, and takes the block over from any older write.
async fn admit(node: &Node, request: &WriteBlock) -> Result<(Generation, Claim)> {
    let block = request.block;
    let generation = match node.authorize(&request.capability, block).await? {
        Access::Write { generation, keep } if request.offset >= keep => generation,
        _ => return Err(Error::BadCapability(block)),
    };
    if request.chain.first().map(|first| first.id) != Some(node.store.node()) {
        return Err(Error::NotReady("another datanode has taken this address".into()));
    }
    let claim = node.within_disk_deadline(node.claims.acquire(block, Some(generation))).await?;
    if node.store.index().get(block).is_some_and(|entry| entry.block.generation >= generation) {
        return Err(superseded(block));
    }
    Ok((generation, claim))
}

async fn begin(node: &Node, request: &WriteBlock, generation: Generation, claim: Claim) -> Result<Writing> {
    let WriteBlock { block, offset, since, .. } = *request;
    if offset == 0 || !request.holders.iter().any(|holder| holder.id == node.store.node()) {
        return Ok(Writing::new(node.store.create(block, generation), claim));
    }
    let needed = Block { id: block, generation: since, length: offset };
    if !node.store.index().get(block).is_some_and(|entry| entry.holds(needed)) {
        return Err(Error::NoReplica(block));
    }
    node.on_disk(move |store| Ok(Writing::new(store.resume(block, generation, offset)?, claim))).await
}
