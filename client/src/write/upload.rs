//! Copies a local file into the cluster, reading it straight into packets.

use std::fs::File;
use std::io::{self, Read};

use bytes::Bytes;
use wire::data::{Buffer, Packet};
use wire::namenode::Create;
use wire::{Error, FilePath, Result, blocking};

use super::pipeline::placed;
use super::{CreateOptions, FileWriter, Then};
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
        let wants_block = source.metadata().map_err(|error| unreadable(&error))?.len() > 0;
        let create =
            |placement| Create { first_block: wants_block.then_some(placement), ..self.creation(path, options) };
        let mut writer = FileWriter::new(self, placed(self, |placement| self.change(create(placement))).await?);
        match writer.copy_from(source, progress).await {
            Ok(()) => writer.close().await,
            failure => writer.abort_on_failure(failure).await,
        }
    }
}

impl FileWriter {
    /// Writes what is left to read of `source`, which may be a pipe. `progress` is given the size of each piece.
    pub async fn copy_from(&mut self, mut source: File, progress: impl Fn(u64)) -> Result<()> {
        self.check_open()?;
        loop {
            self.settled().await?;
            let (offset, room, buffered) = (self.offset, self.packet_room(), self.buffered);
            let read = move || Ok((read_piece(&mut source, offset, room, buffered)?, source));
            let piece;
            (piece, source) = blocking(read).await?;
            match piece {
                Piece::Whole(packet) => {
                    self.length += room as u64;
                    progress(room as u64);
                    self.send(Some(packet), Then::Continue);
                }
                Piece::Part(bytes) => {
                    progress(bytes.len() as u64);
                    self.put(&bytes).await?;
                    if buffered + bytes.len() < room {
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

/// Reads up to the end of a packet of which `buffered` bytes are there already.
fn read_piece(source: &mut File, offset: u64, room: usize, buffered: usize) -> Result<Piece> {
    let (mut buffer, mut filled) = (Buffer::new(room - buffered), 0);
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
