//! Input formats with typed records.

use std::any::type_name;
use std::marker::PhantomData;

use anyhow::{Context, Result, ensure};

use crate::data::Data;
use crate::formats::{Input, Writable, input_files, read_text};
use crate::runtime::{Config, Split, Storage, Task, setting};

/// Cuts an input into splits, and reads a split as keys and values.
///
/// A format of lines needs only [`read`](Self::read), and can parse what [`Lines`] gives it. Any other cuts its files
/// with [`file_splits`](crate::formats::file_splits) and reads them with [`open_split`](crate::formats::open_split).
pub trait InputFormat: Send + Sync + 'static {
    /// What the mapper gets first.
    type Key: ?Sized;
    /// What the mapper gets second.
    type Value: ?Sized;

    /// Cuts one input, as it was given on the command line. By default it names text files.
    fn splits(&self, input: &str, config: &Config, storage: &dyn Storage) -> Result<Vec<Split>> {
        split(Input::Text, input, config, storage)
    }

    /// Hands each record of a split to `each`, and passes its errors on. No record may belong to two splits.
    fn read(&self, task: &Task, split: &Split, each: impl FnMut(&Self::Key, &Self::Value) -> Result<()>) -> Result<()>;
}

fn split(format: Input, input: &str, config: &Config, storage: &dyn Storage) -> Result<Vec<Split>> {
    format.split_files(&input_files(input, config, storage)?, config, storage)
}

#[inline]
fn utf8(line: &[u8]) -> Result<&str> {
    str::from_utf8(line).with_context(|| {
        let start = String::from_utf8_lossy(&line[..line.len().min(60)]);
        format!("the line {start:?} is not UTF-8; convert the file, or read it with ByteLines")
    })
}

/// Lines of UTF-8 text, keyed by their offset in the file. Files named `.gz`, `.bz2`, `.deflate` or `.zst` are
/// decompressed, here and in the other formats of lines.
#[derive(Clone, Copy, Debug)]
pub struct Lines;

impl InputFormat for Lines {
    type Key = u64;
    type Value = str;

    fn read(&self, task: &Task, split: &Split, mut each: impl FnMut(&u64, &str) -> Result<()>) -> Result<()> {
        ByteLines.read(task, split, |offset, line| each(offset, utf8(line)?))
    }
}

/// Lines in any encoding, keyed by their offset in the file.
#[derive(Clone, Copy, Debug)]
pub struct ByteLines;

impl InputFormat for ByteLines {
    type Key = u64;
    type Value = [u8];

    fn read(&self, task: &Task, split: &Split, mut each: impl FnMut(&u64, &[u8]) -> Result<()>) -> Result<()> {
        read_text(task, split, |block| {
            block.lines().try_for_each(|(offset, line)| each(&offset, line).map_err(|error| at_offset(error, offset)))
        })
    }
}

#[cold]
fn at_offset(error: anyhow::Error, offset: u64) -> anyhow::Error {
    error.context(format!("at the line that starts at byte {offset}"))
}

/// Many whole lines at a time, each ending in LF whatever the file had. Fastest for a mapper that scans text.
#[derive(Clone, Copy, Debug)]
pub struct LineBlocks;

impl InputFormat for LineBlocks {
    type Key = ();
    type Value = [u8];

    fn read(&self, task: &Task, split: &Split, mut each: impl FnMut(&(), &[u8]) -> Result<()>) -> Result<()> {
        let mut rewritten = Vec::new();
        read_text(task, split, |block| {
            if let Some(lines) = block.plain() {
                return each(&(), lines);
            }
            rewritten.clear();
            for (_, line) in block.lines() {
                rewritten.extend_from_slice(line);
                rewritten.push(b'\n');
            }
            each(&(), &rewritten)
        })
    }
}

/// Lines of UTF-8 text, each cut at its first tab into a key and a value. A line without one is all key.
#[derive(Clone, Copy, Debug)]
pub struct KeyValueLines;

impl InputFormat for KeyValueLines {
    type Key = str;
    type Value = str;

    fn read(&self, task: &Task, split: &Split, mut each: impl FnMut(&str, &str) -> Result<()>) -> Result<()> {
        Input::KeyValue.open(task, split)?.read(&mut |key: &[u8], value: &[u8]| each(utf8(key)?, utf8(value)?))
    }
}

/// As [`Lines`], but each map gets this many lines. For inputs that list work to do.
#[derive(Clone, Copy, Debug)]
pub struct NLines(pub u64);

impl InputFormat for NLines {
    type Key = u64;
    type Value = str;

    fn splits(&self, input: &str, config: &Config, storage: &dyn Storage) -> Result<Vec<Split>> {
        let mut config = config.clone();
        config.set(setting::LINES_PER_MAP, self.0);
        split(Input::NLines, input, &config, storage)
    }

    fn read(&self, task: &Task, split: &Split, mut each: impl FnMut(&u64, &str) -> Result<()>) -> Result<()> {
        let mut sink = |offset: &[u8], line: &[u8]| each(&u64::from_be_bytes(offset.try_into()?), utf8(line)?);
        Input::NLines.open(task, split)?.read(&mut sink)
    }
}

/// SequenceFiles, from Hadoop or from [`SequenceOutput`](crate::SequenceOutput). `[u8]` reads any type as its bytes.
pub struct SequenceInput<K: ?Sized, V: ?Sized>(PhantomData<fn(&K, &V)>);

impl<K: ?Sized, V: ?Sized> Default for SequenceInput<K, V> {
    fn default() -> Self {
        Self(PhantomData)
    }
}

impl<K: Data + ?Sized, V: Data + ?Sized> InputFormat for SequenceInput<K, V> {
    type Key = K;
    type Value = V;

    fn splits(&self, input: &str, config: &Config, storage: &dyn Storage) -> Result<Vec<Split>> {
        split(Input::Sequence, input, config, storage)
    }

    fn read(&self, task: &Task, split: &Split, mut each: impl FnMut(&K, &V) -> Result<()>) -> Result<()> {
        let reader = Input::Sequence.open(task, split)?;
        let (keys, values) = reader.types();
        check_type::<K>("keys", &keys)?;
        check_type::<V>("values", &values)?;
        reader.read(&mut |key: &[u8], value: &[u8]| each(&*K::from_writable(key)?, &*V::from_writable(value)?))
    }
}

fn check_type<T: Data + ?Sized>(what: &str, found: &Writable) -> Result<()> {
    let fits = T::writable() == *found || std::any::TypeId::of::<T>() == std::any::TypeId::of::<[u8]>();
    ensure!(fits, "the file's {what} are {:?}, which cannot be read as {}", found.class(), type_name::<T>());
    Ok(())
}
