//! An open-addressed hash table from bytes to values, laid out so that a lookup costs one cache miss.
//!
//! Keys of up to 15 bytes live in their slots. The hash has no random seed, because the order in which the table
//! drains decides a map's spills, and those must be the same when it runs again.

use std::hash::{BuildHasher, Hasher};
use std::marker::PhantomData;
use std::mem::MaybeUninit;

use anyhow::Result;

use super::memory::{Pages, load_padded, prefetch};

const INLINE_BYTES: usize = 15;
const LONG: u64 = 0xff;
const FIRST_SLOTS: usize = 256;
const GROWTH: usize = 8;
const DRAIN_BATCH: usize = 32;

/// A short key's bytes with its length plus one in the top byte. For a long key, its hash, then its offset (32 bits)
/// among the stored keys and [`LONG`] in the top byte. Zero marks an empty slot.
#[derive(Clone, Copy, PartialEq)]
struct Key(u64, u64);

impl Key {
    #[inline(always)]
    fn inline(key: &[u8]) -> Self {
        let bytes = load_padded(key);
        Self(bytes as u64, (bytes >> 64) as u64 | (key.len() as u64 + 1) << 56)
    }

    #[inline(always)]
    fn tag(self) -> u64 {
        self.1 >> 56
    }

    #[inline(always)]
    fn hash(self) -> u64 {
        if self.tag() == LONG {
            return self.0;
        }
        let product = u128::from(self.0 ^ 0x243f_6a88_85a3_08d3) * u128::from(self.1 ^ 0x9319_8a2e_0370_7345);
        ((product >> 64) as u64 ^ product as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15)
    }

    /// Appends a long key to `store`, after its length.
    fn store(hash: u64, key: &[u8], store: &mut Vec<u8>) -> Self {
        let offset = store.len() as u64;
        store.extend_from_slice(&(key.len() as u32).to_le_bytes());
        store.extend_from_slice(key);
        Self(hash, LONG << 56 | offset)
    }

    fn stored(self, store: &[u8]) -> &[u8] {
        let (len, rest) = store[self.1 as u32 as usize..].split_first_chunk().expect("a stored key has a length");
        &rest[..u32::from_le_bytes(*len) as usize]
    }
}

/// Records on their way into a table. Their slots load from memory while the map gets on with the next ones.
pub struct Batch<V> {
    records: Vec<(Key, u64, V)>,
    long_keys: Vec<u8>,
}

impl<V> Batch<V> {
    pub fn with_capacity(records: usize) -> Self {
        Self { records: Vec::with_capacity(records), long_keys: Vec::new() }
    }

    pub fn len(&self) -> usize {
        self.records.len()
    }

    pub fn long_key_bytes(&self) -> usize {
        self.long_keys.len()
    }

    #[inline(always)]
    pub fn push(&mut self, key: &[u8], value: V, table: &Table<V>) {
        let key = if key.len() > INLINE_BYTES { self.store_long(key) } else { Key::inline(key) };
        let hash = key.hash();
        table.slots.start_loading(hash);
        self.records.push((key, hash, value));
    }

    #[inline(never)]
    fn store_long(&mut self, key: &[u8]) -> Key {
        let mut hasher = foldhash::quality::FixedState::default().build_hasher();
        hasher.write(key);
        Key::store(hasher.finish(), key, &mut self.long_keys)
    }
}

/// The value is initialised exactly when the key is not zero.
struct Slot<V> {
    key: Key,
    value: MaybeUninit<V>,
}

struct Slots<V> {
    pages: Pages,
    len: usize,
    values: PhantomData<V>,
}

impl<V> Slots<V> {
    fn new(len: usize) -> Result<Self> {
        const { assert!(align_of::<Slot<V>>() <= 4096) };
        let mut pages = Pages::new(len * size_of::<Slot<V>>())?;
        pages[..len * size_of::<Slot<V>>()].fill(0);
        Ok(Self { pages, len, values: PhantomData })
    }

    #[inline(always)]
    fn all(&mut self) -> &mut [Slot<V>] {
        // SAFETY: the pages are aligned and hold `len` slots, which began as zeros: a valid empty slot.
        unsafe { std::slice::from_raw_parts_mut(self.pages.as_mut_ptr().cast(), self.len) }
    }

    /// Two cache lines hold a key's home and the next few slots, where it nearly always is.
    #[inline(always)]
    fn start_loading(&self, hash: u64) {
        let slot = self.pages.as_ptr().wrapping_add(home(hash, self.len) * size_of::<Slot<V>>());
        prefetch(slot);
        prefetch(slot.wrapping_add(64));
    }

