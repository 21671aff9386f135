//! The input formats: how each is split, and how a split becomes records.

use std::io::{self, BufRead, BufReader, Read};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use memchr::memmem::Finder;

use super::codec::Codec;
use super::delimiter::Delimiter;
use super::lines::{LineSource, TextBlock, read_lines_starting_in, read_text};
use super::sequence::SplitReader;
use super::splits::file_splits;
use super::writable::Writable;
use crate::runtime::{Config, FileInfo, JobSpec, Reporter, Sink, Split, Storage, Task, check_maps, counter, setting};

const DEFAULT_MAX_RECORD: usize = 32 << 20;
const DECOMPRESSED_BUFFER: usize = 128 << 10;

/// The records of one split.
pub trait RecordReader: Send {
    /// The types of the keys and the values.
    fn types(&self) -> (Writable, Writable);

    /// Puts every record in `sink`.
    fn read(self: Box<Self>, sink: &mut dyn Sink) -> Result<()>;
}

/// A format of input files.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Input {
    /// Each line, keyed by its offset.
    Text,
    /// Each line, cut at its first separator.
    KeyValue,
    /// As `Text`, with a fixed number of lines to a map.
    NLines,
    /// SequenceFiles.
    Sequence,
}

impl Input {
    /// The splits of all of a job's inputs.
    pub fn splits(self, spec: &JobSpec, storage: &dyn Storage) -> Result<Vec<Split>> {
        self.split_files(&spec.input_files(storage)?, &spec.config, storage)
    }

    /// The splits of some files.
    pub fn split_files(self, files: &[FileInfo], config: &Config, storage: &dyn Storage) -> Result<Vec<Split>> {
        match self {
            Self::Text | Self::KeyValue => {
                let can_split = Delimiter::of(config).allows_splitting();
                file_splits(files, config, |file| {
                    Ok(matches!(Codec::of_path(&file.path)?, None | Some(Codec::Bzip2)) && can_split)
                })
            }
            Self::Sequence => file_splits(files, config, |_| Ok(true)),
            Self::NLines => {
                let mut splits = Vec::new();
                files.iter().try_for_each(|file| split_by_lines(file, config, storage, &mut splits))?;
                Ok(splits)
            }
        }
    }

    /// Starts reading a split.
    pub fn open(self, task: &Task, split: &Split) -> Result<Box<dyn RecordReader>> {
        Ok(match self {
            Self::Sequence => Box::new(SplitReader::open(task, split)?),
            format => Box::new(LineReader { format, task: task.clone(), split: split.clone() }),
        })
    }
}

/// Splits that start and end exactly between lines.
fn split_by_lines(file: &FileInfo, config: &Config, storage: &dyn Storage, splits: &mut Vec<Split>) -> Result<()> {
    let (path, delimiter) = (&file.path, Delimiter::of(config));
    let per_map = config.parse::<std::num::NonZeroU64>(setting::LINES_PER_MAP)?.map_or(1, u64::from);
    ensure!(Codec::of_path(path)?.is_none(), "{path} is compressed, so it cannot be cut by lines; decompress it");
    let (mut seen, first) = (0_u64, splits.len());
    let source = LineSource { path, delimiter: &delimiter, max_line: max_record(config)? };
    source.read(storage.open(path, 0..file.len)?, 0, || 0..file.len, &mut |block| {
        for (start, _) in block.lines() {
            if seen.is_multiple_of(per_map) {
                if let Some(previous) = splits[first..].last_mut() {
                    previous.len = start - previous.start;
                }
                splits.push(Split {
                    input: 0,
                    path: path.clone(),
                    file: Some(file.version),
                    start,
                    len: file.len - start,
                });
            }
            seen += 1;
        }
        check_maps(splits.len() as u64)
    })
}

struct LineReader {
    format: Input,
    task: Task,
    split: Split,
}

impl RecordReader for LineReader {
    fn types(&self) -> (Writable, Writable) {
        (if self.format == Input::KeyValue { Writable::Text } else { Writable::Long }, Writable::Text)
    }

    fn read(self: Box<Self>, sink: &mut dyn Sink) -> Result<()> {
        let Self { format, task, split } = &*self;
        let mut by_offset =
            |block: &TextBlock| block.lines().try_for_each(|(offset, line)| sink.put(&offset.to_be_bytes(), line));
        match format {
            Input::NLines => read_lines_starting_in(task, split, split.start..split.end(), &mut by_offset),
            Input::KeyValue => read_key_values(task, split, sink),
            _ => read_text(task, split, by_offset),
        }
    }
}

fn read_key_values(task: &Task, split: &Split, sink: &mut dyn Sink) -> Result<()> {
    let separator = task.spec.config.get(setting::KEY_VALUE_SEPARATOR).filter(|text| !text.is_empty()).unwrap_or("\t");
    let finder = Finder::new(separator);
    read_text(task, split, |block| {
        block.lines().try_for_each(|(_, line)| match finder.find(line) {
            Some(at) => sink.put(&line[..at], &line[at + separator.len()..]),
            None => sink.put(line, &[]),
        })
    })
}

/// The most bytes that a reader holds for one record.
pub(crate) fn max_record(config: &Config) -> Result<usize> {
    Ok(config.parse(setting::MAX_RECORD)?.unwrap_or(DEFAULT_MAX_RECORD))
}

/// A file's bytes from the start of a split to the end of the file, decompressed if its name says so.
///
/// Reading them keeps the task's progress and its count of bytes read.
pub fn open_split(task: &Task, split: &Split) -> Result<Box<dyn BufRead + Send>> {
    let source = open_raw(task, split)?;
    let Some(codec) = Codec::of_path(&split.path)? else { return Ok(source) };
    ensure!(split.start == 0, "{} is compressed, so it cannot be read from the middle", split.path);
    let decoder = codec.decoder(source).with_context(|| format!("cannot read {}", split.path))?;
    Ok(Box::new(BufReader::with_capacity(DECOMPRESSED_BUFFER, decoder)))
}

pub(super) fn open_raw(task: &Task, split: &Split) -> Result<Box<dyn BufRead + Send>> {
    // Readers go past a split's end to finish a record, and must not take what was appended after the job began.
    let rest = split.file.map_or(u64::MAX, |file| file.length.saturating_sub(split.start));
    let source = task.storage.open_split(split)?.take(rest);
    Ok(Box::new(Metered { source, reporter: task.reporter.clone(), read: 0, len: split.len }))
}

struct Metered {
    source: io::Take<Box<dyn BufRead + Send>>,
    reporter: Arc<Reporter>,
    read: u64,
    len: u64,
}

impl BufRead for Metered {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        self.reporter.check_cancelled().map_err(io::Error::other)?;
        let buffer = self.source.fill_buf()?;
        if buffer.is_empty() && self.read < self.len {
            return Err(io::Error::new(io::ErrorKind::UnexpectedEof, "it is shorter than when the job started"));
        }
        Ok(buffer)
    }

    fn consume(&mut self, amount: usize) {
        self.source.consume(amount);
        self.read += amount as u64;
        self.reporter.set_fraction(self.read as f32 / self.len as f32);
    }
}

impl Read for Metered {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let copied = self.fill_buf()?.read(out)?;
        self.consume(copied);
        Ok(copied)
    }
}

impl Drop for Metered {
    fn drop(&mut self) {
        self.reporter.count(counter::BYTES_READ, self.len);
    }
}
