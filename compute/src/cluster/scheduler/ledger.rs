//! What a running job's attempts have said: counters, progress, errors and logs, all within bounds.
//!
//! A task's counters are those of its latest successful attempt, so a rerun counts nothing twice.

use std::collections::BTreeMap;

use wire::Timestamp;

use super::history::{History, dullness};
use crate::cluster::plan::{self, Time};
use crate::cluster::protocol::runners::Ending;
use crate::cluster::{AttemptId, AttemptState, AttemptStatus, Locality, PhaseProgress, TaskId, counter};
use crate::runtime::{Bundle, Counters, Phase, Progress, Split};

const MAX_COUNTERS: usize = 1000;
/// The logs kept for a job. Failed attempts may use as much again.
const MAX_LOG_BYTES: usize = 8 << 20;
const MAX_MESSAGE: usize = 300;
/// Describing more attempts than this would hold the namenode up.
const MAX_LISTED: usize = 10_000;

pub struct Ledger {
    bundles: Vec<Bundle>,
    /// Counter names by group, each with its place in `totals`.
    names: BTreeMap<String, BTreeMap<String, usize>>,
    totals: Vec<i128>,
    by_task: BTreeMap<TaskId, Vec<(usize, i64)>>,
    /// Counts of launches and failures.
    tally: Counters,
    live: BTreeMap<AttemptId, Progress>,
    messages: BTreeMap<AttemptId, String>,
    logs: BTreeMap<AttemptId, String>,
    log_bytes: usize,
    /// The whole error of each task's latest failure.
    errors: BTreeMap<TaskId, String>,
}

pub fn timestamp(time: Time) -> Timestamp {
    Timestamp::default() + time
}

impl Ledger {
    pub fn new(bundles: Vec<Bundle>) -> Self {
        Self {
            bundles,
            names: BTreeMap::new(),
            totals: Vec::new(),
            by_task: BTreeMap::new(),
            tally: Counters::default(),
            live: BTreeMap::new(),
            messages: BTreeMap::new(),
            logs: BTreeMap::new(),
            log_bytes: 0,
            errors: BTreeMap::new(),
        }
    }

    /// The maps that a task stands for. A reducer has none.
    pub fn maps(&self, task: TaskId) -> &[(u32, Split)] {
        self.bundles.get(task.index as usize).filter(|_| task.phase == Phase::Map).map_or(&[], Vec::as_slice)
    }

    pub fn input(&self, task: TaskId) -> Option<String> {
        let ((_, first), more) = self.maps(task).split_first()?;
        Some(if more.is_empty() { first.to_string() } else { format!("{} and {} more files", first.path, more.len()) })
    }

    pub fn error(&self, task: TaskId) -> &str {
        self.errors.get(&task).map_or("", String::as_str)
    }

    pub fn log(&self, id: AttemptId) -> &str {
        self.logs.get(&id).map_or("", String::as_str)
    }

    pub fn launched(&mut self, id: AttemptId) {
        let count = self.maps(id.task).len().max(1) as i64;
        self.tally.add([counter::LAUNCHED_MAPS, counter::LAUNCHED_REDUCES][id.task.phase as usize], count);
    }

    pub fn progressed(&mut self, id: AttemptId, progress: Progress, log: Option<String>) {
        self.live.insert(id, progress);
        log.into_iter().for_each(|log| self.keep_log(id, log, MAX_LOG_BYTES));
    }

    /// Records how an attempt ended, and returns the ending that counts.
    pub fn ended(
        &mut self,
        id: AttemptId,
        locality: Option<Locality>,
        ending: Ending,
        progress: Progress,
        log: String,
    ) -> Ending {
        self.live.remove(&id);
        let ending = match ending {
            Ending::Succeeded(_) if !self.accept(id.task, locality, progress.counters) => {
                Ending::Failed(format!("the job has over {MAX_COUNTERS} counters; use fewer names"))
            }
            ending => ending,
        };
        let (message, log, room) = match &ending {
            Ending::Succeeded(_) => (&progress.status, log, MAX_LOG_BYTES),
            Ending::Interrupted(cause) => (cause, log, MAX_LOG_BYTES),
            Ending::Failed(error) => {
                self.tally.add([counter::FAILED_MAPS, counter::FAILED_REDUCES][id.task.phase as usize], 1);
                self.errors.insert(id.task, error.clone());
                (error, format!("{log}{error}\n"), 2 * MAX_LOG_BYTES)
            }
        };
        if let Some(line) = message.lines().next() {
            self.messages.insert(id, line[..line.floor_char_boundary(MAX_MESSAGE)].to_owned());
        }
        self.keep_log(id, log, room);
        ending
    }

    fn keep_log(&mut self, id: AttemptId, log: String, room: usize) {
        self.log_bytes -= self.logs.remove(&id).map_or(0, |old| old.len());
        if !log.is_empty() && self.log_bytes + log.len() <= room {
            self.log_bytes += log.len();
            self.logs.insert(id, log);
        }
    }

