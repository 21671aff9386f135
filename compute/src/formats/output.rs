//! Part files: a task's output, as text or as a SequenceFile.

use std::io::{self, Write};

use anyhow::{Context, Result, ensure};

use super::codec::{Codec, Encoder};
use super::sequence::{Compression, SequenceWriter};
use super::writable::Writable;
use crate::runtime::{Config, OutputFile, Phase, Sink, Task, counter, setting};

const WRITE_SIZE: usize = 256 << 10;

/// A task's file in the job's output. It counts records, compresses, and is left out when output is lazy and empty.
pub struct PartFile {
    task: Task,
    path: String,
    codec: Option<Codec>,
    file: Option<Encoder<Counted>>,
    buffer: Vec<u8>,
    unreported: u64,
    has_records: bool,
}

impl PartFile {
    /// Starts `part-NNNNN`, compressed if the job's settings say so.
    pub fn create(task: &Task) -> Result<Self> {
        Ok(Self::with_codec(task, Codec::of_output(&task.spec.config)?))
    }

    /// Starts `part-NNNNN`, followed by the suffix of `codec`.
    pub fn with_codec(task: &Task, codec: Option<Codec>) -> Self {
        let path = format!("{}/part-{:05}{}", task.output_dir, task.index, codec.map_or("", Codec::suffix));
        Self { task: task.clone(), path, codec, file: None, buffer: Vec::new(), unreported: 0, has_records: false }
    }

    /// Where to append bytes. Call [`end_records`](Self::end_records) after.
    #[inline]
    pub fn buffer(&mut self) -> &mut Vec<u8> {
        &mut self.buffer
    }

    /// Counts the records just appended, and writes the buffer out when it is large.
    #[inline]
    pub fn end_records(&mut self, count: u64) -> Result<()> {
        self.unreported += count;
        if self.buffer.len() < WRITE_SIZE { Ok(()) } else { self.flush() }
    }

    #[inline(never)]
    fn flush(&mut self) -> Result<()> {
        self.report();
        self.task.reporter.check_cancelled()?;
        let file = match &mut self.file {
            Some(file) => file,
            unopened => {
                let file = Counted { file: self.task.storage.create(&self.path)?, task: self.task.clone() };
                unopened.insert(Encoder::new(self.codec, file)?)
            }
        };
        file.write_all(&self.buffer).with_context(|| format!("cannot write {}", self.path))?;
        self.buffer.clear();
        Ok(())
    }

    fn report(&mut self) {
        let id =
            if self.task.phase == Phase::Map { counter::MAP_OUTPUT_RECORDS } else { counter::REDUCE_OUTPUT_RECORDS };
        self.has_records |= self.unreported > 0;
        self.task.reporter.count(id, std::mem::take(&mut self.unreported));
    }

    /// Writes what is left and makes the file durable.
    pub fn finish(mut self) -> Result<()> {
        self.report();
        self.task.reporter.count(counter::BYTES_WRITTEN, 0);
        if self.has_records || !self.task.spec.config.flag(setting::LAZY_OUTPUT)? {
            self.flush()?;
        }
        let Some(file) = self.file else { return Ok(()) };
        file.finish().with_context(|| format!("cannot write {}", self.path))?.file.close()
    }
}

struct Counted {
    file: Box<dyn OutputFile>,
    task: Task,
}

impl Write for Counted {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write_all(bytes)?;
        self.task.reporter.count(counter::BYTES_WRITTEN, bytes.len() as u64);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A format of output files.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Output {
    /// Key, separator, value and LF. A `Null` key or value is left out, and the separator with it.
    Text,
    /// A SequenceFile.
    Sequence,
}

impl Output {
    /// Fails for settings that [`create`](Self::create) would fail for, so that a job can be refused before it runs.
    pub fn check(self, config: &Config) -> Result<()> {
        config.flag(setting::LAZY_OUTPUT)?;
        match self {
            Self::Text => Codec::of_output(config).map(drop),
            Self::Sequence => Compression::of_output(config).map(drop),
        }
    }

    /// Starts the task's part file, for keys and values of these types.
    pub fn create(self, task: &Task, types: (Writable, Writable)) -> Result<PartWriter> {
        let config = &task.spec.config;
        Ok(match self {
            Self::Text => {
                let both = types.0 != Writable::Null && types.1 != Writable::Null;
                let separator = if both { config.get(setting::OUTPUT_SEPARATOR).unwrap_or("\t") } else { "" };
                PartWriter {
                    file: PartFile::create(task)?,
                    layout: Layout::Text { types, separator: separator.into() },
                }
            }
            Self::Sequence => {
                let mut file = PartFile::with_codec(task, None);
                let writer = SequenceWriter::new(types, Compression::of_output(config)?, file.buffer());
                PartWriter { file, layout: Layout::Sequence(Box::new(writer)) }
            }
        })
    }
}

enum Layout {
    Text { types: (Writable, Writable), separator: Vec<u8> },
    Sequence(Box<SequenceWriter>),
}

/// Writes records to a part file.
pub struct PartWriter {
    file: PartFile,
    layout: Layout,
}

impl PartWriter {
    /// Adds `count` finished lines, endings included, to text output.
    pub fn put_lines(&mut self, lines: &[u8], count: u64) -> Result<()> {
        ensure!(matches!(self.layout, Layout::Text { .. }), "only text output takes whole lines");
        self.file.buffer().extend_from_slice(lines);
        self.file.end_records(count)
    }

    /// Writes what is left and makes the file durable.
    pub fn finish(mut self) -> Result<()> {
        if let Layout::Sequence(writer) = &mut self.layout {
            writer.flush(self.file.buffer())?;
        }
        self.file.finish()
    }
}

impl Sink for PartWriter {
    #[inline]
    fn put(&mut self, key: &[u8], value: &[u8]) -> Result<()> {
        let out = self.file.buffer();
        match &mut self.layout {
            Layout::Sequence(writer) => writer.put(key, value, out)?,
            Layout::Text { types, separator } => {
                if types.0 != Writable::Null {
                    types.0.display(key, out)?;
                }
                out.extend_from_slice(separator);
                if types.1 != Writable::Null {
                    types.1.display(value, out)?;
                }
                out.push(b'\n');
            }
        }
        self.file.end_records(1)
    }
}
