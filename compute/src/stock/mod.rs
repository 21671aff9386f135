//! Mappers, combiners and reducers that many jobs need.

mod matches;
mod tokens;

use anyhow::{Context, Result};

use crate::{Combiner, Data, Emitter, Mapper, Reducer, Values};

pub use matches::RegexMatches;
pub use tokens::TokenCount;

/// As a mapper or a reducer, passes every record on unchanged.
#[derive(Clone, Copy, Debug)]
pub struct Identity;

impl<K: Data + ?Sized, V: Data + ?Sized> Mapper<K, V, K, V> for Identity {
    #[inline]
    fn map(&mut self, key: &K, value: &V, out: &mut Emitter<K, V>) -> Result<()> {
        out.emit(key, value)
    }
}

impl<K: Data + ?Sized, V: Data + ?Sized> Reducer<K, V, K, V> for Identity {
    #[inline]
    fn reduce(&mut self, _: &K, mut values: Values<K, V>, out: &mut Emitter<K, V>) -> Result<()> {
        while let Some((key, value)) = values.next_with_key() {
            out.emit(&*key, &*value)?;
        }
        Ok(())
    }
}

/// A mapper that swaps each key with its value.
#[derive(Clone, Copy, Debug)]
pub struct Inverse;

impl<K: Data + ?Sized, V: Data + ?Sized> Mapper<K, V, V, K> for Inverse {
    #[inline]
    fn map(&mut self, key: &K, value: &V, out: &mut Emitter<V, K>) -> Result<()> {
        out.emit(value, key)
    }
}

/// As a combiner or a reducer, adds up each key's `u64` or `i64` values. Overflow fails the job.
#[derive(Clone, Copy, Debug)]
pub struct Sum;

macro_rules! sum {
    ($($number:ty)*) => {$(
        impl Combiner<$number> for Sum {
            const ANY_ORDER: bool = true;

            #[inline(always)]
            fn combine(&self, total: &mut $number, value: $number) -> Result<()> {
                *total = total.checked_add(value).context(concat!("a sum does not fit in ", stringify!($number)))?;
                Ok(())
            }
        }

        impl<K: Data + ?Sized> Reducer<K, $number, K, $number> for Sum {
            #[inline]
            fn reduce(&mut self, key: &K, mut values: Values<K, $number>, out: &mut Emitter<K, $number>) -> Result<()> {
                let mut total = 0;
                values.try_for_each(|value| self.combine(&mut total, value))?;
                out.emit(key, total)
            }
        }
    )*};
}
sum!(u64 i64);
