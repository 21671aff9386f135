//! Runs a typed job as a [`Program`], with its types hidden behind a call per task rather than per record.

use std::borrow::Borrow;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};

use super::emitter::Target;
use super::partition::Partitioning;
use super::sample::{self, Full, Sample, Sampled};
use super::values::{SameGroup, Source};
use super::{Combiner, Emitter, InputFormat, Mapped, Mapper, OutputFormat, Reducer, Values};
use crate::data::Data;
use crate::runtime::{Config, Groups, JobSpec, Program, Split, Storage, Task, counter, setting};
use crate::sort::{Aggregator, Merge, Partitioner, Segment, Sorter};

/// Unless told otherwise, a job gets a reducer for this much input, and a few as soon as they are worth starting.
const BYTES_PER_REDUCER: u64 = 256 << 20;
const FEW_REDUCERS: u64 = 3;
const BYTES_WORTH_A_REDUCER: u64 = 16 << 20;
const MAX_DEFAULT_REDUCERS: u64 = 1000;

/// An input format and its mapper.
pub(super) trait MapStage<K: Data + ?Sized, V: Data + ?Sized>: Send + Sync {
    fn splits(&self, input: &str, config: &Config, storage: &dyn Storage) -> Result<Vec<Split>>;
    fn run(&self, task: &Task, split: &Split, out: &mut Emitter<K, V>) -> Result<()>;
}

impl<I: InputFormat, M: Mapper<I::Key, I::Value, K, V>, K: Data + ?Sized, V: Data + ?Sized> MapStage<K, V> for (I, M) {
    fn splits(&self, input: &str, config: &Config, storage: &dyn Storage) -> Result<Vec<Split>> {
        self.0.splits(input, config, storage)
    }

    fn run(&self, task: &Task, split: &Split, out: &mut Emitter<K, V>) -> Result<()> {
        let (mut mapper, mut records) = (self.1.clone(), 0);
        let counted = task.reporter.counted(counter::MAP_INPUT_RECORDS);
        mapper.setup(task)?;
        self.0.read(task, split, |key, value| {
            records += 1;
            task.reporter.tick();
            mapper.map(key, value, out)
        })?;
        // A format that hands over many records at once counts them itself.
        if task.reporter.counted(counter::MAP_INPUT_RECORDS) == counted {
            task.reporter.count(counter::MAP_INPUT_RECORDS, records);
        }
        mapper.finish(out)
    }
}

/// Runs a combiner's last hook.
type FinishCombiner = Box<dyn FnOnce(&Task) -> Result<()>>;

pub(super) trait CombineStage<V: Data + ?Sized>: Send + Sync {
    fn takes_any_order(&self) -> bool;
    fn start(&self, task: &Task, partitioner: Partitioner) -> Result<(Aggregator<V::Owned>, FinishCombiner)>;
}

impl<C: Combiner<V::Owned>, V: Data + ?Sized> CombineStage<V> for C {
    fn takes_any_order(&self) -> bool {
        C::ANY_ORDER
    }

    fn start(&self, task: &Task, partitioner: Partitioner) -> Result<(Aggregator<V::Owned>, FinishCombiner)> {
        let mut combiner = self.clone();
        combiner.setup(task)?;
        let (combiner, mut scratch) = (Arc::new(combiner), Vec::new());
        let folding = combiner.clone();
        let encode = move |value: V::Owned, out: &mut Vec<u8>| {
            out.extend_from_slice(value.borrow().encoded(&mut scratch)?);
            Ok(())
        };
        let aggregator = Aggregator::new(task, partitioner, move |total, value| folding.combine(total, value), encode)?;
        Ok((aggregator, Box::new(move |task| combiner.finish(task))))
    }
}

impl<K: Data + ?Sized, V: Data + ?Sized> Sampled for Mapped<K, V> {
    fn splits(&self, spec: &JobSpec, storage: &dyn Storage) -> Result<Vec<Split>> {
        let (given, mappers) = (spec.inputs.len(), self.stages.len());
        ensure!(given > 0, "the job has no input");
        ensure!(mappers == 1 || given == mappers, "the job takes {mappers} inputs, one for each mapper, not {given}");
        let mut splits = Vec::new();
        for (input, text) in (0..).zip(&spec.inputs) {
            let of_input = self.stage(input).splits(text, &spec.config, storage)?;
            splits.extend(of_input.into_iter().map(|split| Split { input, ..split }));
        }
        Ok(splits)
    }

