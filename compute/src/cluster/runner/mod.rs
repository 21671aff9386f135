//! Runs the tasks that the scheduler sends to a datanode, and serves their map output.
//!
//! Everything that it runs or keeps belongs to its stream to the scheduler, and goes when that ends.

mod cache;
mod job;
mod settings;
mod shuffle;
mod slot;
#[cfg(test)]
mod tests;
mod worker;

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use client::Client;
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use tokio::sync::mpsc;
use wire::{Address, Error, NodeId, Receiver, Result, Router};

use self::cache::Cache;
use self::job::HostedJob;
pub use self::settings::RunnerSettings;
use super::JobId;
use super::plan::Offer;
use super::process::Sandbox;
use super::process::keeper::remove_tree;
use super::protocol::runners::{Attach, Order, Report, send_reports};

/// A scheduler that says nothing for this long is taken to have been replaced.
const SILENCE_LIMIT: Duration = Duration::from_secs(4);
const RECONNECT_AFTER: Duration = Duration::from_millis(50);
const MAX_QUEUED_REPORTS: usize = 1024;

/// The datanode that a runner lives in.
pub struct Host {
    pub node: NodeId,
    pub address: Address,
    pub rack: String,
    /// For tasks' files. The runner empties it when it starts.
    pub directory: PathBuf,
    /// The file of credentials, with no rights of their own, that tasks connect with.
    pub guest: PathBuf,
    /// The socket through which tasks read local blocks.
    pub socket: PathBuf,
    /// A directory of commands that goes first on tasks' `PATH`.
    pub commands: PathBuf,
    /// Where keys and blocks are kept, which tasks may not read.
    pub secrets: Vec<PathBuf>,
}

/// The task runner of one datanode.
pub struct Runner {
    host: Host,
    client: Client,
    offer: Offer,
    /// What the sandboxes of users' and of admins' tasks start from, if the kernel can confine.
    sandboxes: Option<[Sandbox; 2]>,
    cache: Cache,
    jobs: Mutex<BTreeMap<JobId, Arc<HostedJob>>>,
}

impl Runner {
    /// Returns the runner's calls and its background work. `client` must hold the datanode's credentials.
    pub fn start(
        settings: RunnerSettings,
        host: Host,
        client: Client,
    ) -> Result<(Router, BoxFuture<'static, Result<()>>)> {
        let runner = Arc::new(Self::new(settings, host, client)?);
        Ok((shuffle::router(&runner), Box::pin(runner.follow_scheduler())))
    }

    fn new(settings: RunnerSettings, host: Host, client: Client) -> Result<Self> {
        for name in ["jobs", "cache"] {
            let directory = host.directory.join(name);
            remove_tree(&directory);
            let created = std::fs::DirBuilder::new().recursive(true).mode(0o700).create(&directory);
            created.map_err(|error| Error::Io(format!("cannot create {}: {error}", directory.display())))?;
        }
        let unable = Sandbox::check_kernel().err().map(|error| error.to_string());
        let (confines, unconfined) = (unable.is_none(), unable.or_else(Sandbox::way_out));
        if let Some(reason) = &unconfined {
            tracing::warn!(reason, "this kernel cannot confine tasks, so only admins' jobs will run here");
        }
        Ok(Self {
            sandboxes: confines.then(|| [false, true].map(|admin| settings.sandbox(&host, admin))),
            offer: settings.offer(host.rack.clone(), unconfined),
            cache: Cache::new(host.directory.join("cache")),
            client: client.on_node(host.node),
            jobs: Mutex::default(),
            host,
        })
    }

    async fn follow_scheduler(self: Arc<Self>) -> Result<()> {
        let attach = Attach { node: self.host.node, address: self.host.address.clone(), offer: self.offer.clone() };
        loop {
            match self.client.namenodes().open(&attach).await {
                Ok(((), sender, receiver)) => {
                    let (reports, queue) = mpsc::channel(MAX_QUEUED_REPORTS);
                    let Err(error) = tokio::try_join!(self.take_orders(receiver, reports), send_reports(sender, queue));
                    tracing::info!(%error, "lost the scheduler, and dropped its tasks");
                    std::mem::take(&mut *self.jobs.lock()).into_values().for_each(|job| job.release());
                }
                Err(error) => tracing::debug!(%error, "cannot reach the scheduler"),
            }
            tokio::time::sleep(RECONNECT_AFTER).await;
        }
    }

    async fn take_orders(self: &Arc<Self>, mut orders: Receiver, reports: mpsc::Sender<Report>) -> Result<Infallible> {
        orders.set_timeout(Some(SILENCE_LIMIT));
        let mut addresses = Vec::new();
        loop {
            let order = orders.recv().await?;
            let mut jobs = self.jobs.lock();
            match order {
                Order::Ping => {}
                Order::Host(ticket) => {
                    drop(jobs.insert(ticket.pass.job, HostedJob::new(self, ticket, reports.clone())))
                }
                Order::Launch(job, batch) => jobs.get(&job).map_or((), |job| job.launch(batch)),
                Order::Kill(id) => jobs.get(&id.job).map_or((), |job| job.kill(id)),
                Order::Introduce(more) => addresses.extend(more),
                Order::Announce(job, outputs) => jobs.get(&job).map_or((), |job| job.announce(outputs, &addresses)),
                Order::Retract(job) => jobs.get(&job).map_or((), |job| job.announced.send_modify(Vec::clear)),
                Order::Release(job) => jobs.remove(&job).map_or((), |job| job.release()),
            }
        }
    }
}
