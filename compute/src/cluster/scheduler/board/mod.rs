//! The scheduler's memory: its jobs, their plans and what has been heard of their tasks.

mod runners;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Instant, SystemTime, UNIX_EPOCH};

use foldhash::HashMap;
use tokio::sync::{oneshot, watch};
use wire::{Address, Error, NodeId, Result, Timestamp};

use self::runners::Link;
use super::ledger::Ledger;
use super::store::StoredJob;
use crate::cluster::plan::{self, Demand, Event, Planner, Time};
use crate::cluster::protocol::runners::Ticket;
use crate::cluster::{AttemptId, JobId, JobStatus};
use crate::runtime::{Bundle, Phase};

const MAX_UNFINISHED: usize = 500;
const MAX_FINISHED: usize = 200;

/// How a job's tasks came out.
pub enum Verdict {
    Complete(Vec<AttemptId>),
    Failed(String),
    Killed(String),
}

pub struct Entry {
    pub stored: StoredJob,
    /// Turns true once the job's outcome is stored.
    pub ended: watch::Sender<bool>,
    /// Taken by whichever verdict comes first.
    judge: Option<oneshot::Sender<Verdict>>,
    /// From when the job's tasks start until its history is stored.
    run: Option<(Arc<Ticket>, Ledger)>,
}

pub struct Board {
    planner: Planner,
    jobs: BTreeMap<JobId, Entry>,
    links: HashMap<NodeId, Link>,
    /// Of every runner that has attached in this term.
    addresses: Vec<Address>,
    last_id: JobId,
    /// The same moment on both clocks.
    origin: (Instant, Time),
}

pub type Admitted = (StoredJob, oneshot::Receiver<Verdict>);

impl Board {
    /// Also returns the jobs that have to be run again.
    pub fn new(stored: Vec<StoredJob>) -> (Self, Vec<Admitted>) {
        let origin = (Instant::now(), SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default());
        let series = stored.iter().map(|job| job.id().series + 1).fold(origin.1.as_secs(), u64::max);
        let last_id = JobId { series, number: 0 };
        let mut board = Self {
            planner: Planner::default(),
            jobs: BTreeMap::new(),
            links: HashMap::default(),
            addresses: Vec::new(),
            last_id,
            origin,
        };
        let admitted = stored.into_iter().map(|job| board.admit(job));
        let unfinished = admitted.filter(|(job, _)| job.status.summary.finished.is_none()).collect();
        (board, unfinished)
    }

    fn observe(&mut self, event: Event) {
        self.planner.observe(self.origin.1 + self.origin.0.elapsed(), event);
    }

    pub fn entries(&self) -> impl DoubleEndedIterator<Item = &Entry> {
        self.jobs.values()
    }

    pub fn entry(&self, id: JobId) -> Result<&Entry> {
        self.jobs.get(&id).ok_or_else(|| Error::Invalid(format!("there is no job {id}; see `sengi job list`")))
    }

    pub fn cores(&self) -> u32 {
        self.planner.cores()
    }

    pub fn unfinished(&self) -> impl Iterator<Item = &Entry> {
        self.entries().filter(|entry| !*entry.ended.borrow())
    }

    pub fn oldest_unfinished(&self) -> Option<Timestamp> {
        self.unfinished().map(|entry| entry.stored.status.summary.submitted).min()
    }

    /// Refuses a job that would be one too many, or that no node could run.
    pub fn next_id(&mut self, demand: &Demand) -> Result<JobId> {
        if self.unfinished().count() >= MAX_UNFINISHED {
            return Err(Error::Invalid(format!(
                "{MAX_UNFINISHED} jobs are already running; wait for some or kill them"
            )));
        }
        // Runners may still be finding a new leader, so having none is no reason to refuse.
        if let Some(shortage) = self.planner.shortage(demand).filter(|_| !self.links.is_empty()) {
            return Err(Error::Invalid(shortage.to_string()));
        }
        self.last_id.number += 1;
        Ok(self.last_id)
    }

    pub fn admit(&mut self, stored: StoredJob) -> Admitted {
        let (judge, verdict) = oneshot::channel();
        let ended = watch::Sender::new(stored.status.summary.finished.is_some());
        self.jobs.insert(stored.id(), Entry { stored: stored.clone(), ended, judge: Some(judge), run: None });
        (stored, verdict)
    }

    /// Starts the job's tasks, unless it has been killed meanwhile.
    pub fn run(&mut self, ticket: Ticket, bundles: Vec<Bundle>, plan: plan::Job) {
        let id = ticket.pass.job;
        if let Some(entry) = self.jobs.get_mut(&id).filter(|entry| entry.judge.is_some()) {
            entry.run = Some((Arc::new(ticket), Ledger::new(bundles)));
            self.observe(Event::Submitted(Box::new(plan)));
        }
    }

    pub fn decide(&mut self, id: JobId, verdict: Verdict) {
        self.observe(Event::Withdrawn(id));
        if let Some(judge) = self.jobs.get_mut(&id).and_then(|entry| entry.judge.take()) {
            judge.send(verdict).ok();
        }
    }

    /// Makes a stored outcome known.
    pub fn finish(&mut self, stored: StoredJob) {
        if let Some(entry) = self.jobs.get_mut(&stored.id()) {
            entry.stored = stored;
            entry.ended.send_replace(true);
        }
    }

    /// Returns the jobs that are now too old to remember, and this one's details, which take a while to drop.
    pub fn retire(&mut self, id: JobId) -> (Vec<JobId>, impl Send + use<>) {
        let details = (self.planner.forget(id), self.jobs.get_mut(&id).and_then(|entry| entry.run.take()));
        let summaries = self.entries().filter(|entry| entry.run.is_none()).map(|entry| &entry.stored.status.summary);
        let mut finished: Vec<_> = summaries.filter_map(|summary| Some((summary.finished?, summary.id))).collect();
        finished.sort();
        finished.truncate(finished.len().saturating_sub(MAX_FINISHED));
        (finished.into_iter().map(|(_, id)| id).inspect(|id| drop(self.jobs.remove(id))).collect(), details)
    }

    /// Drops a job that could not be stored.
    pub fn dismiss(&mut self, id: JobId) {
        self.jobs.remove(&id);
    }

    /// The job's plan and ledger, while they are in memory.
    pub fn details(&self, id: JobId) -> Option<(&plan::Job, &Ledger)> {
        Some((self.planner.job(id)?, &self.jobs.get(&id)?.run.as_ref()?.1))
    }

    pub fn status(&self, entry: &Entry, with_counters: bool) -> JobStatus {
        let mut status = entry.stored.status.clone();
        if let Some((plan, ledger)) = self.details(entry.stored.id()).filter(|_| !*entry.ended.borrow()) {
            let summary = &mut status.summary;
            summary.local_maps = ledger.local_maps();
            summary.map_progress = ledger.progress(plan, Phase::Map, summary.maps);
            summary.reduce_progress = ledger.progress(plan, Phase::Reduce, summary.reduces);
            status.failure = self.planner.shortage(plan.demand()).map(|shortage| shortage.to_string());
            if with_counters {
                status.counters = ledger.counters(plan);
            }
        }
        status
    }
}
