//! Submits a job from a blocking program and follows it to its end.

mod follow;
mod jobs;
mod prepare;

use std::collections::BTreeMap;
use std::fs::File;
use std::sync::Arc;

use anyhow::{Context, Result};
use client::Client;
use parking_lot::Mutex;
use tokio::runtime::Runtime;

pub use self::jobs::Jobs;
use self::prepare::Shipper;
use super::process::THIS_BINARY;
use super::protocol::jobs::{Code, Submission};
use super::settings::{JobSettings, setting};
use super::storage::{ClusterStorage, io_runtime};
use crate::runtime::{self, JobSpec, Outcome, Programs, Storage};
use crate::shipping::{self, Parcel};

/// A process's connection to the cluster in `$SENGI_HOME`, which all of its jobs share.
struct Session {
    runtime: Runtime,
    client: Client,
    storage: Arc<dyn Storage>,
}

impl Session {
    fn get() -> Result<Arc<Self>> {
        static SESSION: Mutex<Option<Arc<Session>>> = Mutex::new(None);
        let mut session = SESSION.lock();
        if let Some(session) = &*session {
            return Ok(session.clone());
        }
        let runtime = io_runtime()?;
        let client = runtime.block_on(async { Client::connect() })?;
        let storage = Arc::new(ClusterStorage::new(client.clone(), runtime.handle().clone()));
        Ok(session.insert(Arc::new(Self { runtime, client, storage })).clone())
    }

    fn prepare(&self, programs: &Programs, mut spec: JobSpec, ship_binary: bool) -> Result<Submission> {
        spec.config.set_default(setting::REPLICATION, self.client.settings().replication);
        spec.config.set_default(setting::BLOCK_SIZE, self.client.settings().block_size);
        JobSettings::read(&spec.config)?;
        let splits = runtime::plan(programs, &mut spec, &self.storage)?;
        let checks = async {
            tokio::try_join!(prepare::check_output(&self.client, &spec.output), prepare::locate(&self.client, splits))
        };
        let ((), (splits, racks)) = self.runtime.block_on(checks)?;
        let mut shipper = Shipper::new(&self.client);
        let mut ship = |parcel| self.runtime.block_on(shipper.ship(parcel));
        let mut files = BTreeMap::new();
        for item in shipping::distinct(&spec.shipped)? {
            files.insert(item.link.clone(), ship(Parcel::pack(item, &*self.storage)?)?);
        }
        let binary = ship_binary.then(|| ship(Parcel { file: File::open(THIS_BINARY)?, archive: None })).transpose()?;
        Ok(Submission { code: Code { spec, files, binary }, splits, racks })
    }
}

/// The files of the cluster in `$SENGI_HOME`.
pub fn storage() -> Result<Arc<dyn Storage>> {
    Ok(Session::get()?.storage.clone())
}

/// Runs a job on the cluster in `$SENGI_HOME`, showing its progress on a terminal. Ctrl-C kills it.
///
/// With `ship_binary`, tasks run in this very program, which must call [`serve_if_worker`](super::serve_if_worker).
pub fn run(programs: &Programs, spec: JobSpec, ship_binary: bool) -> Result<Outcome> {
    let session = Session::get()?;
    let submission = session.prepare(programs, spec, ship_binary)?;
    let (jobs, interrupt) = (Jobs::new(session.client.clone()), crate::interrupts::hold(libc::SIGINT)?);
    session.runtime.block_on(async {
        let id = jobs.submit(&submission).await?;
        let lost = || format!("lost sight of {id}, which may still run; see `sengi job status {id}`");
        follow::follow(&jobs, id, interrupt).await.with_context(lost)
    })
}
