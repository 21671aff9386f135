//! Files shared by small replicas, so that these cost neither a file nor an fsync each.
//!
//! Records are only ever appended, several to an fsync. A pack whose write or
//! fsync failed is never appended to or synced again. A pack is removed with its last live record.

use std::collections::BTreeMap;
use std::io;

use bytes::Bytes;
use parking_lot::Mutex;

use super::directory::Directory;
use super::format::{DELETED_TAG, Record, live_records};
use super::names::Name;
use crate::disk::{DiskFile, Open};

/// Small enough to read whole, at start and for compaction.
const FULL_PACK: u64 = 16 << 20;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Slot {
    pub pack: u32,
    pub position: u32,
}

pub struct Packs {
    dir: Directory,
    /// Held for the whole of an append, and taken before `packs`.
    tail: Mutex<Tail>,
    packs: Mutex<BTreeMap<u32, Occupancy>>,
}

#[derive(Default)]
struct Tail {
    /// The highest number of any pack.
    number: u32,
    /// That pack, if it may be appended to.
    file: Option<Box<dyn DiskFile>>,
    size: u64,
}

#[derive(Default)]
struct Occupancy {
    size: u64,
    live: u64,
    /// Whether it has a live record that is too damaged to find, which no compaction will move.
    stuck: bool,
}

impl Packs {
    pub fn new(dir: Directory) -> Self {
        Self { dir, tail: Mutex::default(), packs: Mutex::default() }
    }

    /// Takes on a pack found at start, and returns its records.
    pub fn load(&self, number: u32) -> io::Result<Vec<(Slot, Record)>> {
        let mut tail = self.tail.lock();
        tail.number = tail.number.max(number);
        // A process that was killed may have left records that are readable but not yet durable.
        let file = self.dir.open(Name::Pack(number), Open::Read)?;
        file.sync()?;
        let records = self.records(number)?;
        self.packs.lock().insert(number, Occupancy { size: file.length()?, live: total_size(&records), stuck: false });
        Ok(records)
    }

    /// The records to move out of a sparse pack.
    pub fn survivors(&self, pack: u32) -> io::Result<Vec<(Slot, Record)>> {
        let records = self.records(pack)?;
        self.packs.lock().entry(pack).and_modify(|own| own.stuck = total_size(&records) < own.live);
        Ok(records)
    }

    fn records(&self, pack: u32) -> io::Result<Vec<(Slot, Record)>> {
        let records = live_records(self.dir.open(Name::Pack(pack), Open::Read)?.read_all()?.into());
        Ok(records.map(|(position, record)| (Slot { pack, position: position as u32 }, record)).collect())
    }

    pub fn read(&self, slot: Slot, length: u64) -> io::Result<Record> {
        let mut bytes = vec![0; Record::size(length) as usize];
        self.dir.open(Name::Pack(slot.pack), Open::Read)?.read_at(&mut bytes, slot.position.into())?;
        Ok(Record::decode(&Bytes::from(bytes), slot.position.into()).ok_or(io::ErrorKind::InvalidData)?)
    }

    /// Returns where each record went, once all are durable.
    pub fn append(&self, records: &[Record]) -> io::Result<Vec<Slot>> {
        let tail = &mut *self.tail.lock();
        let file = match tail.file.take().filter(|_| tail.size < FULL_PACK) {
            Some(file) => file,
            None => self.start_pack(tail)?,
        };
        let (mut bytes, mut slots) = (Vec::new(), Vec::new());
        for record in records {
            let position = tail.size + bytes.len() as u64;
            record.encode(position, &mut bytes);
            slots.push(Slot { pack: tail.number, position: position as u32 });
        }
        if let Err(error) = file.write_at(&bytes, tail.size).and_then(|()| file.sync()) {
            // The cache may go on showing records that the disk never took, and a restart would believe it.
            file.truncate(tail.size).ok();
            return Err(error);
        }
        let added = bytes.len() as u64;
        (tail.file, tail.size) = (Some(file), tail.size + added);
        self.packs.lock().entry(tail.number).and_modify(|own| (own.size, own.live) = (tail.size, own.live + added));
        Ok(slots)
    }

    fn start_pack(&self, tail: &mut Tail) -> io::Result<Box<dyn DiskFile>> {
        (tail.number, tail.size) = (tail.number + 1, 0);
        self.packs.lock().insert(tail.number, Occupancy::default());
        let file = self.dir.open(Name::Pack(tail.number), Open::Create)?;
        self.dir.sync().map(|()| file)
    }

    /// Deletes a record. A power cut may bring it back, to be reported and deleted again.
    pub fn release(&self, slot: Slot, length: u64) {
        let file = self.dir.open(Name::Pack(slot.pack), Open::Write);
        if let Err(error) = file.and_then(|file| file.write_at(&DELETED_TAG, slot.position.into())) {
            tracing::warn!(%error, pack = slot.pack, "could not mark a record as deleted");
        }
        self.vacate(slot.pack, length);
    }

    /// Stops counting a record as live.
    pub fn vacate(&self, pack: u32, length: u64) {
        self.packs.lock().entry(pack).and_modify(|occupancy| occupancy.live -= Record::size(length));
    }

    pub fn remove_empty(&self) {
        for pack in self.seal(|occupancy| occupancy.live == 0) {
            self.packs.lock().remove(&pack);
            self.dir.remove(Name::Pack(pack));
        }
    }

    /// The packs that are mostly deleted records, and worth compacting.
    pub fn sparse(&self) -> Vec<u32> {
        self.seal(|occupancy| !occupancy.stuck && (1..occupancy.size / 2).contains(&occupancy.live))
    }

    /// The packs that `chosen` picks, to which nothing will be appended from now on.
    fn seal(&self, chosen: impl Fn(&Occupancy) -> bool) -> Vec<u32> {
        let mut tail = self.tail.lock();
        let packs: Vec<u32> = self.packs.lock().iter().filter(|(_, own)| chosen(own)).map(|(&pack, _)| pack).collect();
        if packs.contains(&tail.number) {
            tail.file = None;
        }
        packs
    }
}

fn total_size(records: &[(Slot, Record)]) -> u64 {
    records.iter().map(|(_, record)| Record::size(record.block.length)).sum()
}
