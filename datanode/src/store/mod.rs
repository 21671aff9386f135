//! The replicas on a node's disks.
//!
//! A replica enters the index only once its bytes, its hashes and their names are durable, and the one that it
//! replaces is removed only after that. So a power cut at any step leaves it as it was before or after.
//! Nothing is deleted unless ordered or replaced. Everything here blocks, except where it says otherwise.

mod directory;
mod format;
mod index;
mod load;
mod names;
mod pack;
mod reader;
#[cfg(test)]
pub mod tests;
mod upkeep;
mod volume;
mod writer;

use std::collections::HashMap;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::{Mutex, MutexGuard};
use wire::namenode::Usage;
use wire::{BlockId, ClusterId, Error, Generation, NodeId, Result};

use crate::disk::{Disk, Space};
pub use index::Entry;
use index::Index;
use names::Name;
pub use reader::Contents;
use volume::{Owner, Volume};
pub use writer::ReplicaWriter;

pub struct Store {
    volumes: Vec<Volume>,
    /// Configured directories that could not be opened.
    left_out: usize,
    /// Bytes that writes leave free on each file system.
    reserved: u64,
    node: NodeId,
    cluster: Mutex<Option<ClusterId>>,
    index: Mutex<Index>,
    /// Replicas that have left the index but not yet the disk.
    deleted: Mutex<Vec<Entry>>,
    last_serial: AtomicU64,
    turn: AtomicU64,
    /// As of the last [`measure_space`](Self::measure_space).
    space: Mutex<Usage>,
}

impl Store {
    pub fn open(disk: Arc<dyn Disk>, roots: &[PathBuf], reserved: u64) -> Result<Arc<Self>> {
        let load::Loaded { volumes, owner, index, last_serial } = load::load(&disk, roots)?;
        let store = Self {
            left_out: roots.len() - volumes.len(),
            volumes,
            reserved,
            node: owner.node,
            cluster: Mutex::new(owner.cluster),
            index: Mutex::new(index),
            deleted: Mutex::default(),
            last_serial: last_serial.into(),
            turn: AtomicU64::new(0),
            space: Mutex::default(),
        };
        store.stamp_volumes(owner.cluster)?;
        store.measure_space();
        Ok(Arc::new(store))
    }

    pub fn node(&self) -> NodeId {
        self.node
    }

    pub fn cluster(&self) -> Option<ClusterId> {
        *self.cluster.lock()
    }

    /// Binds the directories to a cluster for good.
    pub fn join(&self, cluster: ClusterId) -> Result<()> {
        match self.cluster() {
            Some(own) if own == cluster => Ok(()),
            Some(own) => Err(Error::WrongCluster { datanode: own, namenode: cluster }),
            None => self.stamp_volumes(Some(cluster)).map(|()| *self.cluster.lock() = Some(cluster)),
        }
    }

    fn stamp_volumes(&self, cluster: Option<ClusterId>) -> Result<()> {
        self.volumes.iter().try_for_each(|volume| self.stamp(volume, cluster))
    }

    fn stamp(&self, volume: &Volume, cluster: Option<ClusterId>) -> Result<()> {
        let owner = Owner { node: self.node, cluster };
        if volume.owner()? == Some(owner) {
            return Ok(());
        }
        volume.set_owner(owner, self.temporary()).map_err(|error| volume.explain(&error))
    }

    /// Never held during I/O.
    pub fn index(&self) -> MutexGuard<'_, Index> {
        self.index.lock()
    }

    /// Takes the replica out of the index unless its generation is higher. Does not block: the files go at the
    /// next [`erase_deleted`](Self::erase_deleted).
    pub fn delete(&self, block: BlockId, generation: Generation) {
        let mut index = self.index();
        index.touch(block);
        if index.get(block).is_some_and(|entry| entry.block.generation <= generation) {
            self.deleted.lock().extend(index.remove(block));
        }
    }

    /// Does not block.
    pub fn usage(&self) -> Usage {
        let used = self.index().totals().bytes;
        Usage { used, ..*self.space.lock() }
    }

    pub fn measure_space(&self) {
        let mut usage = Usage { failed_directories: self.left_out as u32, ..Usage::default() };
        let mut devices: HashMap<u64, Space> = HashMap::new();
        for volume in &self.volumes {
            let space = volume.space();
            usage.failed_directories += u32::from(space.is_err() || volume.failed_lately());
            devices.extend(space.map(|space| (space.device, space)));
        }
        usage.capacity = devices.values().map(|space| space.capacity).sum();
        usage.available = devices.values().map(|space| space.available.saturating_sub(self.reserved)).sum();
        *self.space.lock() = usage;
    }

    /// Directories take turns. One that failed lately is tried only when no other has room.
    fn choose_volume(&self, bytes: u64) -> Result<u16> {
        let count = self.volumes.len() as u64;
        let turn = self.turn.fetch_add(1, Ordering::Relaxed);
        let mut order: Vec<u16> = (0..count).map(|step| ((turn + step) % count) as u16).collect();
        order.sort_by_cached_key(|&number| self.volume(number).failed_lately());
        let mut refusal = Error::DiskFull(self.node);
        for number in order {
            match self.check_room(number, bytes) {
                Ok(()) => return Ok(number),
                Err(error) => refusal = error,
            }
        }
        Err(refusal)
    }

    fn check_room(&self, volume: u16, bytes: u64) -> Result<()> {
        let space = self.volume(volume).space().map_err(|error| self.failed(volume, &error))?;
        if space.available.saturating_sub(self.reserved) < bytes { Err(Error::DiskFull(self.node)) } else { Ok(()) }
    }

    /// Notes that a write to the volume failed, and says so in a user's terms.
    fn failed(&self, volume: u16, error: &io::Error) -> Error {
        if matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded) {
            return Error::DiskFull(self.node);
        }
        self.volume(volume).note_failure();
        self.volume(volume).explain(error)
    }

    fn volume(&self, number: u16) -> &Volume {
        &self.volumes[usize::from(number)]
    }

    fn next_serial(&self) -> u64 {
        self.last_serial.fetch_add(1, Ordering::Relaxed) + 1
    }

    fn temporary(&self) -> Name {
        Name::Temporary(self.next_serial())
    }
}
