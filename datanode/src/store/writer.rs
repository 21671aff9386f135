//! Writes a new replica, or more of an existing one.
//!
//! A replica stays in memory while it is small enough for a pack, and each commit appends it there whole. A larger
//! one gets its own file, in which bytes that a hash file vouches for are never written again. The caller sees to
//! it that a block has one writer at a time.

use std::io;
use std::sync::Arc;

use wire::data::{CHUNK_SIZE, ChunkHash, Packet, hash_chunk, packet_ranges};
use wire::namenode::{Block, MAX_BLOCK_SIZE, Mark};
use wire::{BlockId, Error, Generation, Result};

use super::format::{MAX_PACKED, Record, encode_hashes};
use super::names::Name;
use super::{Contents, Entry, Store};
use crate::disk::{DiskFile, Open};

pub struct ReplicaWriter {
    store: Arc<Store>,
    block: Block,
    hashes: Vec<ChunkHash>,
    /// The bytes of the last chunk, unless it is full.
    tail: Vec<u8>,
    body: Body,
    is_committed: bool,
    /// After a failed fsync another could succeed without the bytes, so the first failure is final.
    failure: Option<Error>,
}

enum Body {
    Memory(Vec<u8>),
    File(OwnFile),
}

struct OwnFile {
    file: Box<dyn DiskFile>,
    volume: u16,
    serial: u64,
    /// Until its first commit the file has a temporary name.
    is_named: bool,
}

impl Store {
    /// Starts a replica that replaces any other of this block at its first commit. Does not block.
    pub fn create(self: &Arc<Self>, id: BlockId, generation: Generation) -> ReplicaWriter {
        let (block, body) = (Block { id, generation, length: 0 }, Body::Memory(Vec::new()));
        ReplicaWriter {
            store: self.clone(),
            block,
            hashes: Vec::new(),
            tail: Vec::new(),
            body,
            is_committed: false,
            failure: None,
        }
    }

    /// Continues a replica from `offset` under a new generation, dropping whatever it has past that.
    pub fn resume(self: &Arc<Self>, id: BlockId, generation: Generation, offset: u64) -> Result<ReplicaWriter> {
        let old = self.read(Block { id, generation: Generation(0), length: offset })?;
        if old.entry.damaged {
            return Err(Error::Corrupt(id));
        }
        let mut writer = self.create(id, generation);
        writer.block.length = offset;
        writer.hashes = old.hashes[..offset as usize / CHUNK_SIZE].to_vec();
        if !offset.is_multiple_of(CHUNK_SIZE as u64) {
            // Hashing the last chunk anew without verifying it would bless any damage in it.
            for range in packet_ranges(offset - 1..offset, old.length()) {
                writer.tail = old.verified_packet(range)?.data[..offset as usize % CHUNK_SIZE].to_vec();
                writer.hashes.push(hash_chunk(&writer.tail));
            }
        }
        let Entry { volume, serial, block: committed, .. } = old.entry;
        if let Contents::Packed(bytes) = &old.contents {
            writer.body = Body::Memory(bytes[..offset as usize].to_vec());
            return Ok(writer);
        }
        let file = self.volume(volume).dir.open(Name::data(&old.entry), Open::Write);
        let file = file.map_err(|error| self.failed(volume, &error))?;
        writer.body = Body::File(OwnFile { file, volume, serial, is_named: true });
        if offset < committed.length {
            // The old hashes cover bytes that are about to be overwritten, so they must go first.
            writer.commit()?;
        }
        if let Body::File(own) = &writer.body {
            own.file.truncate(offset).map_err(|error| self.failed(volume, &error))?;
        }
        Ok(writer)
    }

    /// Commits each writer, with one fsync for all those that are [packed](ReplicaWriter::is_packed).
    pub fn commit_together(&self, writers: &mut [&mut ReplicaWriter]) -> Vec<Result<Mark>> {
        let records: Vec<Option<Record>> = writers.iter().map(|writer| writer.record()).collect();
        let stored = self.append_records(records.iter().flatten().cloned().collect());
        let mut entries = stored.map(Vec::into_iter);
        let commit = |(writer, record): (&mut &mut ReplicaWriter, Option<Record>)| {
            let outcome = writer.unless_failed(|writer| match record {
                Some(_) => {
                    let entry = entries.as_mut().map_err(|error| error.clone())?.next();
                    self.install(entry.expect("each record has an entry"), false)
                }
                None => writer.commit_alone(),
            });
            outcome.inspect(|_| writer.is_committed = true)
        };
        writers.iter_mut().zip(records).map(commit).collect()
    }

    fn append_records(&self, records: Vec<Record>) -> Result<Vec<Entry>> {
        if records.is_empty() {
            return Ok(Vec::new());
        }
        let volume = self.choose_volume(records.iter().map(|record| Record::size(record.block.length)).sum())?;
        let slots = self.volume(volume).packs.append(&records).map_err(|error| self.failed(volume, &error))?;
        let entry =
            |(Record { block, serial, .. }, slot)| Entry { block, volume, serial, slot: Some(slot), damaged: false };
        Ok(records.into_iter().zip(slots).map(entry).collect())
    }

    fn commit_file(&self, block: Block, hashes: &[ChunkHash], own: &mut OwnFile) -> Result<Mark> {
        let entry = Entry { block, volume: own.volume, serial: own.serial, slot: None, damaged: false };
        let dir = &self.volume(own.volume).dir;
        let publish = || -> io::Result<()> {
            own.file.sync()?;
            dir.publish(&encode_hashes(block, hashes), self.temporary(), &dir.file(Name::hashes(&entry)))?;
            if !own.is_named {
                dir.rename(Name::Temporary(own.serial), Name::data(&entry))?;
            }
            dir.sync()
        };
        let published = publish().map_err(|error| self.failed(own.volume, &error));
        let installed = published.and_then(|()| self.install(entry, own.is_named));
        match (&installed, own.is_named) {
            (Ok(_), _) => own.is_named = true,
            (Err(_), true) => dir.remove(Name::hashes(&entry)),
            (Err(_), false) => self.volume(own.volume).erase(&entry),
        }
        installed
    }

