//! The calls that make things durable, behind a trait so that tests can cut the power between any two.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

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
pub const TEMPORARY: &str = ".tmp";

/// Puts a file at `path` whole or not at all, and durably.
pub fn replace(disk: &dyn Disk, path: &Path, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let dir = path.parent().expect("files are in directories");
    let mut writer = BufWriter::new(tempfile::Builder::new().prefix(TEMPORARY).tempfile_in(dir)?);
    fill(&mut writer)?;
    let file = writer.into_inner().map_err(io::IntoInnerError::into_error)?;
    disk.sync_file(file.as_file())?;
    file.persist(path)?;
    disk.sync_directory(dir)
}
