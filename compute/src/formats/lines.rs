//! Reads text as blocks of whole lines, straight from the storage's buffers.
//!
//! A split has the lines that start after its first byte and no later than its end; the first split has the first
//! line too.

use std::cell::Cell;
use std::io::BufRead;
use std::ops::{ControlFlow, Range};

use anyhow::{Context, Result, ensure};
use memchr::{memchr, memchr_iter};

use super::bzip2_blocks::SplitText;
use super::codec::Codec;
use super::delimiter::Delimiter;
use super::input::{max_record, open_raw, open_split};
use super::not_text::refuse_unless_text;
use crate::runtime::{Split, Task, counter, setting};

/// Small enough that several passes over a block find it in cache.
const BLOCK: usize = 128 << 10;
/// Nothing says how much text comes before a split of a bzip2 file. Its offsets start beyond any that could.
const BZIP2_OFFSET_SHIFT: u32 = 20;

/// One or more whole lines.
pub struct TextBlock<'a> {
    offset: u64,
    bytes: &'a [u8],
    delimiter: &'a Delimiter,
    is_plain: bool,
    count: u64,
}

impl<'a> TextBlock<'a> {
    fn new(offset: u64, bytes: &'a [u8], delimiter: &'a Delimiter) -> Self {
        let is_plain =
            matches!(delimiter, Delimiter::Newline) && bytes.ends_with(b"\n") && memchr(b'\r', bytes).is_none();
        let block = Self { offset, bytes, delimiter, is_plain, count: 0 };
        let count = if is_plain { memchr_iter(b'\n', bytes).count() } else { block.lines().count() };
        Self { count: count as u64, ..block }
    }

    /// All the lines at once, if each ends in a plain LF and none holds a CR.
    pub fn plain(&self) -> Option<&'a [u8]> {
        self.is_plain.then_some(self.bytes)
    }

    /// How many lines there are.
    pub fn count(&self) -> u64 {
        self.count
    }

    /// Each line without its ending, after its offset in the file.
    #[inline]
    pub fn lines(&self) -> impl Iterator<Item = (u64, &'a [u8])> {
        let (mut offset, mut rest) = (self.offset, self.bytes);
        std::iter::from_fn(move || {
            if rest.is_empty() {
                return None;
            }
            let ending = match self.is_plain {
                true => memchr(b'\n', rest).map(|at| at..at + 1),
                false => self.delimiter.first(rest),
            };
            let ending = ending.unwrap_or(rest.len()..rest.len());
            let line = (offset, &rest[..ending.start]);
            (offset, rest) = (offset + ending.end as u64, &rest[ending.end..]);
            Some(line)
        })
    }
}

/// Hands a split's lines to `each`, many at a time, decompressing the file if its name says so.
pub fn read_text(task: &Task, split: &Split, mut each: impl FnMut(&TextBlock) -> Result<()>) -> Result<()> {
    let first = if split.start == 0 { 0 } else { split.start + 1 };
    match Codec::of_path(&split.path)? {
        None => read_lines_starting_in(task, split, first..split.end().saturating_add(1), &mut each),
        Some(Codec::Bzip2) => read_bzip2_lines(task, split, &mut each),
        Some(_) => read_lines_starting_in(task, split, first..u64::MAX, &mut each),
    }
}

/// Reads the lines whose first byte is in `starts`.
pub(super) fn read_lines_starting_in(
    task: &Task,
    split: &Split,
    starts: Range<u64>,
    each: &mut EachText,
) -> Result<()> {
    // Start early enough to see the ending of the line before.
    let from = starts.start.saturating_sub(1 + Delimiter::of(&task.spec.config).reach() as u64);
    let source = open_split(task, &Split { start: from, len: split.end() - from, ..split.clone() })?;
    read_and_count(task, split, source, from, || starts.clone(), each)
}

/// The text before a block cannot be seen, so a split leaves to the one before it each line whose start is in doubt.
fn read_bzip2_lines(task: &Task, split: &Split, each: &mut EachText) -> Result<()> {
    let own_length = Cell::new(None);
    let text = SplitText::open(open_raw(task, split)?, split.start..split.end(), &own_length);
    let Some(text) = text.with_context(|| format!("cannot read {}", split.path))? else { return Ok(()) };
    let from = split.start << BZIP2_OFFSET_SHIFT;
    let certain = from + 1 + Delimiter::of(&task.spec.config).reach() as u64;
    let first = if split.start == 0 { 0 } else { certain };
    read_and_count(task, split, text, from, || first..own_length.get().map_or(u64::MAX, |own| certain + own), each)
}

