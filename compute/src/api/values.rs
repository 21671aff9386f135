//! A reducer's values, read from the merge one at a time.

use std::borrow::Cow;
use std::marker::PhantomData;

use anyhow::{Error, Result};

use crate::data::Data;
use crate::runtime::Groups;
use crate::sort::Merge;

/// Says whether a later key belongs with a group's first.
pub(super) type SameGroup = dyn Fn(&[u8], &[u8]) -> bool + Send + Sync;

/// The groups of a partition, and the first error met in reading them.
pub(super) struct Source<'a> {
    pub groups: Groups<'a, Merge, &'a SameGroup>,
    pub failure: Option<Error>,
}

/// Hides the source's lifetime, so that [`Values`] has only one.
pub(super) trait NextRecord {
    fn next_record(&mut self) -> Option<(&[u8], &[u8], &mut Option<Error>)>;
}

impl NextRecord for Source<'_> {
    #[inline]
    fn next_record(&mut self) -> Option<(&[u8], &[u8], &mut Option<Error>)> {
        if self.failure.is_some() {
            return None;
        }
        let (key, value) = keep_failure(self.groups.next_record(), &mut self.failure)??;
        Some((key, value, &mut self.failure))
    }
}

#[inline(always)]
fn keep_failure<T>(result: Result<T>, failure: &mut Option<Error>) -> Option<T> {
    result.map_err(|error| *failure = Some(error)).ok()
}

/// The values of one key or group, as an iterator. They stream, so there may be more than fit in memory.
///
/// Values of equal keys come in the order of the input, unless a combiner joined them. If one cannot be read the
/// iterator ends, and the attempt fails whatever the reducer goes on to do.
pub struct Values<'a, K: ?Sized, V: ?Sized> {
    source: &'a mut dyn NextRecord,
    types: PhantomData<fn(&K, &V)>,
}

impl<'a, K: Data + ?Sized, V: Data + ?Sized> Values<'a, K, V> {
    pub(super) fn new(source: &'a mut dyn NextRecord) -> Self {
        Self { source, types: PhantomData }
    }

    /// The next value, which for `str` and `[u8]` is borrowed rather than copied.
    #[inline]
    pub fn next_borrowed(&mut self) -> Option<Cow<'_, V>> {
        let (_, value, failure) = self.source.next_record()?;
        keep_failure(V::decode(value), failure)
    }

    /// The next value with its own key, which under [`group_by`](crate::Mapped::group_by) may not be the group's first.
    #[inline]
    pub fn next_with_key(&mut self) -> Option<(Cow<'_, K>, Cow<'_, V>)> {
        let (key, value, failure) = self.source.next_record()?;
        Some((keep_failure(K::decode(key), failure)?, keep_failure(V::decode(value), failure)?))
    }

    /// Iterates over each value with its own key.
    pub fn with_keys(mut self) -> impl Iterator<Item = (K::Owned, V::Owned)> {
        std::iter::from_fn(move || self.next_with_key().map(|(key, value)| (key.into_owned(), value.into_owned())))
    }
}

impl<K: Data + ?Sized, V: Data + ?Sized> Iterator for Values<'_, K, V> {
    type Item = V::Owned;

    #[inline]
    fn next(&mut self) -> Option<V::Owned> {
        self.next_borrowed().map(Cow::into_owned)
    }
}
