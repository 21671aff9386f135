//! A job's mapper, combiner and reducer, each a command, a stock class or a Pipes program.

use anyhow::Result;

use super::aggregate;
use super::classes::{self, Classes, MapperClass, ReducerClass};
use super::collector::Collector;
use super::input::{InputFormat, Types};
use super::keys::Keys;
use super::pipes::PipesProgram;
use super::stock::{StockMapper, StockReducer};
use super::streaming::{Encoder, Filter};
use crate::formats::{RecordReader, read_text};
use crate::runtime::{Config, Records, Sink, Split, Task};

/// The properties that hold the command lines.
pub const MAP_COMMAND: &str = "stream.map.streamprocessor";
pub const COMBINE_COMMAND: &str = "stream.combine.streamprocessor";
pub const REDUCE_COMMAND: &str = "stream.reduce.streamprocessor";

pub enum Mapper {
    Stock(StockMapper),
    Command(Box<Filter>),
    Pipes(PipesProgram),
}

impl Mapper {
    pub fn new(config: &Config, format: InputFormat, pipes: Option<PipesProgram>) -> Result<Self> {
        Ok(match (config.get(MAP_COMMAND), classes::MAPPERS.configured(config)?, pipes) {
            (Some(command), ..) => Self::Command(Filter::mapper(command, config, format)?.into()),
            (None, None, Some(program)) => Self::Pipes(program),
            (None, class, _) => Self::Stock(StockMapper::new(class.unwrap_or(MapperClass::Identity), config, format)?),
        })
    }

    pub fn output_types(&self, input: Types) -> Result<Types> {
        match self {
            Self::Stock(stock) => stock.output_types(input),
            Self::Command(filter) => Ok(filter.output_types()),
            Self::Pipes(program) => Ok(program.map_output_types()),
        }
    }

    pub fn run(
        &self,
        task: &Task,
        split: &Split,
        format: InputFormat,
        reader: Box<dyn RecordReader>,
        out: &mut Collector,
    ) -> Result<()> {
        match self {
            Self::Stock(stock) => stock.run(reader, out),
            Self::Pipes(program) => program.map(task, split, reader, out),
            Self::Command(filter) if format == InputFormat::Text && filter.ignores_key() => {
                filter.run(task, Some(split), reader.types(), |encoder| feed_lines(task, split, encoder), out)
            }
            Self::Command(filter) => filter.run(task, Some(split), reader.types(), |encoder| reader.read(encoder), out),
        }
    }
}

/// Most text is already what a mapper is to read, and goes to it in blocks without being cut into lines.
fn feed_lines(task: &Task, split: &Split, encoder: &mut Encoder) -> Result<()> {
    read_text(task, split, |block| match block.plain() {
        Some(lines) => encoder.put_lines(lines),
        None => block.lines().try_for_each(|(_, line)| encoder.put(&[], line)),
    })
}

/// A reducer or a combiner.
#[derive(Clone)]
pub enum Reducer {
    Stock(StockReducer),
    Command(Box<Filter>),
    Aggregate,
    Pipes(PipesProgram),
}

impl Reducer {
    pub fn new(config: &Config, pipes: Option<PipesProgram>) -> Result<Self> {
        Ok(match config.get(REDUCE_COMMAND) {
            Some(command) => Self::Command(Filter::reducer(command, config)?.into()),
            None => Self::of_class(&classes::REDUCERS, config)?
                .or(pipes.map(Self::Pipes))
                .unwrap_or(Self::Stock(StockReducer::Identity)),
        })
    }

    pub fn combiner(config: &Config) -> Result<Option<Self>> {
        match config.get(COMBINE_COMMAND) {
            Some(command) => Ok(Some(Self::Command(Filter::combiner(command, config)?.into()))),
            None => Self::of_class(&classes::COMBINERS, config),
        }
    }

    fn of_class(classes: &Classes<ReducerClass>, config: &Config) -> Result<Option<Self>> {
        let Some(class) = classes.configured(config)? else { return Ok(None) };
        Ok(Some(match class {
            ReducerClass::Identity => Self::Stock(StockReducer::Identity),
            ReducerClass::LongSum => Self::Stock(StockReducer::LongSum),
            ReducerClass::FieldSelection => Self::Stock(StockReducer::field_selection(config)?),
            ReducerClass::Aggregate => Self::Aggregate,
        }))
    }

    pub fn output_types(&self, input: Types) -> Result<Types> {
        match self {
            Self::Stock(stock) => stock.output_types(input),
            Self::Command(filter) => Ok(filter.output_types()),
            Self::Aggregate => aggregate::output_types(input),
            Self::Pipes(program) => Ok(program.output_types()),
        }
    }

    /// Reduces records of `types`.
    pub fn run(
        &self,
        task: &Task,
        records: &mut dyn Records,
        keys: &Keys,
        types: &Types,
        sink: &mut impl Sink,
    ) -> Result<()> {
        match self {
            Self::Stock(stock) => stock.run(task, records, keys, types, sink),
            Self::Aggregate => aggregate::reduce(task, records, keys, sink),
            Self::Pipes(program) => program.reduce(task, records, keys, sink),
            Self::Command(filter) => {
                let feed = |encoder: &mut Encoder| {
                    keys.read(task, records, |run| encoder.repeat(run.key, run.value, run.count))
                };
                filter.run(task, None, types.clone(), feed, sink)
            }
        }
    }
}
