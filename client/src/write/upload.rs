//! Copies a local file into the cluster, reading it straight into packets.

use std::fs::File;
use std::io::{self, IoSliceMut, Read};

use bytes::Bytes;
use rustix::io::{ReadWriteFlags, preadv2};
use wire::data::{Buffer, Packet};
use wire::namenode::Create;
use wire::{Error, FilePath, Result, blocking};

use super::pipeline::placement;
use super::{CreateOptions, FileWriter, SMALL_FILE, Then};
use crate::Client;

impl Client {
    /// Creates `path` from what is left to read of `source`, which may be a pipe, and closes it.
    /// `progress` is given the size of each piece.
    pub async fn upload(
        &self,
        source: File,
        path: &FilePath,
        options: &CreateOptions,
        progress: impl Fn(u64),
    ) -> Result<()> {
        let length = length_of(&source)?;
        let create = Create { first_block: (length > 0).then(|| placement(self)), ..self.creation(path, options) };
        let mut writer = FileWriter::new(self, self.change(create).await?);
        let written = writer.copy(source, length, progress).await;
        writer.finish(written).await
    }
}

impl FileWriter {
    /// Writes what is left to read of `source`, which may be a pipe. `progress` is given the size of each piece.
    pub async fn copy_from(&mut self, source: File, progress: impl Fn(u64)) -> Result<()> {
        let length = length_of(&source)?;
        self.copy(source, length, progress).await
    }

    /// `length` is only a hint, since the file may be growing.
    async fn copy(&mut self, mut source: File, length: u64, progress: impl Fn(u64)) -> Result<()> {
        self.check_open()?;
        let mut limit = usize::MAX;
        if (1..=SMALL_FILE).contains(&length) {
            // Asking for one byte more shows whether the file ends where it said.
            limit = length as usize + 1;
            let cached = read_cached(&source, limit);
            progress(cached.len() as u64);
            self.put(&cached).await?;
            if cached.len() as u64 == length {
                return Ok(());
            }
        }
        loop {
            self.settled().await?;
            let (offset, room) = (self.offset, self.packet_room());
            let wanted = std::mem::replace(&mut limit, usize::MAX).min(room - self.buffered);
            let piece;
            (piece, source) = blocking(move || Ok((read_piece(&mut source, offset, room, wanted)?, source))).await?;
            match piece {
                Piece::Whole(packet) => {
                    self.length += room as u64;
                    progress(room as u64);
                    self.send(Some(packet), Then::Continue);
                }
                Piece::Part(bytes) => {
                    progress(bytes.len() as u64);
                    self.put(&bytes).await?;
                    if bytes.len() < wanted {
                        return Ok(());
                    }
                }
            }
        }
    }
}

enum Piece {
    Whole(Packet),
    Part(Bytes),
}

/// Zero for a pipe.
fn length_of(source: &File) -> Result<u64> {
    Ok(source.metadata().map_err(|error| unreadable(&error))?.len())
}

/// As much as can be read without waiting for the disk. An error is left for the next read to meet.
fn read_cached(source: &File, limit: usize) -> Vec<u8> {
    const CURRENT_POSITION: u64 = u64::MAX;
    let mut bytes = vec![0; limit];
    let count = preadv2(source, &mut [IoSliceMut::new(&mut bytes)], CURRENT_POSITION, ReadWriteFlags::NOWAIT);
    bytes.truncate(count.unwrap_or(0));
    bytes
}

/// Reads `wanted` bytes unless the file ends first. If they fill the packet's `room`, it hashes them too.
fn read_piece(source: &mut File, offset: u64, room: usize, wanted: usize) -> Result<Piece> {
    let (mut buffer, mut filled) = (Buffer::new(wanted), 0);
    while filled < buffer.len() {
        match source.read(&mut buffer[filled..]) {
            Ok(0) => break,
            Ok(count) => filled += count,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(unreadable(&error)),
        }
    }
    let bytes = buffer.freeze(filled);
    Ok(if filled == room { Piece::Whole(Packet::seal(offset, bytes)) } else { Piece::Part(bytes) })
}

fn unreadable(error: &io::Error) -> Error {
    Error::Io(format!("cannot read the local file: {error}"))
}
