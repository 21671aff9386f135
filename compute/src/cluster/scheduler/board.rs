//! The scheduler's memory: feeds runners' reports to the planner, and turns its actions into their orders.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Instant, SystemTime, UNIX_EPOCH};

use foldhash::HashMap;
use tokio::sync::{mpsc, oneshot, watch};
use wire::{Address, Error, NodeId, Result, Timestamp};

use super::ledger::Ledger;
use super::store::StoredJob;
use super::workspace;
use crate::cluster::plan::{self, Action, Cause, Demand, Event, Planner, Time};
use crate::cluster::protocol::runners::{Assignment, Attach, Ending, Order, Output, Report, Ticket};
use crate::cluster::{AttemptId, AttemptState, JobId, JobStatus};
use crate::runtime::{Bundle, Phase};

const MAX_UNFINISHED: usize = 500;
const MAX_FINISHED: usize = 200;
const ADDRESSES_PER_MESSAGE: usize = 2_000;
/// How much of a failed attempt's log its job's failure quotes.
const QUOTED_LINES: usize = 20;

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

struct Link {
    /// Its place in `addresses`, and how many of those it has been told.
    address: usize,
    introduced: usize,
    orders: mpsc::UnboundedSender<Order>,
    hosted: BTreeSet<JobId>,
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

    /// Replaces any earlier stream from the node. The new one lasts until its orders end.
    pub fn attach(&mut self, Attach { node, address, offer }: Attach, orders: mpsc::UnboundedSender<Order>) {
        // What the planner has decided about the earlier stream must not reach this one.
        self.detach(node);
        if self.planner.has_decided() {
            self.step();
        }
        let address = self.addresses.iter().position(|known| *known == address).unwrap_or_else(|| {
            self.addresses.push(address);
            self.addresses.len() - 1
        });
        self.links.insert(node, Link { address, introduced: 0, orders, hosted: BTreeSet::new() });
        self.observe(Event::Joined(node, offer));
    }

    pub fn detach(&mut self, node: NodeId) {
        self.links.remove(&node);
        self.observe(Event::Left(node));
    }

    pub fn hear(&mut self, node: NodeId, reports: Vec<Report>) {
        self.observe(Event::Heard(node));
        reports.into_iter().for_each(|report| self.report(node, report));
    }

    fn report(&mut self, node: NodeId, report: Report) {
        let event = match report {
            Report::Shuffled(id) => self.running_on(node, id).map(|_| Event::Shuffled(id)),
            Report::Unfetchable(map) => Some(Event::Unfetchable(map)),
            Report::Progress(id, progress, log) => {
                if let Some((_, ledger)) = self.running_on(node, id) {
                    ledger.progressed(id, progress, log);
                }
                None
            }
            Report::Ended { id, ending, progress, log } => self.running_on(node, id).map(|(attempt, ledger)| {
                match ledger.ended(id, attempt.locality, ending, progress, log) {
                    Ending::Succeeded(digest) => Event::Succeeded(id, digest),
                    Ending::Failed(_) => Event::Failed(id),
                    Ending::Interrupted(_) => Event::Interrupted(id),
                }
            }),
        };
        event.into_iter().for_each(|event| self.observe(event));
    }

    fn running_on(&mut self, node: NodeId, id: AttemptId) -> Option<(&plan::Attempt, &mut Ledger)> {
        let attempt = self.planner.job(id.job)?.attempt(id)?;
        let ledger = &mut self.jobs.get_mut(&id.job)?.run.as_mut()?.1;
        (attempt.node == node && attempt.state == AttemptState::Running).then_some((attempt, ledger))
    }

    /// Plans once, and says how many things that gave it to do.
    pub fn step(&mut self) -> usize {
        let actions = self.planner.plan(self.origin.1 + self.origin.0.elapsed());
        let count = actions.len();
        for action in actions {
            self.act(action);
        }
        count
    }