    /// Makes these the task's counters, unless they bring too many new names.
    fn accept(&mut self, task: TaskId, locality: Option<Locality>, mut counters: Counters) -> bool {
        self.errors.remove(&task);
        for (locality, split) in self.maps(task).iter().filter_map(|(_, split)| Some((locality?, split))) {
            counters.add([counter::LOCAL_MAPS, counter::RACK_LOCAL_MAPS, counter::REMOTE_MAPS][locality as usize], 1);
            counters.add(counter::INPUT_BYTES_MOVED, if locality == Locality::Node { 0 } else { split.len as i64 });
        }
        let amounts = counters.iter().map(|(name, amount)| Some((self.place_of(name)?, amount)));
        let Some(amounts) = amounts.collect::<Option<Vec<_>>>() else { return false };
        amounts.iter().for_each(|&(place, amount)| self.totals[place] += i128::from(amount));
        let replaced = self.by_task.insert(task, amounts).unwrap_or_default();
        replaced.iter().for_each(|&(place, amount)| self.totals[place] -= i128::from(amount));
        true
    }

    fn find(&self, (group, name): (&str, &str)) -> Option<usize> {
        self.names.get(group)?.get(name).copied()
    }

    fn place_of(&mut self, (group, name): (&str, &str)) -> Option<usize> {
        self.find((group, name)).or_else(|| {
            let place = Some(self.totals.len()).filter(|&count| count < MAX_COUNTERS)?;
            self.totals.push(0);
            self.names.entry(group.to_owned()).or_default().insert(name.to_owned(), place);
            Some(place)
        })
    }

    pub fn local_maps(&self) -> u32 {
        self.find(counter::LOCAL_MAPS).map_or(0, |place| self.totals[place] as u32)
    }

    /// The totals, with what running attempts have counted so far.
    pub fn counters(&self, plan: &plan::Job) -> Counters {
        let mut counters = self.tally.clone();
        for (group, names) in &self.names {
            for (name, &place) in names {
                counters.add((group, name), self.totals[place].clamp(i64::MIN.into(), i64::MAX.into()) as i64);
            }
        }
        self.leading(plan)
            .filter(|(task, _)| !self.by_task.contains_key(task))
            .for_each(|(_, progress)| counters.merge(&progress.counters));
        counters
    }

    /// The progress of each running task's oldest attempt.
    fn leading(&self, plan: &plan::Job) -> impl Iterator<Item = (TaskId, &Progress)> {
        let mut previous = None;
        let oldest = plan.running().filter(move |id| previous.replace(id.task) != Some(id.task));
        oldest.filter_map(|id| Some((id.task, self.live.get(&id)?)))
    }

    pub fn progress(&self, plan: &plan::Job, phase: Phase, tasks: u32) -> PhaseProgress {
        let partial: f32 =
            self.leading(plan).filter(|(task, _)| task.phase == phase).map(|(_, live)| live.fraction).sum();
        let (done, running) = (plan.done(phase), plan.running().filter(|id| id.task.phase == phase).count() as u32);
        let planned = if phase == Phase::Map { self.bundles.len() as u32 } else { tasks };
        let fraction = if planned == 0 { 1.0 } else { (done as f32 + partial) / planned as f32 };
        // A bundle counts as its share of the maps.
        PhaseProgress {
            done: (u64::from(done) * u64::from(tasks) / u64::from(planned.max(1))) as u32,
            running,
            fraction,
        }
    }

    /// In task order. Of too many, it leaves out those that succeeded and had nothing to say.
    pub fn attempts(&self, plan: &plan::Job) -> Vec<AttemptStatus> {
        let describe = |(id, attempt): (AttemptId, &plan::Attempt)| {
            let live = self.live.get(&id);
            AttemptStatus {
                id,
                node: attempt.node,
                state: attempt.state,
                locality: attempt.locality,
                backup: attempt.backup,
                started: timestamp(attempt.started),
                ended: attempt.ended.map(timestamp),
                fraction: if attempt.state == AttemptState::Succeeded {
                    1.0
                } else {
                    live.map_or(0.0, |live| live.fraction)
                },
                input: self.input(id.task),
                message: self.messages.get(&id).or(live.map(|live| &live.status)).cloned().unwrap_or_default(),
                has_log: self.logs.contains_key(&id),
            }
        };
        let mut attempts: Vec<_> = plan.attempts().collect();
        if attempts.len() > MAX_LISTED {
            attempts.sort_by_cached_key(|(id, attempt)| (dullness(attempt.state), !self.logs.contains_key(id)));
            attempts.truncate(MAX_LISTED);
            attempts.sort_by_key(|(id, _)| *id);
        }
        attempts.into_iter().map(describe).collect()
    }

    pub fn history(&self, plan: &plan::Job) -> History {
        let attempts = self.attempts(plan);
        let logs = attempts.iter().filter_map(|attempt| Some((attempt.id, self.logs.get(&attempt.id)?.clone())));
        History { logs: logs.collect(), attempts }
    }
}
