//! Describes this machine's files as the cluster describes its own.

use std::ffi::{OsStr, OsString};
use std::fs::{self, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use wire::namenode::FileStatus;
use wire::{Error, FilePath, Result};

use crate::Entry;

/// Names the file in an error, as the namenode would.
pub fn local_error(path: &FilePath, error: io::Error) -> Error {
    match error.kind() {
        ErrorKind::NotFound => Error::NotFound(path.clone()),
        ErrorKind::AlreadyExists => Error::AlreadyExists(path.clone()),
        ErrorKind::NotADirectory => Error::NotADirectory(path.clone()),
        ErrorKind::IsADirectory => Error::IsADirectory(path.clone()),
        ErrorKind::DirectoryNotEmpty => Error::NotEmpty(path.clone()),
        _ => Error::Io(format!("{path}: {error}")),
    }
}

pub(crate) fn entry(path: &FilePath) -> Result<Entry> {
    let metadata = fs::metadata(path.as_str()).map_err(|error| local_error(path, error))?;
    Ok(describe(path.clone(), &metadata))
}

/// In byte order.
pub(crate) fn names(directory: &FilePath) -> Result<Vec<OsString>> {
    let names = fs::read_dir(directory.as_str()).and_then(|names| names.map(|name| Ok(name?.file_name())).collect());
    let mut names: Vec<_> = names.map_err(|error| local_error(directory, error))?;
    names.sort_unstable();
    Ok(names)
}

pub(crate) fn child(directory: &FilePath, name: &OsStr) -> Result<Entry> {
    let path = directory.join(name.to_str().ok_or_else(|| not_utf8(&Path::new(directory.as_str()).join(name)))?)?;
    let own = fs::symlink_metadata(path.as_str()).map_err(|error| local_error(&path, error))?;
    if !own.is_symlink() {
        return Ok(describe(path, &own));
    }
    let broken = |error| Error::Io(format!("{path}: cannot follow this symbolic link ({error}); mend or remove it"));
    let target = fs::metadata(path.as_str()).map_err(broken)?;
    let is_target =
        |above: &Path| above.metadata().is_ok_and(|it| (it.dev(), it.ino()) == (target.dev(), target.ino()));
    if target.is_dir() && Path::new(path.as_str()).ancestors().skip(1).any(is_target) {
        return Err(Error::Io(format!("{path}: this symbolic link leads to a directory above it; remove it")));
    }
    Ok(describe(path, &target))
}

fn describe(path: FilePath, metadata: &Metadata) -> Entry {
    let is_file = !metadata.is_dir();
    let status = FileStatus {
        name: path.name().to_owned(),
        id: metadata.ino(),
        is_directory: !is_file,
        length: if is_file { metadata.len() } else { 0 },
        replication: is_file.into(),
        block_size: if is_file { metadata.blksize() } else { 0 },
        children: 0,
        modified: metadata.modified().map(Into::into).unwrap_or_default(),
        accessed: metadata.accessed().map(Into::into).unwrap_or_default(),
        owner: metadata.uid().to_string(),
        group: metadata.gid().to_string(),
        mode: (metadata.mode() & 0o1777) as u16,
        last_block: None,
    };
    Entry { path, status }
}

pub(crate) fn not_utf8(path: &Path) -> Error {
    Error::Invalid(format!("{path:?}: the name is not UTF-8; rename it"))
}
