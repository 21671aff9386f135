//! Which replicas the node has, where they lie, and what the namenode has yet to hear.
//!
//! Holds durable replicas only. Does no I/O, so heartbeats can read it while every disk is stuck.

use std::collections::{BTreeMap, BTreeSet};

use wire::namenode::{Block, Mark, REPORT_PAGE, Replica, Report, ReportPage};
use wire::{BlockId, random_bytes};

use super::pack::Slot;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Entry {
    pub block: Block,
    pub volume: u16,
    /// Tells apart the replicas of one block that this node has had. It is part of their files' names.
    pub serial: u64,
    /// Set if the replica shares a pack with others.
    pub slot: Option<Slot>,
    pub damaged: bool,
}

impl Entry {
    pub fn holds(&self, block: Block) -> bool {
        self.block.covers(&block)
    }

    /// Whether both describe the same bytes in the same place.
    pub fn is_same(&self, other: &Self) -> bool {
        (self.block, self.serial, self.slot) == (other.block, other.serial, other.slot)
    }

    fn replica(&self) -> Replica {
        Replica { block: self.block, damaged: self.damaged }
    }
}

pub struct Index {
    entries: BTreeMap<BlockId, Entry>,
    mark: Mark,
    unreported: BTreeSet<BlockId>,
    totals: Totals,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Totals {
    pub replicas: u64,
    pub damaged: u64,
    pub bytes: u64,
}

impl Index {
    pub fn new() -> Self {
        let mark = Mark { boot: u64::from_le_bytes(random_bytes()), changes: 0 };
        Self { entries: BTreeMap::new(), mark, unreported: BTreeSet::new(), totals: Totals::default() }
    }

    pub fn get(&self, block: BlockId) -> Option<Entry> {
        self.entries.get(&block).copied()
    }

    /// The present state of `entry`, unless it has been replaced, moved or removed.
    pub fn current(&self, entry: &Entry) -> Option<Entry> {
        self.get(entry.block.id).filter(|current| current.is_same(entry))
    }

    pub fn from(&self, first: BlockId) -> impl Iterator<Item = &Entry> {
        self.entries.range(first..).map(|(_, entry)| entry)
    }

    pub fn mark(&self) -> Mark {
        self.mark
    }

    pub fn totals(&self) -> Totals {
        self.totals
    }

    /// Returns the entry that this one replaces.
    pub fn insert(&mut self, entry: Entry) -> Option<Entry> {
        let replaced = self.remove(entry.block.id);
        self.totals.replicas += 1;
        self.totals.damaged += u64::from(entry.damaged);
        self.totals.bytes += entry.block.length;
        self.entries.insert(entry.block.id, entry);
        replaced
    }

    pub fn remove(&mut self, block: BlockId) -> Option<Entry> {
        self.touch(block);
        let entry = self.entries.remove(&block)?;
        self.totals.replicas -= 1;
        self.totals.damaged -= u64::from(entry.damaged);
        self.totals.bytes -= entry.block.length;
        Some(entry)
    }

    /// Points an entry at the new place of its record, unless it has changed. The namenode need not know.
    pub fn relocate(&mut self, entry: &Entry, slot: Slot) -> bool {
        let current = self.entries.get_mut(&entry.block.id).filter(|current| current.is_same(entry));
        current.map(|current| current.slot = Some(slot)).is_some()
    }

    /// Has the next report say how the block stands, changed or not.
    pub fn touch(&mut self, block: BlockId) {
        self.mark.changes += 1;
        self.unreported.insert(block);
    }

    /// Forgets the changes that a full report is about to cover.
    pub fn start_full_report(&mut self) {
        self.unreported.clear();
    }

    /// The changes since the last report, and the page of a full report that starts at `page`.
    pub fn report(&mut self, page: Option<BlockId>) -> Report {
        let mut report = Report { mark: self.mark, page: page.map(|first| self.page(first)), ..Report::default() };
        for block in std::mem::take(&mut self.unreported) {
            match self.get(block) {
                Some(entry) => report.changed.push(entry.replica()),
                None => report.gone.push(block),
            }
        }
        report
    }

    /// Whether enough has changed to fill a report.
    pub fn has_backlog(&self) -> bool {
        self.unreported.len() >= REPORT_PAGE
    }

    fn page(&self, first: BlockId) -> ReportPage {
        let replicas: Vec<_> = self.from(first).take(REPORT_PAGE).map(Entry::replica).collect();
        let last = replicas.get(REPORT_PAGE - 1).map_or(BlockId(u64::MAX), |replica| replica.block.id);
        ReportPage { range: first..=last, replicas }
    }
}
