//! A disk in memory that keeps only what POSIX promises, and fails at a chosen step.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::os::fd::BorrowedFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::{Mutex, MutexGuard};

use super::{Disk, DiskFile, Open, Space};

/// The unit in which unsynced bytes are kept or lost.
const SECTOR: usize = 512;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// This step and all later ones fail, as if the process had gone.
    Halt,
    /// This step alone fails. A sync that fails throws its bytes away but leaves them in the cache, as Linux does.
    Io,
    /// From this step on, whatever needs space fails.
    NoSpace,
}

#[derive(Clone, Default)]
pub struct SimulatedDisk(Arc<Mutex<State>>);

#[derive(Default)]
pub struct State {
    /// Changes made so far.
    pub steps: usize,
    pub fault: Option<(usize, Fault)>,
    /// Everything under this path fails.
    pub broken: Option<PathBuf>,
    pub capacity: Option<u64>,
    pub file_syncs: usize,
    files: Vec<Contents>,
    names: BTreeMap<PathBuf, usize>,
    durable_names: BTreeMap<PathBuf, usize>,
    unsynced_names: Vec<NameChange>,
}

#[derive(Default)]
struct Contents {
    cached: Vec<u8>,
    durable: Vec<u8>,
    dirty: BTreeSet<usize>,
}

/// Happens as a whole or not at all.
struct NameChange {
    removed: Option<PathBuf>,
    added: Option<(PathBuf, usize)>,
}

struct Handle {
    disk: SimulatedDisk,
    path: PathBuf,
    file: usize,
    sync_failed: AtomicBool,
}

impl SimulatedDisk {
    pub fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock()
    }

    /// Loses each unsynced sector, length and name unless `survives` says otherwise.
    pub fn cut_power(&self, mut survives: impl FnMut() -> bool) {
        let state = &mut *self.state();
        for change in state.unsynced_names.drain(..).filter(|_| survives()) {
            change.apply(&mut state.durable_names);
        }
        state.names = state.durable_names.clone();
        for contents in &mut state.files {
            if survives() {
                contents.durable.resize(contents.cached.len(), 0);
            }
            contents.persist(&mut survives);
            contents.cached = contents.durable.clone();
        }
        state.fault = None;
    }

    pub fn files_in(&self, dir: &str) -> Vec<PathBuf> {
        self.state().names.keys().filter(|path| path.starts_with(dir)).cloned().collect()
    }

    pub fn flip_bit(&self, path: &Path, offset: usize) {
        let state = &mut *self.state();
        let contents = &mut state.files[state.names[path]];
        contents.cached[offset] ^= 1;
        contents.durable[offset] ^= 1;
    }

    fn reach(&self, path: &Path) -> io::Result<MutexGuard<'_, State>> {
        let state = self.state();
        let halted = state.fault.is_some_and(|(step, fault)| fault == Fault::Halt && state.steps > step);
        if halted || state.broken.as_ref().is_some_and(|broken| path.starts_with(broken)) {
            return Err(io::Error::other("the disk is gone"));
        }
        Ok(state)
    }

    fn step(&self, path: &Path, needs_space: bool) -> io::Result<MutexGuard<'_, State>> {
        let mut state = self.reach(path)?;
        state.steps += 1;
        match state.fault {
            Some((step, Fault::Halt | Fault::Io)) if state.steps == step + 1 => Err(io::Error::other("injected")),
            Some((step, Fault::NoSpace)) if state.steps > step && needs_space => Err(io::ErrorKind::StorageFull.into()),
            _ => Ok(state),
        }
    }
}

impl State {
    pub fn used(&self) -> u64 {
        self.names.values().map(|&file| self.files[file].cached.len() as u64).sum()
    }

    fn find(&self, path: &Path) -> io::Result<usize> {
        Ok(*self.names.get(path).ok_or(io::ErrorKind::NotFound)?)
    }

    fn change_name(&mut self, removed: Option<&Path>, added: Option<(&Path, usize)>) {
        let change = NameChange { removed: removed.map(Into::into), added: added.map(|(to, file)| (to.into(), file)) };
        change.apply(&mut self.names);
        self.unsynced_names.push(change);
    }
}

impl NameChange {
    fn apply(&self, names: &mut BTreeMap<PathBuf, usize>) {
        self.removed.as_ref().map(|path| names.remove(path));
        names.extend(self.added.clone());
    }

    fn is_in(&self, dir: &Path) -> bool {
        self.added.as_ref().map(|(path, _)| path).or(self.removed.as_ref()).unwrap().parent() == Some(dir)
    }
}

