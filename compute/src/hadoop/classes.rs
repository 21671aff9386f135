//! The Java classes that a job may name. No Java runs: each stands for code of sengi's own.

use anyhow::{Result, anyhow};

use super::input::InputFormat;
use crate::formats::Output;
use crate::runtime::Config;

/// As in Hadoop, classes directly in these packages answer to their short names too.
const DEFAULT_PACKAGES: [&str; 2] = ["org.apache.hadoop.mapred.", "org.apache.hadoop.streaming."];

/// The classes that can play one part in a job.
pub struct Classes<T: 'static> {
    /// The property that names the class.
    pub property: &'static str,
    part: &'static str,
    known: &'static [(&'static str, T)],
}

impl<T: Copy> Classes<T> {
    /// The class that `config` names, if it names one.
    pub fn configured(&self, config: &Config) -> Result<Option<T>> {
        config.get(self.property).map(|name| self.named(name.trim())).transpose()
    }

    fn named(&self, name: &str) -> Result<T> {
        let is_named = |class: &str| {
            class == name || DEFAULT_PACKAGES.iter().any(|package| class.strip_prefix(package) == Some(name))
        };
        self.known.iter().find(|(class, _)| is_named(class)).map(|&(_, meaning)| meaning).ok_or_else(|| {
            let known: Vec<&str> = self.known.iter().map(|&(class, _)| class).collect();
            anyhow!("{name:?} cannot be the {}, since sengi runs no Java; these work: {}", self.part, known.join(", "))
        })
    }
}

/// Whether a mapper, combiner or reducer is written like `com.example.Mapper`, and not like a command.
pub fn is_class_name(text: &str) -> bool {
    let is_identifier = |part: &str| !part.is_empty() && part.chars().all(|c| c.is_alphanumeric() || "_$".contains(c));
    // A short last part is a file's suffix, as in `map.R`.
    let is_class = |last: &str| last.len() > 3 && last.starts_with(char::is_uppercase);
    text.split('.').all(is_identifier) && text.rsplit_once('.').is_some_and(|(_, last)| is_class(last))
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum MapperClass {
    Identity,
    Inverse,
    TokenCount,
    Regex,
    FieldSelection,
}

pub const MAPPERS: Classes<MapperClass> = Classes {
    property: "mapred.mapper.class",
    part: "mapper",
    known: &[
        ("org.apache.hadoop.mapred.lib.IdentityMapper", MapperClass::Identity),
        ("org.apache.hadoop.mapred.lib.InverseMapper", MapperClass::Inverse),
        ("org.apache.hadoop.mapred.lib.TokenCountMapper", MapperClass::TokenCount),
        ("org.apache.hadoop.mapred.lib.RegexMapper", MapperClass::Regex),
        ("org.apache.hadoop.mapred.lib.FieldSelectionMapReduce", MapperClass::FieldSelection),
    ],
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ReducerClass {
    Identity,
    LongSum,
    FieldSelection,
    Aggregate,
}

/// What `-reducer aggregate` stands for.
pub const AGGREGATE_REDUCER: &str = "org.apache.hadoop.mapred.lib.aggregate.ValueAggregatorReducer";

const STOCK_REDUCERS: &[(&str, ReducerClass)] = &[
    (AGGREGATE_REDUCER, ReducerClass::Aggregate),
    ("org.apache.hadoop.mapred.lib.IdentityReducer", ReducerClass::Identity),
    ("org.apache.hadoop.mapred.lib.LongSumReducer", ReducerClass::LongSum),
    ("org.apache.hadoop.mapred.lib.FieldSelectionMapReduce", ReducerClass::FieldSelection),
];

pub const REDUCERS: Classes<ReducerClass> =
    Classes { property: "mapred.reducer.class", part: "reducer", known: STOCK_REDUCERS };

pub const COMBINERS: Classes<ReducerClass> =
    Classes { property: "mapred.combiner.class", part: "combiner", known: STOCK_REDUCERS.split_at(1).1 };

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PartitionerClass {
    Hash,
    KeyField,
}

pub const PARTITIONERS: Classes<PartitionerClass> = Classes {
    property: "mapred.partitioner.class",
    part: "partitioner",
    known: &[
        ("org.apache.hadoop.mapred.lib.HashPartitioner", PartitionerClass::Hash),
        ("org.apache.hadoop.mapred.lib.KeyFieldBasedPartitioner", PartitionerClass::KeyField),
    ],
};

pub const COMPARATORS: Classes<()> = Classes {
    property: "mapreduce.job.output.key.comparator.class",
    part: "comparator",
    known: &[
        ("org.apache.hadoop.mapred.lib.KeyFieldBasedComparator", ()),
        ("org.apache.hadoop.mapreduce.lib.partition.KeyFieldBasedComparator", ()),
    ],
};

pub const INPUT_FORMATS: Classes<InputFormat> = Classes {
    property: "mapred.input.format.class",
    part: "input format",
    known: &[
        ("org.apache.hadoop.mapred.TextInputFormat", InputFormat::Text),
        ("org.apache.hadoop.mapred.KeyValueTextInputFormat", InputFormat::KeyValue),
        ("org.apache.hadoop.mapred.lib.NLineInputFormat", InputFormat::NLines),
        ("org.apache.hadoop.mapred.SequenceFileInputFormat", InputFormat::Sequence),
        ("org.apache.hadoop.mapred.SequenceFileAsTextInputFormat", InputFormat::SequenceAsText),
        // With no record reader named, this one reads key-value text.
        ("org.apache.hadoop.streaming.StreamInputFormat", InputFormat::KeyValue),
    ],
};

pub const RECORD_READERS: Classes<InputFormat> = Classes {
    property: "stream.recordreader.class",
    part: "input reader",
    known: &[("org.apache.hadoop.streaming.StreamXmlRecordReader", InputFormat::Xml)],
};

pub const OUTPUT_FORMATS: Classes<Output> = Classes {
    property: "mapred.output.format.class",
    part: "output format",
    known: &[
        ("org.apache.hadoop.mapred.TextOutputFormat", Output::Text),
        ("org.apache.hadoop.mapred.SequenceFileOutputFormat", Output::Sequence),
    ],
};
