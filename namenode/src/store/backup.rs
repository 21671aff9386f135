//! Backups: the whole namespace in one checksummed file. They are also Raft's snapshots.
//!
//! A backup is a header frame that lists the parts, then one frame for each part.

use std::fs::{self, File};
use std::io::{self, BufReader};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;
use wire::Timestamp;

use super::{Disk, FORMAT_VERSION, check_version, damaged, disk, frame};
use crate::namespace::{Image, Loader, Namespace, PartKey};
use crate::raft::Position;

const EXTENSION: &str = "backup";

#[derive(Deserialize, Serialize)]
struct Header {
    version: u32,
    taken: Timestamp,
    position: Position,
    parts: Vec<PartKey>,
}

#[derive(Clone)]
pub struct Backup {
    pub path: PathBuf,
    pub position: Position,
    pub taken: Timestamp,
    pub length: u64,
}

pub struct Backups {
    disk: Arc<dyn Disk>,
    dir: PathBuf,
    kept: usize,
    /// Oldest first.
    all: Mutex<Vec<Backup>>,
}

fn open(path: &Path) -> io::Result<(Header, BufReader<File>)> {
    let mut input = BufReader::new(File::open(path)?);
    let mut body = Vec::new();
    frame::read_raw(&mut input, &mut body)?;
    check_version(frame::decode(&body)?)?;
    Ok((frame::decode(&body)?, input))
}

fn read_parts(path: &Path, mut take: impl FnMut(PartKey, &[u8]) -> io::Result<()>) -> io::Result<Header> {
    let mut read = || {
        let (header, mut input) = open(path)?;
        let mut body = Vec::new();
        for key in &header.parts {
            frame::read_raw(&mut input, &mut body)?;
            take(*key, &body)?;
        }
        Ok(header)
    };
    read().map_err(|error: io::Error| match error.kind() {
        io::ErrorKind::InvalidData => damaged(format!("not a whole backup ({error}); use another copy")),
        _ => error,
    })
}

pub fn load(path: &Path) -> io::Result<(Position, Namespace)> {
    let mut loader = Loader::default();
    let header = read_parts(path, |key, bytes| loader.add(key, bytes).map_err(damaged))?;
    Ok((header.position, loader.finish()))
}

pub fn verify(path: &Path) -> io::Result<Timestamp> {
    Ok(read_parts(path, |_, _| Ok(()))?.taken)
}

pub fn list(dir: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = fs::read_dir(dir)?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    paths.retain(|path| path.extension().is_some_and(|extension| extension == EXTENSION));
    paths.sort();
    Ok(paths)
}

fn describe(path: PathBuf) -> io::Result<Backup> {
    let (Header { position, taken, .. }, input) = open(&path)?;
    Ok(Backup { path, position, taken, length: input.get_ref().metadata()?.len() })
}

impl Backups {
    pub fn open(disk: Arc<dyn Disk>, dir: PathBuf, kept: usize) -> io::Result<Self> {
        disk::sweep(&dir)?;
        let readable = |path: PathBuf| {
            describe(path.clone()).inspect_err(|error| tracing::warn!(?path, %error, "skipping a backup")).ok()
        };
        let mut all: Vec<_> = list(&dir)?.into_iter().filter_map(readable).collect();
        all.sort_by_key(|backup| backup.position.last_log_id);
        // The log may be trimmed on the word of a backup whose name a crash kept from being synced.
        disk.sync_directory(&dir)?;
        Ok(Self { disk, dir, kept: kept.max(1), all: Mutex::new(all) })
    }

    pub fn latest(&self) -> Option<Backup> {
        self.all.lock().last().cloned()
    }

    /// Names sort by age, on any namenode and across restores.
    fn path(&self, taken: Timestamp, position: &Position) -> PathBuf {
        self.dir.join(format!("{}-{}.{EXTENSION}", taken.0, position.last_log_id.map_or(0, |id| id.index)))
    }

    pub fn write(&self, position: &Position, image: Image) -> io::Result<Backup> {
        let parts = image.iter().map(|(key, _)| *key).collect();
        let header = Header { version: FORMAT_VERSION, taken: Timestamp::now(), position: position.clone(), parts };
        let path = self.path(header.taken, position);
        disk::replace(&*self.disk, &path, |out| {
            frame::write(out, &header)?;
            // Each part is let go as soon as it is written, so that changes to it stop making copies.
            image.into_iter().try_for_each(|(_, part)| frame::write_raw(out, &part.encode()))
        })?;
        self.add(path)
    }

    /// A file for another namenode's backup to arrive in.
    pub fn incoming(&self) -> io::Result<NamedTempFile> {
        disk::temporary(&self.dir)
    }

    /// Loads a backup from elsewhere and keeps it as our own.
    pub fn adopt(&self, source: &Path) -> io::Result<Namespace> {
        let (position, namespace) = load(source)?;
        self.write(&position, namespace.image())?;
        Ok(namespace)
    }

    fn add(&self, path: PathBuf) -> io::Result<Backup> {
        let backup = describe(path)?;
        let mut all = self.all.lock();
        all.retain(|other| other.path != backup.path);
        all.push(backup.clone());
        all.sort_by_key(|backup| backup.position.last_log_id);
        let surplus = all.len().saturating_sub(self.kept);
        let old: Vec<_> = all.drain(..surplus).collect();
        drop(all);
        for Backup { path, .. } in old {
            if let Err(error) = fs::remove_file(&path) {
                tracing::warn!(?path, %error, "cannot remove an old backup");
            }
        }
        Ok(backup)
    }
}
