//! The namespace as openraft's state machine. Its snapshots are the backups.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures_util::{Stream, TryStreamExt};
use openraft::storage::{EntryResponder, RaftStateMachine};
use openraft::type_config::alias;
use openraft::{EntryPayload, RaftSnapshotBuilder, Snapshot, StoredMembership};
use parking_lot::Mutex;
use tempfile::TempPath;
use tokio::task::spawn_blocking;

use super::{Batch, LogId, Position, Types};
use crate::namespace::{Image, Namespace};
use crate::state::State;
use crate::store::{Backup, Backups};

/// This namenode's copy of the state, and how much of the log it holds.
pub struct Replica {
    pub state: State,
    pub position: Position,
}

/// A backup on its way between namenodes.
pub enum Transfer {
    Ours(PathBuf),
    Received(TempPath),
}

impl Transfer {
    pub fn path(&self) -> &Path {
        match self {
            Self::Ours(path) => path,
            Self::Received(path) => path,
        }
    }
}

#[derive(Clone)]
pub struct Machine {
    pub replica: Arc<Mutex<Replica>>,
    pub backups: Arc<Backups>,
}

fn snapshot(backup: Backup) -> alias::SnapshotOf<Types, Transfer> {
    Snapshot { meta: backup.position, snapshot: Transfer::Ours(backup.path) }
}

impl Machine {
    pub fn new((position, namespace): (Position, Namespace), backups: Backups) -> Self {
        let replica = Replica { state: State::new(namespace), position };
        Self { replica: Arc::new(Mutex::new(replica)), backups: Arc::new(backups) }
    }

    pub fn image(&self) -> (Position, Image) {
        let replica = self.replica.lock();
        (replica.position.clone(), replica.state.namespace.image())
    }

    pub async fn back_up(&self) -> io::Result<Backup> {
        let (backups, (position, image)) = (self.backups.clone(), self.image());
        match backups.latest().filter(|latest| latest.position.last_log_id >= position.last_log_id) {
            Some(latest) => Ok(latest),
            None => spawn_blocking(move || backups.write(&position, image)).await?,
        }
    }
}

impl RaftStateMachine<Types> for Machine {
    type SnapshotData = Transfer;
    type SnapshotBuilder = Self;

    async fn applied_state(&mut self) -> io::Result<(Option<LogId>, alias::StoredMembershipOf<Types>)> {
        let position = self.replica.lock().position.clone();
        Ok((position.last_log_id, position.last_membership))
    }

    async fn apply<S>(&mut self, mut entries: S) -> io::Result<()>
    where
        S: Stream<Item = io::Result<EntryResponder<Types>>> + Unpin + Send,
    {
        while let Some((entry, responder)) = entries.try_next().await? {
            let outcomes = self.replica.lock().apply(entry);
            if let Some(responder) = responder {
                responder.send(outcomes);
            }
            tokio::task::consume_budget().await;
        }
        Ok(())
    }

    async fn get_snapshot_builder(&mut self) -> Self {
        self.clone()
    }

    async fn install_snapshot(&mut self, position: &Position, transfer: Transfer) -> io::Result<()> {
        let backups = self.backups.clone();
        let namespace = spawn_blocking(move || backups.adopt(transfer.path())).await??;
        let replica = Replica { state: State::new(namespace), position: position.clone() };
        let _dropped_outside_the_lock = std::mem::replace(&mut *self.replica.lock(), replica);
        Ok(())
    }

    async fn get_current_snapshot(&mut self) -> io::Result<Option<alias::SnapshotOf<Types, Transfer>>> {
        Ok(self.backups.latest().map(snapshot))
    }
}

impl RaftSnapshotBuilder<Types> for Machine {
    type SnapshotData = Transfer;

    /// An error here would stop Raft. The log is trimmed only to the backup that is returned, so the last one will do.
    async fn build_snapshot(&mut self) -> io::Result<alias::SnapshotOf<Types, Transfer>> {
        let backup = self.back_up().await.or_else(|error| {
            tracing::error!(%error, "cannot write a backup");
            self.backups.latest().ok_or(error)
        });
        backup.map(snapshot)
    }
}

impl Replica {
    fn apply(&mut self, entry: super::Entry) -> Vec<wire::Result<crate::namespace::Outcome>> {
        self.position.last_log_id = Some(entry.log_id);
        match entry.payload {
            EntryPayload::Normal(Batch { time, commands }) => {
                return commands.into_iter().map(|command| self.state.apply(time, command)).collect();
            }
            EntryPayload::Membership(members) => {
                self.position.last_membership = StoredMembership::new(Some(entry.log_id), members);
            }
            EntryPayload::Blank => {}
        }
        Vec::new()
    }
}
