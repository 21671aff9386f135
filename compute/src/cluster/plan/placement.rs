//! Fills free slots, and tells reducers where map output is.
//!
//! A free slot goes to the job that holds the fewest. Within a job, a node takes a map whose input it holds; after a
//! short wait one from its rack; after another any. Backups of stragglers use only slots that nothing else wants.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::time::Duration;

use wire::NodeId;

use super::node::Node;
use super::{Action, Job, Planner, Time};
use crate::cluster::status::AttemptState;
use crate::cluster::{AttemptId, JobId, TaskId};
use crate::runtime::Phase;

const LOCALITY_WAIT: Duration = Duration::from_secs(1);
/// An attempt straggles once it has taken twice the usual time, and this much more.
const STRAGGLER_MARGIN: Duration = Duration::from_secs(2);
/// Small maps share a launch, up to about this much work.
const BATCH_TIME: Duration = Duration::from_millis(50);
const MAX_BATCH: usize = 32;
/// How many queued tasks are tried for a node before it is passed over.
const MAX_TRIES: usize = 64;
/// A broken node fails tasks quickly and so is always free: left alone, it would take every retry.
const MAX_DEMERITS: u32 = 3;
/// These bound the work of one step, and the messages that it leaves to send.
const MAX_LAUNCHES: usize = 256;
const MAX_BACKUPS: usize = 64;
const MAX_ANNOUNCEMENTS: usize = 16;
const ANNOUNCEMENTS_PER_MESSAGE: usize = 8_000;
/// While maps run, their output is announced to one node in this time, so that large clusters get fewer, longer lists.
const ANNOUNCEMENT_GAP: Duration = Duration::from_millis(1);

type Nodes = BTreeMap<NodeId, Node>;

impl Planner {
    pub(super) fn place(&mut self, now: Time) {
        let mut budget = MAX_LAUNCHES;
        let mut jobs: Vec<JobId> = self.jobs.values().filter(|job| job.has_queue()).map(|job| job.id).collect();
        let mut nodes = if jobs.is_empty() { Vec::new() } else { self.free_nodes() };
        // Each round gives each node one launch, which spreads a small job over the cluster.
        while !nodes.is_empty() {
            nodes.retain(|&node| {
                jobs.retain(|id| self.jobs[id].has_queue());
                jobs.sort_by_key(|id| (self.jobs[id].slots.len(), *id));
                let launched = if budget == 0 { None } else { jobs.iter().find_map(|&job| self.offer(now, job, node)) };
                budget = budget.saturating_sub(launched.unwrap_or(0));
                launched.is_some() && self.nodes[&node].has_free_slot()
            });
        }
        self.back_up_stragglers(now);
    }

    fn free_nodes(&self) -> Vec<NodeId> {
        let mut free: Vec<_> = self.nodes.iter().filter(|(_, node)| node.has_free_slot()).collect();
        free.sort_by_key(|(_, node)| (node.slots_used, Reverse(node.vacated)));
        free.into_iter().map(|(&id, _)| id).collect()
    }

    /// Offers a slot to a job, and returns how many attempts it launched there.
    fn offer(&mut self, now: Time, job: JobId, id: NodeId) -> Option<usize> {
        let (job, nodes) = (self.jobs.get_mut(&job)?, &self.nodes);
        let first = job.next_map(now, id, nodes).or_else(|| job.next_reducer(id, nodes))?;
        let job = job.id;
        Some(self.launch(now, job, first, id))
    }

    fn launch(&mut self, now: Time, job: JobId, first: TaskId, id: NodeId) -> usize {
        let job = self.jobs.get_mut(&job).expect("the job is active");
        let batch = job.batch_size(first, self.nodes.len());
        let rack = &self.nodes[&id].offer.rack;
        let slot = job.open_slot(id, first.phase);
        let mut attempts = vec![job.start_attempt(now, first, id, rack, slot)];
        while attempts.len() < batch {
            let Some(next) = job.queued_map(now, id, &self.nodes).filter(|&task| job.is_small(task)) else { break };
            attempts.push(job.start_attempt(now, next, id, rack, slot));
        }
        self.nodes.get_mut(&id).expect("the node is free").occupy(job.demand.memory);
        let count = attempts.len();
        self.actions.push(Action::Launch(id, attempts));
        count
    }

