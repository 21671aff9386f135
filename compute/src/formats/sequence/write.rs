//! Lays records out as a SequenceFile, appending to the caller's buffer.

use anyhow::Result;

use super::{Compression, MAGIC, SYNC_ESCAPE, SyncMark};
use crate::formats::codec::Compressor;
use crate::formats::writable::{Writable, write_vint};

const SYNC_INTERVAL: usize = 100 << 10;
const BLOCK_BYTES: usize = 1_000_000;

pub struct SequenceWriter {
    types: (Writable, Writable),
    compression: Compression,
    sync: SyncMark,
    /// The bytes between sync marks.
    pub(in crate::formats) interval: usize,
    since_sync: usize,
    /// Key lengths, keys, value lengths and values, of the records not yet written.
    columns: [Vec<u8>; 4],
    held: i64,
    compressor: Compressor,
}

impl SequenceWriter {
    /// Appends the header to `out`.
    pub(in crate::formats) fn new(types: (Writable, Writable), compression: Compression, out: &mut Vec<u8>) -> Self {
        out.extend_from_slice(MAGIC);
        Writable::Text.serialize(types.0.class().as_bytes(), out);
        Writable::Text.serialize(types.1.class().as_bytes(), out);
        let is_block = matches!(compression, Compression::Block(_));
        out.extend([u8::from(compression != Compression::None), u8::from(is_block)]);
        if let Compression::Record(codec) | Compression::Block(codec) = compression {
            Writable::Text.serialize(codec.class().as_bytes(), out);
        }
        let (metadata_pairs, sync) = (0_i32, fastrand::u128(..).to_le_bytes());
        out.extend(metadata_pairs.to_be_bytes().into_iter().chain(sync));
        let interval = if is_block { BLOCK_BYTES } else { SYNC_INTERVAL };
        Self {
            types,
            compression,
            sync,
            interval,
            since_sync: 0,
            columns: Default::default(),
            held: 0,
            compressor: Compressor::default(),
        }
    }

    pub fn put(&mut self, key: &[u8], value: &[u8], out: &mut Vec<u8>) -> Result<()> {
        let [key_lengths, keys, value_lengths, values] = &mut self.columns;
        for (writable, bare, lengths, column) in
            [(&self.types.0, key, key_lengths, keys), (&self.types.1, value, value_lengths, values)]
        {
            let start = column.len();
            writable.serialize(bare, column);
            write_vint((column.len() - start) as i64, lengths);
        }
        self.held += 1;
        let is_filling = matches!(self.compression, Compression::Block(_))
            && self.columns.iter().map(Vec::len).sum::<usize>() < self.interval;
        if is_filling { Ok(()) } else { self.flush(out) }
    }

    /// Appends the records that are held back.
    pub fn flush(&mut self, out: &mut Vec<u8>) -> Result<()> {
        match self.compression {
            _ if self.held == 0 => {}
            Compression::None => self.write_record(out)?,
            Compression::Record(codec) => {
                self.columns[3] = self.compressor.compress(codec, &self.columns[3])?;
                self.write_record(out)?;
            }
            Compression::Block(codec) => {
                self.write_sync(out);
                write_vint(self.held, out);
                for column in &self.columns {
                    Writable::Text.serialize(&self.compressor.compress(codec, column)?, out);
                }
            }
        }
        self.columns.iter_mut().for_each(Vec::clear);
        self.held = 0;
        Ok(())
    }

    fn write_record(&mut self, out: &mut Vec<u8>) -> Result<()> {
        if self.since_sync >= self.interval {
            self.write_sync(out);
        }
        let [_, key, _, value] = &self.columns;
        let (len, key_len) = (i32::try_from(key.len() + value.len())?, key.len() as i32);
        for piece in [&len.to_be_bytes()[..], &key_len.to_be_bytes(), key, value] {
            out.extend_from_slice(piece);
            self.since_sync += piece.len();
        }
        Ok(())
    }

    fn write_sync(&mut self, out: &mut Vec<u8>) {
        out.extend(SYNC_ESCAPE.to_be_bytes().into_iter().chain(self.sync));
        self.since_sync = 0;
    }
}
