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

/// Puts a file at `path` whole or not at all, and durably.
pub fn replace(disk: &dyn Disk, path: &Path, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let dir = path.parent().expect("files are in directories");
    let mut writer = BufWriter::new(temporary(dir)?);
    fill(&mut writer)?;
    let file = writer.into_inner().map_err(io::IntoInnerError::into_error)?;
    disk.sync_file(file.as_file())?;
    file.persist(path)?;
    disk.sync_directory(dir)
}