    fn back_up_stragglers(&mut self, now: Time) {
        let stragglers: Vec<_> = self.jobs.values().flat_map(|job| job.stragglers(now).take(MAX_BACKUPS)).collect();
        let nodes = if stragglers.is_empty() { Vec::new() } else { self.free_nodes() };
        for straggler in stragglers {
            let job = &self.jobs[&straggler.job];
            let tried = |node: NodeId| job.task(straggler.task).attempts.iter().any(|attempt| attempt.node == node);
            let holders = Job::input(&job.demand, straggler.task).into_iter().flat_map(|input| &input.hosts);
            let mut candidates = holders.map(|(node, _)| *node).chain(nodes.iter().copied());
            if let Some(node) = candidates.find(|&node| {
                !tried(node)
                    && job.fits(straggler.task.phase, node, &self.nodes)
                    && job.may_run_on(straggler.task, node, &self.nodes)
            }) {
                self.launch(now, straggler.job, straggler.task, node);
            }
        }
    }

    pub(super) fn announce(&mut self, now: Time) {
        let mut budget = MAX_ANNOUNCEMENTS;
        for job in self.jobs.values_mut() {
            let reducing = job.nodes.iter_mut().filter(|(_, presence)| presence.slots[Phase::Reduce as usize] > 0);
            let mut behind: Vec<_> = reducing.filter(|(_, presence)| presence.announced < job.outputs.len()).collect();
            if !job.stages[Phase::Map as usize].is_done() {
                let pause = ANNOUNCEMENT_GAP * behind.len() as u32;
                behind.retain(|(_, presence)| now.saturating_sub(presence.announced_at) >= pause);
            }
            behind.sort_by_key(|(_, presence)| presence.announced);
            // Each job gets one at least, so that a large one cannot silence those after it.
            behind.truncate(budget.max(1));
            budget = budget.saturating_sub(behind.len());
            for (&node, presence) in behind {
                let news = &job.outputs[presence.announced..];
                let news = &news[..news.len().min(ANNOUNCEMENTS_PER_MESSAGE)];
                (presence.announced, presence.announced_at) = (presence.announced + news.len(), now);
                self.actions.push(Action::Announce(node, job.id, news.to_vec()));
            }
        }
    }
}

impl Job {
    fn has_queue(&self) -> bool {
        self.is_active() && (!self.stage(Phase::Map).queue.is_empty() || self.reducers_may_start())
    }

    fn reducers_may_start(&self) -> bool {
        let maps = self.stage(Phase::Map);
        let ready = f64::from(maps.done) >= self.demand.slow_start * maps.tasks.len() as f64;
        ready && self.remaking == 0 && !self.stage(Phase::Reduce).queue.is_empty()
    }

    fn slots_on(&self, node: NodeId, phase: Phase) -> u32 {
        self.nodes.get(&node).map_or(0, |presence| presence.slots[phase as usize])
    }

    pub(super) fn fits(&self, phase: Phase, id: NodeId, nodes: &Nodes) -> bool {
        nodes.get(&id).is_some_and(|node| node.has_room(&self.demand) && self.slots_on(id, phase) < node.offer.cores)
    }

    /// A task avoids nodes that keep failing its job, and then those that it failed on, while there are others.
    pub(super) fn may_run_on(&self, task: TaskId, id: NodeId, nodes: &Nodes) -> bool {
        let doubt = |node: NodeId| {
            let failed_there = self.task(task).in_state(AttemptState::Failed).any(|attempt| attempt.node == node);
            (self.nodes.get(&node).is_some_and(|presence| presence.demerits >= MAX_DEMERITS), failed_there)
        };
        let here = doubt(id);
        here == (false, false) || nodes.iter().all(|(&other, node)| doubt(other) >= here || !node.suits(&self.demand))
    }

    fn next_map(&mut self, now: Time, id: NodeId, nodes: &Nodes) -> Option<TaskId> {
        let wanted = !self.stage(Phase::Map).queue.is_empty() && self.fits(Phase::Map, id, nodes);
        wanted.then(|| self.queued_map(now, id, nodes))?
    }

