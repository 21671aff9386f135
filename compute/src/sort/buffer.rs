//! Records in an arena, sorted through an index of fixed-width entries with no allocation per record.
//!
//! An entry is one number: partition (32 bits), key prefix (64) and arena offset (32). Sorting the numbers settles
//! most keys without touching the arena. Entries that tie get the next bytes of their keys and are sorted again.

use anyhow::{Result, ensure};

use super::memory::{Pages, key_prefix, prefetch};
use super::segment::{self, MAX_RECORD};
use crate::runtime::Records;

type Entry = u128;

const ENTRY_BYTES: usize = size_of::<Entry>();
const PREFIX_BYTES: usize = 7;
/// How many records ahead to start loading, since sorted order jumps about the arena.
const LOOKAHEAD: usize = 16;

#[inline(always)]
fn entry(partition: u32, key: &[u8], offset: usize) -> Entry {
    Entry::from(partition) << 96 | key_prefix::<PREFIX_BYTES>(key) << 32 | offset as Entry
}

fn partition_of(entry: Entry) -> u32 {
    (entry >> 96) as u32
}

#[inline(always)]
fn offset_of(entry: Entry) -> usize {
    entry as u32 as usize
}

fn key_goes_on(entry: Entry) -> bool {
    (entry >> 32) as u8 as usize > PREFIX_BYTES
}

/// The encoded record, its key and its value.
#[inline(always)]
fn record_at(arena: &[u8], entry: Entry) -> (&[u8], &[u8], &[u8]) {
    let (key, value) = segment::decode(arena, offset_of(entry)).expect("an entry points at a record");
    (&arena[offset_of(entry)..value.end], &arena[key], &arena[value])
}

pub struct SortBuffer {
    budget: usize,
    arena: Pages,
    used: usize,
    entries: Pages,
    count: usize,
}

impl SortBuffer {
    /// Records and their entries together take at most `budget` bytes, unless one record alone is larger.
    pub fn new(budget: usize) -> Result<Self> {
        Ok(Self { budget, arena: Pages::new(budget)?, used: 0, entries: Pages::new(budget)?, count: 0 })
    }

    #[inline(always)]
    pub fn has_room(&self, key: &[u8], value: &[u8]) -> bool {
        self.used + segment::encoded_len(key, value) + (self.count + 1) * ENTRY_BYTES <= self.budget
    }

    /// Adds a record. The buffer must have room or be empty.
    #[inline(always)]
    pub fn push(&mut self, partition: u32, key: &[u8], value: &[u8]) -> Result<()> {
        let end = self.used + segment::encoded_len(key, value);
        if end > self.arena.len() {
            self.grow(end)?;
        }
        segment::encode(key, value, &mut self.arena[self.used..end]);
        let entry = entry(partition, key, self.used);
        self.entries[self.count * ENTRY_BYTES..][..ENTRY_BYTES].copy_from_slice(&entry.to_ne_bytes());
        (self.used, self.count) = (end, self.count + 1);
        Ok(())
    }

    #[cold]
    fn grow(&mut self, len: usize) -> Result<()> {
        ensure!(len <= MAX_RECORD, "the map emitted a record of {len} bytes; the limit is {MAX_RECORD}");
        self.arena = Pages::new(len.next_power_of_two())?;
        Ok(())
    }

    /// Empties the buffer, handing over each partition that has records, sorted. Equal keys keep their order.
    pub fn drain(&mut self, mut each: impl FnMut(u32, SortedRun) -> Result<()>) -> Result<()> {
        let entries: &mut [Entry] = bytemuck::cast_slice_mut(&mut self.entries[..self.count * ENTRY_BYTES]);
        let arena = &self.arena[..self.used];
        (self.used, self.count) = (0, 0);
        sort(entries, arena);
        entries
            .chunk_by(|a, b| partition_of(*a) == partition_of(*b))
            .try_for_each(|entries| each(partition_of(entries[0]), SortedRun { arena, entries, next: 0 }))
    }
}

fn sort(entries: &mut [Entry], arena: &[u8]) {
    entries.sort_unstable();
    // Each range is sorted by the key bytes before `depth` and has yet to be searched for ties.
    let mut unsettled = vec![(0..entries.len(), PREFIX_BYTES)];
    while let Some((range, depth)) = unsettled.pop() {
        let mut start = range.start;
        for tied in entries[range].chunk_by_mut(|a, b| a >> 32 == b >> 32) {
            if tied.len() > 1
                && key_goes_on(tied[0])
                && let Some(depth) = sort_deeper(tied, arena, depth)
            {
                unsettled.push((start..start + tied.len(), depth));
            }
            start += tied.len();
        }
    }
}

/// Sorts entries whose keys agree before `depth`. If ties may be left, returns the depth to go on from.
fn sort_deeper(tied: &mut [Entry], arena: &[u8], depth: usize) -> Option<usize> {
    let rest = |entry: Entry| &record_at(arena, entry).1[depth..];
    if tied.len() <= 4 {
        tied.sort_by(|a, b| rest(*a).cmp(rest(*b)));
        return None;
    }
    // Skipping all that the keys share makes a long common prefix cost one pass, not one for every few bytes.
    let mut shared = rest(tied[0]);
    for at in 1..tied.len() {
        look_ahead(arena, tied, at);
        let key = rest(tied[at]);
        if !key.starts_with(shared) {
            shared = &shared[..shared.iter().zip(key).take_while(|(a, b)| a == b).count()];
        }
        if shared.is_empty() {
            break;
        }
    }
    for at in 0..tied.len() {
        look_ahead(arena, tied, at);
        tied[at] = entry(partition_of(tied[at]), &rest(tied[at])[shared.len()..], offset_of(tied[at]));
    }
    tied.sort_unstable();
    Some(depth + shared.len() + PREFIX_BYTES)
}

#[inline(always)]
fn look_ahead(arena: &[u8], entries: &[Entry], at: usize) {
    if let Some(ahead) = entries.get(at + LOOKAHEAD) {
        let record = arena.as_ptr().wrapping_add(offset_of(*ahead));
        [0, 64, 128].into_iter().for_each(|line| prefetch(record.wrapping_add(line)));
    }
}

/// One partition of a buffer, in key order.
pub struct SortedRun<'a> {
    arena: &'a [u8],
    entries: &'a [Entry],
    next: usize,
}

impl SortedRun<'_> {
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// The records as a segment holds them.
    #[inline]
    pub fn encoded(&self) -> impl Iterator<Item = &[u8]> {
        (0..self.entries.len()).map(|at| {
            look_ahead(self.arena, self.entries, at);
            record_at(self.arena, self.entries[at]).0
        })
    }
}

impl Records for SortedRun<'_> {
    fn advance(&mut self) -> Result<bool> {
        look_ahead(self.arena, self.entries, self.next);
        let more = self.next < self.entries.len();
        self.next += usize::from(more);
        Ok(more)
    }

    fn record(&self) -> (&[u8], &[u8]) {
        let (_, key, value) = record_at(self.arena, self.entries[self.next - 1]);
        (key, value)
    }
}
