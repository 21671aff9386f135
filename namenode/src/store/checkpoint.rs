//! The namespace in sled, brought up to date by writing only the pages that have changed.
//!
//! Pages go under fresh keys, and a manifest that holds their hashes replaces the old one last. sled's flush is
//! not an fsync, so after a power cut it may hold anything or not open: whatever does not verify is thrown away,
//! and the namenode starts from its backup and log.

use std::collections::BTreeMap;
use std::fs;
use std::io;
use std::path::PathBuf;
use std::sync::{Arc, Weak};

use serde::{Deserialize, Serialize};

use super::{FORMAT_VERSION, check_version, damaged, frame};
use crate::namespace::{Image, Loader, Namespace, Part, PartKey};
use crate::raft::Position;

const MANIFEST: &[u8] = b"manifest";
/// Pages are read once, at start-up, so a cache would only cost memory. Even so sled keeps a leaf for each of its
/// 256 shards, which is why it is open only while in use.
const CACHE_BYTES: u64 = 1 << 20;

#[derive(Deserialize, Serialize)]
struct Manifest {
    version: u32,
    position: Position,
    parts: Vec<(PartKey, Stored)>,
}

#[derive(Clone, Copy, Deserialize, Serialize)]
struct Stored {
    serial: u64,
    hash: [u8; 16],
}

fn hash(bytes: &[u8]) -> [u8; 16] {
    *blake3::hash(bytes).as_bytes().first_chunk().expect("a hash has 32 bytes")
}

pub struct Checkpoints {
    dir: PathBuf,
    /// What sled holds, with the page in memory that it was made from. Empty if sled is not to be trusted.
    stored: BTreeMap<PartKey, (Stored, Weak<dyn Part>)>,
    last_serial: u64,
}

impl Checkpoints {
    /// Returns the checkpoint too, if there is one and it is whole.
    pub fn open(dir: PathBuf) -> (Self, Option<(Position, Namespace)>) {
        let mut checkpoints = Self { dir, stored: BTreeMap::new(), last_serial: 0 };
        if !checkpoints.dir.exists() {
            return (checkpoints, None);
        }
        // sled answers some damage to its files with a panic.
        let attempt = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| checkpoints.load()));
        match attempt.unwrap_or_else(|_| Err(damaged("sled panicked"))) {
            Ok(loaded) => (checkpoints, Some(loaded)),
            Err(error) => {
                tracing::warn!(%error, "the checkpoint does not open; rebuilding from the backup and the log");
                checkpoints.stored.clear();
                (checkpoints, None)
            }
        }
    }

    fn connect(&self) -> io::Result<sled::Db> {
        // sled's threads let go of its lock a moment after it is dropped.
        if let Ok(file) = fs::File::open(self.dir.join("db")) {
            file.lock()?;
        }
        Ok(sled::Config::new().path(&self.dir).cache_capacity(CACHE_BYTES).flush_every_ms(None).open()?)
    }

    fn load(&mut self) -> io::Result<(Position, Namespace)> {
        let db = self.connect()?;
        let fetch = |key: &[u8]| db.get(key)?.ok_or_else(|| damaged("a part is missing"));
        let manifest: Manifest = frame::read(&mut &*fetch(MANIFEST)?)?;
        check_version(manifest.version)?;
        let mut loader = Loader::default();
        for (key, stored) in &manifest.parts {
            let bytes = fetch(&stored.serial.to_be_bytes())?;
            if hash(&bytes) != stored.hash {
                return Err(damaged("a part does not match its hash"));
            }
            loader.add(*key, &bytes).map_err(damaged)?;
            self.last_serial = self.last_serial.max(stored.serial);
        }
        let namespace = loader.finish();
        let in_memory = namespace.image().into_iter().map(|(_, part)| Arc::downgrade(&part));
        self.stored =
            manifest.parts.into_iter().zip(in_memory).map(|((key, stored), part)| (key, (stored, part))).collect();
        // A checkpoint that was cut short left these.
        for key in db.range((self.last_serial + 1).to_be_bytes()..u64::MAX.to_be_bytes()).keys() {
            let key = key?;
            if key != MANIFEST {
                db.remove(key)?;
            }
        }
        Ok((manifest.position, namespace))
    }

    /// After a failure, the next call starts over with an empty store.
    pub fn write(&mut self, position: Position, image: Image) -> io::Result<()> {
        let mut replaced = std::mem::take(&mut self.stored);
        if replaced.is_empty() && self.dir.try_exists()? {
            fs::remove_dir_all(&self.dir)?;
        }
        let (db, mut written) = (self.connect()?, BTreeMap::new());
        let mut obsolete = Vec::new();
        for (key, part) in image {
            let source = Arc::downgrade(&part);
            let stored = match replaced.remove(&key) {
                Some((stored, from)) if from.ptr_eq(&source) => stored,
                older => {
                    obsolete.extend(older.map(|(stored, _)| stored));
                    self.put(&db, part.encode())?
                }
            };
            written.insert(key, (stored, source));
        }
        let parts = written.iter().map(|(key, (stored, _))| (*key, *stored)).collect();
        let mut manifest = Vec::new();
        frame::write(&mut manifest, &Manifest { version: FORMAT_VERSION, position, parts })?;
        db.insert(MANIFEST, manifest)?;
        for stored in obsolete.into_iter().chain(replaced.into_values().map(|(stored, _)| stored)) {
            db.remove(stored.serial.to_be_bytes())?;
        }
        db.flush()?;
        self.stored = written;
        Ok(())
    }

    fn put(&mut self, db: &sled::Db, bytes: Vec<u8>) -> io::Result<Stored> {
        self.last_serial += 1;
        let stored = Stored { serial: self.last_serial, hash: hash(&bytes) };
        db.insert(stored.serial.to_be_bytes(), bytes)?;
        Ok(stored)
    }
}
