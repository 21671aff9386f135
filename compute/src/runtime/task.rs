//! One attempt at a map or a reduce: where it reads and writes, and how it reports.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::Relaxed};

use anyhow::{Result, ensure};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::{Config, Counter, CounterId, Counters, JobSpec, Storage};

/// How many counters of its own a task may have.
const MAX_COUNTERS: usize = 120;
/// Counter names and the status are cut to this many bytes.
pub(crate) const MAX_TEXT: usize = 512;

/// The two kinds of task.
#[derive(Clone, Copy, Debug, Deserialize, Eq, Hash, Ord, PartialEq, PartialOrd, Serialize)]
pub enum Phase {
    Map,
    Reduce,
}

/// An attempt's surroundings. Cheap to clone and to share between threads.
#[derive(Clone)]
pub struct Task {
    pub spec: Arc<JobSpec>,
    /// Such as `job_1767225600_0001`.
    pub job_id: String,
    pub phase: Phase,
    /// The number of the split or the partition.
    pub index: u32,
    /// Counted from zero.
    pub attempt: u32,
    pub storage: Arc<dyn Storage>,
    /// Holds the shipped files. Child processes start here.
    pub work_dir: PathBuf,
    /// An existing local directory for spills and map output. Attempts of one job may share it.
    pub scratch_dir: PathBuf,
    /// A directory in `storage`, private to this attempt, whose files become part of the job's output.
    pub output_dir: String,
    pub reporter: Arc<Reporter>,
}

impl Task {
    /// The job's settings.
    pub fn config(&self) -> &Config {
        &self.spec.config
    }

    /// One of the job's own counters, of which a task may have 120. Keep it, rather than ask for it with each record.
    pub fn counter(&self, group: &str, name: &str) -> Result<Counter> {
        self.reporter.counter(group, name)
    }

    /// Sets the line shown beside the task. That is also a sign of life, which holds the task's timeout off.
    pub fn set_status(&self, status: &str) {
        self.reporter.set_status(status);
    }

    /// Where to read a file or directory that was shipped with `-files` or `-archives`.
    pub fn shipped(&self, name: &str) -> Result<PathBuf> {
        let path = self.work_dir.join(name);
        ensure!(path.exists(), "{name} was not shipped with the job; pass -files PATH#{name}");
        Ok(path)
    }

    /// Such as `task_1767225600_0001_r_000002`.
    pub fn task_id(&self) -> String {
        format!("task_{}", self.id_tail())
    }

    /// Such as `attempt_1767225600_0001_r_000002_0`.
    pub fn attempt_id(&self) -> String {
        format!("attempt_{}_{}", self.id_tail(), self.attempt)
    }

    /// The local file in which a map leaves its segments. A map with no segments does not create it.
    pub fn map_output_path(&self) -> PathBuf {
        output_path(&self.scratch_dir, self.attempt_id())
    }

    fn id_tail(&self) -> String {
        let phase = if self.phase == Phase::Map { 'm' } else { 'r' };
        format!("{}_{phase}_{:06}", self.job_id.trim_start_matches("job_"), self.index)
    }
}

/// Where a map's attempt leaves its segments.
pub(crate) fn output_path(scratch: &Path, attempt: impl Display) -> PathBuf {
    scratch.join(format!("{attempt}.out"))
}

/// The cause of an error when a task stopped because it was told to.
#[derive(Debug, thiserror::Error)]
#[error("the task was cancelled")]
pub struct Cancelled;

/// What an attempt has done so far.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct Progress {
    /// From 0 to 1.
    pub fraction: f32,
    /// Grows for as long as the attempt shows signs of life.
    pub ticks: u64,
    pub status: String,
    pub counters: Counters,
}

/// Written by an attempt's threads and read by whoever runs it.
#[derive(Debug, Default)]
pub struct Reporter {
    fraction: AtomicU32,
    /// Of a bundle's maps, how many come before and after the one that is running.
    maps_around: [AtomicU32; 2],
    ticks: AtomicU64,
    cancelled: AtomicBool,
    status: Mutex<String>,
    standard: Mutex<BTreeMap<CounterId<'static>, i64>>,
    custom: Mutex<BTreeMap<String, BTreeMap<String, Counter>>>,
}

impl Reporter {
    /// Adds to one of the [standard counters](super::counter).
    pub fn count(&self, id: CounterId<'static>, amount: u64) {
        *self.standard.lock().entry(id).or_default() += amount as i64;
        self.tick();
    }

    pub(crate) fn counted(&self, id: CounterId<'static>) -> i64 {
        self.standard.lock().get(&id).copied().unwrap_or(0)
    }

    /// One of the job's own counters. Fails past 120 of them.
    pub fn counter(&self, group: &str, name: &str) -> Result<Counter> {
        let (group, name) = (clip(group), clip(name));
        let mut groups = self.custom.lock();
        self.tick();
        if let Some(counter) = groups.get(group).and_then(|names| names.get(name)) {
            return Ok(counter.clone());
        }
        let count: usize = groups.values().map(BTreeMap::len).sum();
        ensure!(
            count < MAX_COUNTERS,
            "{group},{name} is one more than the {MAX_COUNTERS} counters that a task may have"
        );
        Ok(groups.entry(group.to_owned()).or_default().entry(name.to_owned()).or_default().clone())
    }

    /// Sets the line shown beside the task.
    pub fn set_status(&self, status: &str) {
        clip(status).clone_into(&mut self.status.lock());
        self.tick();
    }

    /// Says how far along the task is, from 0 to 1.
    pub fn set_fraction(&self, fraction: f32) {
        self.fraction.store(if fraction.is_nan() { 0.0 } else { fraction.clamp(0.0, 1.0) }.to_bits(), Relaxed);
        self.tick();
    }

    /// Later fractions are of this one of an attempt's `count` maps.
    pub(crate) fn turn_to_map(&self, index: usize, count: usize) {
        self.set_fraction(0.0);
        self.maps_around[0].store(index as u32, Relaxed);
        self.maps_around[1].store((count - index - 1) as u32, Relaxed);
    }

    /// Shows that the task is alive, which holds its timeout off.
    #[inline]
    pub fn tick(&self) {
        // Only change matters, so a lost update is harmless and the cost of a locked add is spared.
        self.ticks.store(self.ticks.load(Relaxed).wrapping_add(1), Relaxed);
    }

    /// Asks the task to stop. Its readers and merges then fail with [`Cancelled`].
    pub fn cancel(&self) {
        self.cancelled.store(true, Relaxed);
    }

    /// Fails with [`Cancelled`] once the task has been asked to stop.
    pub fn check_cancelled(&self) -> Result<(), Cancelled> {
        if self.cancelled.load(Relaxed) { Err(Cancelled) } else { Ok(()) }
    }

    /// Everything reported so far.
    pub fn progress(&self) -> Progress {
        let mut counters = Counters::default();
        self.standard.lock().iter().for_each(|(id, total)| counters.add(*id, *total));
        for (group, names) in self.custom.lock().iter() {
            names.iter().for_each(|(name, counter)| counters.add((group, name), counter.get()));
        }
        let [before, after] = self.maps_around.each_ref().map(|count| count.load(Relaxed) as f32);
        let fraction = (before + f32::from_bits(self.fraction.load(Relaxed))) / (before + 1.0 + after);
        Progress { fraction, ticks: self.ticks.load(Relaxed), status: self.status.lock().clone(), counters }
    }
}

fn clip(text: &str) -> &str {
    &text[..text.floor_char_boundary(MAX_TEXT)]
}
