//! Decides which task runs where and when, and what to redo after a failure.
//!
//! Promises that a job is reported complete only when each task has one winning attempt and all winning reducers read
//! the same output of each map. Does no I/O, has no clock and iterates in id order, so a seed replays a run.

mod job;
mod node;
mod placement;
mod queue;
mod recovery;
#[cfg(test)]
mod sim;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::time::Duration;

use wire::NodeId;

pub(super) use self::job::{Attempt, Demand, Job, MapDemand};
use self::node::Node;
pub(super) use self::node::Offer;
use super::status::AttemptState;
use super::{AttemptId, JobId};

/// A node that says nothing for this long has lost its attempts and its map output.
const SILENCE_LIMIT: Duration = Duration::from_secs(3);
/// How long a job waits for a node that can run it.
const NO_NODE_LIMIT: Duration = Duration::from_secs(60);

/// Time since the Unix epoch, from a clock that never steps back.
pub(super) type Time = Duration;

/// A hash over all that a map wrote for reducers.
pub(super) type Digest = [u8; 32];

pub(super) enum Event {
    Joined(NodeId, Offer),
    Heard(NodeId),
    Left(NodeId),
    Submitted(Box<Job>),
    /// The job is over, for whatever reason: its attempts stop and its map output goes.
    Withdrawn(JobId),
    /// A reducer holds all of its input and needs no map any more.
    Shuffled(AttemptId),
    Succeeded(AttemptId, Digest),
    Failed(AttemptId),
    /// A reducer stopped through no fault of its own, on map output that was damaged.
    Interrupted(AttemptId),
    /// A reducer found this map's output missing, damaged or out of reach.
    Unfetchable(AttemptId),
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Action {
    /// Run these attempts one after another, in one slot.
    Launch(NodeId, Vec<AttemptId>),
    Kill(NodeId, AttemptId),
    /// Tell a node's reducers where these maps' output is. A later entry for a map replaces an earlier one.
    Announce(NodeId, JobId, Vec<(AttemptId, NodeId)>),
    /// Take back all that the node was told of the job's map output, so that no new reducer reads an outdated one.
    Retract(NodeId, JobId),
    /// Stop the job's attempts on the node and drop what it keeps for the job.
    Release(NodeId, JobId),
    Disconnect(NodeId),
    /// Every task has a winner: publish their output.
    Complete(JobId),
    Abandon(JobId, Cause),
}

/// Why a job cannot succeed.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Cause {
    /// This was its task's last allowed failure.
    Failed(AttemptId),
    /// This attempt's task keeps losing its node or its output.
    Lost(AttemptId),
    NoNode(Shortage),
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub(super) enum Shortage {
    #[error("no datanode is running tasks; start one, or see `sengi cluster status`")]
    NoNodes,
    #[error(
        "no datanode can confine tasks ({0}), so only an admin may run jobs; confining takes Linux 6.12 or later with Landlock"
    )]
    Unconfined(String),
    #[error(
        "each task asks for {wanted} MiB but the largest datanode offers {offered} MiB; lower sengi.task.memory.mb"
    )]
    Memory { wanted: u64, offered: u64 },
}

#[derive(Default)]
pub(super) struct Planner {
    nodes: BTreeMap<NodeId, Node>,
    jobs: BTreeMap<JobId, Job>,
    actions: Vec<Action>,
    last_plan: Time,
}

impl Planner {
    /// Takes note of an event. Reports about attempts that no longer run are ignored.
    pub fn observe(&mut self, now: Time, event: Event) {
        match event {
            Event::Joined(id, offer) => {
                self.lose_node(now, id);
                self.nodes.insert(id, Node::new(now, offer));
            }
            Event::Heard(id) => self.nodes.get_mut(&id).into_iter().for_each(|node| node.heard = now),
            Event::Left(id) => self.lose_node(now, id),
            Event::Submitted(mut job) => {
                job.last_runnable = now;
                self.jobs.insert(job.id, *job);
            }
            Event::Withdrawn(id) => self.stop_job(now, id),
            Event::Shuffled(id) => self.jobs.get_mut(&id.job).into_iter().for_each(|job| job.note_shuffled(id)),
            Event::Succeeded(id, digest) => self.succeed(now, id, digest),
            Event::Failed(id) => self.fail(now, id),
            Event::Interrupted(id) => self.interrupt(now, id),
            Event::Unfetchable(id) => self.lose_output(id),
        }
    }

