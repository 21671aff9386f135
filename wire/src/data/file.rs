//! A local file whose large transfers bypass the page cache.
//!
//! Filling the cache costs several times more processor time than the transfer itself, and evicts what is
//! worth keeping. Small or unaligned transfers, and file systems that refuse `O_DIRECT`, use the cache.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use parking_lot::{RwLock, RwLockWriteGuard};
use rustix::fs::{OFlags, fcntl_setfl};

use super::ALIGNMENT;

const SMALLEST_DIRECT: usize = 128 << 10;

pub struct BulkFile {
    file: File,
    /// Whether the descriptor has `O_DIRECT` set. Transfers share the lock, so that it stays as they need it.
    direct: RwLock<bool>,
}

impl BulkFile {
    /// Takes a regular file whose status flags nothing else relies on.
    pub fn new(file: File) -> Self {
        Self { file, direct: RwLock::new(false) }
    }

    pub fn file(&self) -> &File {
        &self.file
    }

    pub fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        let (bulk, rest) = bytes.split_at(direct_length(bytes, offset));
        if !bulk.is_empty() {
            self.transfer(true, || self.file.write_all_at(bulk, offset))?;
        }
        if !rest.is_empty() {
            self.transfer(false, || self.file.write_all_at(rest, offset + bulk.len() as u64))?;
        }
        Ok(())
    }

    /// Fills `bytes`, or fails.
    pub fn read_at(&self, bytes: &mut [u8], offset: u64) -> io::Result<()> {
        let (bulk, rest) = bytes.split_at_mut(direct_length(bytes, offset));
        if !bulk.is_empty() {
            self.transfer(true, || self.file.read_exact_at(bulk, offset))?;
        }
        if !rest.is_empty() {
            self.transfer(false, || self.file.read_exact_at(rest, offset + bulk.len() as u64))?;
        }
        Ok(())
    }

    fn transfer(&self, bypass: bool, mut transfer: impl FnMut() -> io::Result<()>) -> io::Result<()> {
        let mut attempt = |bypass: bool| {
            let mut direct = self.direct.read();
            if *direct != bypass {
                drop(direct);
                let mut changing = self.direct.write();
                fcntl_setfl(&self.file, if bypass { OFlags::DIRECT } else { OFlags::empty() })?;
                *changing = bypass;
                direct = RwLockWriteGuard::downgrade(changing);
            }
            transfer().inspect(|()| drop(direct))
        };
        match attempt(bypass) {
            Err(refusal) if bypass && refusal.kind() == io::ErrorKind::InvalidInput => attempt(false),
            outcome => outcome,
        }
    }
}

/// How much of the front of `bytes` should bypass the cache.
fn direct_length(bytes: &[u8], offset: u64) -> usize {
    let aligned = bytes.as_ptr().addr().is_multiple_of(ALIGNMENT) && offset.is_multiple_of(ALIGNMENT as u64);
    if aligned && bytes.len() >= SMALLEST_DIRECT { bytes.len() - bytes.len() % ALIGNMENT } else { 0 }
}

impl Drop for BulkFile {
    fn drop(&mut self) {
        // Duplicates of the descriptor share its flags.
        self.transfer(false, || Ok(())).ok();
    }
}