    /// Empties each slot in turn.
    fn take_all(&mut self) -> impl Iterator<Item = (Key, V)> {
        self.all().iter_mut().filter(|slot| slot.key.1 != 0).map(|slot| {
            // SAFETY: the key was not zero, and zeroing it gives up the value.
            (std::mem::replace(&mut slot.key, Key(0, 0)), unsafe { slot.value.assume_init_read() })
        })
    }
}

impl<V> Drop for Slots<V> {
    fn drop(&mut self) {
        if std::mem::needs_drop::<V>() {
            self.take_all().for_each(drop);
        }
    }
}

#[inline(always)]
fn home(hash: u64, slots: usize) -> usize {
    ((u128::from(hash) * slots as u128) >> 64) as usize
}

#[inline(always)]
fn after(at: usize, slots: usize) -> usize {
    if at + 1 == slots { 0 } else { at + 1 }
}

pub struct Table<V> {
    slots: Slots<V>,
    max_slots: usize,
    len: usize,
    long_keys: Vec<u8>,
}

impl<V> Table<V> {
    /// The slots grow to take `budget` bytes, or as many as `min_keys` need.
    pub fn new(budget: usize, min_keys: usize) -> Result<Self> {
        let max_slots = (budget / size_of::<Slot<V>>()).max(2 * min_keys);
        Ok(Self { slots: Slots::new(FIRST_SLOTS)?, max_slots, len: 0, long_keys: Vec::new() })
    }

    pub fn long_key_bytes(&self) -> usize {
        self.long_keys.len()
    }

    /// Makes room for `more` keys, or returns false if that takes draining the table.
    pub fn reserve(&mut self, more: usize) -> Result<bool> {
        while (self.len + more) * 8 > self.slots.len * 5 {
            if self.slots.len >= self.max_slots {
                return Ok(false);
            }
            // Sizes count down from the largest, so that the last step leaves only a small table behind.
            let sizes = std::iter::successors(Some(self.max_slots), |size| Some(size / GROWTH));
            let size = sizes.take_while(|size| *size > self.slots.len).last().unwrap_or(self.max_slots);
            let mut old = std::mem::replace(&mut self.slots, Slots::new(size)?);
            let slots = self.slots.all();
            for (key, value) in old.take_all() {
                let mut at = home(key.hash(), size);
                while slots[at].key.1 != 0 {
                    at = after(at, size);
                }
                slots[at] = Slot { key, value: MaybeUninit::new(value) };
            }
        }
        Ok(true)
    }

    /// Empties a batch, for which room was reserved, into the table. `fold` joins the values of a key.
    #[inline]
    pub fn absorb(&mut self, batch: &mut Batch<V>, mut fold: impl FnMut(&mut V, V) -> Result<()>) -> Result<()> {
        let slots = self.slots.all();
        let size = slots.len();
        for (mut key, hash, value) in batch.records.drain(..) {
            let mut at = home(hash, size);
            let is_long = key.tag() == LONG;
            loop {
                let slot = &mut slots[at];
                let found = match is_long {
                    false => (slot.key.0 ^ key.0) | (slot.key.1 ^ key.1) == 0,
                    true => {
                        (slot.key.0, slot.key.tag()) == (hash, LONG)
                            && slot.key.stored(&self.long_keys) == key.stored(&batch.long_keys)
                    }
                };
                if found {
                    // SAFETY: the slot's key equals one that is not zero.
                    fold(unsafe { slot.value.assume_init_mut() }, value)?;
                    break;
                }
                if slot.key.1 == 0 {
                    if is_long {
                        key = Key::store(hash, key.stored(&batch.long_keys), &mut self.long_keys);
                    }
                    *slot = Slot { key, value: MaybeUninit::new(value) };
                    self.len += 1;
                    break;
                }
                at = after(at, size);
            }
        }
        batch.long_keys.clear();
        Ok(())
    }

    /// Empties the table and returns how many keys it held.
    pub fn drain(&mut self, mut each: impl FnMut(&[u8], V) -> Result<()>) -> Result<usize> {
        let (mut entries, mut batch) = (self.slots.take_all(), Vec::new());
        loop {
            // Long keys are stored in another order than slots, so a batch of them is loaded at once.
            batch.extend(entries.by_ref().take(DRAIN_BATCH));
            if batch.is_empty() {
                break;
            }
            for (key, _) in batch.iter().filter(|(key, _)| key.tag() == LONG) {
                let stored = self.long_keys.as_ptr().wrapping_add(key.1 as u32 as usize);
                [0, 64].into_iter().for_each(|line| prefetch(stored.wrapping_add(line)));
            }
            batch.drain(..).try_for_each(|(key, value)| match key.tag() {
                LONG => each(key.stored(&self.long_keys), value),
                tag => each(&(u128::from(key.1) << 64 | u128::from(key.0)).to_le_bytes()[..tag as usize - 1], value),
            })?;
        }
        self.long_keys.clear();
        Ok(std::mem::take(&mut self.len))
    }
}
