//! Where a mapper's records go: to a part file, into the sort, or into aggregate's table.

use anyhow::{Context, Result, bail};

use super::aggregate;
use super::input::Types;
use super::keys::Keys;
use super::stages::Reducer;
use crate::formats::PartWriter;
use crate::runtime::{Records, Sink, Task};
use crate::sort::{Segment, Sorter};

pub enum Collector {
    Part(Box<PartWriter>),
    Sort { sorter: Box<Sorter>, keys: Keys, sort_key: Vec<u8> },
    Aggregate(Box<aggregate::Collector>),
}

impl Collector {
    /// Sorts records of `types`, passing each partition of each spill through `combiner`.
    pub fn sorting(task: &Task, keys: &Keys, types: &Types, combiner: Option<&Reducer>) -> Result<Self> {
        let for_partitions = keys.clone();
        let mut sorter =
            Sorter::new(task, Box::new(move |sort_key| for_partitions.partition(for_partitions.key(sort_key))))?;
        if let Some(combiner) = combiner.cloned() {
            let (task, keys, types, mut sort_key) = (task.clone(), keys.clone(), types.clone(), Vec::new());
            sorter =
                sorter.with_combiner(Box::new(move |records: &mut dyn Records, sink: &mut (dyn Sink + Send)| {
                    let mut sink = |key: &[u8], value: &[u8]| sink.put(keys.sort_key(key, &mut sort_key), value);
                    combiner.run(&task, records, &keys, &types, &mut sink).map(drop)
                }))?;
        }
        Ok(Self::Sort { sorter: sorter.into(), keys: keys.clone(), sort_key: Vec::new() })
    }

    /// Takes a record whose reducer the mapper chose.
    pub fn put_in(&mut self, partition: i64, key: &[u8], value: &[u8]) -> Result<()> {
        let Self::Sort { sorter, keys, sort_key } = self else { bail!("the job has no reducers to choose between") };
        let partition = partition.try_into().with_context(|| format!("the partitioner chose partition {partition}"))?;
        sorter.put_in(partition, keys.sort_key(key, sort_key), value)
    }

    pub fn finish(self) -> Result<Vec<Segment>> {
        match self {
            Self::Part(writer) => writer.finish().map(|()| Vec::new()),
            Self::Sort { sorter, .. } => sorter.finish(),
            Self::Aggregate(table) => table.finish(),
        }
    }
}

impl Sink for Collector {
    #[inline]
    fn put(&mut self, key: &[u8], value: &[u8]) -> Result<()> {
        match self {
            Self::Part(writer) => writer.put(key, value),
            Self::Sort { sorter, keys, sort_key } => {
                sorter.put_in(keys.partition(key), keys.sort_key(key, sort_key), value)
            }
            Self::Aggregate(table) => table.put(key, value),
        }
    }
}
