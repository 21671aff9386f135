//! One job's tasks and attempts.
//!
//! Keeps a task queued exactly when it has neither a winner nor a running attempt.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use wire::NodeId;

use super::queue::Queue;
use super::{Cause, Digest, Time};
use crate::cluster::status::{AttemptState, Locality};
use crate::cluster::{AttemptId, JobId, TaskId};
use crate::runtime::Phase;

/// What a job asks of the cluster.
#[derive(Clone, Debug)]
pub(in crate::cluster) struct Demand {
    pub maps: Vec<MapDemand>,
    pub reducers: u32,
    /// Bytes of memory for each task.
    pub memory: u64,
    /// Whether the job may run on nodes that cannot confine it.
    pub admin: bool,
    pub locality: bool,
    /// The share of maps that finish before reducers start fetching.
    pub slow_start: f64,
    /// For maps, then for reducers.
    pub max_failures: [u32; 2],
    pub backups: [bool; 2],
}

#[derive(Clone, Debug)]
pub(in crate::cluster) struct MapDemand {
    /// Whether it is worth sending together with others.
    pub is_small: bool,
    /// The nodes that hold the input, each with its rack.
    pub hosts: Vec<(NodeId, Arc<str>)>,
}

pub(in crate::cluster) struct Attempt {
    pub node: NodeId,
    pub state: AttemptState,
    pub locality: Option<Locality>,
    pub backup: bool,
    /// For an attempt that waits its turn in a slot, when the one before it ended.
    pub started: Time,
    pub ended: Option<Time>,
    pub shuffled: bool,
    pub(super) slot: u64,
}

#[derive(Default)]
pub(super) struct Task {
    pub attempts: Vec<Attempt>,
    pub winner: Option<u32>,
    /// Of the output that reducers have been told about.
    pub digest: Option<Digest>,
    pub losses: u32,
}

impl Task {
    pub fn in_state(&self, state: AttemptState) -> impl Iterator<Item = &Attempt> {
        self.attempts.iter().filter(move |attempt| attempt.state == state)
    }
}

/// The maps, or the reducers.
#[derive(Default)]
pub(super) struct Stage {
    pub tasks: Vec<Task>,
    pub queue: Queue,
    pub running: BTreeSet<AttemptId>,
    pub done: u32,
    pub backups: u32,
    successes: u32,
    time_spent: Duration,
}

impl Stage {
    pub fn is_done(&self) -> bool {
        self.done as usize == self.tasks.len()
    }

    /// How long a successful attempt has taken on average.
    pub fn usual_time(&self) -> Option<Duration> {
        self.time_spent.checked_div(self.successes)
    }
}

/// The job's presence on one node.
#[derive(Default)]
pub(super) struct Presence {
    /// Slots taken by maps, then by reducers.
    pub slots: [u32; 2],
    /// Since when the node has had room but no local map to run.
    pub passed_over: Option<Time>,
    /// How many of the job's `outputs` the node has been told.
    pub announced: usize,
    pub announced_at: Time,
    /// One more for each failed attempt, and one less for each successful one.
    pub demerits: u32,
    /// Maps whose winning output is kept here.
    pub holds: BTreeSet<u32>,
}

pub(in crate::cluster) struct Job {
    pub(super) id: JobId,
    pub(super) demand: Demand,
    pub(super) stages: [Stage; 2],
    pub(super) nodes: BTreeMap<NodeId, Presence>,
    /// The attempts in each slot that the job holds, in running order.
    pub(super) slots: BTreeMap<u64, Vec<AttemptId>>,
    next_slot: u64,
    /// Map outputs in the order that they appeared.
    pub(super) outputs: Vec<(AttemptId, NodeId)>,
    /// Finished maps whose output is gone. They rerun only if a reducer still needs them.
    pub(super) lost: BTreeSet<u32>,
    /// Maps that are running again. A reducer that started now would only be sent to the lost output.
    pub(super) remaking: u32,
    pub(super) last_map_ended: Time,
    pub(super) last_runnable: Time,
    pub(super) doomed: Option<Cause>,
    pub(super) stopped: bool,
}