impl Contents {
    fn persist(&mut self, mut chosen: impl FnMut() -> bool) {
        let length = self.cached.len().min(self.durable.len());
        for sector in std::mem::take(&mut self.dirty).into_iter().filter(|_| chosen()) {
            let range = (sector * SECTOR).min(length)..((sector + 1) * SECTOR).min(length);
            self.durable[range.clone()].copy_from_slice(&self.cached[range]);
        }
    }
}

impl Disk for SimulatedDisk {
    fn open(&self, path: &Path, mode: Open) -> io::Result<Box<dyn DiskFile>> {
        let file = if mode == Open::Create {
            let mut state = self.step(path, true)?;
            let file = state.files.len();
            state.files.push(Contents::default());
            state.change_name(None, Some((path, file)));
            file
        } else {
            self.reach(path)?.find(path)?
        };
        Ok(Box::new(Handle { disk: self.clone(), path: path.into(), file, sync_failed: false.into() }))
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        let mut state = self.step(from, true)?;
        let file = state.find(from)?;
        state.change_name(Some(from), Some((to, file)));
        Ok(())
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        let mut state = self.step(path, false)?;
        state.find(path).map(|_| state.change_name(Some(path), None))
    }

    fn list(&self, dir: &Path) -> io::Result<Vec<String>> {
        let state = self.reach(dir)?;
        let inside = state.names.keys().filter(|path| path.parent() == Some(dir));
        Ok(inside.map(|path| path.file_name().unwrap().to_str().unwrap().into()).collect())
    }

    fn create_dir(&self, dir: &Path) -> io::Result<()> {
        self.reach(dir).map(drop)
    }

    fn sync_dir(&self, dir: &Path) -> io::Result<()> {
        let state = &mut *self.step(dir, false)?;
        for change in state.unsynced_names.extract_if(.., |change| change.is_in(dir)) {
            change.apply(&mut state.durable_names);
        }
        Ok(())
    }

    fn lock_dir(&self, _: &Path) -> io::Result<Box<dyn Send + Sync>> {
        Ok(Box::new(()))
    }

    fn space(&self, dir: &Path) -> io::Result<Space> {
        let state = self.reach(dir)?;
        let capacity = state.capacity.unwrap_or(1 << 40);
        Ok(Space { capacity, available: capacity.saturating_sub(state.used()), device: 0 })
    }
}

impl DiskFile for Handle {
    fn read_at(&self, bytes: &mut [u8], offset: u64) -> io::Result<()> {
        let state = self.disk.reach(&self.path)?;
        let stored = state.files[self.file].cached.get(offset as usize..offset as usize + bytes.len());
        bytes.copy_from_slice(stored.ok_or(io::ErrorKind::UnexpectedEof)?);
        Ok(())
    }

    fn write_at(&self, bytes: &[u8], offset: u64) -> io::Result<()> {
        let (start, end) = (offset as usize, offset as usize + bytes.len());
        let grows = end as u64 > self.length()?;
        let mut state = self.disk.step(&self.path, grows)?;
        let contents = &mut state.files[self.file];
        contents.cached.extend_from_slice(&vec![0; end.saturating_sub(contents.cached.len())]);
        contents.cached[start..end].copy_from_slice(bytes);
        contents.dirty.extend(start / SECTOR..end.div_ceil(SECTOR));
        Ok(())
    }

    fn length(&self) -> io::Result<u64> {
        Ok(self.disk.reach(&self.path)?.files[self.file].cached.len() as u64)
    }

    fn truncate(&self, length: u64) -> io::Result<()> {
        self.disk.step(&self.path, false)?.files[self.file].cached.truncate(length as usize);
        Ok(())
    }

    fn sync(&self) -> io::Result<()> {
        assert!(!self.sync_failed.load(Ordering::Relaxed), "{} was synced after a failed sync", self.path.display());
        let outcome = self.disk.step(&self.path, false).map(drop);
        let mut state = self.disk.state();
        state.file_syncs += 1;
        if outcome.is_err() {
            self.sync_failed.store(true, Ordering::Relaxed);
            if state.fault.is_some_and(|(_, fault)| fault == Fault::Io) {
                state.files[self.file].dirty.clear();
            }
            return outcome;
        }
        let Contents { cached, durable, .. } = &mut state.files[self.file];
        durable.truncate(cached.len());
        durable.extend_from_slice(&vec![0; cached.len() - durable.len()]);
        state.files[self.file].persist(|| true);
        Ok(())
    }

    fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        None
    }
}
