//! The namenode's directory: the log, the backups that it is kept back to, and the checkpoint in sled.
//!
//! The newest backup and the log together hold every acknowledged change. The checkpoint only makes a start
//! faster, so nothing is ever trimmed on its word, and losing it loses nothing.

mod backup;
mod checkpoint;
mod disk;
mod frame;
mod log;
mod reserve;
#[cfg(test)]
mod tests;

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use openraft::LogIdOptionExt;
use serde::{Deserialize, Serialize};
use wire::{Address, CapabilityKey, ClusterId, Error, NamenodeId, Result, Timestamp};

pub use backup::{Backup, Backups};
pub use checkpoint::Checkpoints;
pub use disk::{Disk, RealDisk, SYNC_EVERY};
pub use log::{Log, Record};
pub use reserve::Reserve;

use crate::namespace::Namespace;
use crate::raft::{self, Position};

/// Of every file in the directory.
const FORMAT_VERSION: u32 = 1;
const IDENTITY: &str = "identity";
const LOG: &str = "log";
/// Where a namenode's directory keeps its backups.
pub const BACKUPS: &str = "backups";
const CHECKPOINT: &str = "checkpoint";

#[derive(Deserialize, Serialize)]
struct Identity {
    version: u32,
    id: NamenodeId,
}

/// A namespace, and how much of the log it holds.
type Loaded = (Position, Namespace);

pub struct Store {
    pub id: NamenodeId,
    pub log: Log,
    pub backups: Backups,
    pub checkpoints: Checkpoints,
    pub loaded: Loaded,
    /// Keeps a second namenode out of the directory.
    pub lock: File,
}

fn failed(dir: &Path) -> impl Fn(io::Error) -> Error {
    move |error| Error::Io(format!("{}: {error}", dir.display()))
}

fn damaged(what: impl std::fmt::Display) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, what.to_string())
}

fn check_version(version: u32) -> io::Result<()> {
    if version == FORMAT_VERSION {
        return Ok(());
    }
    Err(io::Error::other(format!(
        "format {version} is newer than this sengi, which reads {FORMAT_VERSION}; upgrade it"
    )))
}

/// Makes the only namenode of a namespace, which is empty or else the one in `backup`.
pub fn format(dir: &Path, id: NamenodeId, address: Address, backup: Option<&Path>) -> Result<()> {
    let namespace = match backup {
        Some(backup) => backup::load(backup).map_err(failed(backup))?.1.without_tokens(),
        None => Namespace::new(ClusterId::random(), CapabilityKey::random(), Timestamp::now()),
    };
    create(Arc::new(RealDisk), dir, id, Some((address, &namespace))).map_err(failed(dir))
}

/// Makes a namenode that holds nothing until a cluster adds it.
pub fn prepare_to_join(dir: &Path, id: NamenodeId) -> Result<()> {
    create(Arc::new(RealDisk), dir, id, None).map_err(failed(dir))
}

/// The backups in a directory, oldest first. One that does not exist has none.
pub fn backups_in(dir: &Path) -> Result<Vec<PathBuf>> {
    if dir.try_exists()? { backup::list(dir).map_err(failed(dir)) } else { Ok(Vec::new()) }
}

/// Checks a whole backup against its checksums, and returns when it was taken.
pub fn verify_backup(backup: &Path) -> Result<Timestamp> {
    backup::verify(backup).map_err(failed(backup))
}

pub fn create(disk: Arc<dyn Disk>, dir: &Path, id: NamenodeId, first: Option<(Address, &Namespace)>) -> io::Result<()> {
    // It holds the key that signs capabilities.
    std::os::unix::fs::DirBuilderExt::mode(fs::DirBuilder::new().recursive(true), 0o700).create(dir)?;
    if fs::read_dir(dir)?.next().is_some() {
        return Err(io::Error::other("the directory is not empty, and is never formatted over; choose another"));
    }
    for name in [LOG, BACKUPS] {
        fs::create_dir(dir.join(name))?;
    }
    Log::create(&*disk, &dir.join(LOG))?;
    if let Some((address, namespace)) = first {
        Backups::open(disk.clone(), dir.join(BACKUPS), 1)?
            .write(&raft::first_position(id, address), namespace.image())?;
    }
    // The identity comes last, so a directory that has one is whole.
    disk.sync_directory(dir)?;
    disk::replace(&*disk, &dir.join(IDENTITY), |file| frame::write(file, &Identity { version: FORMAT_VERSION, id }))?;
    disk.sync_directory(&dir.join(".."))
}

impl Store {
    pub fn open(disk: Arc<dyn Disk>, dir: &Path, backups_kept: usize) -> Result<Self> {
        let identity = dir.join(IDENTITY);
        if !identity.try_exists().map_err(failed(dir))? {
            let advice = "check the path, or restore a backup with `sengi admin restore`";
            return Err(Error::Invalid(format!("{} holds no namespace; {advice}", dir.display())));
        }
        let open = || {
            let mut lock = File::open(identity)?;
            lock.try_lock().map_err(|_| io::Error::other("another namenode is using this directory; stop it first"))?;
            let Identity { version, id } = frame::read(&mut lock)?;
            check_version(version)?;
            let log = Log::open(disk.clone(), dir.join(LOG))?;
            let backups = Backups::open(disk.clone(), dir.join(BACKUPS), backups_kept)?;
            let (checkpoints, checkpoint) = Checkpoints::open(dir.join(CHECKPOINT));
            let loaded = newest_state(checkpoint, &backups, &log)?;
            Ok(Self { id, log, backups, checkpoints, loaded, lock })
        };
        open().map_err(failed(dir))
    }
}

fn newest_state(checkpoint: Option<Loaded>, backups: &Backups, log: &Log) -> io::Result<Loaded> {
    let backup = backups.latest();
    let backed_up = backup.as_ref().and_then(|backup| backup.position.last_log_id);
    let (position, namespace) = match (checkpoint, backup) {
        (Some(checkpoint), _) if checkpoint.0.last_log_id >= backed_up => checkpoint,
        (_, Some(backup)) => backup::load(&backup.path)?,
        (_, None) => {
            (Position::default(), Namespace::new(ClusterId::default(), CapabilityKey::default(), Timestamp(0)))
        }
    };
    let reaches_the_log = log.indexes().is_empty() || log.indexes().start <= position.last_log_id.next_index();
    if position.last_log_id < log.purged() || !reaches_the_log {
        return Err(damaged("the newest backup is missing or damaged; restore a copy with `sengi admin restore`"));
    }
    Ok((position, namespace))
}