impl Job {
    /// Indexes every task, which for a large job takes too long to do inside a step.
    pub fn new(id: JobId, demand: Demand) -> Self {
        let counts = [demand.maps.len() as u32, demand.reducers];
        let stages =
            counts.map(|count| Stage { tasks: (0..count).map(|_| Task::default()).collect(), ..Stage::default() });
        let mut job = Self {
            id,
            demand,
            stages,
            nodes: BTreeMap::new(),
            slots: BTreeMap::new(),
            next_slot: 0,
            outputs: Vec::new(),
            lost: BTreeSet::new(),
            remaking: 0,
            last_map_ended: Time::ZERO,
            last_runnable: Time::ZERO,
            doomed: None,
            stopped: false,
        };
        for phase in [Phase::Map, Phase::Reduce] {
            (0..counts[phase as usize]).for_each(|index| job.requeue(TaskId { phase, index }));
        }
        job
    }

    /// Every attempt so far, in task order.
    pub fn attempts(&self) -> impl Iterator<Item = (AttemptId, &Attempt)> {
        self.tasks().flat_map(move |(task, state)| {
            (0..).zip(&state.attempts).map(move |(number, attempt)| (AttemptId { job: self.id, task, number }, attempt))
        })
    }

    pub fn attempt(&self, id: AttemptId) -> Option<&Attempt> {
        self.stage(id.task.phase).tasks.get(id.task.index as usize)?.attempts.get(id.number as usize)
    }

    /// In order.
    pub fn winners(&self) -> impl Iterator<Item = AttemptId> {
        self.tasks().filter_map(|(task, state)| Some(AttemptId { job: self.id, task, number: state.winner? }))
    }

    pub fn running(&self) -> impl Iterator<Item = AttemptId> {
        self.stages.iter().flat_map(|stage| stage.running.iter().copied())
    }

    pub fn demand(&self) -> &Demand {
        &self.demand
    }

    pub fn done(&self, phase: Phase) -> u32 {
        self.stage(phase).done
    }

    fn tasks(&self) -> impl Iterator<Item = (TaskId, &Task)> {
        [Phase::Map, Phase::Reduce].into_iter().flat_map(move |phase| {
            (0..).zip(&self.stage(phase).tasks).map(move |(index, task)| (TaskId { phase, index }, task))
        })
    }

    pub(super) fn stage(&self, phase: Phase) -> &Stage {
        &self.stages[phase as usize]
    }

    pub(super) fn task(&self, id: TaskId) -> &Task {
        &self.stage(id.phase).tasks[id.index as usize]
    }

    pub(super) fn task_mut(&mut self, id: TaskId) -> &mut Task {
        &mut self.stages[id.phase as usize].tasks[id.index as usize]
    }

    pub(super) fn is_active(&self) -> bool {
        !self.stopped
    }

    pub(super) fn is_complete(&self) -> bool {
        self.stages.iter().all(Stage::is_done)
    }

    pub(super) fn doom(&mut self, cause: Cause) {
        self.doomed.get_or_insert(cause);
    }

    pub(super) fn note_shuffled(&mut self, id: AttemptId) {
        if self.stage(id.task.phase).running.contains(&id) {
            self.task_mut(id.task).attempts[id.number as usize].shuffled = true;
        }
    }

    /// Queues the task if nothing else will finish it.
    pub(super) fn requeue(&mut self, id: TaskId) {
        let task = self.task(id);
        if task.winner.is_some() || task.in_state(AttemptState::Running).next().is_some() {
            return;
        }
        // A failed task must avoid the nodes that it failed on, so it does not wait for a holder of its input.
        let prefers_holders = self.demand.locality && task.in_state(AttemptState::Failed).next().is_none();
        let input = Self::input(&self.demand, id).filter(|_| prefers_holders);
        self.stages[id.phase as usize].queue.insert(id.index, input);
    }

