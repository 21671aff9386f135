//! Writes small files that only their owner can read, whole or not at all, and durably.

use std::fs::{DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use crate::{Error, Result};

/// Replaces the file at `path`, making its directory if need be.
pub fn write(path: &Path, contents: &[u8]) -> Result<()> {
    let replace = || {
        let dir = path.parent().filter(|dir| !dir.as_os_str().is_empty()).unwrap_or(Path::new("."));
        DirBuilder::new().recursive(true).mode(0o700).create(dir)?;
        let mut file = tempfile::NamedTempFile::new_in(dir)?;
        file.write_all(contents)?;
        file.as_file().sync_all()?;
        file.persist(path)?;
        File::open(dir)?.sync_all()
    };
    replace().map_err(|error| failed("write", path, error))
}

pub(crate) fn failed(verb: &str, path: &Path, error: io::Error) -> Error {
    Error::Io(format!("cannot {verb} {}: {error}", path.display()))
}
