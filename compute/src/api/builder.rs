//! Describes a job step by step: map, shuffle, reduce, write. Each step's types must fit the one before.

use std::sync::Arc;

use super::partition::{Choose, Partitioning, by_hash};
use super::program::{CombineStage, MapOnly, MapReduce, MapStage, ReduceStage, Shuffled, reduce_stage};
use super::values::SameGroup;
use super::{Combiner, InputFormat, Mapper, OutputFormat, Reducer};
use crate::data::Data;
use crate::runtime::Program;

/// A whole job, apart from its paths. Start one with [`Job::map`].
pub struct Job(pub(crate) Box<dyn Program>);

impl Job {
    /// Starts a job that reads its inputs with `format` and maps their records with `mapper`.
    pub fn map<I: InputFormat, K: Data + ?Sized, V: Data + ?Sized>(
        format: I,
        mapper: impl Mapper<I::Key, I::Value, K, V>,
    ) -> Mapped<K, V> {
        Mapped { stages: Vec::new(), combiner: None, partitioning: None, grouping: None }.and_map(format, mapper)
    }
}

pub(super) struct Grouping {
    pub choose: Choose,
    pub same_group: Arc<SameGroup>,
}

/// A job whose maps emit keys `K` and values `V`.
#[must_use]
pub struct Mapped<K: Data + ?Sized, V: Data + ?Sized> {
    pub(super) stages: Vec<Box<dyn MapStage<K, V>>>,
    pub(super) combiner: Option<Box<dyn CombineStage<V>>>,
    pub(super) partitioning: Option<Partitioning>,
    pub(super) grouping: Option<Grouping>,
}

impl<K: Data + ?Sized, V: Data + ?Sized> Mapped<K, V> {
    /// Adds another input, with its own format and mapper. The job then takes one input for each, in this order.
    pub fn and_map<I: InputFormat>(mut self, format: I, mapper: impl Mapper<I::Key, I::Value, K, V>) -> Self {
        self.stages.push(Box::new((format, mapper)));
        self
    }

    /// Joins the values of each key in a hash table inside the map, before anything is sorted.
    pub fn combine(self, combiner: impl Combiner<V::Owned>) -> Self {
        Self { combiner: Some(Box::new(combiner)), ..self }
    }

    /// Sends each key to the reducer that `choose` names, given the number of reducers. The default is by hash.
    pub fn partition_by(self, choose: impl Fn(&K, u32) -> u32 + Send + Sync + 'static) -> Self {
        let choose = Arc::new(move |key: &[u8], reducers| K::decode(key).map_or(0, |key| choose(&key, reducers)));
        Self { partitioning: Some(Partitioning::Custom(choose)), ..self }
    }

    /// Gives each reducer a range of keys, so that the part files in turn are in order.
    ///
    /// The ranges come from a sample, for which the mappers first run on a little of the input in the submitter.
    pub fn partition_by_range(self) -> Self {
        Self { partitioning: Some(Partitioning::Range), ..self }
    }

    /// Reduces together all keys for which `group` gives the same, in key order: a secondary sort.
    ///
    /// A group must be the leading fields of the key, so that its keys sort next to each other. Unless
    /// [`partition_by`](Self::partition_by) says otherwise, the group also chooses the reducer.
    pub fn group_by<G: Data + PartialEq>(self, group: impl Fn(&K) -> G + Send + Sync + 'static) -> Self {
        // A key that cannot be decoded gets a group of its own, and fails the reducer that comes to it.
        let group_of = Arc::new(move |key: &[u8]| K::decode(key).ok().map(|key| group(&key)));
        let hashed = group_of.clone();
        let choose = Arc::new(move |key: &[u8], reducers| {
            hashed(key).and_then(|group| Some(by_hash(group.encoded_key(&mut Vec::new()).ok()?, reducers))).unwrap_or(0)
        });
        let same_group = Arc::new(move |first: &[u8], key: &[u8]| first == key || group_of(first) == group_of(key));
        Self { grouping: Some(Grouping { choose, same_group }), ..self }
    }

    /// Sorts the maps' output by key and reduces it.
    pub fn reduce<OutKey: Data + ?Sized, OutValue: Data + ?Sized>(
        self,
        reducer: impl Reducer<K, V, OutKey, OutValue>,
    ) -> Reduced<OutKey, OutValue> {
        let same_group = match &self.grouping {
            Some(grouping) => grouping.same_group.clone(),
            None => Arc::new(|first: &[u8], key: &[u8]| first == key),
        };
        Reduced { maps: Box::new(self), reduce: reduce_stage(reducer, same_group), reducers: None }
    }

    /// Ends a map-only job: each map writes a part file of its own, unsorted.
    pub fn write(self, format: impl OutputFormat<K, V>) -> Job {
        Job(Box::new(MapOnly { maps: self, output: Box::new(format) }))
    }
}

/// A job whose reducers emit keys `K` and values `V`.
#[must_use]
pub struct Reduced<K: Data + ?Sized, V: Data + ?Sized> {
    maps: Box<dyn Shuffled>,
    reduce: ReduceStage<K, V>,
    reducers: Option<u32>,
}

impl<K: Data + ?Sized, V: Data + ?Sized> Reduced<K, V> {
    /// Fixes the number of reducers, for a job that is right only with that many. Otherwise it comes from the command
    /// line, or from the size of the input.
    pub fn reducers(self, count: u32) -> Self {
        Self { reducers: Some(count), ..self }
    }

    /// Ends the job: each reducer writes a part file.
    pub fn write(self, format: impl OutputFormat<K, V>) -> Job {
        let Self { maps, reduce, reducers } = self;
        Job(Box::new(MapReduce { maps, reduce, reducers, output: Box::new(format) }))
    }
}