    /// What to do next, given the events so far. One call does bounded work, so call it on a timer as well.
    pub fn plan(&mut self, now: Time) -> Vec<Action> {
        self.expire_nodes(now);
        let active: Vec<JobId> = self.jobs.values().filter(|job| job.is_active()).map(|job| job.id).collect();
        for &id in &active {
            self.rerun_lost_maps(id);
            self.conclude(now, id);
        }
        self.place(now);
        for &id in &active {
            self.give_way(now, id);
        }
        self.announce(now);
        self.last_plan = now;
        std::mem::take(&mut self.actions)
    }

    pub fn job(&self, id: JobId) -> Option<&Job> {
        self.jobs.get(&id)
    }

    /// Whether events have led to actions that the next plan will hand out.
    pub fn has_decided(&self) -> bool {
        !self.actions.is_empty()
    }

    pub fn cores(&self) -> u32 {
        self.nodes.values().fold(0, |cores, node| cores.saturating_add(node.offer.cores))
    }

    /// Gives up the record of a job that has been withdrawn.
    pub fn forget(&mut self, id: JobId) -> Option<Job> {
        self.jobs.remove(&id)
    }

    /// Why no present node could ever run the job's tasks, if none could.
    pub fn shortage(&self, demand: &Demand) -> Option<Shortage> {
        if self.nodes.values().any(|node| node.suits(demand)) {
            return None;
        }
        let offers = || self.nodes.values().map(|node| &node.offer);
        let largest = offers().filter(|offer| offer.admits(demand)).map(|offer| offer.memory).max();
        Some(match (largest, offers().find_map(|offer| offer.unconfined.clone())) {
            (Some(offered), _) => Shortage::Memory { wanted: demand.memory >> 20, offered: offered >> 20 },
            (None, Some(reason)) => Shortage::Unconfined(reason),
            (None, None) => Shortage::NoNodes,
        })
    }

    fn expire_nodes(&mut self, now: Time) {
        // If we were the ones asleep, the nodes' silence says nothing about them.
        if now.saturating_sub(self.last_plan) > SILENCE_LIMIT / 2 {
            self.nodes.values_mut().for_each(|node| node.heard = now);
        }
        let silent = self.nodes.iter().filter(|(_, node)| now.saturating_sub(node.heard) > SILENCE_LIMIT);
        for id in silent.map(|(&id, _)| id).collect::<Vec<_>>() {
            self.lose_node(now, id);
            self.actions.push(Action::Disconnect(id));
        }
    }

    fn conclude(&mut self, now: Time, id: JobId) {
        let shortage = self.shortage(&self.jobs[&id].demand);
        let job = self.jobs.get_mut(&id).expect("the job is active");
        match shortage {
            None => job.last_runnable = now,
            Some(shortage) if now - job.last_runnable > NO_NODE_LIMIT => job.doom(Cause::NoNode(shortage)),
            Some(_) => {}
        }
        let verdict = match &job.doomed {
            _ if job.is_complete() => Action::Complete(id),
            Some(cause) => Action::Abandon(id, cause.clone()),
            None => return,
        };
        self.stop_job(now, id);
        self.actions.push(verdict);
    }

    fn stop_job(&mut self, now: Time, id: JobId) {
        let Some(job) = self.jobs.get_mut(&id).filter(|job| job.is_active()) else { return };
        job.stopped = true;
        let nodes = std::mem::take(&mut job.nodes);
        for attempt in job.running().collect::<Vec<_>>() {
            self.end_attempt(now, attempt, AttemptState::Killed);
        }
        self.actions.extend(nodes.into_keys().map(|node| Action::Release(node, id)));
    }

    /// Ends a running attempt and returns its node, or `None` if it was not running.
    fn end_attempt(&mut self, now: Time, id: AttemptId, state: AttemptState) -> Option<NodeId> {
        let job = self.jobs.get_mut(&id.job)?;
        let (node_id, slot_freed) = job.end_attempt(now, id, state)?;
        if let Some(node) = self.nodes.get_mut(&node_id).filter(|_| slot_freed) {
            node.vacate(now, job.demand.memory);
        }
        Some(node_id)
    }

    fn kill(&mut self, now: Time, id: AttemptId) {
        if let Some(node) = self.end_attempt(now, id, AttemptState::Killed) {
            self.actions.push(Action::Kill(node, id));
        }
    }
}
