//! Sends identical records through the sort once, with their number.
//!
//! A mapper that counts things prints the same value, such as `1`, with every key. For as long as one does and its keys
//! repeat, they are counted in a hash table. No reducer can tell: it gets every record, in the same order.

use anyhow::Result;

use crate::formats::{read_vint, write_vint};
use crate::sort::Tally;

/// Starts a stored value that has a count. Text never starts with it, so most values are stored as they are.
const COUNTED: u8 = 0xff;

/// How many records go straight to the sort first, so that a small map needs no table.
const WARM_UP: u64 = 4096;
/// How many are then counted before judging whether that pays.
const TRIAL: u64 = 1 << 16;

/// The form in which `count` times `value` is stored, built in `buffer` unless it is the value itself.
#[inline]
pub fn store<'a>(value: &'a [u8], count: u64, buffer: &'a mut Vec<u8>) -> &'a [u8] {
    if count == 1 && value.first() != Some(&COUNTED) {
        return value;
    }
    buffer.clear();
    buffer.push(COUNTED);
    write_vint(count as i64, buffer);
    buffer.extend_from_slice(value);
    buffer
}

/// Undoes [`store`].
#[inline]
pub fn load(stored: &[u8]) -> Result<(&[u8], u64)> {
    let [COUNTED, counted @ ..] = stored else { return Ok((stored, 1)) };
    let mut value = counted;
    let count = read_vint(&mut value)?;
    Ok((value, count as u64))
}

/// Takes a key, a value and how many times that record was emitted.
pub trait CountedSink: FnMut(&[u8], &[u8], u64) -> Result<()> {}

impl<F: FnMut(&[u8], &[u8], u64) -> Result<()>> CountedSink for F {}

/// A map's records for as long as they have all had one value.
#[derive(Default)]
pub struct Repeats {
    value: Vec<u8>,
    records: u64,
    tally: Option<Tally>,
    /// Records counted since the tally was drained.
    tallied: u64,
}

impl Repeats {
    /// Returns false, having passed on everything, once there is no point in giving it more.
    #[inline(always)]
    pub fn put(&mut self, key: &[u8], value: &[u8], mut sink: impl CountedSink) -> Result<bool> {
        // Not `==`, whose call to memcmp costs more than comparing so few bytes.
        let is_same = value.len() == self.value.len() && value.iter().zip(&self.value).all(|(a, b)| a == b);
        self.records += 1;
        let Some(tally) = self.tally.as_mut().filter(|_| is_same) else { return self.pass(key, value, is_same, sink) };
        self.tallied += 1;
        if tally.add(key)? && self.records != WARM_UP + TRIAL { Ok(true) } else { self.drain(&mut sink) }
    }

    #[cold]
    fn pass(&mut self, key: &[u8], value: &[u8], is_same: bool, mut sink: impl CountedSink) -> Result<bool> {
        self.drain(&mut sink)?;
        sink(key, value, 1)?;
        match self.records {
            1 => self.value = value.into(),
            WARM_UP => self.tally = Some(Tally::new()?),
            _ => {}
        }
        Ok(is_same || self.records == 1)
    }

    /// Passes on what has been counted, and says whether enough of it had repeated.
    #[cold]
    pub fn drain(&mut self, mut sink: impl CountedSink) -> Result<bool> {
        let Some(tally) = &mut self.tally else { return Ok(false) };
        let keys = tally.drain(|key, count| sink(key, &self.value, count))? as u64;
        Ok(keys * 4 < std::mem::take(&mut self.tallied) * 3)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    /// Checks that each key's values arrive in order, and returns how many records stood for them.
    fn stored_records(records: impl Iterator<Item = (u32, &'static [u8])>) -> usize {
        let (mut emitted, mut arrived, mut stored) = (BTreeMap::new(), BTreeMap::new(), 0);
        let mut sink = |key: &[u8], value: &[u8], count| {
            let mut buffer = Vec::new();
            let (value, count) = load(store(value, count, &mut buffer))?;
            arrived.entry(key.to_vec()).or_insert_with(Vec::new).extend(value.repeat(count as usize));
            stored += 1;
            Ok(())
        };
        let mut repeats = Some(Repeats::default());
        for (key, value) in records.map(|(key, value)| (key.to_be_bytes(), value)) {
            emitted.entry(key.to_vec()).or_insert_with(Vec::new).extend(value);
            match repeats.as_mut().map(|repeats| repeats.put(&key, value, &mut sink).unwrap()) {
                Some(true) => {}
                Some(false) => repeats = None,
                None => sink(&key, value, 1).unwrap(),
            }
        }
        repeats.map(|mut repeats| repeats.drain(&mut sink).unwrap());
        assert!(emitted == arrived);
        stored
    }

    #[test]
    fn repeated_records_are_stored_once_and_others_as_they_come() {
        assert_eq!(stored_records((0..80_000).map(|n| (n % 10, &b"\xff1"[..]))), WARM_UP as usize + 20);
        assert_eq!(stored_records((0..80_000).map(|n| (n.min(70_000), &b"1"[..]))), 80_000);
        let changing = (0..6000).map(|n| (n % 10, if n == 5000 { &b"2"[..] } else { b"1" }));
        assert_eq!(stored_records(changing), WARM_UP as usize + 10 + 1000);
    }
}
