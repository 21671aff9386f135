//! The calls that make things durable, behind a trait so that tests can cut the power between any two.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use tempfile::NamedTempFile;

pub trait Disk: Send + Sync {
    fn sync_file(&self, file: &File) -> io::Result<()>;
    fn sync_directory(&self, dir: &Path) -> io::Result<()>;
}

pub struct RealDisk;

impl Disk for RealDisk {
    fn sync_file(&self, file: &File) -> io::Result<()> {
        file.sync_data()
    }

    fn sync_directory(&self, dir: &Path) -> io::Result<()> {
        File::open(dir)?.sync_all()
    }
}

/// The log's next sync would wait behind one sync of a whole backup.
pub const SYNC_EVERY: u64 = 8 << 20;
/// Starts the name of a file that is not whole yet.
const TEMPORARY: &str = ".partial-";

pub fn temporary(dir: &Path) -> io::Result<NamedTempFile> {
    tempfile::Builder::new().prefix(TEMPORARY).tempfile_in(dir)
}

/// Removes the temporary files that a crash left.
pub fn sweep(dir: &Path) -> io::Result<()> {
    for entry in std::fs::read_dir(dir)? {
        let entry = entry?;
        if entry.file_name().as_encoded_bytes().starts_with(TEMPORARY.as_bytes()) {
            std::fs::remove_file(entry.path())?;
        }
    }
    Ok(())
}

/// Syncs as it goes.
struct Steady<'a> {
    disk: &'a dyn Disk,
    file: NamedTempFile,
    unsynced: u64,
}

impl Write for Steady<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.unsynced >= SYNC_EVERY {
            self.disk.sync_file(self.file.as_file())?;
            self.unsynced = 0;
        }
        self.file.write(bytes).inspect(|written| self.unsynced += *written as u64)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

/// Puts a file at `path` whole or not at all, and durably.
pub fn replace(disk: &dyn Disk, path: &Path, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let dir = path.parent().expect("files are in directories");
    let mut writer = BufWriter::new(Steady { disk, file: temporary(dir)?, unsynced: 0 });
    fill(&mut writer)?;
    let file = writer.into_inner().map_err(io::IntoInnerError::into_error)?.file;
    disk.sync_file(file.as_file())?;
    file.persist(path)?;
    disk.sync_directory(dir)
}