    fn sample(&self, task: &Task, split: &Split) -> Result<Sample> {
        let mut out = Emitter::new(task, Some(split), Target::Sample(Sample::default()));
        match (self.stage(split.input).run(task, split, &mut out), out.target) {
            (Err(error), _) if !error.is::<Full>() => Err(error),
            (_, Target::Sample(sample)) => Ok(sample),
            _ => unreachable!("an emitter keeps its target"),
        }
    }
}

impl<K: Data + ?Sized, V: Data + ?Sized> Mapped<K, V> {
    fn stage(&self, input: u32) -> &dyn MapStage<K, V> {
        &**self.stages.get(input as usize).unwrap_or(&self.stages[0])
    }

    fn run(&self, task: &Task, bundle: &[(u32, Split)], target: Target<K, V>) -> Result<Vec<Segment>> {
        let mut out = Emitter::new(task, None, target);
        for (place, (index, split)) in bundle.iter().enumerate() {
            task.reporter.turn_to_map(place, bundle.len());
            let task = Task { index: *index, ..task.clone() };
            out.turn_to(&task, split);
            let mapped = self.stage(split.input).run(&task, split, &mut out);
            if bundle.len() > 1 { mapped.with_context(|| format!("in {split}"))? } else { mapped? }
        }
        out.finish()
    }
}

pub(super) struct MapOnly<K: Data + ?Sized, V: Data + ?Sized> {
    pub maps: Mapped<K, V>,
    pub output: Box<dyn OutputFormat<K, V>>,
}

impl<K: Data + ?Sized, V: Data + ?Sized> Program for MapOnly<K, V> {
    fn plan(&self, spec: &mut JobSpec, storage: &Arc<dyn Storage>) -> Result<Vec<Split>> {
        let Mapped { combiner, partitioning, grouping, .. } = &self.maps;
        let shuffles = combiner.is_some() || partitioning.is_some() || grouping.is_some();
        ensure!(!shuffles, "the job combines, partitions or groups its keys, so it needs a reducer");
        ensure!(
            spec.config.parse(setting::REDUCES)?.unwrap_or(0_u32) == 0,
            "the job is map-only; it takes no reducers"
        );
        self.output.check(&spec.config)?;
        spec.reducers = 0;
        self.maps.splits(spec, &**storage)
    }

    fn map(&self, task: &Task, split: &Split) -> Result<Vec<Segment>> {
        self.maps.run(task, &[(task.index, split.clone())], Target::Write(self.output.create(task)?))
    }

    fn reduce(&self, _: &Task, _: &mut Merge) -> Result<()> {
        bail!("the job is map-only")
    }
}

/// The maps of a job that has reducers.
pub(super) trait Shuffled: Sampled + Send {
    fn partitioning(&self) -> Result<Partitioning>;
    fn takes_any_order(&self) -> bool;
    fn map(&self, task: &Task, bundle: &[(u32, Split)]) -> Result<Vec<Segment>>;
}

impl<K: Data + ?Sized, V: Data + ?Sized> Shuffled for Mapped<K, V> {
    fn partitioning(&self) -> Result<Partitioning> {
        Ok(match (&self.partitioning, &self.grouping) {
            (Some(Partitioning::Range), Some(_)) => bail!("a range could end inside a group; use partition_by"),
            (Some(partitioning), _) => partitioning.clone(),
            (None, Some(grouping)) => Partitioning::Custom(grouping.choose.clone()),
            (None, None) => Partitioning::Hash,
        })
    }

    fn takes_any_order(&self) -> bool {
        self.combiner.as_ref().is_some_and(|combiner| combiner.takes_any_order())
    }