    /// Puts a durable replica in the index, and then removes the one before it.
    fn install(&self, mut entry: Entry, shares_file: bool) -> Result<Mark> {
        let mut index = self.index();
        if shares_file {
            let before = index.get(entry.block.id).filter(|before| before.serial == entry.serial);
            entry.damaged = before.ok_or(Error::NoReplica(entry.block.id))?.damaged;
        }
        let (replaced, mark) = (index.insert(entry), index.mark());
        drop(index);
        match replaced {
            Some(old) if shares_file => self.volume(old.volume).dir.remove(Name::hashes(&old)),
            Some(old) => self.erase_replaced(&old),
            None => {}
        }
        Ok(mark)
    }

    fn erase_replaced(&self, old: &Entry) {
        let volume = self.volume(old.volume);
        volume.erase(old);
        // Back after a power cut without its marker, a damaged replica could outrank the copy that replaced it.
        if old.damaged && volume.dir.sync().is_err() {
            volume.note_failure();
        }
    }
}

impl ReplicaWriter {
    pub fn length(&self) -> u64 {
        self.block.length
    }

    /// Whether the replica is still small enough for a pack.
    pub fn is_packed(&self) -> bool {
        matches!(self.body, Body::Memory(_))
    }

    /// Whether writing this packet would touch the disk.
    pub fn would_block(&self, packet: &Packet) -> bool {
        !self.is_packed() || packet.end() > MAX_PACKED
    }

    /// Appends a packet that the caller has verified.
    pub fn write(&mut self, packet: &Packet) -> Result<()> {
        assert_eq!(packet.offset, self.block.length, "packets are written in order");
        if packet.data.is_empty() {
            return Ok(());
        }
        self.unless_failed(|writer| writer.store_bytes(packet))?;
        for (piece, hash) in packet.pieces().zip(&packet.hashes) {
            self.add_piece(piece, *hash);
        }
        (self.block.length, self.is_committed) = (packet.end(), false);
        Ok(())
    }

    /// Makes all that was written durable, and the replica that readers and the namenode see.
    pub fn commit(&mut self) -> Result<Mark> {
        self.store.clone().commit_together(&mut [self]).remove(0)
    }

    /// The record that a commit must append to a pack, if any.
    fn record(&self) -> Option<Record> {
        let Body::Memory(data) = &self.body else { return None };
        let is_due = !self.is_committed && self.failure.is_none();
        is_due.then(|| Record::new(self.block, self.store.next_serial(), &self.hashes, data))
    }

    fn commit_alone(&mut self) -> Result<Mark> {
        if let Body::File(own) = &mut self.body
            && !self.is_committed
        {
            return self.store.commit_file(self.block, &self.hashes, own);
        }
        let index = self.store.index();
        index.get(self.block.id).map(|_| index.mark()).ok_or(Error::NoReplica(self.block.id))
    }

    fn unless_failed<T>(&mut self, action: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.failure.clone().map_or(Ok(()), Err)?;
        action(self).inspect_err(|error| self.failure = Some(error.clone()))
    }

    fn store_bytes(&mut self, packet: &Packet) -> Result<()> {
        if packet.end() > MAX_BLOCK_SIZE {
            return Err(Error::Invalid(format!("a block holds at most {MAX_BLOCK_SIZE} bytes")));
        }
        match &mut self.body {
            Body::Memory(data) if packet.end() <= MAX_PACKED => {
                data.extend_from_slice(&packet.data);
                Ok(())
            }
            Body::Memory(data) => {
                let data = std::mem::take(data);
                self.body = Body::File(self.create_file(packet.end())?);
                self.write_file(&data, 0)?;
                self.write_file(&packet.data, packet.offset)
            }
            Body::File(_) => self.write_file(&packet.data, packet.offset),
        }
    }

    fn create_file(&self, bytes: u64) -> Result<OwnFile> {
        let (volume, serial) = (self.store.choose_volume(bytes)?, self.store.next_serial());
        let file = self.store.volume(volume).dir.open(Name::Temporary(serial), Open::Create);
        Ok(OwnFile { file: file.map_err(|error| self.store.failed(volume, &error))?, volume, serial, is_named: false })
    }

    fn write_file(&self, bytes: &[u8], offset: u64) -> Result<()> {
        let Body::File(own) = &self.body else { unreachable!("the replica has its own file by now") };
        self.store.check_room(own.volume, bytes.len() as u64)?;
        own.file.write_at(bytes, offset).map_err(|error| self.store.failed(own.volume, &error))
    }

    fn add_piece(&mut self, piece: &[u8], mut hash: ChunkHash) {
        let continues_chunk = !self.tail.is_empty();
        if piece.len() < CHUNK_SIZE {
            self.tail.extend_from_slice(piece);
        }
        if continues_chunk {
            self.hashes.pop();
            hash = hash_chunk(&self.tail);
        }
        self.hashes.push(hash);
        if self.tail.len() == CHUNK_SIZE {
            self.tail.clear();
        }
    }
}

impl Drop for ReplicaWriter {
    fn drop(&mut self) {
        if let Body::File(OwnFile { volume, serial, is_named: false, .. }) = self.body {
            self.store.volume(volume).dir.remove(Name::Temporary(serial));
        }
    }
}
