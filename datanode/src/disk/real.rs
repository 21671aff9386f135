//! The operating system's files, readable by the datanode's user alone.

use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::Path;

use wire::data::BulkFile;

use super::{Disk, DiskFile, Open, Space};

pub struct RealDisk;

impl Disk for RealDisk {
    fn open(&self, path: &Path, mode: Open) -> io::Result<Box<dyn DiskFile>> {
        let create = mode == Open::Create;
        let mut options = File::options();
        options.read(true).write(mode != Open::Read).create(create).truncate(create).mode(0o600);
        Ok(Box::new(BulkFile::new(options.open(path)?)))
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        fs::rename(from, to)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        fs::remove_file(path)
    }

    fn list(&self, dir: &Path) -> io::Result<Vec<String>> {
        fs::read_dir(dir)?.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect()
    }

    fn create_dir(&self, dir: &Path) -> io::Result<()> {
        let dir = std::path::absolute(dir)?;
        let missing: Vec<_> = dir.ancestors().take_while(|ancestor| !ancestor.exists()).collect();
        DirBuilder::new().recursive(true).mode(0o700).create(&dir)?;
        missing.iter().filter_map(|made| made.parent()).try_for_each(|parent| self.sync_dir(parent))
    }

    fn sync_dir(&self, dir: &Path) -> io::Result<()> {
        File::open(dir)?.sync_all()
    }

    fn lock_dir(&self, dir: &Path) -> io::Result<Box<dyn Send + Sync>> {
        let handle = File::open(dir)?;
        handle.try_lock()?;
        Ok(Box::new(handle))
    }

    fn space(&self, dir: &Path) -> io::Result<Space> {
        let usage = rustix::fs::statvfs(dir)?;
        let (capacity, available) = (usage.f_blocks * usage.f_frsize, usage.f_bavail * usage.f_frsize);
        Ok(Space { capacity, available, device: usage.f_fsid })
    }
}

impl DiskFile for BulkFile {
    fn read_at(&self, bytes: &mut [u8], offset: u64) -> io::Result<()> {
        BulkFile::read_at(self, bytes, offset)
    }

    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        BulkFile::write_at(self, bytes, offset)
    }

    fn length(&self) -> io::Result<u64> {
        Ok(self.file().metadata()?.len())
    }

    fn truncate(&self, length: u64) -> io::Result<()> {
        self.file().set_len(length)
    }

    fn sync(&self) -> io::Result<()> {
        self.file().sync_data()?;
        // Syncing a file that was removed while open succeeds, and keeps nothing.
        if self.file().metadata()?.nlink() == 0 {
            return Err(io::Error::new(io::ErrorKind::NotFound, "the file was removed while it was being written"));
        }
        Ok(())
    }

    fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        Some(self.file().as_fd())
    }
}
