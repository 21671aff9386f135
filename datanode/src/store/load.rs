//! Opens the data directories and rebuilds the index from whatever a crash left in them.
//!
//! Removes only temporary files, and replicas of which a better one is here. Anything doubtful is reported as
//! damaged, for the namenode to decide on.

use std::collections::{HashMap, HashSet};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use wire::namenode::Block;
use wire::{BlockId, Error, Generation, NodeId, Result};

use super::index::{Entry, Index};
use super::names::Name;
use super::volume::{Owner, Volume, unusable};
use crate::disk::Disk;

pub struct Loaded {
    pub volumes: Vec<Volume>,
    pub owner: Owner,
    pub index: Index,
    pub last_serial: u64,
}

/// Goes on without a directory whose disk fails, as long as another works.
pub fn load(disk: &Arc<dyn Disk>, roots: &[PathBuf]) -> Result<Loaded> {
    let (mut volumes, mut entries, mut owner) = (Vec::new(), Vec::new(), None);
    let mut failure = Error::Invalid("a datanode needs at least one data directory".into());
    for root in roots {
        match load_volume(disk, root, volumes.len() as u16, &mut owner) {
            Ok((volume, found)) => {
                volumes.push(volume);
                entries.extend(found);
            }
            Err(error @ Error::Io(_)) => {
                tracing::error!(%error, "leaving out a data directory");
                failure = error;
            }
            Err(error) => return Err(error),
        }
    }
    if volumes.is_empty() {
        return Err(failure);
    }
    let last_serial = entries.iter().map(|entry| entry.serial).max().unwrap_or(0);
    let owner = owner.unwrap_or_else(|| Owner { node: NodeId::random(), cluster: None });
    Ok(Loaded { index: keep_best(entries, &volumes), volumes, owner, last_serial })
}

fn load_volume(
    disk: &Arc<dyn Disk>,
    root: &Path,
    number: u16,
    owner: &mut Option<Owner>,
) -> Result<(Volume, Vec<Entry>)> {
    let refuse = |problem: String| Error::Invalid(format!("data directory {} {problem}", root.display()));
    let volume = Volume::open(disk.clone(), root).map_err(|error| match error.kind() {
        io::ErrorKind::WouldBlock => refuse("is in use; stop the other datanode or choose another directory".into()),
        _ => unusable(root, &error),
    })?;
    let names = volume.dir.list().map_err(|error| volume.explain(&error))?;
    match (volume.owner()?, *owner) {
        (Some(own), Some(others)) if own.node != others.node => {
            let (own, others) = (own.node, others.node);
            return Err(refuse(format!("belongs to datanode {own}, the others to {others}; run it as its own node")));
        }
        (Some(own), others) => {
            *owner = Some(Owner { cluster: own.cluster.or(others.and_then(|others| others.cluster)), ..own });
        }
        // Blocks of an unknown cluster would all be deleted as strays by this one.
        (None, _) if names.iter().any(|name| !matches!(name, Name::Temporary(_))) => {
            return Err(refuse("has blocks but no datanode.toml; restore that file, or empty the directory".into()));
        }
        (None, _) => {}
    }
    let entries = scan(&volume, number, names).map_err(|error| volume.explain(&error))?;
    Ok((volume, entries))
}

fn scan(volume: &Volume, number: u16, names: Vec<Name>) -> io::Result<Vec<Entry>> {
    // A process that was killed may have left names that are visible but not yet durable.
    volume.dir.sync()?;
    let entry = |block, serial, slot, damaged| Entry { block, volume: number, serial, slot, damaged };
    let present: HashSet<Name> = names.iter().copied().collect();
    let mut files: HashMap<(BlockId, u64), Entry> = HashMap::new();
    let mut entries = Vec::new();
    for &name in &names {
        match name {
            Name::Temporary(_) => volume.dir.remove(name),
            Name::Hashes { block: id, serial, generation, length } => {
                let lost = !present.contains(&Name::Data { block: id, serial });
                let found = entry(Block { id, generation, length }, serial, None, lost);
                let kept = files.entry((id, serial)).or_insert(found);
                if *kept != found {
                    let older = if rank(kept) < rank(&found) { std::mem::replace(kept, found) } else { found };
                    volume.dir.remove(Name::hashes(&older));
                }
            }
            Name::Pack(pack) => match volume.packs.load(pack) {
                Ok(records) => entries.extend(
                    records
                        .iter()
                        .map(|(slot, record)| entry(record.block, record.serial, Some(*slot), !record.is_intact())),
                ),
                Err(error) => tracing::error!(error = %volume.explain(&error), %name, "leaving out a pack"),
            },
            Name::Data { .. } | Name::Damaged { .. } => {}
        }
    }
    for &name in &names {
        if let Name::Data { block: id, serial } = name {
            let unhashed = entry(Block { id, generation: Generation(0), length: 0 }, serial, None, true);
            files.entry((id, serial)).or_insert(unhashed);
        }
    }
    entries.extend(files.into_values());
    apply_markers(volume, present, &mut entries);
    Ok(entries)
}

fn apply_markers(volume: &Volume, mut present: HashSet<Name>, entries: &mut [Entry]) {
    for entry in entries {
        entry.damaged |= present.remove(&Name::damaged(entry));
    }
    present.into_iter().filter(|name| matches!(name, Name::Damaged { .. })).for_each(|name| volume.dir.remove(name));
}

/// A crash between storing a replica and removing the one before leaves both.
fn keep_best(mut entries: Vec<Entry>, volumes: &[Volume]) -> Index {
    entries.sort_unstable_by_key(|entry| (entry.block.id, rank(entry)));
    let mut index = Index::new();
    for entry in entries {
        if let Some(worse) = index.insert(entry) {
            volumes[usize::from(worse.volume)].erase(&worse);
        }
    }
    index
}

/// A record torn by a power cut may be the newest, so being whole comes first.
fn rank(entry: &Entry) -> impl Ord + use<> {
    (!entry.damaged, entry.block.generation, entry.block.length, entry.serial)
}
