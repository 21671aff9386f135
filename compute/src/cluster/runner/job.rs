//! One job's presence on a node: its files, its idle workers and its map output.
//!
//! The job's directory holds `home` (credentials that act as the submitter), `files` (what it shipped), `scratch`
//! (spills and map output) and a directory for each worker. It goes when the last attempt lets go of the job.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use parking_lot::Mutex;
use tokio::sync::{OnceCell, mpsc, watch};
use tokio_util::sync::CancellationToken;
use wire::{Address, ClusterSettings, Home};

use super::cache::Cached;
use super::worker::Worker;
use super::{Runner, slot};
use crate::cluster::process::THIS_BINARY;
use crate::cluster::process::keeper::{Charge, remove_tree};
use crate::cluster::protocol::runners::{Assignment, Output, Report, Ticket};
use crate::cluster::protocol::workers::Briefing;
use crate::cluster::settings::JobSettings;
use crate::cluster::{AttemptId, TaskId};
use crate::runtime::Phase;
use crate::sort::Segment;

/// An idle worker holds memory that no slot accounts for, so it waits only this long for another attempt.
const IDLE_LIMIT: Duration = Duration::from_secs(1);

pub struct HostedJob {
    runner: Arc<Runner>,
    pub ticket: Arc<Ticket>,
    directory: PathBuf,
    pub reports: mpsc::Sender<Report>,
    /// Every map output that the scheduler has told of, in order, with its address unless it is here.
    pub announced: watch::Sender<Vec<(AttemptId, Option<Address>)>>,
    /// The segments of this node's finished maps, sorted by partition.
    outputs: Mutex<BTreeMap<AttemptId, Vec<Segment>>>,
    pub kills: Mutex<BTreeMap<AttemptId, CancellationToken>>,
    released: CancellationToken,
    prepared: OnceCell<Prepared>,
    /// Each with when it fell idle.
    idle: Mutex<Vec<(Instant, Worker)>>,
}

pub struct Prepared {
    settings: JobSettings,
    binary: PathBuf,
    cached: Vec<Arc<Cached>>,
}

impl HostedJob {
    pub fn new(runner: &Arc<Runner>, ticket: Arc<Ticket>, reports: mpsc::Sender<Report>) -> Arc<Self> {
        // An earlier stream's copy of this job may still be being removed.
        let name = format!("jobs/{}-{:08x}", ticket.pass.job, fastrand::u32(..));
        Arc::new(Self {
            directory: runner.host.directory.join(name),
            runner: runner.clone(),
            ticket,
            reports,
            announced: watch::Sender::default(),
            outputs: Mutex::default(),
            kills: Mutex::default(),
            released: CancellationToken::new(),
            prepared: OnceCell::new(),
            idle: Mutex::default(),
        })
    }

    pub fn launch(self: &Arc<Self>, batch: Vec<Assignment>) {
        let batch: Vec<_> = batch.into_iter().map(|assignment| (assignment, self.released.child_token())).collect();
        self.kills.lock().extend(batch.iter().map(|(assignment, kill)| (assignment.id, kill.clone())));
        tokio::spawn(slot::run(self.clone(), batch));
    }

    pub fn kill(&self, id: AttemptId) {
        self.kills.lock().get(&id).map(CancellationToken::cancel);
    }

    pub fn announce(&self, outputs: Vec<Output>, addresses: &[Address]) {
        let locate = |Output { map, attempt, address }| {
            let task = TaskId { phase: Phase::Map, index: map };
            let elsewhere = Some(addresses.get(address)?).filter(|address| **address != self.runner.host.address);
            Some((AttemptId { job: self.ticket.pass.job, task, number: attempt }, elsewhere.cloned()))
        };
        self.announced.send_modify(|known| known.extend(outputs.into_iter().filter_map(locate)));
    }

    pub fn release(&self) {
        self.released.cancel();
    }

    pub fn scratch(&self) -> PathBuf {
        self.directory.join("scratch")
    }

    pub fn keep_output(&self, map: AttemptId, segments: Vec<Segment>) {
        self.outputs.lock().insert(map, segments);
    }

    /// A partition's share of a map's output, if that is kept here.
    pub fn segments(&self, map: AttemptId, partition: u32) -> Option<Vec<Segment>> {
        let outputs = self.outputs.lock();
        let all = outputs.get(&map)?;
        let from = &all[all.partition_point(|segment| segment.partition < partition)..];
        Some(from.iter().take_while(|segment| segment.partition == partition).cloned().collect())
    }

    /// The worker that was last busy, or a new one.
    pub async fn worker(self: &Arc<Self>) -> Result<Worker> {
        if let Some((_, worker)) = self.idle.lock().pop() {
            return Ok(worker);
        }
        self.start_worker(self.prepared().await?)
    }

