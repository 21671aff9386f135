//! The bytes of a sorted run: frames of whole records, each checked before any of it is used.
//!
//! A frame is a format version (1 byte), the length of its records (4), their hash (16) and the records. A record is
//! the lengths of its key and value and then both. A length is one byte, or 255 and four more. Numbers are
//! little-endian.

use std::io::Read;
use std::ops::Range;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::spill_file::SpillWriter;

const VERSION: u8 = 1;
const FRAME_HEADER: usize = 21;
/// Large enough for the hash to use its widest vectors, and small enough to stay in cache.
const FRAME: usize = 64 << 10;
const LONG_LENGTH: u8 = 255;
/// The most that one record's key and value may hold together.
pub const MAX_RECORD: usize = 1 << 30;

/// One partition's sorted records from one spill, as a range of a map's output file.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct Segment {
    pub partition: u32,
    pub offset: u64,
    pub len: u64,
    /// The memory that a reader needs.
    pub largest_frame: u32,
    /// Equal for equal records.
    pub hash: [u8; 16],
}

fn short(hash: blake3::Hash) -> [u8; 16] {
    std::array::from_fn(|at| hash.as_bytes()[at])
}

/// Hashes a nearly full frame as if it were full, which takes a third less time than a ragged end would.
fn hash_frame(frame: &mut Vec<u8>) -> [u8; 16] {
    let (len, mut key) = (frame.len(), [0; 32]);
    key[..4].copy_from_slice(&(len as u32).to_le_bytes());
    if (FRAME * 3 / 4..FRAME).contains(&len) {
        frame.reserve_exact(FRAME - len);
        frame.resize(FRAME, 0);
    }
    let hash = blake3::keyed_hash(&key, frame);
    frame.truncate(len);
    short(hash)
}

/// The size of a record once encoded.
#[inline(always)]
pub fn encoded_len(key: &[u8], value: &[u8]) -> usize {
    let field = |len: usize| len + if len < LONG_LENGTH as usize { 1 } else { 5 };
    field(key.len()) + field(value.len())
}

/// Encodes a record into exactly [`encoded_len`] bytes.
#[inline(always)]
pub fn encode(key: &[u8], value: &[u8], out: &mut [u8]) {
    let mut at = 0;
    for len in [key.len(), value.len()] {
        out[at] = len.min(LONG_LENGTH as usize) as u8;
        at += 1;
        if len >= LONG_LENGTH as usize {
            out[at..at + 4].copy_from_slice(&(len as u32).to_le_bytes());
            at += 4;
        }
    }
    let (key_out, value_out) = out[at..].split_at_mut(key.len());
    key_out.copy_from_slice(key);
    if !value.is_empty() {
        value_out.copy_from_slice(value);
    }
}

/// Where the key and the value are of the record at `at`.
#[inline(always)]
pub fn decode(bytes: &[u8], mut at: usize) -> Option<(Range<usize>, Range<usize>)> {
    let mut length = || {
        let first = *bytes.get(at)?;
        at += 1;
        if first < LONG_LENGTH {
            return Some(first as usize);
        }
        let long = u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?);
        at += 4;
        Some(long as usize)
    };
    let (key_len, value_len) = (length()?, length()?);
    let (middle, end) = (at + key_len, at + key_len + value_len);
    (end <= bytes.len()).then_some((at..middle, middle..end))
}

/// Appends segments to a file.
pub struct SegmentWriter {
    file: SpillWriter,
    frame: Vec<u8>,
    start: u64,
    largest_frame: u32,
    frame_hashes: blake3::Hasher,
}

impl SegmentWriter {
    pub fn new(file: SpillWriter) -> Self {
        Self { file, frame: Vec::new(), start: 0, largest_frame: 0, frame_hashes: blake3::Hasher::new() }
    }

    /// Adds one encoded record.
    #[inline]
    pub fn put(&mut self, record: &[u8]) -> Result<()> {
        if self.frame.len() + record.len() > FRAME {
            self.end_frame()?;
        }
        self.frame.extend_from_slice(record);
        Ok(())
    }

    fn end_frame(&mut self) -> Result<()> {
        if self.frame.is_empty() {
            return Ok(());
        }
        let (len, hash) = (self.frame.len() as u32, hash_frame(&mut self.frame));
        for piece in [&[VERSION][..], &len.to_le_bytes(), &hash, &self.frame] {
            self.file.write(piece)?;
        }
        self.frame_hashes.update(&hash);
        self.largest_frame = self.largest_frame.max(len);
        self.frame.clear();
        Ok(())
    }

    /// Ends the current segment; later records begin another.
    pub fn end_segment(&mut self, partition: u32) -> Result<Segment> {
        self.end_frame()?;
        let offset = std::mem::replace(&mut self.start, self.file.position());
        let (largest_frame, hash) = (std::mem::take(&mut self.largest_frame), short(self.frame_hashes.finalize()));
        self.frame_hashes.reset();
        Ok(Segment { partition, offset, len: self.start - offset, largest_frame, hash })
    }

    pub fn finish(self) -> Result<()> {
        self.file.finish()
    }
}

impl Segment {
    /// Whether a reader has all of it after its first read, and so keeps no file or stream open.
    pub(super) fn is_one_frame(&self) -> bool {
        self.len <= u64::from(self.largest_frame) + FRAME_HEADER as u64
    }
}

/// Reads a segment's frames and checks them.
pub struct FrameReader {
    source: Box<dyn Read + Send>,
    unread: Segment,
    frame_hashes: blake3::Hasher,
}

impl FrameReader {
    pub fn new(source: Box<dyn Read + Send>, segment: Segment) -> Self {
        Self { source, unread: segment, frame_hashes: blake3::Hasher::new() }
    }

    pub fn is_done(&self) -> bool {
        self.unread.len == 0
    }

    /// Replaces `frame` with the records of the next frame.
    pub fn read(&mut self, frame: &mut Vec<u8>) -> Result<()> {
        let mut header = [0; FRAME_HEADER];
        self.source.read_exact(&mut header)?;
        let [version, a, b, c, d, hash @ ..] = header;
        let len = u32::from_le_bytes([a, b, c, d]);
        let size = u64::from(len) + FRAME_HEADER as u64;
        ensure!(version == VERSION, "a frame has format version {version}, not {VERSION}");
        ensure!(len <= self.unread.largest_frame && size <= self.unread.len, "a frame has an impossible length");
        frame.reserve_exact((self.unread.largest_frame as usize).saturating_sub(frame.len()));
        frame.resize(len as usize, 0);
        self.source.read_exact(frame)?;
        ensure!(hash_frame(frame) == hash, "a frame does not match its hash");
        self.frame_hashes.update(&hash);
        self.unread.len -= size;
        let is_expected = || short(self.frame_hashes.finalize()) == self.unread.hash;
        ensure!(!self.is_done() || is_expected(), "the segment is not the one that the map reported");
        Ok(())
    }
}
