//! A run of block bytes with the hashes that vouch for them.
//!
//! A block is hashed in chunks of 64 KiB, counted from its start. A packet has one hash for each chunk that it
//! touches, covering only the packet's own part of that chunk.

use std::ops::Range;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::Buffer;
use crate::{Error, Receiver, Result, Sender};

pub const CHUNK_SIZE: usize = 64 << 10;
/// The most bytes in a packet.
pub const PACKET_SIZE: usize = 1 << 20;

pub type ChunkHash = [u8; 32];

pub fn hash_chunk(bytes: &[u8]) -> ChunkHash {
    blake3::hash(bytes).into()
}

/// The packets that carry `wanted` from a replica of this length. They hold whole chunks, or could not be verified.
pub fn packet_ranges(wanted: Range<u64>, length: u64) -> impl Iterator<Item = Range<u64>> + Send + Sync {
    let start = wanted.start - wanted.start % CHUNK_SIZE as u64;
    let end = wanted.end.min(length).next_multiple_of(CHUNK_SIZE as u64).min(length);
    (start..end).step_by(PACKET_SIZE).map(move |start| start..end.min(start + PACKET_SIZE as u64))
}

#[derive(Clone, Debug)]
pub struct Packet {
    /// Where the bytes start in their block.
    pub offset: u64,
    pub data: Bytes,
    pub hashes: Vec<ChunkHash>,
}

/// Announces a packet, whose bytes follow raw.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct PacketHeader {
    offset: u64,
    length: usize,
    hashes: Vec<ChunkHash>,
}

impl Packet {
    pub fn seal(offset: u64, data: Bytes) -> Self {
        let hashes = pieces(offset, &data).map(hash_chunk).collect();
        Self { offset, data, hashes }
    }

    /// Whole chunks from a replica, given the hashes of all its chunks.
    pub fn stored(offset: u64, data: Bytes, hashes: &[ChunkHash]) -> Self {
        let own = hashes.iter().skip(offset as usize / CHUNK_SIZE).take(data.len().div_ceil(CHUNK_SIZE));
        Self { offset, hashes: own.copied().collect(), data }
    }

    pub fn end(&self) -> u64 {
        self.offset + self.data.len() as u64
    }

    /// The packet's part of each chunk.
    pub fn pieces(&self) -> impl Iterator<Item = &[u8]> {
        pieces(self.offset, &self.data)
    }

    pub fn is_intact(&self) -> bool {
        self.pieces().map(hash_chunk).eq(self.hashes.iter().copied())
    }

    /// How many bytes from the start match their hashes.
    pub fn intact_length(&self) -> usize {
        let intact = self.pieces().zip(&self.hashes).take_while(|(piece, hash)| hash_chunk(piece) == **hash);
        intact.map(|(piece, _)| piece.len()).sum()
    }

    /// Drops the bytes from `end` on. The packet must have been verified, since its last piece is hashed anew.
    pub fn cut_at(self, end: u64) -> Self {
        match end < self.end() {
            true => Self::seal(self.offset, self.data.slice(..end.saturating_sub(self.offset) as usize)),
            false => self,
        }
    }

    pub fn header(&self) -> PacketHeader {
        PacketHeader { offset: self.offset, length: self.data.len(), hashes: self.hashes.clone() }
    }

    pub async fn send(self, sender: &mut Sender) -> Result<()> {
        sender.send(&self.header()).await?;
        sender.send_bytes(self.data).await
    }
}

impl PacketHeader {
    /// Reads the bytes that follow, which must start at `offset`. They are not verified.
    pub async fn receive(self, offset: u64, receiver: &mut Receiver) -> Result<Packet> {
        if self.offset != offset || !(1..=PACKET_SIZE).contains(&self.length) {
            let Self { offset: start, length, .. } = self;
            return Err(Error::Invalid(format!("expected a packet at byte {offset}, found {length} bytes at {start}")));
        }
        let mut buffer = Buffer::new(self.length);
        receiver.read_exact(&mut buffer).await?;
        Ok(Packet { offset, data: buffer.freeze(self.length), hashes: self.hashes })
    }
}

fn pieces(offset: u64, data: &[u8]) -> impl Iterator<Item = &[u8]> {
    let to_boundary = (offset.next_multiple_of(CHUNK_SIZE as u64) - offset) as usize;
    let (head, rest) = data.split_at(to_boundary.min(data.len()));
    (!head.is_empty()).then_some(head).into_iter().chain(rest.chunks(CHUNK_SIZE))
}
