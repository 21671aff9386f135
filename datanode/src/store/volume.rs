//! One of the node's data directories: its lock, its identity, its free space and its health.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use wire::{ClusterId, Error, NodeId, Result};

use super::directory::Directory;
use super::index::Entry;
use super::names::Name;
use super::pack::Packs;
use crate::disk::{Disk, Open, Space};

const VERSION: u32 = 1;
const IDENTITY_FILE: &str = "datanode.toml";
/// How long other directories are preferred to one that has failed.
const REST: Duration = Duration::from_secs(60);

/// Whose blocks a directory holds. The cluster is unknown until the first registration.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Owner {
    pub node: NodeId,
    pub cluster: Option<ClusterId>,
}

#[derive(Deserialize, Serialize)]
struct IdentityFile {
    version: u32,
    node: String,
    cluster: Option<String>,
}

pub struct Volume {
    pub root: PathBuf,
    pub dir: Directory,
    pub packs: Packs,
    failed_at: Mutex<Option<Instant>>,
    _lock: Box<dyn Send + Sync>,
}

impl Volume {
    pub fn open(disk: Arc<dyn Disk>, root: &Path) -> io::Result<Self> {
        let dir = Directory { disk, path: root.join("blocks") };
        dir.disk.create_dir(&dir.path)?;
        let _lock = dir.disk.lock_dir(&dir.path)?;
        Ok(Self { root: root.into(), packs: Packs::new(dir.clone()), dir, failed_at: Mutex::default(), _lock })
    }

    pub fn owner(&self) -> Result<Option<Owner>> {
        let path = self.root.join(IDENTITY_FILE);
        let bytes = match self.dir.disk.open(&path, Open::Read).and_then(|file| file.read_all()) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            bytes => bytes.map_err(|error| self.explain(&error))?,
        };
        let refuse = |problem: &str| Error::Invalid(format!("{} {problem}", path.display()));
        let file: IdentityFile = toml::from_slice(&bytes)
            .map_err(|_| refuse("is damaged; copy it from another of this datanode's directories, or remove it"))?;
        if file.version != VERSION {
            return Err(refuse(&format!("has format version {}; run the release that wrote it", file.version)));
        }
        Ok(Some(Owner { node: file.node.parse()?, cluster: file.cluster.map(|id| id.parse()).transpose()? }))
    }

    pub fn set_owner(&self, owner: Owner, temporary: Name) -> io::Result<()> {
        let cluster = owner.cluster.map(|id| id.to_string());
        let file = IdentityFile { version: VERSION, node: owner.node.to_string(), cluster };
        let text = toml::to_string(&file).map_err(io::Error::other)?;
        self.dir.disk.create_dir(&self.dir.path)?;
        self.dir.publish(text.as_bytes(), temporary, &self.root.join(IDENTITY_FILE))?;
        self.dir.disk.sync_dir(&self.root)
    }

    pub fn space(&self) -> io::Result<Space> {
        self.dir.disk.space(&self.dir.path)
    }

    pub fn note_failure(&self) {
        *self.failed_at.lock() = Some(Instant::now());
    }

    pub fn failed_lately(&self) -> bool {
        self.failed_at.lock().is_some_and(|at| at.elapsed() < REST)
    }

    pub fn explain(&self, error: &io::Error) -> Error {
        unusable(&self.root, error)
    }

    /// Removes a replica that has left the index.
    pub fn erase(&self, entry: &Entry) {
        match entry.slot {
            Some(slot) => self.packs.release(slot, entry.block.length),
            None => [Name::hashes(entry), Name::data(entry)].into_iter().for_each(|name| self.dir.remove(name)),
        }
        if entry.damaged {
            self.dir.remove(Name::damaged(entry));
        }
    }
}

pub fn unusable(root: &Path, error: &io::Error) -> Error {
    Error::Io(format!("data directory {}: {error}; check its disk and permissions", root.display()))
}
