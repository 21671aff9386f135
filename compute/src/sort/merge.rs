//! Merges a partition's segments into one sorted stream, reading each as it goes.
//!
//! Memory and open files are bounded: with too many segments, neighbours are first merged into local files. Equal keys
//! come out in the order of their maps and spills, however the segments were listed.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};

use super::memory::{Pages, key_prefix, prefetch};
use super::segment::{self, FrameReader, Segment, SegmentWriter};
use super::spill_file::{READ_SIZE, SpillReader, SpillWriter};
use crate::runtime::{Records, Reporter, Task, counter, setting};

const MAX_OPEN: usize = 256;
/// Opening a remote segment asks for its first bytes, so these round trips overlap.
const OPENED_AT_ONCE: usize = 32;
const MAX_MEMORY: u64 = 96 << 20;
/// A run's number has to fit beside its key prefix.
const MAX_RUNS: usize = u16::MAX as usize;
const PREFIX_BYTES: usize = 13;
const EXHAUSTED: u128 = u128::MAX;

/// Starts reading a segment at its first byte.
type Open = Box<dyn FnOnce() -> io::Result<Box<dyn Read + Send>> + Send>;

/// A segment and the way to its bytes, which the merge checks itself.
pub struct SegmentSource {
    /// The map that wrote it.
    pub map: u32,
    pub segment: Segment,
    /// Called when the merge gets to the segment.
    pub open: Open,
}

impl SegmentSource {
    /// A segment of a file on this machine.
    pub fn local(map: u32, segment: Segment, path: PathBuf) -> Self {
        let range = segment.offset..segment.offset + segment.len;
        Self { map, segment, open: Box::new(move || Ok(Box::new(SpillReader::open(&path, range)?))) }
    }
}

/// The cause of an error when a map's output could not be read or was damaged, so that the map must run again.
#[derive(Debug, thiserror::Error)]
#[error("the output of map {map} is lost")]
pub struct LostSegment {
    pub map: u32,
}

/// A segment to merge: a map's, or with no map the result of an earlier pass.
struct Input {
    map: Option<u32>,
    segment: Segment,
    open: Open,
}

fn blame(map: Option<u32>, error: anyhow::Error) -> anyhow::Error {
    match map {
        Some(map) => error.context(LostSegment { map }),
        None => error.context("cannot read back merged data from the local disk"),
    }
}

struct Run {
    map: Option<u32>,
    frames: Option<Box<FrameReader>>,
    frame: Vec<u8>,
    /// Where the current record starts, and its parts.
    start: usize,
    key: Range<usize>,
    value: Range<usize>,
}

impl Run {
    fn open(Input { map, segment, open }: Input) -> Result<Self> {
        let source = open().map_err(|error| blame(map, error.into()))?;
        let frames = Some(Box::new(FrameReader::new(source, segment)));
        Ok(Self { map, frames, frame: Vec::new(), start: 0, key: 0..0, value: 0..0 })
    }

    /// Moves on and returns the run's rank: its key's prefix and then its number.
    #[inline(always)]
    fn advance(&mut self, number: usize, progress: &mut Progress) -> Result<u128> {
        self.start = self.value.end;
        if self.start == self.frame.len() && !self.next_frame(progress)? {
            return Ok(EXHAUSTED);
        }
        (self.key, self.value) = segment::decode(&self.frame, self.start)
            .context("a record overruns its frame")
            .map_err(|error| blame(self.map, error))?;
        [64, 128].into_iter().for_each(|line| prefetch(self.frame.as_ptr().wrapping_add(self.value.end + line)));
        Ok(key_prefix::<PREFIX_BYTES>(self.key()) << 16 | number as u128)
    }

    #[inline(never)]
    fn next_frame(&mut self, progress: &mut Progress) -> Result<bool> {
        let Some(frames) = &mut self.frames else { return Ok(false) };
        frames.read(&mut self.frame).map_err(|error| blame(self.map, error))?;
        self.frames.take_if(|frames| frames.is_done());
        self.start = 0;
        progress.add(self.frame.len())?;
        Ok(true)
    }

    #[inline(always)]
    fn key(&self) -> &[u8] {
        &self.frame[self.key.clone()]
    }
}

struct Progress {
    reporter: Arc<Reporter>,
    read: u64,
    /// Known only in the last pass, which is the one that counts as the task's progress.
    total: Option<u64>,
}

impl Progress {
    fn add(&mut self, bytes: usize) -> Result<()> {
        self.read += bytes as u64;
        self.reporter.set_fraction(self.total.map_or(0.0, |total| self.read as f32 / total as f32));
        Ok(self.reporter.check_cancelled()?)
    }
}

/// A reducer's input, in key order.
pub struct Merge {
    runs: Vec<Run>,
    /// A tournament tree of ranks. Node 0 holds the winner and every other node the loser of its match.
    tree: Vec<u128>,
    records: u64,
    progress: Progress,
}

impl Merge {
    pub(crate) fn for_reduce(task: &Task, mut sources: Vec<SegmentSource>) -> Result<Self> {
        // What maps left in the pool is of no use here, and would count against the process's memory.
        Pages::release_pool();
        sources.sort_by_key(|source| (source.map, source.segment.offset));
        let total = sources.iter().map(|source| source.segment.len).sum();
        task.reporter.count(counter::REDUCE_SHUFFLE_BYTES, total);
        let max_open = task.spec.config.parse(setting::SORT_FACTOR)?.unwrap_or(MAX_OPEN).clamp(2, MAX_OPEN);
        let input = |SegmentSource { map, segment, open }| Input { map: Some(map), segment, open };
        let inputs = narrow(task, sources.into_iter().map(input).collect(), max_open)?;
        Self::new(task, inputs, Some(total))
    }

