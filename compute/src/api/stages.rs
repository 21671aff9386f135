//! The code that a job's author supplies. A function or closure will do for each; a type of its own can also keep
//! state and have hooks. Every task works on its own clone.

use anyhow::Result;

use super::{Emitter, Values};
use crate::data::Data;
use crate::runtime::Task;

/// Turns each input record into any number of keys and values.
///
/// Any `fn(&InKey, &InValue, &mut Emitter<K, V>) -> Result<()>` is one. An error or a panic fails the attempt.
pub trait Mapper<InKey: ?Sized, InValue: ?Sized, K: Data + ?Sized, V: Data + ?Sized>:
    Clone + Send + Sync + 'static
{
    /// Runs before the first record of a split.
    fn setup(&mut self, _task: &Task) -> Result<()> {
        Ok(())
    }

    /// Maps one record.
    fn map(&mut self, key: &InKey, value: &InValue, out: &mut Emitter<K, V>) -> Result<()>;

    /// Runs after the last record of a split.
    fn finish(&mut self, _out: &mut Emitter<K, V>) -> Result<()> {
        Ok(())
    }
}

impl<F, InKey: ?Sized, InValue: ?Sized, K: Data + ?Sized, V: Data + ?Sized> Mapper<InKey, InValue, K, V> for F
where
    F: FnMut(&InKey, &InValue, &mut Emitter<K, V>) -> Result<()> + Clone + Send + Sync + 'static,
{
    #[inline]
    fn map(&mut self, key: &InKey, value: &InValue, out: &mut Emitter<K, V>) -> Result<()> {
        self(key, value, out)
    }
}

/// Joins two values of one key inside the map, so that less is sorted and sent.
///
/// Any `fn(&mut V, V) -> Result<()>` is one. It may see all, some or none of a key's values, and may be given its own
/// results, so the reducer must come to the same answer either way.
pub trait Combiner<V>: Clone + Send + Sync + 'static {
    /// Whether the order of values makes no difference. Small files can then be combined together, which is far faster.
    const ANY_ORDER: bool = false;

    /// Runs before a map's first record.
    fn setup(&mut self, _task: &Task) -> Result<()> {
        Ok(())
    }

    /// Joins a later value into an earlier one.
    fn combine(&self, total: &mut V, value: V) -> Result<()>;

    /// Runs once all of a map's output is combined.
    fn finish(&self, _task: &Task) -> Result<()> {
        Ok(())
    }
}

impl<V, F: Fn(&mut V, V) -> Result<()> + Clone + Send + Sync + 'static> Combiner<V> for F {
    #[inline]
    fn combine(&self, total: &mut V, value: V) -> Result<()> {
        self(total, value)
    }
}

/// Turns each key and its values into any number of output records. Keys come in order.
///
/// Any `fn(&K, Values<K, V>, &mut Emitter<OutKey, OutValue>) -> Result<()>` is one.
pub trait Reducer<K: Data + ?Sized, V: Data + ?Sized, OutKey: Data + ?Sized, OutValue: Data + ?Sized>:
    Clone + Send + Sync + 'static
{
    /// Runs before the first key of a partition.
    fn setup(&mut self, _task: &Task) -> Result<()> {
        Ok(())
    }

    /// Reduces one key, or one group and its first key. Values that it leaves unread are skipped.
    fn reduce(&mut self, key: &K, values: Values<K, V>, out: &mut Emitter<OutKey, OutValue>) -> Result<()>;

    /// Runs after the last key of a partition.
    fn finish(&mut self, _out: &mut Emitter<OutKey, OutValue>) -> Result<()> {
        Ok(())
    }
}

impl<F, K, V, OutKey, OutValue> Reducer<K, V, OutKey, OutValue> for F
where
    K: Data + ?Sized,
    V: Data + ?Sized,
    OutKey: Data + ?Sized,
    OutValue: Data + ?Sized,
    F: FnMut(&K, Values<K, V>, &mut Emitter<OutKey, OutValue>) -> Result<()> + Clone + Send + Sync + 'static,
{
    #[inline]
    fn reduce(&mut self, key: &K, values: Values<K, V>, out: &mut Emitter<OutKey, OutValue>) -> Result<()> {
        self(key, values, out)
    }
}
