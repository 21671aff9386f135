//! Reads a replica as it stood when it was opened. Whoever uses the bytes verifies them.

use std::io;
use std::ops::Range;

use bytes::Bytes;
use wire::data::{Buffer, ChunkHash, Packet};
use wire::namenode::Block;
use wire::{Error, Result};

use super::format::decode_hashes;
use super::names::Name;
use super::{Entry, Store};
use crate::disk::{DiskFile, Open};

pub struct ReplicaReader {
    pub(super) entry: Entry,
    pub hashes: Vec<ChunkHash>,
    pub contents: Contents,
}

pub enum Contents {
    File(Box<dyn DiskFile>),
    Packed(Bytes),
}

impl Store {
    /// Opens the replica if it has at least this generation and length, even if it is damaged somewhere.
    pub fn read(&self, block: Block) -> Result<ReplicaReader> {
        loop {
            let entry = self.index().get(block.id).filter(|entry| entry.holds(block));
            let entry = entry.ok_or(Error::NoReplica(block.id))?;
            match self.open_entry(entry) {
                // An append, a copy or a compaction got in between.
                Err(_) if self.index().current(&entry).is_none() => {}
                opened => return opened.map_err(|error| self.volume(entry.volume).explain(&error)),
            }
        }
    }

    pub fn open_entry(&self, entry: Entry) -> io::Result<ReplicaReader> {
        let volume = self.volume(entry.volume);
        if let Some(slot) = entry.slot {
            let (hashes, bytes) = volume.packs.read(slot, entry.block.length)?.into_contents();
            return Ok(ReplicaReader { entry, hashes, contents: Contents::Packed(bytes) });
        }
        let hashes = volume.dir.open(Name::hashes(&entry), Open::Read)?.read_all()?;
        let hashes = decode_hashes(entry.block, &hashes).ok_or(io::ErrorKind::InvalidData)?;
        Ok(ReplicaReader { entry, hashes, contents: Contents::File(volume.dir.open(Name::data(&entry), Open::Read)?) })
    }
}

impl ReplicaReader {
    pub fn length(&self) -> u64 {
        self.entry.block.length
    }

    /// Whether reading a packet would touch the disk.
    pub fn would_block(&self) -> bool {
        matches!(self.contents, Contents::File(_))
    }

    /// One of the replica's [`packet_ranges`](wire::data::packet_ranges).
    pub fn packet(&self, range: Range<u64>) -> Result<Packet> {
        let data = match &self.contents {
            Contents::Packed(bytes) => bytes.slice(range.start as usize..range.end as usize),
            Contents::File(file) => Buffer::filled(range.end - range.start, |room| file.read_at(room, range.start))
                .map_err(|error| Error::Io(format!("reading {}: {error}", self.entry.block.id)))?,
        };
        Ok(Packet::stored(range.start, data, &self.hashes))
    }

    pub fn verified_packet(&self, range: Range<u64>) -> Result<Packet> {
        Some(self.packet(range)?).filter(Packet::is_intact).ok_or(Error::Corrupt(self.entry.block.id))
    }
}
