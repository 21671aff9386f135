//! Drives a replica's writer from async code, and lets small replicas that are ready together share an fsync.

use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};
use wire::data::Packet;
use wire::namenode::Mark;
use wire::{Error, Result, blocking};

use crate::claims::Claim;
use crate::node::Node;
use crate::store::{ReplicaWriter, Store};

/// Bounds the memory of one append to a pack.
const MAX_BATCH: usize = 64;

/// The claim lasts until the disk has finished, even if the task that waited for it has given up.
#[derive(Clone)]
pub(crate) struct Writing(Arc<Mutex<(ReplicaWriter, Claim)>>);

type Commit = (Writing, oneshot::Sender<Result<Mark>>);

/// Small replicas that wait to be committed.
#[derive(Default)]
pub(crate) struct CommitQueue {
    waiting: Mutex<Vec<Commit>>,
    added: Notify,
}

impl Writing {
    pub fn new(writer: ReplicaWriter, claim: Claim) -> Self {
        Self(Arc::new(Mutex::new((writer, claim))))
    }

    pub fn length(&self) -> u64 {
        self.0.lock().0.length()
    }

    pub async fn write(&self, node: &Node, packet: Packet) -> Result<()> {
        if !self.0.lock().0.would_block(&packet) {
            return self.0.lock().0.write(&packet);
        }
        let shared = self.0.clone();
        node.on_disk(move |_| shared.lock().0.write(&packet)).await
    }

    pub async fn commit(&self, node: &Node) -> Result<Mark> {
        let shared = self.clone();
        if !self.0.lock().0.is_packed() {
            return node.on_disk(move |_| shared.0.lock().0.commit()).await;
        }
        let (committed, outcome) = oneshot::channel();
        node.commits.waiting.lock().push((shared, committed));
        node.commits.added.notify_one();
        let stopped = |_| Error::NotReady("the datanode is stopping".into());
        node.within_disk_deadline(async { outcome.await.map_err(stopped)? }).await
    }

    /// Removes what was not committed, on a thread that may wait for the disk.
    pub async fn discard(self, node: &Node) -> Result<()> {
        node.on_disk(move |_| {
            drop(self);
            Ok(())
        })
        .await
    }

    /// Commits in the background if there are bytes past `offset`. Otherwise nothing new was acknowledged, and half a
    /// copy must not replace a replica.
    pub fn salvage(self, offset: u64) {
        tokio::task::spawn_blocking(move || {
            let writer = &mut self.0.lock().0;
            if writer.length() > offset {
                writer.commit().ok();
            }
        });
    }
}

/// Commits whatever has gathered while the last batch was being synced.
pub(crate) async fn commit_batches(node: &Node) -> Result<()> {
    loop {
        node.commits.added.notified().await;
        // Writes that arrived in the same datagrams get to join in.
        tokio::task::yield_now().await;
        let (waiting, store) = (std::mem::take(&mut *node.commits.waiting.lock()), node.store.clone());
        if waiting.is_empty() {
            continue;
        }
        let (outcomes, waiting) = blocking(move || {
            let outcomes: Vec<_> = waiting.chunks(MAX_BATCH).flat_map(|batch| commit_batch(&store, batch)).collect();
            Ok((outcomes, waiting))
        })
        .await?;
        for ((_, committed), outcome) in waiting.into_iter().zip(outcomes) {
            committed.send(outcome).ok();
        }
    }
}

fn commit_batch(store: &Store, batch: &[Commit]) -> Vec<Result<Mark>> {
    let mut locked: Vec<_> = batch.iter().map(|(writing, _)| writing.0.lock()).collect();
    store.commit_together(&mut locked.iter_mut().map(|locked| &mut locked.0).collect::<Vec<_>>())
}