fn read_and_count(
    task: &Task,
    split: &Split,
    source: impl BufRead,
    from: u64,
    starts: impl Fn() -> Range<u64>,
    each: &mut EachText,
) -> Result<()> {
    let delimiter = Delimiter::of(&task.spec.config);
    task.reporter.count(counter::MAP_INPUT_RECORDS, 0);
    let lines = LineSource { path: &split.path, delimiter: &delimiter, max_line: max_record(&task.spec.config)? };
    lines.read(source, from, starts, &mut |block| {
        task.reporter.count(counter::MAP_INPUT_RECORDS, block.count);
        each(block)
    })
}

pub(super) struct LineSource<'a> {
    pub path: &'a str,
    pub delimiter: &'a Delimiter,
    pub max_line: usize,
}

impl LineSource<'_> {
    /// Reads the lines whose first byte is in `starts` from `source`, which is at offset `from`. Their end may
    /// become known only as it is reached.
    pub fn read(
        &self,
        source: impl BufRead,
        from: u64,
        starts: impl Fn() -> Range<u64>,
        each: &mut EachText,
    ) -> Result<()> {
        self.read_blocks(source, from, &mut |mut offset, mut bytes| {
            let starts = starts();
            // The length of the lines that start before `limit`.
            let before = |limit: u64, offset: u64, bytes: &[u8]| match limit.saturating_sub(offset) {
                0 => 0,
                len if len >= bytes.len() as u64 => bytes.len(),
                len => self.delimiter.line_end(bytes, len as usize - 1),
            };
            let mut skipped = before(starts.start, offset, bytes);
            if offset == 0 && starts.contains(&0) {
                skipped = self.delimiter.line_end(bytes, 0);
                if matches!(self.delimiter, Delimiter::Newline) {
                    refuse_unless_text(self.path, bytes)?;
                }
                let line = &bytes[..skipped];
                each(&TextBlock::new(0, line.strip_prefix(b"\xef\xbb\xbf").unwrap_or(line), self.delimiter))?;
            }
            (offset, bytes) = (offset + skipped as u64, &bytes[skipped..]);
            let kept = before(starts.end, offset, bytes);
            if kept > 0 {
                each(&TextBlock::new(offset, &bytes[..kept], self.delimiter))?;
            }
            Ok(if offset + kept as u64 >= starts.end { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        })
    }

    /// Cuts a stream after delimiters, copying only the lines that straddle its buffers.
    fn read_blocks(&self, mut source: impl BufRead, mut offset: u64, each: &mut EachBlock) -> Result<()> {
        let mut partial = Vec::new();
        loop {
            let buffer = source.fill_buf().with_context(|| format!("cannot read {}", self.path))?;
            if buffer.is_empty() {
                return if partial.is_empty() { Ok(()) } else { each(offset, &partial).map(drop) };
            }
            let (block, consumed) = self.next_block(&buffer[..buffer.len().min(BLOCK)], &mut partial);
            let len = block.len();
            if len > 0 {
                if each(offset, block)?.is_break() {
                    return Ok(());
                }
                offset += len as u64;
                partial.clear();
            }
            source.consume(consumed);
            let (path, max, name) = (self.path, self.max_line, setting::MAX_RECORD);
            ensure!(partial.len() <= max, "{path} has a line of over {max} bytes at offset {offset}; see {name}");
        }
    }

    /// Returns whole lines, if there are any yet, and how much of `buffer` was used.
    fn next_block<'b>(&self, buffer: &'b [u8], partial: &'b mut Vec<u8>) -> (&'b [u8], usize) {
        let held = partial.len();
        if held == 0
            && let Some(end) = self.delimiter.last_end(buffer)
        {
            return (&buffer[..end], end);
        }
        let taken = buffer.len().min(held.max(256));
        partial.extend_from_slice(&buffer[..taken]);
        let searched = held.saturating_sub(self.delimiter.reach().max(1));
        match self.delimiter.last_end(&partial[searched..]) {
            Some(end) => (&partial[..searched + end], searched + end - held),
            None => (&[], taken),
        }
    }
}

type EachText<'a> = dyn FnMut(&TextBlock) -> Result<()> + 'a;
type EachBlock<'a> = dyn FnMut(u64, &[u8]) -> Result<ControlFlow<()>> + 'a;
