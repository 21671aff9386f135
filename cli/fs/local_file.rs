//! Reads and writes files on this machine. A new file takes its name only once it is whole.

use std::fs::{self, File, OpenOptions, Permissions};
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use client::local_error;
use rustix::fs::{AtFlags, CWD, Timespec, Timestamps, UTIME_OMIT};
use tempfile::TempPath;
use wire::namenode::Attributes;
use wire::{Error, FilePath, Result, Timestamp};

/// A file being written. If it is dropped before [`Self::finish`], nothing has changed.
pub struct NewFile {
    path: FilePath,
    /// `None` for a device or pipe, which is written in place.
    staging: Option<Staging>,
}

struct Staging {
    temporary: TempPath,
    /// Where `path` leads, so that replacing a symbolic link writes through it.
    destination: PathBuf,
    overwrite: bool,
}

impl NewFile {
    pub async fn create(path: &FilePath, overwrite: bool, mode: u16) -> Result<(Self, File)> {
        let named = |error| local_error(path, error);
        let destination = match fs::metadata(path.as_str()) {
            Ok(existing) if existing.is_dir() => return Err(Error::IsADirectory(path.clone())),
            Ok(existing) if !existing.is_file() || names_descriptor(path) => {
                let file = open_patiently(path, OpenOptions::new().append(true).clone()).await?;
                return Ok((Self { path: path.clone(), staging: None }, file));
            }
            Ok(_) if !overwrite => return Err(Error::AlreadyExists(path.clone())),
            Ok(_) => fs::canonicalize(path.as_str()).map_err(named)?,
            Err(_) => path.as_str().into(),
        };
        let mut builder = tempfile::Builder::new();
        builder.prefix(".").suffix("._COPYING_").permissions(Permissions::from_mode(mode.into()));
        let (file, temporary) =
            builder.tempfile_in(destination.parent().unwrap_or(&destination)).map_err(named)?.into_parts();
        Ok((Self { path: path.clone(), staging: Some(Staging { temporary, destination, overwrite }) }, file))
    }

    /// Whether it is a new regular file, and so can be written in any order.
    pub fn is_seekable(&self) -> bool {
        self.staging.is_some()
    }

    pub fn finish(self) -> Result<()> {
        let Some(Staging { temporary, destination, overwrite }) = self.staging else { return Ok(()) };
        let named = if overwrite { temporary.persist(destination) } else { temporary.persist_noclobber(destination) };
        named.map_err(|failure| local_error(&self.path, failure.error))
    }
}

/// Such a path may lead to a regular file, but what is meant is the open descriptor.
fn names_descriptor(path: &FilePath) -> bool {
    ["/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/self/fd/"].iter().any(|start| path.as_str().starts_with(start))
}

pub fn stdin() -> io::Result<File> {
    Ok(io::stdin().as_fd().try_clone_to_owned()?.into())
}

pub fn is_regular(path: &FilePath) -> bool {
    fs::metadata(path.as_str()).is_ok_and(|metadata| metadata.is_file())
}

pub async fn open(path: &FilePath) -> Result<File> {
    if is_regular(path) {
        return File::open(path.as_str()).map_err(|error| local_error(path, error));
    }
    open_patiently(path, OpenOptions::new().read(true).clone()).await
}

/// Opening a pipe waits for its other end, and Ctrl-C must be heard meanwhile.
async fn open_patiently(path: &FilePath, options: OpenOptions) -> Result<File> {
    let opened = tokio::fs::OpenOptions::from(options).open(path.as_str()).await;
    Ok(opened.map_err(|error| local_error(path, error))?.into_std().await)
}

pub fn set_attributes(path: &FilePath, attributes: Attributes) -> Result<()> {
    if attributes.owner.is_some() || attributes.group.is_some() {
        return Err(Error::Invalid(format!("{path} is a local file; use the system's chown")));
    }
    let spec = |time: Option<Timestamp>| match time {
        Some(Timestamp(time)) => Timespec { tv_sec: (time / 1000) as _, tv_nsec: (time % 1000 * 1_000_000) as _ },
        None => Timespec { tv_sec: 0, tv_nsec: UTIME_OMIT },
    };
    let times = Timestamps { last_access: spec(attributes.accessed), last_modification: spec(attributes.modified) };
    rustix::fs::utimensat(CWD, path.as_str(), &times, AtFlags::empty())
        .map_err(|error| local_error(path, error.into()))?;
    let Some(mode) = attributes.mode else { return Ok(()) };
    fs::set_permissions(path.as_str(), Permissions::from_mode(mode.into())).map_err(|error| local_error(path, error))
}
