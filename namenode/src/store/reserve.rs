//! Keeps a full disk from stopping the namenode.
//!
//! A ballast file holds space while there is plenty. When the disk runs low it is given up, so that the log has
//! room for the deletes that will free more.

use std::fs::File;
use std::io;
use std::path::Path;

use rustix::fs::FallocateFlags;

const BALLAST_BYTES: u64 = 16 << 20;

pub struct Reserve {
    ballast: File,
    minimum: u64,
}

impl Reserve {
    pub fn open(dir: &Path, minimum: u64) -> io::Result<Self> {
        Ok(Self { ballast: File::create(dir.join("ballast"))?, minimum })
    }

    /// How many bytes can be written before the disk counts as full.
    pub fn spare(&self) -> io::Result<u64> {
        let disk = rustix::fs::fstatvfs(&self.ballast)?;
        let spare = (disk.f_bavail * disk.f_frsize).saturating_sub(self.minimum);
        let held = std::os::unix::fs::MetadataExt::blocks(&self.ballast.metadata()?) > 0;
        if spare == 0 {
            self.ballast.set_len(0)?;
        } else if !held && spare > 2 * BALLAST_BYTES {
            // The size stays zero, so that copies of the directory do not carry it. Not every file system can.
            rustix::fs::fallocate(&self.ballast, FallocateFlags::KEEP_SIZE, 0, BALLAST_BYTES).ok();
        }
        Ok(spare)
    }
}
