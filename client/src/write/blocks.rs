//! Spreads a file's packets over its blocks, keeps several blocks in flight, and commits them in order.

use std::collections::VecDeque;
use std::ops::RangeInclusive;
use std::sync::Arc;

use tokio::sync::{Semaphore, mpsc, oneshot};
use tokio_util::task::AbortOnDropHandle;
use wire::data::{PACKET_SIZE, Packet, Step};
use wire::namenode::{Opened, Pipeline, StoredBlock};
use wire::{Error, Result, joined};

use super::lease::Lease;
use super::pipeline::{Command, send_block};
use crate::Client;

/// Bytes sent but not yet acknowledged, which is nearly all of a writer's memory.
const WINDOW: u64 = 16 << 20;
/// Each block waits for two fsyncs, so the smaller they are, the more of them have to overlap.
const BLOCKS_IN_FLIGHT: RangeInclusive<u64> = 4..=64;
/// Small blocks are committed together, until they have this many bytes or are this many.
const COMMIT_BYTES: u64 = 1 << 20;
const COMMIT_BLOCKS: u64 = 256;
/// However small the blocks, a packet counts as this much of the window.
const SMALLEST_PACKET: u64 = 256 << 10;

type Sending = AbortOnDropHandle<Result<StoredBlock>>;

pub(super) struct Blocks {
    pub lease: Lease,
    block_size: u64,
    /// A permit for each packet that may be unacknowledged.
    window: Arc<Semaphore>,
    most_in_flight: usize,
    /// The block that the namenode offered when the file was opened.
    offered: Option<Pipeline>,
    open: Option<OpenBlock>,
    /// Full blocks that are not committed yet, oldest first.
    closing: VecDeque<Sending>,
    /// Those before them, which the datanodes have stored.
    stored: Vec<StoredBlock>,
}

struct OpenBlock {
    commands: mpsc::UnboundedSender<Command>,
    sending: Sending,
    has_unsynced_bytes: bool,
}

impl Blocks {
    pub fn new(client: &Client, opened: Opened) -> Self {
        let block_size = opened.block_size;
        let packets = WINDOW / block_size.clamp(SMALLEST_PACKET, PACKET_SIZE as u64);
        Self {
            lease: Lease::new(client, &opened),
            block_size,
            window: Arc::new(Semaphore::new(packets as usize)),
            most_in_flight: (WINDOW / block_size).clamp(*BLOCKS_IN_FLIGHT.start(), *BLOCKS_IN_FLIGHT.end()) as usize,
            offered: opened.block,
            open: None,
            closing: VecDeque::new(),
            stored: Vec::new(),
        }
    }

    /// Waits only for room. The packet must not reach past its block.
    pub async fn push(&mut self, packet: Packet) -> Result<()> {
        let _permit = self.window.clone().acquire_owned().await.ok();
        let fills_block = packet.end() == self.block_size;
        let mut open = self.open.take().unwrap_or_else(|| self.start_block());
        open.has_unsynced_bytes = true;
        if open.commands.send(Command { step: Step::Data(packet), _permit, synced: None }).is_err() {
            return Err(open.failure().await);
        }
        match fills_block {
            true => self.closing.push_back(open.close()),
            false => self.open = Some(open),
        }
        self.collect(self.most_in_flight - 1).await?;
        let count = self.stored.len() as u64;
        if count < COMMIT_BLOCKS && count * self.block_size < COMMIT_BYTES {
            return Ok(());
        }
        self.lease.commit(std::mem::take(&mut self.stored)).await
    }

    pub async fn sync(&mut self) -> Result<()> {
        let mut last = None;
        if let Some(mut open) = self.open.take_if(|open| open.has_unsynced_bytes) {
            let (synced, outcome) = oneshot::channel();
            open.commands.send(Command { step: Step::Sync, _permit: None, synced: Some(synced) }).ok();
            let Ok(stored) = outcome.await else { return Err(open.failure().await) };
            open.has_unsynced_bytes = false;
            (last, self.open) = (Some(stored), Some(open));
        }
        self.collect(0).await?;
        self.stored.extend(last);
        self.lease.commit(std::mem::take(&mut self.stored)).await
    }

    pub async fn close(&mut self) -> Result<()> {
        let unsynced = self.open.take().filter(|open| open.has_unsynced_bytes);
        self.closing.extend(unsynced.map(OpenBlock::close));
        self.collect(0).await?;
        self.lease.close(std::mem::take(&mut self.stored)).await
    }

    fn start_block(&mut self) -> OpenBlock {
        let (commands, queue) = mpsc::unbounded_channel();
        let sending = send_block(self.lease.client.clone(), self.lease.write, self.offered.take(), queue);
        OpenBlock { commands, sending: AbortOnDropHandle::new(tokio::spawn(sending)), has_unsynced_bytes: false }
    }

    /// Takes note of the full blocks that have been stored, waiting until no more than `leave` have not.
    async fn collect(&mut self, leave: usize) -> Result<()> {
        loop {
            let must_wait = self.closing.len() > leave;
            let Some(sending) = self.closing.pop_front_if(|sending| must_wait || sending.is_finished()) else {
                return Ok(());
            };
            self.stored.push(joined(sending).await?);
        }
    }
}

impl OpenBlock {
    fn close(self) -> Sending {
        // If the block has failed, its task says why.
        self.commands.send(Command { step: Step::Close, _permit: None, synced: None }).ok();
        self.sending
    }

    async fn failure(self) -> Error {
        joined(self.sending).await.expect_err("a block ends before its close only by failing")
    }
}
