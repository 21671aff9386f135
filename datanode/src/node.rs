//! One datanode: its store, the calls that it answers, and the work that it does by itself.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use tokio_util::task::AbortOnDropHandle;
use wire::namenode::{NodeLocation, Usage};
use wire::{
    Access, Address, BlockId, Capability, CapabilityKey, Error, Namenodes, NodeId, Result, Router, Timestamp, blocking,
    joined,
};

use crate::claims::Claims;
use crate::copy::Copier;
use crate::disk::RealDisk;
use crate::scrub::Suspicions;
use crate::store::Store;
use crate::writing::{CommitQueue, commit_batches};
use crate::{Settings, heartbeat, local, read, scrub, write};

/// How long a call waits for a node that has just started to register.
const REGISTRATION_WAIT: Duration = Duration::from_secs(2);
/// A disk that takes longer over one packet or one commit has failed.
const DISK_DEADLINE: Duration = Duration::from_secs(60);

/// Clones are handles to the same node.
#[derive(Clone)]
pub struct Datanode(Arc<Node>);

pub(crate) struct Node {
    pub settings: Settings,
    pub store: Arc<Store>,
    pub namenodes: Namenodes,
    pub socket: PathBuf,
    /// Learnt at registration.
    pub key: watch::Sender<Option<CapabilityKey>>,
    pub claims: Claims,
    pub commits: CommitQueue,
    pub copier: Copier,
    pub suspicions: Suspicions,
    pub ended_orders: Mutex<Vec<(BlockId, bool)>>,
    /// Has the next heartbeat sent at once.
    pub news: Notify,
    pub counters: Counters,
}

#[derive(Default)]
pub(crate) struct Counters {
    pub bytes_written: Counter,
    pub bytes_read: Counter,
    pub bytes_copied: Counter,
    pub bytes_scrubbed: Counter,
    pub local_opens: Counter,
    pub failed_writes: Counter,
}

#[derive(Default)]
pub(crate) struct Counter(AtomicU64);

/// The node's state at one moment. The counts from `bytes_written` on start with the process.
#[derive(Clone, Copy, Debug)]
pub struct Stats {
    pub registered: bool,
    pub usage: Usage,
    pub replicas: u64,
    pub damaged_replicas: u64,
    /// Writes and copies under way.
    pub open_writes: u64,
    pub bytes_written: u64,
    /// Sent over the network. Tasks on this node read without the datanode's knowledge.
    pub bytes_read: u64,
    pub bytes_copied: u64,
    pub bytes_scrubbed: u64,
    pub local_opens: u64,
    pub failed_writes: u64,
}

impl Datanode {
    /// Opens the block store. `dir` holds the local socket, and the blocks unless the settings name other places.
    pub async fn open(settings: Settings, dir: &Path, namenodes: Namenodes) -> Result<Self> {
        let roots = if settings.directories.is_empty() { vec![dir.to_owned()] } else { settings.directories.clone() };
        let reserved = settings.reserved_mib.saturating_mul(1 << 20);
        let store = blocking(move || Store::open(Arc::new(RealDisk), &roots, reserved)).await?;
        Ok(Self::with_store(settings, store, local::socket_in(&std::path::absolute(dir)?), namenodes))
    }

    pub(crate) fn with_store(settings: Settings, store: Arc<Store>, socket: PathBuf, namenodes: Namenodes) -> Self {
        Self(Arc::new(Node {
            copier: Copier::new(&settings),
            settings,
            store,
            namenodes,
            socket,
            key: watch::Sender::new(None),
            claims: Claims::default(),
            commits: CommitQueue::default(),
            suspicions: Suspicions::default(),
            ended_orders: Mutex::default(),
            news: Notify::new(),
            counters: Counters::default(),
        }))
    }

    pub fn id(&self) -> NodeId {
        self.0.store.node()
    }

    /// Where processes on this host can open its replicas.
    pub fn local_socket(&self) -> &Path {
        &self.0.socket
    }

    pub fn router(&self) -> Router {
        Router::new()
            .on_stream_with(self.0.clone(), write::serve)
            .on_stream_with(self.0.clone(), read::serve)
            .on_with(self.0.clone(), scrub::serve)
    }

    /// Joins the cluster and does the background work. If this ends, the process must.
    pub fn run(self, address: Address, rack: String, web: Option<String>) -> BoxFuture<'static, Result<()>> {
        let (location, node, committer) = (NodeLocation { id: self.id(), address, rack, web }, self.0.clone(), self.0);
        Box::pin(async move {
            // A task of its own, since it wakes for every small write.
            let commits = AbortOnDropHandle::new(tokio::spawn(async move { commit_batches(&committer).await }));
            tokio::select! {
                biased;
                ended = joined(commits) => ended,
                ended = local::serve(&node) => ended,
                ended = heartbeat::run(&node, location) => ended,
                ended = scrub::run(&node) => ended,
            }
        })
    }

    /// Never waits for a disk.
    pub fn stats(&self) -> Stats {
        let Node { store, counters, key, claims, .. } = &*self.0;
        let totals = store.index().totals();
        Stats {
            registered: key.borrow().is_some(),
            usage: store.usage(),
            replicas: totals.replicas,
            damaged_replicas: totals.damaged,
            open_writes: claims.count() as u64,
            bytes_written: counters.bytes_written.get(),
            bytes_read: counters.bytes_read.get(),
            bytes_copied: counters.bytes_copied.get(),
            bytes_scrubbed: counters.bytes_scrubbed.get(),
            local_opens: counters.local_opens.get(),
            failed_writes: counters.failed_writes.get(),
        }
    }
}

impl Node {
    /// What the capability allows on this block.
    pub async fn authorize(&self, capability: &Capability, block: BlockId) -> Result<Access> {
        if self.key.borrow().is_none() {
            tokio::time::timeout(REGISTRATION_WAIT, self.key.subscribe().wait_for(Option::is_some)).await.ok();
        }
        self.check(capability, block)
    }

    /// As [`authorize`](Self::authorize), without waiting for the registration.
    pub fn check(&self, capability: &Capability, block: BlockId) -> Result<Access> {
        let key = self.key.borrow().ok_or_else(|| Error::NotReady("the datanode has not registered yet".into()))?;
        key.verify(capability, block, Timestamp::now())
    }

    /// Runs `work` where it may block, and stops waiting for a disk that hangs.
    pub async fn on_disk<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Arc<Store>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let store = self.store.clone();
        self.within_disk_deadline(blocking(move || work(&store))).await
    }

    pub async fn within_disk_deadline<T>(&self, wait: impl Future<Output = Result<T>>) -> Result<T> {
        let hung = |_| Error::Io(format!("a disk of datanode {} does not answer; check it", self.store.node()));
        tokio::time::timeout(DISK_DEADLINE, wait).await.map_err(hung)?
    }
}

impl Counter {
    pub fn add(&self, amount: u64) {
        self.0.fetch_add(amount, Ordering::Relaxed);
    }

    fn get(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }
}
