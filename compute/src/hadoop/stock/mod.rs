//! Hadoop's stock mappers and reducers, over records of any type that they can take.

mod field_selection;
mod pattern;

use anyhow::{Context, Result, ensure};

use self::field_selection::FieldSelection;
use self::pattern::Pattern;
use super::classes::MapperClass;
use super::input::{InputFormat, Types};
use super::keys::Keys;
use crate::formats::{RecordReader, Writable};
use crate::runtime::{Config, Records, Sink, Task};

const ONE: [u8; 8] = 1_i64.to_be_bytes();

pub enum StockMapper {
    Identity,
    Inverse,
    TokenCount,
    Regex(Pattern),
    FieldSelection(Box<FieldSelection>),
}

impl StockMapper {
    pub fn new(class: MapperClass, config: &Config, format: InputFormat) -> Result<Self> {
        Ok(match class {
            MapperClass::Identity => Self::Identity,
            MapperClass::Inverse => Self::Inverse,
            MapperClass::TokenCount => Self::TokenCount,
            MapperClass::Regex => Self::Regex(Pattern::new(config)?),
            MapperClass::FieldSelection => Self::FieldSelection(FieldSelection::mapper(config, format)?.into()),
        })
    }

    pub fn output_types(&self, (key, value): Types) -> Result<Types> {
        Ok(match self {
            Self::Identity => (key, value),
            Self::Inverse => (value, key),
            Self::FieldSelection(selection) => selection.output_types(),
            Self::TokenCount | Self::Regex(_) => {
                ensure!(value == Writable::Text, "the mapper needs Text values, but the input's are {}", value.class());
                (Writable::Text, Writable::Long)
            }
        })
    }

    pub fn run(&self, reader: Box<dyn RecordReader>, sink: &mut impl Sink) -> Result<()> {
        let (types, mut scratch) = (reader.types(), Vec::new());
        reader.read(&mut |key: &[u8], value: &[u8]| match self {
            Self::Identity => sink.put(key, value),
            Self::Inverse => sink.put(value, key),
            Self::TokenCount => {
                let mut tokens = value.split(u8::is_ascii_whitespace).filter(|token| !token.is_empty());
                tokens.try_for_each(|token| sink.put(token, &ONE))
            }
            Self::Regex(pattern) => pattern.for_each_match(value, |found| sink.put(found, &ONE)),
            Self::FieldSelection(selection) => selection.select(&types, (key, value), &mut scratch, sink),
        })
    }
}

#[derive(Clone)]
pub enum StockReducer {
    Identity,
    LongSum,
    FieldSelection(Box<FieldSelection>),
}

impl StockReducer {
    pub fn field_selection(config: &Config) -> Result<Self> {
        Ok(Self::FieldSelection(FieldSelection::reducer(config)?.into()))
    }

    pub fn output_types(&self, types: Types) -> Result<Types> {
        Ok(match self {
            Self::Identity => types,
            Self::FieldSelection(selection) => selection.output_types(),
            Self::LongSum => {
                ensure!(
                    types.1 == Writable::Long,
                    "LongSumReducer needs LongWritable values, but the map's are {}; to add up a command's numbers, \
                     print LongValueSum:key lines and use -reducer aggregate",
                    types.1.class()
                );
                types
            }
        })
    }

    pub fn run(
        &self,
        task: &Task,
        records: &mut dyn Records,
        keys: &Keys,
        types: &Types,
        sink: &mut dyn Sink,
    ) -> Result<()> {
        let mut scratch = Vec::new();
        match self {
            Self::Identity => {
                keys.read(task, records, |run| (0..run.count).try_for_each(|_| sink.put(run.key, run.value)))
            }
            Self::LongSum => sum(task, records, keys, sink),
            Self::FieldSelection(selection) => keys.read(task, records, |run| {
                (0..run.count).try_for_each(|_| selection.select(types, (run.key, run.value), &mut scratch, sink))
            }),
        }
    }
}

fn sum(task: &Task, records: &mut dyn Records, keys: &Keys, sink: &mut dyn Sink) -> Result<()> {
    let mut put = |key: &[u8], sum: Option<i128>| {
        let Some(sum) = sum else { return Ok(()) };
        let sum = i64::try_from(sum).with_context(|| format!("the sum {sum} does not fit a LongWritable"))?;
        sink.put(key, &sum.to_be_bytes())
    };
    let (mut key, mut sum) = (Vec::new(), None);
    keys.read(task, records, |run| {
        if run.opens_group {
            put(&key, sum.take())?;
            run.key.clone_into(&mut key);
        }
        let term = i64::from_be_bytes(Writable::Long.fixed(run.value)?);
        *sum.get_or_insert(0) += i128::from(term) * i128::from(run.count);
        Ok(())
    })?;
    put(&key, sum)
}