    /// Gives up quietly if the node or the job has gone since the planner decided.
    fn act(&mut self, action: Action) -> Option<()> {
        let (node, order) = match action {
            Action::Launch(node, attempts) => (node, self.launch(node, attempts)?),
            Action::Kill(node, id) => (node, Order::Kill(id)),
            Action::Announce(node, job, outputs) => (node, self.announce(node, job, outputs)?),
            Action::Retract(node, job) => (node, Order::Retract(job)),
            Action::Release(node, job) => {
                self.links.get_mut(&node)?.hosted.take(&job)?;
                (node, Order::Release(job))
            }
            Action::Disconnect(node) => {
                tracing::warn!(%node, "a runner has gone silent; its tasks will run elsewhere");
                return self.links.remove(&node).map(drop);
            }
            Action::Complete(job) => {
                let winners = self.planner.job(job)?.winners().collect();
                self.decide(job, Verdict::Complete(winners));
                return None;
            }
            Action::Abandon(job, cause) => {
                let failure = self.explain(&cause)?;
                self.decide(job, Verdict::Failed(failure));
                return None;
            }
        };
        self.links.get(&node)?.orders.send(order).ok()
    }

    fn announce(&mut self, node: NodeId, job: JobId, outputs: Vec<(AttemptId, NodeId)>) -> Option<Order> {
        let link = self.links.get_mut(&node)?;
        let strangers = &self.addresses[std::mem::replace(&mut link.introduced, self.addresses.len())..];
        for some in strangers.chunks(ADDRESSES_PER_MESSAGE) {
            link.orders.send(Order::Introduce(some.to_vec())).ok()?;
        }
        let locate = |(id, holder): (AttemptId, NodeId)| {
            Some(Output { map: id.task.index, attempt: id.number, address: self.links.get(&holder)?.address })
        };
        Some(Order::Announce(job, outputs.into_iter().filter_map(locate).collect()))
    }

    fn launch(&mut self, node: NodeId, attempts: Vec<AttemptId>) -> Option<Order> {
        let job = attempts.first()?.job;
        let (link, (ticket, ledger)) = (self.links.get_mut(&node)?, self.jobs.get_mut(&job)?.run.as_mut()?);
        if link.hosted.insert(job) {
            link.orders.send(Order::Host(ticket.clone())).ok()?;
        }
        let assign = |id: AttemptId| {
            ledger.launched(id);
            Assignment {
                id,
                maps: ledger.maps(id.task).to_vec(),
                output_dir: workspace::attempt_directory(id).to_string(),
            }
        };
        Some(Order::Launch(job, attempts.into_iter().map(assign).collect()))
    }

    fn explain(&self, cause: &Cause) -> Option<String> {
        let id = match cause {
            Cause::NoNode(shortage) => return Some(shortage.to_string()),
            Cause::Failed(id) | Cause::Lost(id) => *id,
        };
        let (plan, ledger) = self.details(id.job)?;
        let node = plan.attempt(id)?.node;
        let address =
            self.links.get(&node).map(|link| format!(" at {}", self.addresses[link.address])).unwrap_or_default();
        let input = ledger.input(id.task).map(|input| format!("\n  input:   {input}")).unwrap_or_default();
        let place = format!("\n  attempt: {id}\n  node:    {node}{address}{input}");
        if let Cause::Lost(_) = cause {
            return Some(format!(
                "{} keeps losing its node or its map output; check the datanodes' logs and disks{place}",
                id.task
            ));
        }
        let error = ledger.error(id.task);
        let log = ledger.log(id).trim_end().strip_suffix(error.trim_end()).unwrap_or_default();
        // A streaming task's error already quotes its log.
        let mut lines: Vec<&str> = log.lines().rev().take(QUOTED_LINES).collect();
        lines.reverse();
        let quoted = match lines.last() {
            Some(last) if !error.contains(last) => format!("\n  log:     {}", lines.join("\n           ")),
            _ => String::new(),
        };
        Some(format!("{} failed{place}\n  error:   {}{quoted}", id.task, error.trim_end()))
    }
}
