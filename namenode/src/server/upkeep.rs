//! Checkpoints, backups and the disk's reserve, on every namenode whether it leads or not.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use wire::process::return_freed_memory;
use wire::{Result, Timestamp};

use super::{Server, raft_failed};
use crate::store::Reserve;

const PERIOD: Duration = Duration::from_millis(250);
/// About a second's worth of replay at the next start.
const CHECKPOINT_AFTER_BYTES: u64 = 16 << 20;
const BACKUP_AFTER_BYTES: u64 = 64 << 20;
/// More than most inodes and blocks take in a backup.
const USUAL_ITEM_BYTES: u64 = 128;
/// So that a new cluster's first files are soon in a backup, and a failing backup is not tried without pause.
const FIRST_BACKUP_AFTER: Duration = Duration::from_secs(60);

impl Server {
    pub(super) async fn keep_up_store(self: Arc<Self>, reserve: Reserve) -> Result<()> {
        tokio::try_join!(self.watch_disk_and_back_up(reserve), self.clone().checkpoint_forever()).map(drop)
    }

    async fn watch_disk_and_back_up(&self, reserve: Reserve) -> Result<()> {
        let every = Duration::from_millis(self.settings.backup_every_ms);
        let mut last_tried = Instant::now();
        let mut tried_at_bytes = 0;
        loop {
            tokio::time::sleep(PERIOD).await;
            let spare = reserve.spare()?;
            self.disk_is_full.store(spare == 0, Ordering::Relaxed);
            let latest = self.machine.backups.latest();
            let size = latest.as_ref().map_or(0, |backup| backup.length);
            let is_first =
                latest.as_ref().and_then(|backup| backup.position.last_log_id).is_none_or(|id| id.index == 0);
            let is_old = is_first || latest.is_some_and(|backup| Timestamp::now().since(backup.taken) >= every);
            let logged = self.log.bytes();
            tried_at_bytes = tried_at_bytes.min(logged);
            // In proportion to the namespace, so that backups cost each change the same however large that is.
            let is_long = logged - tried_at_bytes > BACKUP_AFTER_BYTES.max(size / 2);
            let is_due = logged > 0 && is_old && last_tried.elapsed() >= every.min(FIRST_BACKUP_AFTER);
            if is_long || is_due {
                (last_tried, tried_at_bytes) = (Instant::now(), logged);
                // The namespace may have shrunk since the last backup, perhaps to make room for this one.
                let items = self.namespace(|namespace| namespace.entry_count() + namespace.block_count());
                if spare <= size.min(items * USUAL_ITEM_BYTES) {
                    tracing::error!(spare, "no room for a backup, so the log cannot be trimmed; free some disk");
                    continue;
                }
                self.raft.trigger().snapshot().await.map_err(raft_failed)?;
            }
        }
    }

    async fn checkpoint_forever(self: Arc<Self>) -> Result<()> {
        let every = Duration::from_millis(self.settings.checkpoint_every_ms);
        let applied = || self.machine.replica.lock().position.last_log_id;
        let (mut last, mut written, mut logged) = (Instant::now(), applied(), 0);
        loop {
            tokio::time::sleep(PERIOD).await;
            logged = self.log.bytes().min(logged);
            let is_due = last.elapsed() >= every || self.log.bytes().saturating_sub(logged) > CHECKPOINT_AFTER_BYTES;
            if !is_due || applied() == written || self.disk_is_full.load(Ordering::Relaxed) {
                continue;
            }
            (written, logged) = (applied(), self.log.bytes());
            if let Err(error) = self.clone().checkpoint().await {
                tracing::error!(%error, "cannot write a checkpoint; the log still holds every change");
            }
            last = Instant::now();
        }
    }

    async fn checkpoint(self: Arc<Self>) -> Result<()> {
        let (position, image) = self.machine.image();
        wire::blocking(move || Ok(self.checkpoints.lock().write(position, image).map(|()| return_freed_memory())?))
            .await
    }
}

/// What the schedule does, at the moments that a test chooses.
#[cfg(test)]
impl super::Namenode {
    pub(crate) async fn checkpoint(&self) -> Result<()> {
        self.0.clone().checkpoint().await
    }

    pub(crate) async fn back_up_and_trim(&self) {
        let applied = self.0.machine.replica.lock().position.last_log_id;
        self.0.raft.trigger().snapshot().await.unwrap();
        self.0.raft.wait(None).metrics(|metrics| metrics.purged >= applied, "the log is trimmed").await.unwrap();
    }
}
