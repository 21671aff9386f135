//! Collects a map's output by folding each key's values in memory, so that only the results are sorted.
//!
//! A full table is drained into the sort and starts afresh, so memory does not depend on the number of keys.

use anyhow::Result;

use super::segment::Segment;
use super::sorter::{Partitioner, Runs};
use super::table::{Batch, Table};
use crate::runtime::{Task, counter};

const BATCH_RECORDS: usize = 256;
const BATCH_BYTES: usize = 64 << 10;
/// Holds a vocabulary of a million words.
const SLOT_BYTES: usize = 48 << 20;
/// For long keys and for what values own.
const OUTSIDE_SLOTS_BYTES: usize = 16 << 20;

type Absorb<V> = Box<dyn FnMut(&mut Table<V>, &mut Batch<V>) -> Result<()> + Send>;
type Encode<V> = Box<dyn FnMut(V, &mut Vec<u8>) -> Result<()> + Send>;

/// Takes the place of a [`Sorter`](super::Sorter) when values can be combined two at a time.
pub struct Aggregator<V> {
    batch: Batch<V>,
    table: Table<V>,
    absorb: Absorb<V>,
    encode: Encode<V>,
    runs: Runs,
    /// At least what the table's values hold on the heap.
    heap_bytes: usize,
    records: u64,
    /// Emitted since the batch was last absorbed.
    batch_bytes: usize,
    bytes: u64,
}

impl<V> Aggregator<V> {
    /// `fold` joins a later value into an earlier one. `encode` appends a result's bytes.
    pub fn new(
        task: &Task,
        partitioner: Partitioner,
        mut fold: impl FnMut(&mut V, V) -> Result<()> + Send + 'static,
        encode: impl FnMut(V, &mut Vec<u8>) -> Result<()> + Send + 'static,
    ) -> Result<Self> {
        let runs = Runs::new(task, partitioner)?;
        Ok(Self {
            batch: Batch::with_capacity(BATCH_RECORDS),
            table: Table::new((runs.budget * 3 / 2).min(SLOT_BYTES), BATCH_RECORDS)?,
            // One indirect call per batch leaves `fold` inlined in the loop.
            absorb: Box::new(move |table, batch| table.absorb(batch, &mut fold)),
            encode: Box::new(encode),
            runs,
            heap_bytes: 0,
            records: 0,
            batch_bytes: 0,
            bytes: 0,
        })
    }

    /// Takes a record. `heap_bytes` is how much memory the value owns beyond its own size.
    #[inline(always)]
    pub fn add(&mut self, key: &[u8], value: V, heap_bytes: usize) -> Result<()> {
        self.batch.push(key, value, &self.table);
        self.heap_bytes += heap_bytes;
        self.batch_bytes += key.len() + heap_bytes;
        if self.batch.len() < BATCH_RECORDS && self.batch_bytes < BATCH_BYTES { Ok(()) } else { self.absorb_batch() }
    }

    #[inline(never)]
    fn absorb_batch(&mut self) -> Result<()> {
        let outside_slots = self.table.long_key_bytes() + self.batch.long_key_bytes() + self.heap_bytes;
        if outside_slots > self.runs.budget.min(OUTSIDE_SLOTS_BYTES) || !self.table.reserve(self.batch.len())? {
            self.drain()?;
            self.table.reserve(self.batch.len())?;
        }
        self.records += self.batch.len() as u64;
        self.bytes += (std::mem::take(&mut self.batch_bytes) + self.batch.len() * size_of::<V>()) as u64;
        (self.absorb)(&mut self.table, &mut self.batch)
    }

    fn drain(&mut self) -> Result<()> {
        let mut encoded = Vec::new();
        let keys = self.table.drain(|key, value| {
            encoded.clear();
            (self.encode)(value, &mut encoded)?;
            self.runs.put_combined(key, &encoded)
        })?;
        self.runs.reporter.count(counter::COMBINE_OUTPUT_RECORDS, keys as u64);
        self.heap_bytes = 0;
        Ok(())
    }

    /// Writes what is left and returns every segment, in file order.
    pub fn finish(mut self) -> Result<Vec<Segment>> {
        self.absorb_batch()?;
        self.drain()?;
        self.runs.reporter.count(counter::COMBINE_INPUT_RECORDS, self.records);
        self.runs.finish(self.records, self.bytes)
    }
}