    pub(super) fn input(demand: &Demand, task: TaskId) -> Option<&MapDemand> {
        (task.phase == Phase::Map).then(|| &demand.maps[task.index as usize])
    }

    /// Takes a slot on the node, for attempts of one phase.
    pub(super) fn open_slot(&mut self, node: NodeId, phase: Phase) -> u64 {
        self.nodes.entry(node).or_default().slots[phase as usize] += 1;
        self.next_slot += 1;
        self.next_slot
    }

    pub(super) fn start_attempt(&mut self, now: Time, task: TaskId, node: NodeId, rack: &str, slot: u64) -> AttemptId {
        let input = Self::input(&self.demand, task);
        let locality = input.map(|input| match &input.hosts {
            hosts if hosts.is_empty() || hosts.iter().any(|(holder, _)| *holder == node) => Locality::Node,
            hosts if hosts.iter().any(|(_, holder_rack)| **holder_rack == *rack) => Locality::Rack,
            _ => Locality::Remote,
        });
        let stage = &mut self.stages[task.phase as usize];
        let state = &mut stage.tasks[task.index as usize];
        let id = AttemptId { job: self.id, task, number: state.attempts.len() as u32 };
        let backup = state.in_state(AttemptState::Running).next().is_some();
        let running = AttemptState::Running;
        state.attempts.push(Attempt {
            node,
            state: running,
            locality,
            backup,
            started: now,
            ended: None,
            shuffled: false,
            slot,
        });
        stage.queue.remove(task.index, input);
        stage.running.insert(id);
        stage.backups += u32::from(backup);
        self.slots.entry(slot).or_default().push(id);
        id
    }

    /// Returns the attempt's node and whether its slot fell free, or `None` if it was not running.
    pub(super) fn end_attempt(&mut self, now: Time, id: AttemptId, state: AttemptState) -> Option<(NodeId, bool)> {
        let stage = &mut self.stages[id.task.phase as usize];
        stage.running.take(&id)?;
        let attempt = &mut stage.tasks[id.task.index as usize].attempts[id.number as usize];
        (attempt.state, attempt.ended) = (state, Some(now));
        stage.backups -= u32::from(attempt.backup);
        let (node, slot, started) = (attempt.node, attempt.slot, attempt.started);
        if state == AttemptState::Succeeded {
            let took = now - self.working_since(id.task.phase, started);
            let stage = &mut self.stages[id.task.phase as usize];
            stage.successes += 1;
            stage.time_spent += took;
        } else {
            self.requeue(id.task);
        }
        Some((node, self.leave_slot(now, id, node, slot)))
    }

    fn leave_slot(&mut self, now: Time, id: AttemptId, node: NodeId, slot: u64) -> bool {
        let waiting = self.slots.get_mut(&slot).expect("a running attempt has a slot");
        let was_first = waiting[0] == id;
        waiting.retain(|other| *other != id);
        let Some(&next) = waiting.first() else {
            self.slots.remove(&slot);
            self.nodes.get_mut(&node).into_iter().for_each(|presence| presence.slots[id.task.phase as usize] -= 1);
            return true;
        };
        if was_first {
            self.task_mut(next.task).attempts[next.number as usize].started = now;
        }
        false
    }

    /// When an attempt could first get on with its work: a reducer cannot before the last map has ended.
    pub(super) fn working_since(&self, phase: Phase, started: Time) -> Time {
        match phase {
            Phase::Map => started,
            Phase::Reduce => started.max(self.last_map_ended),
        }
    }

    pub(super) fn set_winner(&mut self, task: TaskId, winner: Option<u32>) {
        let before = std::mem::replace(&mut self.task_mut(task).winner, winner);
        let stage = &mut self.stages[task.phase as usize];
        stage.done = stage.done + u32::from(winner.is_some()) - u32::from(before.is_some());
        self.requeue(task);
    }
}
