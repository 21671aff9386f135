//! Reusable packet-sized buffers, aligned for direct I/O.
//!
//! Touching fresh memory costs more than encrypting and hashing it, so buffers are carved from huge pages
//! and recycled. Beyond a small stock, a returned buffer's memory goes back to the kernel.

use std::ops::{Deref, DerefMut};

use bytes::Bytes;
use parking_lot::Mutex;
use rustix::mm::{Advice, madvise};

use super::PACKET_SIZE;

/// What direct I/O asks of addresses, offsets and lengths.
pub const ALIGNMENT: usize = 4096;
const HUGE_PAGE: usize = 2 << 20;
/// Less than this is not worth holding a whole pooled buffer for.
const SMALL: usize = 128 << 10;
const WARM_STOCK: usize = 48;

#[repr(C, align(2097152))]
struct Slab([u8; HUGE_PAGE]);

struct Pool {
    warm: Vec<&'static mut [u8]>,
    cold: Vec<&'static mut [u8]>,
}

static POOL: Mutex<Pool> = Mutex::new(Pool { warm: Vec::new(), cold: Vec::new() });

impl Pool {
    fn take(&mut self) -> &'static mut [u8] {
        loop {
            if let Some(memory) = self.warm.pop().or_else(|| self.cold.pop()) {
                return memory;
            }
            self.cold.extend(new_slab().chunks_exact_mut(PACKET_SIZE));
        }
    }

    fn give(&mut self, memory: &'static mut [u8]) {
        if self.warm.len() < WARM_STOCK {
            return self.warm.push(memory);
        }
        // SAFETY: the range is ours alone, and reading it back as zeros is valid for bytes.
        let _ = unsafe { madvise(memory.as_mut_ptr().cast(), memory.len(), Advice::LinuxDontNeed) };
        self.cold.push(memory);
    }
}

fn new_slab() -> &'static mut [u8] {
    let mut slab = Box::<Slab>::new_uninit();
    // SAFETY: the advice covers exactly this allocation, and zeroing all of it initialises it.
    unsafe {
        let _ = madvise(slab.as_mut_ptr().cast(), HUGE_PAGE, Advice::LinuxHugepage);
        slab.as_mut_ptr().write_bytes(0, 1);
        &mut Box::leak(slab.assume_init()).0
    }
}

/// Room for at most [`PACKET_SIZE`] bytes, starting at an aligned address. Its first contents are arbitrary.
pub struct Buffer {
    memory: Memory,
    length: usize,
}

enum Memory {
    Pooled(&'static mut [u8]),
    Heap { bytes: Vec<u8>, start: usize },
}

impl Buffer {
    pub fn new(length: usize) -> Self {
        assert!(length <= PACKET_SIZE, "a buffer holds one packet");
        if length >= SMALL {
            return Self { memory: Memory::Pooled(POOL.lock().take()), length };
        }
        let bytes = vec![0; length + ALIGNMENT];
        let start = bytes.as_ptr().align_offset(ALIGNMENT);
        Self { memory: Memory::Heap { bytes, start }, length }
    }

    /// What `fill` puts in a buffer of this length.
    pub fn filled<E>(length: u64, fill: impl FnOnce(&mut [u8]) -> Result<(), E>) -> Result<Bytes, E> {
        let mut buffer = Self::new(length as usize);
        fill(&mut buffer)?;
        Ok(Bytes::from_owner(buffer))
    }

    /// The first `length` bytes, shared without a copy. The buffer is recycled when the last clone drops.
    pub fn freeze(self, length: usize) -> Bytes {
        Bytes::from_owner(self).slice(..length)
    }
}

impl Deref for Buffer {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match &self.memory {
            Memory::Pooled(memory) => &memory[..self.length],
            Memory::Heap { bytes, start } => &bytes[*start..][..self.length],
        }
    }
}

impl DerefMut for Buffer {
    fn deref_mut(&mut self) -> &mut [u8] {
        match &mut self.memory {
            Memory::Pooled(memory) => &mut memory[..self.length],
            Memory::Heap { bytes, start } => &mut bytes[*start..][..self.length],
        }
    }
}

impl AsRef<[u8]> for Buffer {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if let Memory::Pooled(memory) = &mut self.memory {
            POOL.lock().give(std::mem::take(memory));
        }
    }
}
