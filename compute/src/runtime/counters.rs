//! Named totals that tasks add to and that a job sums over its successful attempts.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use serde::{Deserialize, Serialize};

/// A counter's group and name.
pub type CounterId<'a> = (&'a str, &'a str);

/// The counters that every job has, under Hadoop's names.
pub mod counter {
    use super::CounterId;

    const FRAMEWORK: &str = "Map-Reduce Framework";
    const INPUT: &str = "File Input Format Counters";
    const OUTPUT: &str = "File Output Format Counters";
    /// The group that a cluster's scheduler keeps.
    pub(crate) const JOB: &str = "Job Counters";
    pub(super) const GROUPS: [&str; 4] = [FRAMEWORK, INPUT, OUTPUT, JOB];

    pub const PIPES_LEFT_OPEN: CounterId = (FRAMEWORK, "Pipes left open by background processes");
    pub const MAP_INPUT_RECORDS: CounterId = (FRAMEWORK, "Map input records");
    pub const MAP_OUTPUT_RECORDS: CounterId = (FRAMEWORK, "Map output records");
    pub const MAP_OUTPUT_BYTES: CounterId = (FRAMEWORK, "Map output bytes");
    pub const COMBINE_INPUT_RECORDS: CounterId = (FRAMEWORK, "Combine input records");
    pub const COMBINE_OUTPUT_RECORDS: CounterId = (FRAMEWORK, "Combine output records");
    pub const REDUCE_INPUT_GROUPS: CounterId = (FRAMEWORK, "Reduce input groups");
    pub const REDUCE_SHUFFLE_BYTES: CounterId = (FRAMEWORK, "Reduce shuffle bytes");
    pub const REDUCE_INPUT_RECORDS: CounterId = (FRAMEWORK, "Reduce input records");
    pub const REDUCE_OUTPUT_RECORDS: CounterId = (FRAMEWORK, "Reduce output records");
    pub const SPILLED_RECORDS: CounterId = (FRAMEWORK, "Spilled Records");
    pub const BYTES_READ: CounterId = (INPUT, "Bytes Read");
    pub const BYTES_WRITTEN: CounterId = (OUTPUT, "Bytes Written");
}

/// Totals by group and then by name.
#[derive(Clone, Debug, Default, Deserialize, Eq, PartialEq, Serialize)]
pub struct Counters(BTreeMap<String, BTreeMap<String, i64>>);

impl Counters {
    /// A counter's total, or zero.
    pub fn get(&self, (group, name): CounterId) -> i64 {
        self.0.get(group).and_then(|names| names.get(name)).copied().unwrap_or(0)
    }

    /// Adds to a counter, creating it if need be.
    pub fn add(&mut self, (group, name): CounterId, amount: i64) {
        let total = self.0.entry(group.to_owned()).or_default().entry(name.to_owned()).or_default();
        *total = total.saturating_add(amount);
    }

    /// Adds all of `other`.
    pub fn merge(&mut self, other: &Counters) {
        other.iter().for_each(|(id, amount)| self.add(id, amount));
    }

    /// The counters that the job's own code kept.
    pub fn own(&self) -> impl Iterator<Item = (CounterId<'_>, i64)> {
        self.iter().filter(|((group, _), _)| !counter::GROUPS.contains(group))
    }

    /// Every counter, by group and then by name.
    pub fn iter(&self) -> impl Iterator<Item = (CounterId<'_>, i64)> {
        self.0.iter().flat_map(|(group, names)| names.iter().map(move |(name, n)| ((&**group, &**name), *n)))
    }
}

/// A running task's handle on one counter, which spares looking it up for every record.
#[derive(Clone, Debug, Default)]
pub struct Counter(Arc<AtomicI64>);

impl Counter {
    /// Adds to the counter.
    pub fn add(&self, amount: i64) {
        self.0.fetch_add(amount, Ordering::Relaxed);
    }

    pub(super) fn get(&self) -> i64 {
        self.0.load(Ordering::Relaxed)
    }
}
