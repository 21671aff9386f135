//! The store's background work: erasing, compacting, marking damage, and noticing lost files.
//!
//! A replica that cannot be read is only marked as damaged, and the mark is lifted if it reads well again.

use std::collections::HashSet;
use std::io;

use wire::BlockId;

use super::format::Record;
use super::names::Name;
use super::pack::Slot;
use super::{Entry, Store};
use crate::disk::Open;

/// How many entries are copied out of the index under one lock.
const SLICE: usize = 4096;

impl Store {
    /// Frees the space of deleted replicas.
    pub fn erase_deleted(&self) {
        let deleted = std::mem::take(&mut *self.deleted.lock());
        deleted.iter().for_each(|entry| self.volume(entry.volume).erase(entry));
        self.volumes.iter().for_each(|volume| volume.packs.remove_empty());
    }

    /// Moves the live records out of packs that are mostly deleted ones.
    pub fn compact(&self) {
        for (number, volume) in (0..).zip(&self.volumes).filter(|(_, volume)| !volume.failed_lately()) {
            for pack in volume.packs.sparse() {
                if let Err(error) = self.compact_pack(number, pack) {
                    volume.note_failure();
                    tracing::warn!(error = %volume.explain(&error), pack, "could not compact a pack");
                    break;
                }
                volume.packs.remove_empty();
            }
        }
    }

    /// Copies, syncs, switches, and leaves the old records unmarked: the whole pack goes next.
    fn compact_pack(&self, volume: u16, pack: u32) -> io::Result<()> {
        let packs = &self.volume(volume).packs;
        let indexed = |(slot, record): (Slot, Record)| {
            let entry = self.index().get(record.block.id)?;
            (entry.volume == volume && entry.slot == Some(slot)).then_some((entry, record))
        };
        let (entries, records): (Vec<_>, Vec<_>) = packs.survivors(pack)?.into_iter().filter_map(indexed).unzip();
        if records.is_empty() {
            return Ok(());
        }
        for (old, slot) in entries.into_iter().zip(packs.append(&records)?) {
            let moved = self.index().relocate(&old, slot);
            match moved {
                true => packs.vacate(pack, old.block.length),
                false => packs.release(slot, old.block.length),
            }
        }
        Ok(())
    }

    /// Records what verifying found, unless the replica has changed meanwhile. Returns whether that is news.
    pub fn set_health(&self, entry: &Entry, intact: bool) -> bool {
        let changed = self.set_damaged(entry, !intact);
        if changed {
            self.remember_damage(entry, !intact);
        }
        changed
    }

    /// Without the marker, a restart would offer the replica as good until it was next read.
    fn remember_damage(&self, entry: &Entry, damaged: bool) {
        let dir = &self.volume(entry.volume).dir;
        let is_wanted = || self.index().get(entry.block.id).is_some_and(|now| now.serial == entry.serial);
        if damaged && let Err(error) = dir.open(Name::damaged(entry), Open::Create).and_then(|_| dir.sync()) {
            tracing::warn!(%error, block = %entry.block.id, "could not record that a replica is damaged");
        }
        if !damaged || !is_wanted() {
            dir.remove(Name::damaged(entry));
        }
    }

    fn set_damaged(&self, entry: &Entry, damaged: bool) -> bool {
        let mut index = self.index();
        let changed = index.current(entry).is_some_and(|current| current.damaged != damaged);
        if changed {
            tracing::warn!(block = %entry.block.id, damaged, "a replica's health changed");
            index.insert(Entry { damaged, ..*entry });
        }
        changed
    }

    /// Marks the replicas whose files have vanished, and makes an emptied directory usable again.
    pub fn rescan(&self) {
        // Until the node has joined, stamping could undo the join.
        let Some(cluster) = self.cluster() else { return };
        for (number, volume) in (0..).zip(&self.volumes) {
            let listing = self.stamp(volume, Some(cluster)).and_then(|()| {
                let dir = &volume.dir;
                dir.disk.create_dir(&dir.path).and_then(|()| dir.list()).map_err(|error| volume.explain(&error))
            });
            if let Err(error) = &listing {
                volume.note_failure();
                tracing::warn!(%error, "could not rescan a data directory");
            }
            self.mark_lost(number, &listing.unwrap_or_default().into_iter().collect());
        }
    }

    fn mark_lost(&self, number: u16, present: &HashSet<Name>) {
        let is_listed = |entry: &Entry| present.contains(&Name::data(entry)) && present.contains(&Name::hashes(entry));
        for entry in self.entries().filter(|entry| entry.volume == number && !entry.damaged && !is_listed(entry)) {
            // It may only be newer than the listing.
            if self.open_entry(entry).is_err() {
                self.set_damaged(&entry, true);
            }
        }
    }

    /// The replicas in order of id, without holding the index for long.
    pub fn entries(&self) -> impl Iterator<Item = Entry> {
        let mut next = Some(BlockId(0));
        let slices = std::iter::from_fn(move || {
            let slice: Vec<Entry> = self.index().from(next?).take(SLICE).copied().collect();
            next = slice.last().and_then(|last| last.block.id.0.checked_add(1)).map(BlockId);
            Some(slice)
        });
        slices.flatten()
    }
}
