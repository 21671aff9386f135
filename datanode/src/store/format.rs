//! The bytes of hash files and of the records in packs, as docs/formats.md describes them.

use bytes::{Buf, BufMut, Bytes};
use wire::data::{CHUNK_SIZE, ChunkHash};
use wire::namenode::Block;
use wire::{BlockId, Generation};

/// The last byte of each tag is the format's version.
const HASHES_TAG: [u8; 8] = *b"sengiHS\x01";
const RECORD_TAG: [u8; 8] = *b"sengiPK\x01";
/// Written over a record's tag to delete it. No flipped bit can do that by accident.
pub const DELETED_TAG: [u8; 8] = *b"deleted\x01";

const BLOCK_FIELDS: usize = 24;
const RECORD_HEADER: usize = 8 + BLOCK_FIELDS + 8 + 4 + 4;

/// The longest replica that is kept in a pack.
pub const MAX_PACKED: u64 = 256 << 10;

fn put_block(bytes: &mut Vec<u8>, block: Block) {
    bytes.put_u64_le(block.id.0);
    bytes.put_u64_le(block.generation.0);
    bytes.put_u64_le(block.length);
}

fn hashes_length(length: u64) -> usize {
    (length as usize).div_ceil(CHUNK_SIZE) * size_of::<ChunkHash>()
}

pub fn encode_hashes(block: Block, hashes: &[ChunkHash]) -> Vec<u8> {
    let mut bytes = HASHES_TAG.to_vec();
    put_block(&mut bytes, block);
    bytes.extend_from_slice(hashes.as_flattened());
    bytes
}

/// The hashes have no checksum of their own: a damaged one fails its own chunk, and leaves the others readable.
pub fn decode_hashes(block: Block, bytes: &[u8]) -> Option<Vec<ChunkHash>> {
    let hashes = bytes.strip_prefix(&encode_hashes(block, &[])[..])?;
    (hashes.len() == hashes_length(block.length)).then(|| hashes.as_chunks().0.to_vec())
}

/// One small replica in a pack.
#[derive(Clone)]
pub struct Record {
    pub block: Block,
    pub serial: u64,
    body_checksum: u32,
    /// The chunk hashes, then the bytes.
    body: Bytes,
}

impl Record {
    pub fn new(block: Block, serial: u64, hashes: &[ChunkHash], data: &[u8]) -> Self {
        let body = Bytes::from([hashes.as_flattened(), data].concat());
        Self { block, serial, body_checksum: crc32fast::hash(&body), body }
    }

    /// The room that a replica of this length takes in a pack.
    pub fn size(length: u64) -> u64 {
        (RECORD_HEADER + hashes_length(length)) as u64 + length
    }

    /// The header's checksum covers its `position` in the pack, so that a pack stored as a user's file is never
    /// mistaken for records.
    pub fn encode(&self, position: u64, bytes: &mut Vec<u8>) {
        bytes.extend_from_slice(&RECORD_TAG);
        let fields = bytes.len();
        put_block(bytes, self.block);
        bytes.put_u64_le(self.serial);
        bytes.put_u32_le(self.body_checksum);
        bytes.put_u32_le(header_checksum(&bytes[fields..], position));
        bytes.extend_from_slice(&self.body);
    }

    /// The record at the front of `bytes`, even if it is deleted or its body is damaged.
    pub fn decode(bytes: &Bytes, position: u64) -> Option<Self> {
        let mut header = bytes.get(RECORD_TAG.len()..RECORD_HEADER)?;
        let expected = header_checksum(&header[..header.len() - 4], position);
        let (id, generation) = (BlockId(header.get_u64_le()), Generation(header.get_u64_le()));
        let block = Block { id, generation, length: header.get_u64_le() };
        let (serial, body_checksum) = (header.get_u64_le(), header.get_u32_le());
        if header.get_u32_le() != expected || block.length > MAX_PACKED {
            return None;
        }
        let end = Self::size(block.length) as usize;
        (end <= bytes.len()).then(|| Self { block, serial, body_checksum, body: bytes.slice(RECORD_HEADER..end) })
    }

    pub fn is_intact(&self) -> bool {
        crc32fast::hash(&self.body) == self.body_checksum
    }

    pub fn into_contents(mut self) -> (Vec<ChunkHash>, Bytes) {
        let hashes = self.body.split_to(hashes_length(self.block.length));
        (hashes.as_chunks().0.to_vec(), self.body)
    }
}

fn header_checksum(fields: &[u8], position: u64) -> u32 {
    let mut hasher = crc32fast::Hasher::new();
    hasher.update(&position.to_le_bytes());
    hasher.update(fields);
    hasher.finalize()
}

/// The records of a pack that are not deleted, with their positions. Damage loses only the records that it touches.
pub fn live_records(pack: Bytes) -> impl Iterator<Item = (u64, Record)> {
    let mut next = 0;
    std::iter::from_fn(move || {
        while next < pack.len() {
            let (position, rest) = (next as u64, pack.slice(next..));
            let Some(record) = Record::decode(&rest, position) else {
                next += 1 + memchr::memmem::find(&rest[1..], &RECORD_TAG)?;
                continue;
            };
            next += Record::size(record.block.length) as usize;
            if !rest.starts_with(&DELETED_TAG) {
                return Some((position, record));
            }
        }
        None
    })
}