    fn queued_map(&mut self, now: Time, id: NodeId, nodes: &Nodes) -> Option<TaskId> {
        let map = |index| TaskId { phase: Phase::Map, index };
        let queue = &self.stages[Phase::Map as usize].queue;
        // Retries go first, so that a job that is bound to fail does so early.
        let mut footloose = queue.footloose().take(MAX_TRIES).map(map);
        if let Some(task) = footloose.find(|&task| self.may_run_on(task, id, nodes)) {
            return Some(task);
        }
        let local = queue.on_node(id, &self.demand.maps).map(map).filter(|&task| self.may_run_on(task, id, nodes));
        let presence = self.nodes.entry(id).or_default();
        if local.is_some() {
            presence.passed_over = None;
            return local;
        }
        let waited = now - *presence.passed_over.get_or_insert(now);
        let stranded = |&index: &u32| {
            let mut holders = self.demand.maps[index as usize].hosts.iter().filter_map(|(node, _)| nodes.get(node));
            !holders.any(|node| node.suits(&self.demand))
        };
        let nearby = queue.on_rack(&nodes[&id].offer.rack).take(if waited >= LOCALITY_WAIT { MAX_TRIES } else { 0 });
        let anywhere = queue.all().take(if waited >= 2 * LOCALITY_WAIT { MAX_TRIES } else { 0 });
        let candidates = nearby.chain(anywhere).chain(queue.all().take(1).filter(stranded));
        candidates.map(map).find(|&task| self.may_run_on(task, id, nodes))
    }

    fn next_reducer(&self, id: NodeId, nodes: &Nodes) -> Option<TaskId> {
        if !self.reducers_may_start() || !(self.fits(Phase::Reduce, id, nodes) || self.fits_last_few(id, nodes)) {
            return None;
        }
        // While maps wait, reducers leave them half of the node, and never take its last slot from them.
        let (node, maps_wait) = (&nodes[&id], !self.stage(Phase::Map).queue.is_empty());
        let within_half = self.slots_on(id, Phase::Reduce) < node.capacity(&self.demand) / 2;
        if maps_wait && !(within_half && self.slots_on(id, Phase::Map) > 0) {
            return None;
        }
        let queued = self.stage(Phase::Reduce).queue.all().take(MAX_TRIES);
        queued.map(|index| TaskId { phase: Phase::Reduce, index }).find(|&task| self.may_run_on(task, id, nodes))
    }

    /// A few reducers left over would make a wave of their own on an idle cluster, so each shares a core instead.
    fn fits_last_few(&self, id: NodeId, nodes: &Nodes) -> bool {
        let reducers = self.stage(Phase::Reduce);
        let few = self.stage(Phase::Map).is_done() && 2 * reducers.queue.len() <= reducers.running.len();
        let node = &nodes[&id];
        few && node.has_room(&self.demand) && self.slots_on(id, Phase::Reduce) == node.offer.cores
    }

    fn is_small(&self, task: TaskId) -> bool {
        Self::input(&self.demand, task).is_some_and(|input| input.is_small)
    }

    /// Batches grow once maps have proved quick, and shrink as the queue drains so that nodes finish together.
    fn batch_size(&self, first: TaskId, nodes: usize) -> usize {
        let maps = self.stage(Phase::Map);
        let Some(usual) = maps.usual_time().filter(|_| self.is_small(first)) else { return 1 };
        let by_time = BATCH_TIME.as_micros() / usual.as_micros().max(1);
        (by_time as usize).min(maps.queue.len() / (2 * nodes.max(self.slots.len()))).min(MAX_BATCH)
    }

    /// Attempts that deserve a backup: at most a tenth of a stage has one at a time.
    fn stragglers(&self, now: Time) -> impl Iterator<Item = AttemptId> {
        let maps_done = self.stage(Phase::Map).is_done();
        let phase = if maps_done { Phase::Reduce } else { Phase::Map };
        let stage = self.stage(phase);
        let usual = stage.usual_time().filter(|_| self.demand.backups[phase as usize] && stage.queue.is_empty());
        let allowed = usual.map_or(0, |_| stage.tasks.len().div_ceil(10).saturating_sub(stage.backups as usize));
        let limit = 2 * usual.unwrap_or_default() + STRAGGLER_MARGIN;
        let straggles = move |id: &AttemptId| {
            let task = self.task(id.task);
            let alone = task.in_state(AttemptState::Running).count() == 1;
            alone && now - self.working_since(phase, task.attempts[id.number as usize].started) > limit
        };
        stage.running.iter().copied().filter(straggles).take(allowed)
    }
}