    fn map(&self, task: &Task, bundle: &[(u32, Split)]) -> Result<Vec<Segment>> {
        let partitioner = self.partitioning()?.partitioner(&task.spec)?;
        let Some(combiner) = &self.combiner else {
            return self.run(task, bundle, Target::Sort(Box::new(Sorter::new(task, partitioner)?)));
        };
        let (aggregator, finish) = combiner.start(task, partitioner)?;
        let segments = self.run(task, bundle, Target::Fold(Box::new(aggregator)))?;
        finish(task).map(|()| segments)
    }
}

pub(super) type ReduceStage<K, V> = Box<dyn Fn(&Task, &mut Merge, &mut Emitter<K, V>) -> Result<()> + Send + Sync>;

pub(super) fn reduce_stage<K, V, OutKey, OutValue>(
    reducer: impl Reducer<K, V, OutKey, OutValue>,
    same_group: Arc<SameGroup>,
) -> ReduceStage<OutKey, OutValue>
where
    K: Data + ?Sized,
    V: Data + ?Sized,
    OutKey: Data + ?Sized,
    OutValue: Data + ?Sized,
{
    Box::new(move |task, records, out| {
        let (mut reducer, mut key) = (reducer.clone(), Vec::new());
        reducer.setup(task)?;
        let mut source = Source { groups: Groups::new(records, &*same_group)?, failure: None };
        while let Some(first) = source.groups.next_group()? {
            first.clone_into(&mut key);
            let reduced = reducer.reduce(&*K::decode(&key)?, Values::new(&mut source), out);
            // Values that ended early may be why the reducer failed, so that error comes first.
            source.failure.take().map_or(reduced, Err)?;
        }
        task.reporter.count(counter::REDUCE_INPUT_GROUPS, source.groups.count());
        reducer.finish(out)
    })
}

pub(super) struct MapReduce<K: Data + ?Sized, V: Data + ?Sized> {
    pub maps: Box<dyn Shuffled>,
    pub reduce: ReduceStage<K, V>,
    pub reducers: Option<u32>,
    pub output: Box<dyn OutputFormat<K, V>>,
}

impl<K: Data + ?Sized, V: Data + ?Sized> Program for MapReduce<K, V> {
    fn plan(&self, spec: &mut JobSpec, storage: &Arc<dyn Storage>) -> Result<Vec<Split>> {
        self.output.check(&spec.config)?;
        let splits = self.maps.splits(spec, &**storage)?;
        spec.reducers = match (self.reducers, spec.config.parse(setting::REDUCES)?) {
            (Some(fixed), Some(asked)) if fixed != asked => bail!("the job runs with {fixed} reducers, not {asked}"),
            (fixed, asked) => fixed.or(asked).unwrap_or_else(|| default_reducers(&splits)),
        };
        ensure!(spec.reducers > 0, "the job needs at least one reducer");
        crate::runtime::check_reducers(spec.reducers)?;
        if self.maps.takes_any_order() {
            spec.config.set_default(setting::BUNDLE, true);
        }
        if matches!(self.maps.partitioning()?, Partitioning::Range) {
            spec.data = postcard::to_stdvec(&sample::cut_points(&*self.maps, &splits, spec, storage)?)?;
        }
        Ok(splits)
    }

    fn map(&self, task: &Task, split: &Split) -> Result<Vec<Segment>> {
        self.maps.map(task, &[(task.index, split.clone())])
    }

    fn map_bundle(&self, task: &Task, bundle: &[(u32, Split)]) -> Result<Vec<Segment>> {
        self.maps.map(task, bundle)
    }

    fn reduce(&self, task: &Task, records: &mut Merge) -> Result<()> {
        let mut out = Emitter::new(task, None, Target::Write(self.output.create(task)?));
        (self.reduce)(task, records, &mut out)?;
        out.finish().map(drop)
    }
}

fn default_reducers(splits: &[Split]) -> u32 {
    let total: u64 = splits.iter().map(|split| split.len).sum();
    let few = (total / BYTES_WORTH_A_REDUCER).clamp(1, FEW_REDUCERS);
    total.div_ceil(BYTES_PER_REDUCER).clamp(few, MAX_DEFAULT_REDUCERS) as u32
}
