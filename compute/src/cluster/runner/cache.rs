//! A node's copies of shipped files, binaries and unpacked archives, keyed by content.
//!
//! Content is checked against its hash before anything uses it, so one job cannot plant files in another.

use std::collections::HashMap;
use std::fs::File;
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Result, ensure};
use client::Client;
use parking_lot::Mutex;
use tokio::sync::OnceCell;

use crate::cluster::process::keeper::remove_tree;
use crate::cluster::protocol::jobs::{Content, Source};
use crate::shipping::{Archive, Parcel};

/// Past either of these, the entries that no job is using go, oldest first.
const MAX_BYTES: u64 = 10 << 30;
const MAX_ENTRIES: usize = 1000;

/// With the user, since knowing a file's hash is not leave to read it.
type Key = (String, [u8; 32], Option<Archive>);

pub struct Cache {
    directory: PathBuf,
    entries: Mutex<HashMap<Key, (Instant, Arc<Cached>)>>,
}

/// A file or tree that stays on disk for as long as it is held.
pub struct Cached {
    path: PathBuf,
    /// Set once the content is in place.
    bytes: OnceCell<u64>,
}

impl Cached {
    pub fn path(&self) -> &Path {
        &self.path
    }
}

impl Cache {
    pub fn new(directory: PathBuf) -> Self {
        Self { directory, entries: Mutex::default() }
    }

    /// Fetches the content as `user`, for whom `client` acts, unless it is here already.
    pub async fn get(&self, user: &str, content: &Content, client: &Client) -> Result<Arc<Cached>> {
        let entry = {
            let mut entries = self.entries.lock();
            let (used, entry) = entries.entry((user.to_owned(), content.hash, content.archive)).or_insert_with(|| {
                let path = self.directory.join(format!("{:016x}", fastrand::u64(..)));
                (Instant::now(), Arc::new(Cached { path, bytes: OnceCell::new() }))
            });
            *used = Instant::now();
            entry.clone()
        };
        entry.bytes.get_or_try_init(|| self.fetch(content, client, entry.path.clone())).await?;
        self.evict();
        Ok(entry)
    }

    async fn fetch(&self, content: &Content, client: &Client, target: PathBuf) -> Result<u64> {
        let mut file = tempfile::tempfile_in(&self.directory)?;
        match &content.source {
            Source::Inline(bytes) => file.write_all(bytes)?,
            Source::Stored(path) => {
                let mut reader = client.open(path).await?;
                while let Some(chunk) = reader.next_chunk().await? {
                    file = tokio::task::spawn_blocking(move || file.write_all(&chunk).map(|()| file)).await??;
                }
            }
        }
        let Content { hash, archive, .. } = *content;
        tokio::task::spawn_blocking(move || install(file, hash, archive, &target)).await?
    }

    fn evict(&self) {
        let mut entries = self.entries.lock();
        let size = |entry: &Cached| entry.bytes.get().copied().unwrap_or(0);
        while entries.len() > MAX_ENTRIES || entries.values().map(|(_, entry)| size(entry)).sum::<u64>() > MAX_BYTES {
            let unused = entries.iter().filter(|(_, (_, entry))| Arc::strong_count(entry) == 1);
            let Some(oldest) = unused.min_by_key(|(_, (used, _))| *used).map(|(key, _)| key.clone()) else { return };
            let entry = entries.remove(&oldest).expect("it was just found").1;
            tokio::task::spawn_blocking(move || remove(&entry.path));
        }
    }
}

/// Returns the size on disk.
fn install(mut file: File, hash: [u8; 32], archive: Option<Archive>, target: &Path) -> Result<u64> {
    file.rewind()?;
    let genuine = blake3::Hasher::new().update_reader(&file)?.finalize() == hash;
    ensure!(genuine, "it has changed since the job was submitted; submit the job again");
    file.rewind()?;
    // A job that ended while this ran for it may have put the same content in place, or be about to.
    let draft = target.with_extension(format!("{:016x}", fastrand::u64(..)));
    let placed = Parcel { file, archive }.unpack(&draft).and_then(|()| match std::fs::rename(&draft, target) {
        Err(_) if target.exists() => Ok(()),
        renamed => Ok(renamed?),
    });
    remove(&draft);
    placed?;
    let files = walkdir::WalkDir::new(target).into_iter().filter_map(|entry| entry.ok()?.metadata().ok());
    Ok(files.map(|metadata| metadata.len()).sum())
}

fn remove(path: &Path) {
    if std::fs::remove_file(path).is_err() {
        remove_tree(path);
    }
}
