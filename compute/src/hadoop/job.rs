//! A Streaming or Pipes job as a program for the task runtime.
//!
//! Building one checks all of its properties, so the submitter refuses whatever every task would fail on.

use std::sync::Arc;

use anyhow::{Result, bail, ensure};

use super::collector::Collector;
use super::input::{InputFormat, TEXT_TYPES, Types};
use super::keys::Keys;
use super::pipes::PipesProgram;
use super::stages::{Mapper, Reducer};
use super::{aggregate, classes, unsupported};
use crate::formats::{Output, PartWriter, Writable};
use crate::runtime::{Config, JobSpec, Program, Split, Storage, Task, setting};
use crate::sort::{Merge, Segment};

pub const OUTPUT_CLASSES: [&str; 2] = ["mapreduce.job.output.key.class", "mapreduce.job.output.value.class"];
pub const MAP_OUTPUT_CLASSES: [&str; 2] = ["mapreduce.map.output.key.class", "mapreduce.map.output.value.class"];

pub struct Job {
    format: InputFormat,
    mapper: Mapper,
    /// Absent from a map-only job.
    reduce: Option<ReduceSide>,
    output: Output,
}

struct ReduceSide {
    /// Of the map's output.
    types: Types,
    keys: Keys,
    combiner: Option<Reducer>,
    reducer: Reducer,
}

impl Job {
    pub fn new(spec: &JobSpec, pipes: Option<PipesProgram>) -> Result<Self> {
        let config = &spec.config;
        unsupported::check(config)?;
        let format = InputFormat::new(config)?;
        let mapper = Mapper::new(config, format, pipes.clone())?;
        let reduce = (spec.reducers > 0).then(|| ReduceSide::new(spec, &mapper, format, pipes)).transpose()?;
        let output = classes::OUTPUT_FORMATS.configured(config)?.unwrap_or(Output::Text);
        output.check(config)?;
        Ok(Self { format, mapper, reduce, output })
    }

    fn start_part(&self, task: &Task, types: Types) -> Result<PartWriter> {
        // Programs expect to find it there when they put side files beside their part.
        task.storage.create_dir(&task.output_dir)?;
        self.output.create(task, types)
    }

    fn collector(&self, task: &Task, types: Types) -> Result<Collector> {
        let Some(side) = &self.reduce else { return Ok(Collector::Part(self.start_part(task, types)?.into())) };
        check_map_output(&types, &side.types)?;
        match side.reducer {
            Reducer::Aggregate => Ok(Collector::Aggregate(aggregate::Collector::new(task, &side.keys)?.into())),
            _ => Collector::sorting(task, &side.keys, &types, side.combiner.as_ref()),
        }
    }
}

impl ReduceSide {
    fn new(spec: &JobSpec, mapper: &Mapper, format: InputFormat, pipes: Option<PipesProgram>) -> Result<Self> {
        let (config, reducer) = (&spec.config, Reducer::new(&spec.config, pipes)?);
        let types = match (mapper, &reducer) {
            (Mapper::Stock(_), Reducer::Command(filter)) => declared(config, MAP_OUTPUT_CLASSES, filter.output_types()),
            (Mapper::Stock(_), Reducer::Pipes(program)) => program.map_output_types(),
            (Mapper::Stock(_), _) => {
                declared(config, MAP_OUTPUT_CLASSES, declared(config, OUTPUT_CLASSES, (Writable::Long, Writable::Text)))
            }
            // No other mapper's output depends on its input.
            _ => mapper.output_types(TEXT_TYPES)?,
        };
        if let Some(input) = format.types() {
            check_map_output(&mapper.output_types(input)?, &types)?;
        }
        reducer.output_types(types.clone())?;
        // Aggregate combines for itself.
        let combiner = Reducer::combiner(config)?.filter(|_| !matches!(reducer, Reducer::Aggregate));
        if let Some(combiner) = &combiner {
            let combined = combiner.output_types(types.clone())?;
            let (from, to) = (describe(&types), describe(&combined));
            ensure!(combined == types, "a combiner must keep the map's types, but this one turns {from} into {to}");
        }
        Ok(Self { keys: Keys::new(spec, &types.0)?, types, combiner, reducer })
    }
}

impl Program for Job {
    fn plan(&self, spec: &mut JobSpec, storage: &Arc<dyn Storage>) -> Result<Vec<Split>> {
        if let (Mapper::Pipes(program), _) | (_, Some(ReduceSide { reducer: Reducer::Pipes(program), .. })) =
            (&self.mapper, &self.reduce)
        {
            program.check_present(spec, &**storage)?;
        }
        // What a mapper like `wc -l` prints depends on the cuts, so they follow Hadoop's default.
        spec.config.set_default(setting::MAPS, 2);
        let splits = self.format.splits(spec, &**storage)?;
        spec.config.set(setting::MAPS, splits.len());
        // Each map has a command and an environment of its own.
        spec.config.remove(setting::BUNDLE);
        Ok(splits)
    }

    fn map(&self, task: &Task, split: &Split) -> Result<Vec<Segment>> {
        let reader = self.format.open(task, split)?;
        let mut collector = self.collector(task, self.mapper.output_types(reader.types())?)?;
        self.mapper.run(task, split, self.format, reader, &mut collector)?;
        collector.finish(task)
    }

    fn reduce(&self, task: &Task, records: &mut Merge) -> Result<()> {
        let Some(ReduceSide { types, keys, reducer, .. }) = &self.reduce else { bail!("the job has no reducers") };
        let mut writer = self.start_part(task, reducer.output_types(types.clone())?)?;
        reducer.run(task, records, keys, types, &mut writer)?;
        match reducer {
            Reducer::Pipes(program) if program.writes_its_own_output() => Ok(()),
            _ => writer.finish(),
        }
    }
}

/// The types that two properties name.
pub fn declared(config: &Config, [key, value]: [&str; 2], default: Types) -> Types {
    let named = |property| config.get(property).map(|class| Writable::from_class(class.trim()));
    (named(key).unwrap_or(default.0), named(value).unwrap_or(default.1))
}

/// Reducers know the map's types only from the job's properties.
fn check_map_output(emitted: &Types, expected: &Types) -> Result<()> {
    let [key, value] = MAP_OUTPUT_CLASSES;
    ensure!(
        emitted == expected,
        "the mapper emits {}, but the job expects {}; for lines of text use -mapper cat, or else pass -D {key}={} -D {value}={}",
        describe(emitted),
        describe(expected),
        emitted.0.class(),
        emitted.1.class()
    );
    Ok(())
}

fn describe((key, value): &Types) -> String {
    let [key, value] = [key, value].map(|kind| kind.class().rsplit('.').next().unwrap_or_default());
    format!("{key} keys with {value} values")
}
