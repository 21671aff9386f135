//! What the cluster has acknowledged, and so must give back.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use fastrand::Rng;
use wire::FilePath;

/// The file starts with these bytes for as long as the promise stands.
#[derive(Clone)]
pub struct Promise {
    pub file: FilePath,
    pub bytes: Arc<[u8]>,
    /// Nothing follows them.
    closed: bool,
    /// Stays while the file only grows.
    serial: u64,
}

impl Promise {
    pub fn check(&self, found: &[u8]) -> Result<(), String> {
        let Self { file, bytes, .. } = self;
        if found.starts_with(bytes) && !(self.closed && found.len() > bytes.len()) {
            return Ok(());
        }
        let same = found.iter().zip(bytes.iter()).take_while(|(a, b)| a == b).count();
        Err(format!("{file} has {} bytes, of which {same} match the {} acknowledged", found.len(), bytes.len()))
    }
}

#[derive(Default)]
pub struct Ledger {
    promises: Mutex<BTreeMap<FilePath, Promise>>,
    serials: AtomicU64,
}

impl Ledger {
    pub fn promise(&self, file: &FilePath, bytes: &[u8], closed: bool) {
        let mut promises = self.promises.lock().unwrap();
        let serial = promises.get(file).map_or_else(|| self.serials.fetch_add(1, Ordering::Relaxed), |old| old.serial);
        promises.insert(file.clone(), Promise { file: file.clone(), bytes: bytes.into(), closed, serial });
    }

    /// Call it before moving, deleting, replacing or shortening the file.
    pub fn withdraw(&self, file: &FilePath) -> Option<Promise> {
        self.promises.lock().unwrap().remove(file)
    }

    pub fn stands(&self, promise: &Promise) -> bool {
        self.promises.lock().unwrap().get(&promise.file).is_some_and(|now| now.serial == promise.serial)
    }

    pub fn any(&self, rng: &mut Rng) -> Option<Promise> {
        rng.choice(self.promises.lock().unwrap().values()).cloned()
    }

    pub fn all(&self) -> Vec<Promise> {
        self.promises.lock().unwrap().values().cloned().collect()
    }
}
