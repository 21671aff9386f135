//! Large buffers on huge pages, kept from task to task.
//!
//! Touching fresh memory can cost more than sorting what is put in it, so a dropped buffer waits in a bounded pool.

use std::ops::{Deref, DerefMut};

use anyhow::{Context, Result};
use memmap2::{Advice, MmapMut};
use parking_lot::Mutex;

const HUGE_PAGE: usize = 2 << 20;
const POOL_BYTES: usize = 256 << 20;

static POOL: Mutex<Vec<MmapMut>> = Mutex::new(Vec::new());

/// Page-aligned bytes with arbitrary contents. Only the pages that are touched take up memory.
pub struct Pages(Option<MmapMut>);

impl Pages {
    pub fn new(len: usize) -> Result<Self> {
        let len = len.next_multiple_of(if len > HUGE_PAGE { HUGE_PAGE } else { 4096 });
        let mut pool = POOL.lock();
        if let Some(at) = pool.iter().rposition(|pages| pages.len() == len) {
            return Ok(Self(Some(pool.remove(at))));
        }
        drop(pool);
        let pages = MmapMut::map_anon(len).with_context(|| format!("cannot allocate {len} bytes"))?;
        if len > HUGE_PAGE {
            // The start keeps small pages, so that a tiny job clears no huge one. This is only a hint.
            let _ = pages.advise_range(Advice::HugePage, HUGE_PAGE, len - HUGE_PAGE);
        }
        Ok(Self(Some(pages)))
    }

    /// Gives the pool's memory back to the system.
    pub fn release_pool() {
        POOL.lock().clear();
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        let mut pool = POOL.lock();
        pool.extend(self.0.take());
        while pool.iter().map(|pages| pages.len()).sum::<usize>() > POOL_BYTES {
            pool.remove(0);
        }
    }
}

impl Deref for Pages {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        self.0.as_deref().unwrap_or_default()
    }
}

impl DerefMut for Pages {
    #[inline]
    fn deref_mut(&mut self) -> &mut [u8] {
        self.0.as_deref_mut().unwrap_or_default()
    }
}

/// Starts loading the cache line at `address`, which need not be valid.
#[inline(always)]
pub fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch reads nothing and cannot fault.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}

/// The first 16 bytes as a little-endian number, with zeros for those that are missing.
#[inline(always)]
pub fn load_padded(bytes: &[u8]) -> u128 {
    let len = bytes.len().min(16);
    // Keys differ in length at random, so a copy that branches on length costs more than the rest of a table lookup.
    #[cfg(target_arch = "x86_64")]
    if len > 0 && bytes.as_ptr().addr() % 4096 <= 4096 - 16 {
        static KEEP: [u128; 17] = {
            let (mut masks, mut len) = ([0; 17], 1);
            while len <= 16 {
                masks[len] = u128::MAX >> (128 - 8 * len);
                len += 1;
            }
            masks
        };
        let (low, high): (u64, u64);
        // SAFETY: all 16 bytes are in the page of the first, which is readable. Those past the slice are masked off.
        unsafe {
            std::arch::asm!(
                "mov {low}, [{at}]",
                "mov {high}, [{at} + 8]",
                at = in(reg) bytes.as_ptr(),
                low = out(reg) low,
                high = lateout(reg) high,
                options(pure, readonly, nostack, preserves_flags),
            );
        }
        return (u128::from(high) << 64 | u128::from(low)) & KEEP[len];
    }
    copy_padded(&bytes[..len])
}

#[inline(never)]
fn copy_padded(bytes: &[u8]) -> u128 {
    let mut padded = [0; 16];
    padded[..bytes.len()].copy_from_slice(bytes);
    u128::from_le_bytes(padded)
}

/// The first `WIDTH` bytes of a key, padded with zeros, and then a byte for its length, capped at `WIDTH + 1`.
///
/// Prefixes order as their keys do. Keys with equal prefixes are equal unless the length is at the cap.
#[inline(always)]
pub fn key_prefix<const WIDTH: usize>(key: &[u8]) -> u128 {
    (load_padded(key).swap_bytes() >> (128 - 8 * WIDTH)) << 8 | key.len().min(WIDTH + 1) as u128
}