    pub async fn prepared(self: &Arc<Self>) -> Result<&Prepared> {
        // Spawned, so that a killed attempt does not leave the work half done for the next.
        let job = self.clone();
        tokio::spawn(async move {
            let prepare =
                async || job.released.run_until_cancelled(job.prepare()).await.context("the job has ended")?;
            job.prepared.get_or_try_init(prepare).await.map(drop)
        })
        .await??;
        Ok(self.prepared.get().expect("it was just set"))
    }

    pub fn park(self: &Arc<Self>, worker: Worker) {
        let parked = Instant::now();
        self.idle.lock().push((parked, worker));
        let job = self.clone();
        tokio::spawn(async move {
            job.released.run_until_cancelled(tokio::time::sleep(IDLE_LIMIT)).await;
            let unwanted = job.idle.lock().extract_if(.., |(since, _)| *since == parked).next();
            if let Some((_, worker)) = unwanted {
                worker.stop().await;
            }
        });
    }

    async fn prepare(&self) -> Result<Prepared> {
        let (code, files) = (&self.ticket.code, self.directory.join("files"));
        // An earlier try may have failed half way.
        remove_tree(&self.directory);
        for directory in [&self.directory, &files, &self.scratch()] {
            fs::create_dir(directory).with_context(|| format!("cannot create {}", directory.display()))?;
        }
        self.write_home().context("cannot write the task's credentials")?;
        let (cache, owner) = (&self.runner.cache, self.runner.client.with_token(self.ticket.token.clone()));
        let settings = JobSettings::read(&code.spec.config)?;
        let mut prepared = Prepared { settings, binary: THIS_BINARY.into(), cached: Vec::new() };
        for (name, content) in &code.files {
            let cached = cache
                .get(&self.ticket.user.name, content, &owner)
                .await
                .with_context(|| format!("cannot set up the shipped {name}"))?;
            // Real files side by side, since a script finds the modules beside it by following links.
            let link = if content.archive.is_some() { std::os::unix::fs::symlink } else { fs::hard_link };
            link(cached.path(), files.join(name))?;
            prepared.cached.push(cached);
        }
        if let Some(binary) = &code.binary {
            let cached =
                cache.get(&self.ticket.user.name, binary, &owner).await.context("cannot fetch the job's binary")?;
            prepared.binary = cached.path().to_owned();
            prepared.cached.push(cached);
        }
        Ok(prepared)
    }

    fn home(&self) -> Home {
        Home::at(self.directory.join("home"))
    }

    fn write_home(&self) -> Result<()> {
        #[derive(serde::Serialize)]
        struct Settings<'a> {
            cluster: ClusterSettings,
            client: &'a client::Settings,
        }
        let (home, client) = (self.home(), &self.runner.client);
        let cluster = ClusterSettings { namenodes: client.namenodes().addresses(), ..ClusterSettings::default() };
        fs::create_dir(home.dir())?;
        fs::write(home.settings_file(), toml::to_string(&Settings { cluster, client: client.settings() })?)?;
        fs::write(home.credentials_file(), fs::read(&self.runner.host.guest)?)?;
        Ok(fs::write(home.token_file(), self.ticket.token.secret())?)
    }

    fn start_worker(&self, prepared: &Prepared) -> Result<Worker> {
        let (host, files) = (&self.runner.host, self.directory.join("files"));
        let directory = self.directory.join(format!("worker-{:08x}", fastrand::u32(..)));
        let sandbox = self.runner.sandboxes.as_ref().map(|sandboxes| {
            let mut sandbox = sandboxes[usize::from(self.ticket.user.admin)].clone();
            sandbox.readable.extend([self.home().dir().to_owned(), files.clone(), THIS_BINARY.into()]);
            sandbox.readable.extend(prepared.cached.iter().map(|cached| cached.path().to_owned()));
            sandbox.writable.extend([directory.clone(), self.scratch()]);
            sandbox
        });
        let (memory, private_tmp) = (prepared.settings.memory, prepared.settings.private_tmp);
        let charge = Charge { binary: prepared.binary.clone(), directory, memory, sandbox, private_tmp };
        let Ticket { pass, maps, code, .. } = &*self.ticket;
        let (spec, socket, scratch) = (code.spec.clone(), host.socket.clone(), self.scratch());
        let briefing = Briefing { spec, pass: *pass, maps: *maps, node: host.node, socket, files, scratch };
        Worker::start(&charge, &self.home(), &host.commands, briefing, prepared.settings.timeout)
    }
}

impl Drop for HostedJob {
    fn drop(&mut self) {
        let directory = std::mem::take(&mut self.directory);
        std::thread::spawn(move || remove_tree(&directory));
    }
}
