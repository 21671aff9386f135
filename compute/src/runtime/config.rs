//! A job's settings: text by name, as given with `-D`.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::str::FromStr;

use anyhow::{Result, anyhow, bail};
use serde::{Deserialize, Serialize};

/// The names of the settings that the engine itself reads.
pub mod setting {
    /// The name under which a job is listed.
    pub const JOB_NAME: &str = "mapreduce.job.name";
    /// The number of reducers.
    pub const REDUCES: &str = "mapreduce.job.reduces";
    /// The least number of maps to aim for.
    pub const MAPS: &str = "mapreduce.job.maps";
    /// The smallest split, in bytes.
    pub const SPLIT_MIN: &str = "mapreduce.input.fileinputformat.split.minsize";
    /// The largest split, in bytes.
    pub const SPLIT_MAX: &str = "mapreduce.input.fileinputformat.split.maxsize";
    /// Whether to read directories inside an input directory.
    pub const RECURSIVE: &str = "mapreduce.input.fileinputformat.input.dir.recursive";
    /// Whether to skip directories inside an input directory.
    pub const IGNORE_SUBDIRS: &str = "mapreduce.input.fileinputformat.input.dir.nonrecursive.ignore.subdirs";
    /// What ends a record of text, in place of LF, CRLF and CR.
    pub const RECORD_DELIMITER: &str = "textinputformat.record.delimiter";
    /// The longest line or other record that a task reads, in bytes.
    pub const MAX_RECORD: &str = "sengi.input.record.maxsize";
    /// What parts key from value in key-value text.
    pub const KEY_VALUE_SEPARATOR: &str = "mapreduce.input.keyvaluelinerecordreader.key.value.separator";
    /// How many lines each map of an N-lines input gets.
    pub const LINES_PER_MAP: &str = "mapreduce.input.lineinputformat.linespermap";
    /// What parts key from value in text output.
    pub const OUTPUT_SEPARATOR: &str = "mapreduce.output.textoutputformat.separator";
    /// Whether output is compressed.
    pub const COMPRESS: &str = "mapreduce.output.fileoutputformat.compress";
    /// The codec of compressed output.
    pub const COMPRESS_CODEC: &str = "mapreduce.output.fileoutputformat.compress.codec";
    /// What a SequenceFile compresses: `NONE`, `RECORD` or `BLOCK`.
    pub const COMPRESS_TYPE: &str = "mapreduce.output.fileoutputformat.compress.type";
    /// Whether to leave out part files that would hold no record.
    pub const LAZY_OUTPUT: &str = "mapreduce.output.lazyoutput";
    /// Whether the maps of small files may share an attempt, and so a combiner.
    pub const BUNDLE: &str = "sengi.map.bundle";
    /// How much map output is sorted at a time, in MiB.
    pub const SORT_MB: &str = "mapreduce.task.io.sort.mb";
    /// How many sorted runs are merged at a time.
    pub const SORT_FACTOR: &str = "mapreduce.task.io.sort.factor";
}

/// A job's settings.
#[derive(Clone, Debug, Default, Deserialize, Eq, PartialEq, Serialize)]
pub struct Config(BTreeMap<String, String>);

impl Config {
    /// The text of a setting.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    /// Sets `name`, replacing any earlier value.
    pub fn set(&mut self, name: impl Into<String>, value: impl ToString) {
        self.0.insert(name.into(), value.to_string());
    }

    /// Sets `name` unless it is set already.
    pub fn set_default(&mut self, name: impl Into<String>, value: impl ToString) {
        self.0.entry(name.into()).or_insert_with(|| value.to_string());
    }

    /// Unsets `name` and returns what it was.
    pub fn remove(&mut self, name: &str) -> Option<String> {
        self.0.remove(name)
    }

    /// A setting as a number or any other type that parses. Space around it is ignored.
    pub fn parse<T: FromStr<Err: Display>>(&self, name: &str) -> Result<Option<T>> {
        let parse = |text: &str| text.trim().parse().map_err(|error| anyhow!("{name}={text} is not valid: {error}"));
        self.get(name).map(parse).transpose()
    }

    /// Like [`parse`](Self::parse), for a setting that must be given.
    pub fn require<T: FromStr<Err: Display>>(&self, name: &str) -> Result<T> {
        self.parse(name)?.ok_or_else(|| anyhow!("{name} is not set; pass -D {name}=VALUE"))
    }

    /// Whether a setting is `true`, in any case. An absent one is not.
    pub fn flag(&self, name: &str) -> Result<bool> {
        self.flag_or(name, false)
    }

    /// Like [`flag`](Self::flag), with `default` for an absent setting.
    pub fn flag_or(&self, name: &str, default: bool) -> Result<bool> {
        match self.get(name).map(str::trim) {
            None => Ok(default),
            Some(text) if text.eq_ignore_ascii_case("false") => Ok(false),
            Some(text) if text.eq_ignore_ascii_case("true") => Ok(true),
            Some(text) => bail!("{name}={text} is not valid: write true or false"),
        }
    }

    /// Every setting, in name order.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }
}

impl<N: Into<String>, V: Into<String>> FromIterator<(N, V)> for Config {
    fn from_iter<I: IntoIterator<Item = (N, V)>>(settings: I) -> Self {
        Self(settings.into_iter().map(|(name, value)| (name.into(), value.into())).collect())
    }
}
