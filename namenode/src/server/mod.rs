//! The running namenode: it reads the clock, calls the state machines, and does what they decide.

mod admin;
mod changes;
mod datanodes;
mod leadership;
mod proposer;
mod reads;
mod upkeep;

use std::fs::File;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use tokio::sync::{Notify, mpsc, watch};
use wire::namenode::User;
use wire::{Address, Caller, Endpoint, Epoch, Error, NamenodeId, Result, Role, Router, Timestamp};

use crate::Settings;
use crate::leader::Leading;
use crate::namespace::{Namespace, SYSTEM_USER};
use crate::raft::{self, LogStore, Machine, Network, Raft};
use crate::store::{Checkpoints, Disk, RealDisk, Reserve, Store};
use proposer::Proposal;

/// A running namenode. Clones are handles to the same one.
#[derive(Clone)]
pub struct Namenode(Arc<Server>);

type Started = (Namenode, Router, BoxFuture<'static, Result<()>>);

struct Server {
    id: NamenodeId,
    address: Address,
    settings: Settings,
    raft: Raft,
    machine: Machine,
    log: LogStore,
    checkpoints: Mutex<Checkpoints>,
    proposals: mpsc::Sender<Proposal>,
    leadership: watch::Sender<Option<Epoch>>,
    disk_is_full: AtomicBool,
    /// Wakes the leader's loop when a deleted tree waits to be freed.
    reap: Notify,
    /// Wakes a datanode that waits to give its full report.
    report_ended: Notify,
    _lock: File,
}

fn raft_failed(error: impl std::error::Error) -> Error {
    Error::Io(format!("the namenode's log failed: {error}"))
}

impl Namenode {
    /// Opens the namespace in `dir`. The router must be served, and the future polled: it ends only on a
    /// failure, which should end the process.
    pub fn start(
        settings: Settings,
        dir: &Path,
        endpoint: Endpoint,
        address: Address,
    ) -> BoxFuture<'_, Result<Started>> {
        // An `async fn` would be compiled, with all of openraft, into each crate that awaits it.
        Box::pin(Self::start_on(Arc::new(RealDisk), settings, dir, endpoint, address))
    }

    pub(crate) async fn start_on(
        disk: Arc<dyn Disk>,
        settings: Settings,
        dir: &Path,
        endpoint: Endpoint,
        address: Address,
    ) -> Result<Started> {
        let (path, kept) = (dir.to_owned(), settings.backups_kept);
        let Store { id, log, backups, checkpoints, loaded, lock } =
            wire::blocking(move || Store::open(disk, &path, kept)).await?;
        wire::process::return_freed_memory();
        let reserve = Reserve::open(dir, settings.reserve_bytes)?;
        let (log, machine) = (LogStore::new(log)?, Machine::new(loaded, backups));
        let config = Arc::new(raft::config(&settings)?);
        let raft =
            Raft::new(id.0, config, Network(endpoint), log.clone(), machine.clone()).await.map_err(raft_failed)?;
        let (proposals, queue) = mpsc::channel(proposer::QUEUE);
        let server = Arc::new(Server {
            id,
            address,
            settings,
            raft,
            machine,
            log,
            checkpoints: Mutex::new(checkpoints),
            proposals,
            leadership: watch::Sender::new(None),
            disk_is_full: AtomicBool::new(reserve.spare()? == 0),
            reap: Notify::new(),
            report_ended: Notify::new(),
            _lock: lock,
        });
        let router = raft::routes(&server.raft, &server.machine)
            .merge(reads::routes(&server))
            .merge(changes::routes(&server))
            .merge(datanodes::routes(&server))
            .merge(admin::routes(&server));
        Ok((Self(server.clone()), router, Box::pin(server.run(queue, reserve))))
    }

    pub fn id(&self) -> NamenodeId {
        self.0.id
    }

    /// The epoch in which this namenode leads, while it does.
    pub fn leadership(&self) -> watch::Receiver<Option<Epoch>> {
        self.0.leadership.subscribe()
    }

    /// From this namenode's own copy, which on a follower may be a little behind.
    pub fn record(&self, key: &str) -> Option<Bytes> {
        self.0.namespace(|namespace| namespace.record_at(key))
    }

    /// From this namenode's own copy, which on a follower may be a little behind.
    pub fn records(&self, prefix: &str) -> Vec<(String, Bytes)> {
        self.0.namespace(|namespace| namespace.records_under(prefix, "").cloned().collect())
    }
}

impl Server {
    async fn run(self: Arc<Self>, queue: mpsc::Receiver<Proposal>, reserve: Reserve) -> Result<()> {
        // Tasks of their own, so that a slow one delays no other. Dropping the set ends them.
        let mut tasks = tokio::task::JoinSet::new();
        tasks.spawn(self.clone().propose_batches(queue));
        tasks.spawn(self.clone().follow_elections());
        tasks.spawn(self.clone().keep_up_store(reserve));
        tasks.join_next().await.expect("three tasks were started").map_err(std::io::Error::from)?
    }

    fn namespace<T>(&self, read: impl FnOnce(&Namespace) -> T) -> T {
        read(&self.machine.replica.lock().state.namespace)
    }

    fn leading<T>(&self, act: impl FnOnce(&mut Leading) -> Result<T>) -> Result<T> {
        let outcome = self.machine.replica.lock().state.leading(Timestamp::now()).map(|mut leading| act(&mut leading));
        outcome.map_err(|_| self.not_leader())?
    }
}

/// The user that a call acts as. A datanode or a guest is nobody without a token.
fn authenticate(namespace: &Namespace, caller: &Caller) -> Result<User> {
    let name = caller.identity.name.clone();
    match (&caller.token, caller.identity.role) {
        (Some(token), _) => namespace.bearer_of(token, Timestamp::now()),
        (None, Role::Namenode) => Ok(User { name: SYSTEM_USER.to_owned(), admin: true }),
        (None, Role::Admin) => Ok(User { name, admin: true }),
        (None, Role::User) => Ok(User { name, admin: false }),
        (None, Role::Datanode | Role::Guest) => {
            Err(Error::Unauthenticated(format!("{name} is not a user; use a user's certificate or a token")))
        }
    }
}

/// Whether the call comes from a datanode on its own account.
fn is_datanode(caller: &Caller) -> bool {
    caller.identity.role == Role::Datanode && caller.token.is_none()
}
