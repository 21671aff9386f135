//! Where a mapper's records go: to a part file, into the sort, or into aggregate's table.

use anyhow::{Context, Result, bail};

use super::aggregate;
use super::input::Types;
use super::keys::Keys;
use super::repeats::{self, Repeats};
use super::stages::Reducer;
use crate::formats::PartWriter;
use crate::runtime::{Records, Sink, Task, counter};
use crate::sort::{Segment, Sorter};

pub enum Collector {
    Part(Box<PartWriter>),
    Sort(Box<Shuffle>, Option<Box<Repeats>>),
    Aggregate(Box<aggregate::Collector>),
}

impl Collector {
    /// Sorts records of `types`, passing each partition of each spill through `combiner`.
    pub fn sorting(task: &Task, keys: &Keys, types: &Types, combiner: Option<&Reducer>) -> Result<Self> {
        let for_partitions = keys.clone();
        let mut sorter =
            Sorter::new(task, Box::new(move |sort_key| for_partitions.partition(for_partitions.key(sort_key))))?;
        if let Some(combiner) = combiner.cloned() {
            let (task, types, mut form) = (task.clone(), types.clone(), StoredForm::new(keys));
            sorter =
                sorter.with_combiner(Box::new(move |records: &mut dyn Records, sink: &mut (dyn Sink + Send)| {
                    let keys = form.keys.clone();
                    let mut sink = |key: &[u8], value: &[u8]| {
                        let (key, value) = form.of(key, value, 1);
                        sink.put(key, value)
                    };
                    combiner.run(&task, records, &keys, &types, &mut sink)
                }))?;
        }
        let shuffle = Shuffle { sorter, form: StoredForm::new(keys), unseen_records: 0, unseen_bytes: 0 };
        Ok(Self::Sort(shuffle.into(), Some(Box::default())))
    }

    /// Takes a record whose reducer the mapper chose.
    pub fn put_in(&mut self, partition: i64, key: &[u8], value: &[u8]) -> Result<()> {
        let Self::Sort(shuffle, _) = self else { bail!("the job has no reducers to choose between") };
        let partition = partition.try_into().with_context(|| format!("the partitioner chose partition {partition}"))?;
        shuffle.put_in(partition, key, value, 1)
    }

    pub fn finish(self, task: &Task) -> Result<Vec<Segment>> {
        match self {
            Self::Part(writer) => writer.finish().map(|()| Vec::new()),
            Self::Aggregate(table) => table.finish(),
            Self::Sort(mut shuffle, repeats) => {
                if let Some(mut repeats) = repeats {
                    repeats.drain(|key: &[u8], value: &[u8], count| shuffle.put(key, value, count))?;
                }
                task.reporter.count(counter::MAP_OUTPUT_RECORDS, shuffle.unseen_records);
                task.reporter.count(counter::MAP_OUTPUT_BYTES, shuffle.unseen_bytes);
                shuffle.sorter.finish()
            }
        }
    }
}

impl Sink for Collector {
    #[inline]
    fn put(&mut self, key: &[u8], value: &[u8]) -> Result<()> {
        match self {
            Self::Part(writer) => writer.put(key, value),
            Self::Aggregate(table) => table.put(key, value),
            Self::Sort(shuffle, slot) => {
                let Some(repeats) = slot else { return shuffle.put(key, value, 1) };
                if !repeats.put(key, value, |key: &[u8], value: &[u8], count| shuffle.put(key, value, count))? {
                    *slot = None;
                }
                Ok(())
            }
        }
    }
}

/// A map's way into the sort.
pub struct Shuffle {
    sorter: Sorter,
    form: StoredForm,
    /// The repeats of records, which the sorter cannot count.
    unseen_records: u64,
    unseen_bytes: u64,
}

impl Shuffle {
    #[inline]
    fn put(&mut self, key: &[u8], value: &[u8], count: u64) -> Result<()> {
        self.put_in(self.form.keys.partition(key), key, value, count)
    }

    #[inline]
    fn put_in(&mut self, partition: u32, key: &[u8], value: &[u8], count: u64) -> Result<()> {
        self.unseen_records += count - 1;
        self.unseen_bytes += (count - 1) * (key.len() + value.len()) as u64;
        let (key, value) = self.form.of(key, value, count);
        self.sorter.put_in(partition, key, value)
    }
}

/// Turns records into what the sort holds, which [`Keys::read`] turns back.
struct StoredForm {
    keys: Keys,
    key: Vec<u8>,
    value: Vec<u8>,
}

impl StoredForm {
    fn new(keys: &Keys) -> Self {
        Self { keys: keys.clone(), key: Vec::new(), value: Vec::new() }
    }

    #[inline]
    fn of<'a>(&'a mut self, key: &'a [u8], value: &'a [u8], count: u64) -> (&'a [u8], &'a [u8]) {
        (self.keys.sort_key(key, &mut self.key), repeats::store(value, count, &mut self.value))
    }
}
