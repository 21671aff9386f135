//! Collects a map's output: partitions it, sorts it a buffer at a time, combines it and writes its segments.
//!
//! When to spill depends only on the records and the job's settings, so equal records give equal segments.

use std::sync::Arc;

use anyhow::{Result, ensure};

use super::buffer::SortBuffer;
use super::segment::{Segment, SegmentWriter};
use super::spill_file::SpillWriter;
use crate::runtime::{Records, Reporter, Sink, Task, counter, setting};

/// Small, because reducers merge all of a map's spills anyway and fresh memory is slow to touch.
const DEFAULT_SORT_MB: f64 = 32.0;
/// Settings written for a JVM can ask for far more than is of any use here.
const MAX_SORT_MB: f64 = 96.0;

/// Gives a key's partition, which must be less than the number of reducers.
pub type Partitioner = Box<dyn Fn(&[u8]) -> u32 + Send>;

/// Rewrites one partition of one spill. It may emit any keys in any order.
pub type Combiner = Box<dyn FnMut(&mut dyn Records, &mut (dyn Sink + Send)) -> Result<()> + Send>;

/// Where a map puts its records.
pub struct Sorter {
    runs: Runs,
    combining: Option<(SortBuffer, Combiner)>,
    records: u64,
    bytes: u64,
}

impl Sorter {
    /// Writes to the task's [`map_output_path`](Task::map_output_path).
    pub fn new(task: &Task, partitioner: Partitioner) -> Result<Self> {
        Ok(Self { runs: Runs::new(task, partitioner)?, combining: None, records: 0, bytes: 0 })
    }

    /// Passes every record through `combiner`, once.
    pub fn with_combiner(mut self, combiner: Combiner) -> Result<Self> {
        self.combining = Some((SortBuffer::new(self.runs.budget)?, combiner));
        Ok(self)
    }

    /// Takes a record whose partition the caller chose.
    #[inline]
    pub fn put_in(&mut self, partition: u32, key: &[u8], value: &[u8]) -> Result<()> {
        self.runs.check(partition)?;
        self.records += 1;
        self.bytes += (key.len() + value.len()) as u64;
        let Some((buffer, combiner)) = &mut self.combining else {
            return self.runs.put_in(partition, key, value);
        };
        if !buffer.has_room(key, value) {
            self.runs.combine(buffer, combiner)?;
        }
        buffer.push(partition, key, value)
    }

    /// Writes what is left and returns every segment, in file order.
    pub fn finish(mut self) -> Result<Vec<Segment>> {
        if let Some((buffer, combiner)) = &mut self.combining {
            self.runs.combine(buffer, combiner)?;
        }
        self.runs.finish(self.records, self.bytes)
    }
}

impl Sink for Sorter {
    #[inline]
    fn put(&mut self, key: &[u8], value: &[u8]) -> Result<()> {
        self.put_in(self.runs.partition(key), key, value)
    }
}

/// The last stage of a map: sorts records and writes them.
pub(super) struct Runs {
    pub budget: usize,
    pub reporter: Arc<Reporter>,
    partitions: u32,
    partitioner: Partitioner,
    buffer: SortBuffer,
    writer: SegmentWriter,
    segments: Vec<Segment>,
}

impl Runs {
    pub fn new(task: &Task, partitioner: Partitioner) -> Result<Self> {
        let megabytes = task.spec.config.parse(setting::SORT_MB)?.unwrap_or(DEFAULT_SORT_MB);
        ensure!(megabytes > 0.0, "{} must be above 0", setting::SORT_MB);
        let budget = ((megabytes.min(MAX_SORT_MB) * f64::from(1 << 20)) as usize).max(256);
        Ok(Self {
            budget,
            reporter: task.reporter.clone(),
            partitions: task.spec.reducers,
            partitioner,
            buffer: SortBuffer::new(budget)?,
            writer: SegmentWriter::new(SpillWriter::new(task.map_output_path())?),
            segments: Vec::new(),
        })
    }

    #[inline(always)]
    fn partition(&self, key: &[u8]) -> u32 {
        if self.partitions == 1 { 0 } else { (self.partitioner)(key) }
    }

    #[inline(always)]
    fn check(&self, partition: u32) -> Result<()> {
        let reducers = self.partitions;
        ensure!(partition < reducers, "the partitioner chose partition {partition}, but there are {reducers} reducers");
        Ok(())
    }

    /// Takes the output of combining.
    #[inline]
    pub fn put_combined(&mut self, key: &[u8], value: &[u8]) -> Result<()> {
        let partition = self.partition(key);
        self.check(partition)?;
        self.put_in(partition, key, value)
    }

    #[inline(always)]
    fn put_in(&mut self, partition: u32, key: &[u8], value: &[u8]) -> Result<()> {
        if !self.buffer.has_room(key, value) {
            self.spill()?;
        }
        self.buffer.push(partition, key, value)
    }

    #[inline(never)]
    fn combine(&mut self, input: &mut SortBuffer, combiner: &mut Combiner) -> Result<()> {
        input.drain(|_, mut run| {
            let mut emitted = 0;
            combiner(&mut run, &mut |key: &[u8], value: &[u8]| {
                emitted += 1;
                self.put_combined(key, value)
            })?;
            self.reporter.count(counter::COMBINE_INPUT_RECORDS, run.len() as u64);
            self.reporter.count(counter::COMBINE_OUTPUT_RECORDS, emitted);
            Ok(())
        })
    }

    #[inline(never)]
    fn spill(&mut self) -> Result<()> {
        self.reporter.check_cancelled()?;
        self.buffer.drain(|partition, run| {
            run.encoded().try_for_each(|record| self.writer.put(record))?;
            self.segments.push(self.writer.end_segment(partition)?);
            self.reporter.count(counter::SPILLED_RECORDS, run.len() as u64);
            Ok(())
        })
    }

    /// `records` and `bytes` are what the map emitted, before any combining.
    pub fn finish(mut self, records: u64, bytes: u64) -> Result<Vec<Segment>> {
        self.spill()?;
        self.writer.finish()?;
        self.reporter.count(counter::MAP_OUTPUT_RECORDS, records);
        self.reporter.count(counter::MAP_OUTPUT_BYTES, bytes);
        self.reporter.count(counter::COMBINE_INPUT_RECORDS, 0);
        self.reporter.count(counter::COMBINE_OUTPUT_RECORDS, 0);
        Ok(self.segments)
    }
}
