//! Output formats with typed records.

use anyhow::Result;

use crate::data::Data;
use crate::formats::{Output, PartFile, PartWriter};
use crate::runtime::{Config, Sink, Task, setting};

/// Gives each task somewhere to write its records.
///
/// A format writes through a [`PartFile`], or to any files that it creates under the task's `output_dir`.
pub trait OutputFormat<K: ?Sized, V: ?Sized>: Send + Sync + 'static {
    /// Refuses bad settings before the job is submitted.
    fn check(&self, _config: &Config) -> Result<()> {
        Ok(())
    }

    /// Starts one task's output.
    fn create(&self, task: &Task) -> Result<Box<dyn RecordWriter<K, V>>>;
}

/// Writes one task's records.
pub trait RecordWriter<K: ?Sized, V: ?Sized> {
    /// Writes one record.
    fn write(&mut self, key: &K, value: &V) -> Result<()>;

    /// Writes what is left and closes every file.
    fn finish(self: Box<Self>) -> Result<()>;
}

/// A line for each record: the fields of its key and then of its value, parted by tabs.
///
/// Tuples, structs and sequences spread over several fields. `()` has none, `None` is an empty one, and an enum's
/// variant is its name. Text is written as it is, so a tab or a newline inside it is not escaped.
#[derive(Clone, Copy, Debug)]
pub struct TextOutput;

impl<K: Data + ?Sized, V: Data + ?Sized> OutputFormat<K, V> for TextOutput {
    fn check(&self, config: &Config) -> Result<()> {
        Output::Text.check(config)
    }

    fn create(&self, task: &Task) -> Result<Box<dyn RecordWriter<K, V>>> {
        let separator = task.config().get(setting::OUTPUT_SEPARATOR).unwrap_or("\t").into();
        Ok(Box::new(TextWriter { file: PartFile::create(task)?, separator }))
    }
}

struct TextWriter {
    file: PartFile,
    separator: Vec<u8>,
}

impl<K: Data + ?Sized, V: Data + ?Sized> RecordWriter<K, V> for TextWriter {
    fn write(&mut self, key: &K, value: &V) -> Result<()> {
        let out = self.file.buffer();
        let has_key = key.write_text(&self.separator, out)?;
        let key_end = out.len();
        if has_key {
            self.separator.iter().for_each(|byte| out.push(*byte));
        }
        if !value.write_text(&self.separator, out)? {
            out.truncate(key_end);
        }
        out.push(b'\n');
        self.file.end_records(1)
    }

    fn finish(self: Box<Self>) -> Result<()> {
        self.file.finish()
    }
}

/// A SequenceFile, which keeps types and so suits the output of one job that is the input of the next.
///
/// `str`, `[u8]`, `String`, `Vec<u8>`, `()`, `bool`, `i32`, `i64`, `u64`, `f32` and `f64` become Hadoop's own types.
/// Any other becomes a `BytesWritable` that [`SequenceInput`](crate::SequenceInput) reads back.
#[derive(Clone, Copy, Debug)]
pub struct SequenceOutput;

impl<K: Data + ?Sized, V: Data + ?Sized> OutputFormat<K, V> for SequenceOutput {
    fn check(&self, config: &Config) -> Result<()> {
        Output::Sequence.check(config)
    }

    fn create(&self, task: &Task) -> Result<Box<dyn RecordWriter<K, V>>> {
        let part = Output::Sequence.create(task, (K::writable(), V::writable()))?;
        Ok(Box::new(SequenceWriter { part, key: Vec::new(), value: Vec::new() }))
    }
}

struct SequenceWriter {
    part: PartWriter,
    key: Vec<u8>,
    value: Vec<u8>,
}

impl<K: Data + ?Sized, V: Data + ?Sized> RecordWriter<K, V> for SequenceWriter {
    fn write(&mut self, key: &K, value: &V) -> Result<()> {
        self.part.put(key.to_writable(&mut self.key)?, value.to_writable(&mut self.value)?)
    }

    fn finish(self: Box<Self>) -> Result<()> {
        self.part.finish()
    }
}
