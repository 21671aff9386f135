//! Files shared by small replicas, so that these cost neither a file nor an fsync each.
//!
//! Records are only ever appended, and those that arrive during one fsync share the next. A pack whose write or
//! fsync failed is never appended to or synced again. A pack is removed with its last live record.

use std::collections::BTreeMap;
use std::io;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use parking_lot::{Condvar, Mutex, MutexGuard};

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
    state: Mutex<State>,
    batch_written: Condvar,
}

#[derive(Default)]
struct State {
    packs: BTreeMap<u32, Occupancy>,
    last_number: u32,
    /// The pack being appended to, unless a batch has taken it.
    active: Option<Active>,
    writing: bool,
    queue: Batch,
}

#[derive(Default)]
struct Occupancy {
    size: u64,
    live: u64,
    /// Whether a batch is being appended to it.
    busy: bool,
    /// Whether it has a live record that is too damaged to find, which no compaction will move.
    stuck: bool,
}

struct Active {
    number: u32,
    file: Box<dyn DiskFile>,
    size: u64,
}

#[derive(Default)]
struct Batch {
    records: Vec<Record>,
    size: u64,
    /// Where the first record went.
    outcome: Arc<OnceLock<Result<Slot, (io::ErrorKind, String)>>>,
}

impl Packs {
    pub fn new(dir: Directory) -> Self {
        Self { dir, state: Mutex::default(), batch_written: Condvar::new() }
    }

    /// Takes on a pack found at start, and returns its records.
    pub fn load(&self, number: u32) -> io::Result<Vec<(Slot, Record)>> {
        let mut state = self.state.lock();
        state.last_number = state.last_number.max(number);
        // A process that was killed may have left records that are readable but not yet durable.
        let file = self.dir.open(Name::Pack(number), Open::Read)?;
        file.sync()?;
        let records = self.records(number)?;
        let live = total_size(&records);
        state.packs.insert(number, Occupancy { size: file.length()?, live, ..Occupancy::default() });
        Ok(records)
    }

    /// The records to move out of a sparse pack.
    pub fn survivors(&self, pack: u32) -> io::Result<Vec<(Slot, Record)>> {
        let records = self.records(pack)?;
        self.state.lock().packs.entry(pack).and_modify(|own| own.stuck = total_size(&records) < own.live);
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

    /// Returns once the records are durable. They lie one after another from the slot that is returned.
    pub fn append(&self, records: impl IntoIterator<Item = Record>) -> io::Result<Slot> {
        let mut state = self.state.lock();
        let (ahead, outcome) = (state.queue.size as u32, state.queue.outcome.clone());
        for record in records {
            state.queue.size += Record::size(record.block.length);
            state.queue.records.push(record);
        }
        loop {
            match outcome.get() {
                Some(Ok(first)) => return Ok(Slot { position: first.position + ahead, ..*first }),
                Some(Err((kind, text))) => return Err(io::Error::new(*kind, text.clone())),
                None if state.writing => self.batch_written.wait(&mut state),
                None => self.write_queue(&mut state),
            }
        }
    }

    fn write_queue(&self, state: &mut MutexGuard<State>) {
        let batch = std::mem::take(&mut state.queue);
        let active = state.active.take().filter(|active| active.size < FULL_PACK);
        let number = active.as_ref().map_or(state.last_number + 1, |active| active.number);
        state.last_number = state.last_number.max(number);
        state.packs.entry(number).or_default().busy = true;
        state.writing = true;
        let written = MutexGuard::unlocked(state, || self.write_batch(active, number, &batch));
        state.writing = false;
        let occupancy = state.packs.entry(number).or_default();
        occupancy.busy = false;
        let outcome = written.map_err(|error| (error.kind(), error.to_string())).map(|active| {
            let first = Slot { pack: number, position: (active.size - batch.size) as u32 };
            let occupancy = state.packs.entry(number).or_default();
            (occupancy.size, occupancy.live) = (active.size, occupancy.live + batch.size);
            state.active = Some(active);
            first
        });
        batch.outcome.get_or_init(|| outcome);
        self.batch_written.notify_all();
    }

    fn write_batch(&self, active: Option<Active>, number: u32, batch: &Batch) -> io::Result<Active> {
        let mut active = active.map_or_else(|| self.create(number), Ok)?;
        let mut bytes = Vec::with_capacity(batch.size as usize);
        for record in &batch.records {
            record.encode(active.size + bytes.len() as u64, &mut bytes);
        }
        if let Err(error) = active.file.write_at(&bytes, active.size).and_then(|()| active.file.sync()) {
            // The cache may go on showing records that the disk never took, and a restart would believe it.
            active.file.truncate(active.size).ok();
            return Err(error);
        }
        active.size += batch.size;
        Ok(active)
    }

    fn create(&self, number: u32) -> io::Result<Active> {
        let file = self.dir.open(Name::Pack(number), Open::Create)?;
        self.dir.sync()?;
        Ok(Active { number, file, size: 0 })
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
        self.state.lock().packs.entry(pack).and_modify(|occupancy| occupancy.live -= Record::size(length));
    }

    pub fn remove_empty(&self) {
        for pack in self.seal(|occupancy| occupancy.live == 0) {
            self.state.lock().packs.remove(&pack);
            self.dir.remove(Name::Pack(pack));
        }
    }

    /// The packs that are mostly deleted records, and worth compacting.
    pub fn sparse(&self) -> Vec<u32> {
        self.seal(|occupancy| !occupancy.stuck && (1..occupancy.size / 2).contains(&occupancy.live))
    }

    /// The packs that `chosen` picks, to which nothing will be appended from now on.
    fn seal(&self, chosen: impl Fn(&Occupancy) -> bool) -> Vec<u32> {
        let mut state = self.state.lock();
        let picked = state.packs.iter().filter(|(_, occupancy)| !occupancy.busy && chosen(occupancy));
        let packs: Vec<u32> = picked.map(|(&number, _)| number).collect();
        state.active.take_if(|active| packs.contains(&active.number));
        packs
    }
}

fn total_size(records: &[(Slot, Record)]) -> u64 {
    records.iter().map(|(_, record)| Record::size(record.block.length)).sum()
}
