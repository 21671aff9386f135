//! Counts how often each key occurs, in bounded memory, for a caller that puts the counts in a sort of its own.

use anyhow::Result;

use super::table::{Batch, Table};

const BATCH_KEYS: usize = 256;
const SLOT_BYTES: usize = 48 << 20;
const LONG_KEY_BYTES: usize = 16 << 20;

pub struct Tally {
    batch: Batch<u64>,
    table: Table<u64>,
}

impl Tally {
    pub fn new() -> Result<Self> {
        let mut table = Table::new(SLOT_BYTES, BATCH_KEYS)?;
        table.reserve(BATCH_KEYS)?;
        Ok(Self { batch: Batch::with_capacity(BATCH_KEYS), table })
    }

    /// Counts `key` once. If that returns false, the tally must be drained before it takes another.
    #[inline(always)]
    pub fn add(&mut self, key: &[u8]) -> Result<bool> {
        self.batch.push(key, 1, &self.table);
        if self.batch.len() < BATCH_KEYS && self.batch.long_key_bytes() < LONG_KEY_BYTES {
            return Ok(true);
        }
        self.absorb()?;
        Ok(self.table.long_key_bytes() < LONG_KEY_BYTES && self.table.reserve(BATCH_KEYS)?)
    }

    #[inline(never)]
    fn absorb(&mut self) -> Result<()> {
        self.table.absorb(&mut self.batch, |count, more| {
            *count += more;
            Ok(())
        })
    }

    /// Hands over each key with its count, starts afresh, and returns how many keys there were.
    pub fn drain(&mut self, each: impl FnMut(&[u8], u64) -> Result<()>) -> Result<usize> {
        self.absorb()?;
        let keys = self.table.drain(each)?;
        self.table.reserve(BATCH_KEYS)?;
        Ok(keys)
    }
}
