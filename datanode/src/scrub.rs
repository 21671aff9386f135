//! Looks after the replicas in the background: verifies them, notices lost ones, and frees deleted ones' space.
//!
//! What a reader has doubted is verified at once, and everything else slowly. A replica that was marked as damaged
//! is tried again, since the error may have been a passing one.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep};
use wire::data::{CHUNK_SIZE, VerifyReplica, packet_ranges};
use wire::{BlockId, Caller, Result, blocking, random_bytes};

use crate::node::Node;
use crate::pace::Pace;
use crate::store::Store;

const TIDY_EVERY: Duration = Duration::from_millis(250);
/// The first pass starts early, or a node that is restarted daily would never be scrubbed.
const FIRST_PASS: Duration = Duration::from_secs(600);
/// A rescan of many files rests this many times as long as it took.
const RESCAN_REST: u32 = 100;

/// Replicas that readers have asked to have verified.
#[derive(Default)]
pub(crate) struct Suspicions {
    blocks: Mutex<BTreeSet<BlockId>>,
    added: Notify,
}

pub(crate) async fn serve(node: Arc<Node>, _: Caller, request: VerifyReplica) -> Result<()> {
    node.authorize(&request.capability, request.block).await?;
    if node.store.index().get(request.block).is_some_and(|entry| !entry.damaged) {
        node.suspicions.blocks.lock().insert(request.block);
        node.suspicions.added.notify_one();
    }
    Ok(())
}

pub(crate) async fn run(node: &Node) -> Result<()> {
    let pace = Pace::new(node.settings.scrub_mib_per_s);
    tokio::try_join!(tidy(node), verify_suspects(node), rescan(node, &pace), scrub(node, &pace)).map(drop)
}

async fn tidy(node: &Node) -> Result<()> {
    loop {
        sleep(TIDY_EVERY).await;
        with_store(node, |store| {
            store.erase_deleted();
            store.compact();
            store.measure_space();
        })
        .await?;
    }
}

async fn verify_suspects(node: &Node) -> Result<()> {
    loop {
        let suspect = node.suspicions.blocks.lock().pop_first();
        match suspect {
            Some(block) => verify(node, block, None).await?,
            None => node.suspicions.added.notified().await,
        }
    }
}

async fn rescan(node: &Node, pace: &Pace) -> Result<()> {
    let every = Duration::from_millis(node.settings.rescan_every_ms);
    let mut took = Duration::ZERO;
    loop {
        sleep(every.max(took * RESCAN_REST)).await;
        let started = Instant::now();
        let damaged: Vec<BlockId> = with_store(node, |store| {
            store.rescan();
            store.entries().filter(|entry| entry.damaged).map(|entry| entry.block.id).collect()
        })
        .await?;
        took = started.elapsed();
        node.news.notify_one();
        for block in damaged {
            verify(node, block, Some(pace)).await?;
        }
    }
}

async fn scrub(node: &Node, pace: &Pace) -> Result<()> {
    let every = Duration::from_millis(node.settings.scrub_every_ms);
    sleep(every.min(FIRST_PASS)).await;
    loop {
        let mut blocks: Vec<BlockId> =
            with_store(node, |store| store.entries().map(|entry| entry.block.id).collect()).await?;
        // Passes that restarts cut short still cover everything in the end.
        let first = usize::from_le_bytes(random_bytes()) % blocks.len().max(1);
        blocks.rotate_left(first);
        for block in blocks {
            verify(node, block, Some(pace)).await?;
        }
        sleep(every).await;
    }
}

pub(crate) async fn verify(node: &Node, block: BlockId, pace: Option<&Pace>) -> Result<()> {
    let Some(entry) = node.store.index().get(block).filter(|entry| entry.block.length > 0) else { return Ok(()) };
    let reader = Arc::new(with_store(node, move |store| store.open_entry(entry)).await?);
    let mut intact = true;
    for range in packet_ranges(0..entry.block.length, entry.block.length) {
        let (length, reader) = (range.end - range.start, reader.clone());
        intact = blocking(move || Ok((*reader).as_ref().is_ok_and(|it| it.verified_packet(range).is_ok()))).await?;
        if !intact {
            break;
        }
        node.counters.bytes_scrubbed.add(length);
        if let Some(pace) = pace {
            // A small replica costs a seek all the same.
            pace.spend(length.max(CHUNK_SIZE as u64)).await;
        }
    }
    if entry.damaged == intact && with_store(node, move |store| store.set_health(&entry, intact)).await? {
        node.news.notify_one();
    }
    Ok(())
}

/// Background work waits for a slow disk as long as it takes.
async fn with_store<T: Send + 'static>(node: &Node, work: impl FnOnce(&Store) -> T + Send + 'static) -> Result<T> {
    let store = node.store.clone();
    blocking(move || Ok(work(&store))).await
}
