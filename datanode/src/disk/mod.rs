//! The block store's only way to the disk.
//!
//! The traits promise no more than POSIX does: a file's bytes survive a power cut once the file is synced,
//! and its name once the directory is. Tests put a disk behind them that keeps nothing else.

mod real;
#[cfg(test)]
pub mod simulated;

use std::io;
use std::os::fd::BorrowedFd;
use std::path::Path;

pub use real::RealDisk;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Open {
    Read,
    Write,
    /// Makes the file, or empties it.
    Create,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Space {
    pub capacity: u64,
    pub available: u64,
    /// Equal for directories that share a file system.
    pub device: u64,
}

pub trait Disk: Send + Sync {
    fn open(&self, path: &Path, mode: Open) -> io::Result<Box<dyn DiskFile>>;
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;
    fn remove(&self, path: &Path) -> io::Result<()>;
    fn list(&self, dir: &Path) -> io::Result<Vec<String>>;
    /// Makes the directory and its parents, durably.
    fn create_dir(&self, dir: &Path) -> io::Result<()>;
    fn sync_dir(&self, dir: &Path) -> io::Result<()>;
    /// Keeps other processes out until the result is dropped. Fails with `WouldBlock` if one is in.
    fn lock_dir(&self, dir: &Path) -> io::Result<Box<dyn Send + Sync>>;
    fn space(&self, dir: &Path) -> io::Result<Space>;
}

pub trait DiskFile: Send + Sync {
    /// Fills `bytes`, or fails.
    fn read_at(&self, bytes: &mut [u8], offset: u64) -> io::Result<()>;
    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<()>;
    fn length(&self) -> io::Result<u64>;
    fn truncate(&self, length: u64) -> io::Result<()>;
    /// After a failure the unsynced bytes may be gone for good, although a second call would succeed.
    fn sync(&self) -> io::Result<()>;
    fn descriptor(&self) -> Option<BorrowedFd<'_>>;

    fn read_all(&self) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; self.length()? as usize];
        self.read_at(&mut bytes, 0)?;
        Ok(bytes)
    }
}
