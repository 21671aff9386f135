//! Picks winners, and decides what to redo when an attempt, a node or a map's output is lost.
//!
//! Reducers never mix two different outputs of one map: if a rerun's digest differs, every reducer starts again.

use wire::NodeId;

use super::{Action, Cause, Digest, Job, Planner, Time};
use crate::cluster::status::AttemptState;
use crate::cluster::{AttemptId, JobId, TaskId};
use crate::runtime::Phase;

/// Losses are rarely the task's fault, so it is allowed many more of them than failures.
const MAX_LOSSES: u32 = 16;

impl Planner {
    pub(super) fn succeed(&mut self, now: Time, id: AttemptId, digest: Digest) {
        let Some(node) = self.end_attempt(now, id, AttemptState::Succeeded) else { return };
        let job = self.jobs.get_mut(&id.job).expect("the attempt was running");
        job.nodes.entry(node).and_modify(|presence| presence.demerits = presence.demerits.saturating_sub(1));
        job.set_winner(id.task, Some(id.number));
        let rivals = (0..job.task(id.task).attempts.len() as u32).map(|number| AttemptId { number, ..id });
        let mut obsolete: Vec<AttemptId> = rivals.collect();
        if id.task.phase == Phase::Map && job.demand.reducers > 0 && job.add_output(now, id, node, digest) {
            obsolete.extend(&job.stage(Phase::Reduce).running);
            job.start_reducing_again(id, &mut self.actions);
        }
        obsolete.into_iter().for_each(|attempt| self.kill(now, attempt));
    }

    pub(super) fn fail(&mut self, now: Time, id: AttemptId) {
        let Some(node) = self.end_attempt(now, id, AttemptState::Failed) else { return };
        let job = self.jobs.get_mut(&id.job).expect("the attempt was running");
        job.nodes.entry(node).or_default().demerits += 1;
        let failures = job.task(id.task).in_state(AttemptState::Failed).count();
        if failures >= job.demand.max_failures[id.task.phase as usize] as usize {
            job.doom(Cause::Failed(id));
        }
    }

    pub(super) fn interrupt(&mut self, now: Time, id: AttemptId) {
        if self.end_attempt(now, id, AttemptState::Lost).is_some() {
            self.jobs.get_mut(&id.job).expect("the attempt was running").count_loss(id);
        }
    }

    pub(super) fn lose_node(&mut self, now: Time, node: NodeId) {
        if self.nodes.remove(&node).is_none() {
            return;
        }
        for job in self.jobs.values_mut() {
            let Some(presence) = job.nodes.remove(&node) else { continue };
            job.lost.extend(presence.holds);
            let there = job.running().filter(|&id| job.attempt(id).is_some_and(|attempt| attempt.node == node));
            for id in there.collect::<Vec<_>>() {
                job.end_attempt(now, id, AttemptState::Lost);
                job.count_loss(id);
            }
        }
    }

    pub(super) fn lose_output(&mut self, id: AttemptId) {
        let Some(job) = self.jobs.get_mut(&id.job) else { return };
        let Some(node) = job.attempt(id).map(|attempt| attempt.node) else { return };
        let current = id.task.phase == Phase::Map && job.task(id.task).winner == Some(id.number);
        if current && job.nodes.get_mut(&node).is_some_and(|presence| presence.holds.remove(&id.task.index)) {
            job.lost.insert(id.task.index);
        }
    }

    pub(super) fn rerun_lost_maps(&mut self, id: JobId) {
        let job = self.jobs.get_mut(&id).expect("the job is active");
        if job.lost.is_empty() || !job.needs_map_output() {
            return;
        }
        for index in std::mem::take(&mut job.lost) {
            let task = TaskId { phase: Phase::Map, index };
            let number = job.task(task).winner.expect("only a winner's output is lost");
            job.task_mut(task).attempts[number as usize].state = AttemptState::Lost;
            job.set_winner(task, None);
            job.remaking += 1;
            job.count_loss(AttemptId { job: id, task, number });
        }
    }

    /// Stops a waiting reducer when its job's maps have nowhere to run, or it would wait for ever.
    pub(super) fn give_way(&mut self, now: Time, id: JobId) {
        let job = &self.jobs[&id];
        let maps = job.stage(Phase::Map);
        let Some(index) = maps.queue.all().next().filter(|_| maps.running.is_empty()) else { return };
        let usable = |id| {
            job.fits(Phase::Map, id, &self.nodes)
                && job.may_run_on(TaskId { phase: Phase::Map, index }, id, &self.nodes)
        };
        if job.stage(Phase::Reduce).running.is_empty() || self.nodes.keys().copied().any(usable) {
            return;
        }
        // One reducer on each node, up to the number of maps that wait.
        let mut victims = std::collections::BTreeMap::new();
        for &reducer in &job.stage(Phase::Reduce).running {
            let attempt = job.attempt(reducer).expect("the attempt is running");
            if !attempt.shuffled {
                victims.insert(attempt.node, reducer);
            }
        }
        for reducer in victims.into_values().take(maps.queue.len()).collect::<Vec<_>>() {
            self.kill(now, reducer);
        }
    }
}

impl Job {
    /// Records a map's output, and says whether it differs from what reducers may have read before.
    fn add_output(&mut self, now: Time, id: AttemptId, node: NodeId, digest: Digest) -> bool {
        self.last_map_ended = now;
        self.outputs.push((id, node));
        self.nodes.entry(node).or_default().holds.insert(id.task.index);
        let before = self.task_mut(id.task).digest.replace(digest);
        self.remaking -= u32::from(before.is_some());
        before.is_some_and(|before| before != digest)
    }

    fn start_reducing_again(&mut self, rerun: AttemptId, actions: &mut Vec<Action>) {
        self.outputs.retain(|&(map, _)| map.task != rerun.task || map == rerun);
        for (&node, presence) in &mut self.nodes {
            actions.extend((std::mem::take(&mut presence.announced) > 0).then_some(Action::Retract(node, self.id)));
        }
        for index in 0..self.demand.reducers {
            let task = TaskId { phase: Phase::Reduce, index };
            if let Some(number) = self.task(task).winner {
                self.task_mut(task).attempts[number as usize].state = AttemptState::Lost;
                self.set_winner(task, None);
            }
        }
    }

    fn needs_map_output(&self) -> bool {
        let reducers = self.stage(Phase::Reduce);
        let fetching = |&id: &AttemptId| self.attempt(id).is_some_and(|attempt| !attempt.shuffled);
        !reducers.queue.is_empty() || reducers.running.iter().any(fetching)
    }

    fn count_loss(&mut self, id: AttemptId) {
        let task = self.task_mut(id.task);
        task.losses += 1;
        if task.losses > MAX_LOSSES {
            self.doom(Cause::Lost(id));
        }
    }
}