    fn new(task: &Task, inputs: impl IntoIterator<Item = Input>, total: Option<u64>) -> Result<Self> {
        let mut progress = Progress { reporter: task.reporter.clone(), read: 0, total };
        let (mut runs, mut ranks) = (Vec::new(), Vec::new());
        let mut inputs = inputs.into_iter().peekable();
        while inputs.peek().is_some() {
            for input in inputs.by_ref().take(OPENED_AT_ONCE) {
                runs.push(Run::open(input)?);
            }
            for (number, run) in runs.iter_mut().enumerate().skip(ranks.len()) {
                ranks.push(run.advance(number, &mut progress)?);
            }
        }
        // With every leaf equally deep, the processor can predict where a climb ends.
        ranks.resize(runs.len().next_power_of_two(), EXHAUSTED);
        let mut tree = vec![EXHAUSTED; ranks.len()];
        let mut winners = [tree.clone(), ranks].concat();
        for node in (1..tree.len()).rev() {
            (winners[node], tree[node]) = play(&runs, winners[2 * node], winners[2 * node + 1]);
        }
        tree[0] = winners[1];
        Ok(Self { runs, tree, records: 0, progress })
    }

    /// Adds the records handed out to the task's counters.
    pub(crate) fn report(&self) {
        self.progress.reporter.count(counter::REDUCE_INPUT_RECORDS, self.records);
    }

    #[inline(always)]
    fn winner(&self) -> &Run {
        &self.runs[self.tree[0] as u16 as usize]
    }
}

/// Orders two ranks: the winner, then the loser.
#[inline(always)]
fn play(runs: &[Run], a: u128, b: u128) -> (u128, u128) {
    if (a ^ b) >> 16 == 0 && (a >> 16) as u8 as usize == PREFIX_BYTES + 1 {
        return if wins_past_prefix(runs, a, b) { (a, b) } else { (b, a) };
    }
    // Left to itself the compiler makes a branch of this, which guesses wrong half of the time.
    let b_wins = std::hint::black_box(-i64::from(b < a));
    let swap = (a ^ b) & i128::from(b_wins) as u128;
    (a ^ swap, b ^ swap)
}

#[inline(never)]
fn wins_past_prefix(runs: &[Run], a: u128, b: u128) -> bool {
    let rest = |rank: u128| &runs[rank as u16 as usize].key()[PREFIX_BYTES..];
    rest(a).cmp(rest(b)).then(a.cmp(&b)).is_lt()
}

impl Records for Merge {
    #[inline]
    fn advance(&mut self) -> Result<bool> {
        if self.records > 0 && self.tree[0] != EXHAUSTED {
            let number = self.tree[0] as u16 as usize;
            let mut rank = self.runs[number].advance(number, &mut self.progress)?;
            let (runs, tree) = (&self.runs[..], &mut self.tree[..]);
            let mut node = (tree.len() + number) / 2;
            while node > 0 {
                (rank, tree[node]) = play(runs, rank, tree[node]);
                node /= 2;
            }
            tree[0] = rank;
        }
        let more = self.tree[0] != EXHAUSTED;
        self.records += u64::from(more);
        self.progress.reporter.tick();
        Ok(more)
    }

    #[inline]
    fn record(&self) -> (&[u8], &[u8]) {
        let run = self.winner();
        (run.key(), &run.frame[run.value.clone()])
    }
}

/// How many of `inputs`, from the first, one merge can take. Never fewer than two, or it would get nowhere.
fn fan_in<'a>(inputs: impl Iterator<Item = &'a Input>, max_open: usize) -> usize {
    let (mut open, mut memory) = (0, 0);
    let fits = |(at, Input { segment, .. }): &(usize, &Input)| {
        open += usize::from(!segment.is_one_frame());
        memory += u64::from(segment.largest_frame) + if segment.is_one_frame() { 0 } else { READ_SIZE as u64 };
        *at < 2 || (open <= max_open && memory <= MAX_MEMORY)
    };
    inputs.take(MAX_RUNS).enumerate().take_while(fits).count()
}

/// Merges neighbours, no more than it must, until one merge can take all that is left.
fn narrow(task: &Task, mut waiting: VecDeque<Input>, max_open: usize) -> Result<Vec<Input>> {
    let mut merged = Vec::new();
    loop {
        let excess = merged.len() + waiting.len() - fan_in(merged.iter().chain(&waiting), max_open);
        if excess == 0 {
            merged.extend(waiting);
            return Ok(merged);
        }
        if waiting.len() < 2 {
            waiting = merged.drain(..).chain(waiting).collect();
        }
        let count = fan_in(waiting.iter(), max_open).min(excess + 1);
        merged.push(write_run(task, Merge::new(task, waiting.drain(..count), None)?)?);
    }
}

fn write_run(task: &Task, mut merge: Merge) -> Result<Input> {
    let path = tempfile::NamedTempFile::new_in(&task.scratch_dir).context("cannot create a file to merge into")?;
    let path = path.into_temp_path();
    let mut writer = SegmentWriter::new(SpillWriter::new(path.to_path_buf())?);
    while merge.advance()? {
        let run = merge.winner();
        writer.put(&run.frame[run.start..run.value.end])?;
    }
    let segment = writer.end_segment(task.index)?;
    writer.finish()?;
    task.reporter.count(counter::SPILLED_RECORDS, merge.records);
    let range = 0..segment.len;
    // Opening drops `path`, which unlinks the file: its space comes back as soon as it has been read.
    Ok(Input { map: None, segment, open: Box::new(move || Ok(Box::new(SpillReader::open(&path, range)?))) })
}
