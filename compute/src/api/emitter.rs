//! Where a mapper or a reducer puts its records.

use std::borrow::Borrow;

use anyhow::Result;

use super::RecordWriter;
use super::sample::Sample;
use crate::data::{BorrowedKey, Data, encode_key};
use crate::runtime::{Sink, Split, Task};
use crate::sort::{Aggregator, Segment, Sorter};

/// A value that owns memory is taken to own this many times its encoded size, which allows for pointers and slack.
const HEAP_FACTOR: usize = 4;

pub(super) enum Target<K: ?Sized, V: Data + ?Sized> {
    Fold(Box<Aggregator<V::Owned>>),
    Sort(Box<Sorter>),
    Write(Box<dyn RecordWriter<K, V>>),
    Sample(Sample),
}

/// Takes the keys and values that a mapper or a reducer emits.
pub struct Emitter<K: Data + ?Sized, V: Data + ?Sized> {
    pub(super) target: Target<K, V>,
    task: Task,
    split: Option<Split>,
    key: Vec<u8>,
    value: Vec<u8>,
}

impl<K: Data + ?Sized, V: Data + ?Sized> Emitter<K, V> {
    pub(super) fn new(task: &Task, split: Option<&Split>, target: Target<K, V>) -> Self {
        Self { target, task: task.clone(), split: split.cloned(), key: Vec::new(), value: Vec::new() }
    }

    /// Emits a record. The key and the value may each be owned or borrowed; neither is kept.
    #[inline(always)]
    pub fn emit(&mut self, key: impl Borrow<K>, value: impl Borrow<V>) -> Result<()> {
        let (key, value) = (key.borrow(), value.borrow());
        match &mut self.target {
            Target::Write(writer) => writer.write(key, value),
            target => target.put(key.encoded_key(&mut self.key)?, value, &mut self.value),
        }
    }

    /// Emits a record whose key borrows its parts, such as `(&str, u64)` for `(String, u64)`.
    #[inline]
    pub fn emit_borrowed(&mut self, key: impl BorrowedKey<K>, value: impl Borrow<V>) -> Result<()>
    where
        K: Sized,
    {
        self.key.clear();
        encode_key(&key, &mut self.key)?;
        self.target.put(&self.key, value.borrow(), &mut self.value)
    }

    /// The running task: its settings, counters, status and shipped files.
    pub fn task(&self) -> &Task {
        &self.task
    }

    /// The file and range that a map is reading. A reducer has none.
    pub fn split(&self) -> Option<&Split> {
        self.split.as_ref()
    }

    /// Goes on with another map, whose records join those so far.
    pub(super) fn turn_to(&mut self, task: &Task, split: &Split) {
        (self.task, self.split) = (task.clone(), Some(split.clone()));
    }

    pub(super) fn finish(self) -> Result<Vec<Segment>> {
        match self.target {
            Target::Fold(aggregator) => aggregator.finish(),
            Target::Sort(sorter) => sorter.finish(),
            Target::Write(writer) => writer.finish().map(|()| Vec::new()),
            Target::Sample(_) => Ok(Vec::new()),
        }
    }
}

impl<K: Data + ?Sized, V: Data + ?Sized> Target<K, V> {
    #[inline(always)]
    fn put(&mut self, key: &[u8], value: &V, scratch: &mut Vec<u8>) -> Result<()> {
        let Self::Fold(aggregator) = self else { return self.put_unfolded(key, value, scratch) };
        let owns_memory = std::mem::needs_drop::<V::Owned>();
        let heap_bytes = if owns_memory { HEAP_FACTOR * value.encoded(scratch)?.len() } else { 0 };
        aggregator.add(key, value.to_owned(), heap_bytes)
    }

    fn put_unfolded(&mut self, key: &[u8], value: &V, scratch: &mut Vec<u8>) -> Result<()> {
        match self {
            Self::Sort(sorter) => sorter.put(key, value.encoded(scratch)?),
            Self::Write(writer) => writer.write(&*K::decode(key)?, value),
            Self::Sample(sample) => sample.add(key),
            Self::Fold(_) => unreachable!("folded values take the other path"),
        }
    }
}
