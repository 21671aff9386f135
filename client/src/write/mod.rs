//! Writing a file as a stream.
//!
//! Bytes are hashed here, before they travel. They are durable, and visible to readers, once a sync or the close
//! has returned. Memory is bounded, whatever the size of the file.

mod blocks;
mod lease;
mod pipeline;
mod upload;

use std::future::poll_fn;
use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::io::AsyncWrite;
use tokio::sync::Mutex;
use wire::data::{Buffer, PACKET_SIZE, Packet};
use wire::namenode::{Append, Create, DEFAULT_FILE_MODE, Opened};
use wire::{Error, FilePath, Result};

use crate::Client;
use blocks::Blocks;

/// Up to this length, a file is not worth a whole packet's buffer or a trip to another thread.
const SMALL_FILE: u64 = 64 << 10;
/// The namenode may be why the write failed.
const RELEASE_PATIENCE: Duration = Duration::from_secs(2);

#[derive(Clone, Debug)]
pub struct CreateOptions {
    /// Replaces a file of the same name.
    pub overwrite: bool,
    /// Makes missing parent directories. On by default.
    pub parents: bool,
    /// The file takes its name only when it is closed. If the write ends in any other way, nothing has changed.
    pub hidden: bool,
    pub mode: u16,
    /// By default that of the client's [`Settings`](crate::Settings), like `block_size`.
    pub replication: Option<u8>,
    pub block_size: Option<u64>,
}

impl Default for CreateOptions {
    fn default() -> Self {
        let mode = DEFAULT_FILE_MODE;
        Self { overwrite: false, parents: true, hidden: false, mode, replication: None, block_size: None }
    }
}

impl Client {
    pub async fn create(&self, path: &FilePath, options: &CreateOptions) -> Result<FileWriter> {
        Ok(FileWriter::new(self, self.change(self.creation(path, options)).await?))
    }

    /// Continues an existing file, filling its last block first.
    pub async fn append(&self, path: &FilePath) -> Result<FileWriter> {
        Ok(FileWriter::new(self, self.change(Append { path: path.clone() }).await?))
    }

    fn creation(&self, path: &FilePath, options: &CreateOptions) -> Create {
        let CreateOptions { overwrite, parents, hidden, mode, replication, block_size } = *options;
        let replication = replication.unwrap_or(self.settings().replication);
        let block_size = block_size.unwrap_or(self.settings().block_size);
        Create { path: path.clone(), overwrite, parents, hidden, mode, replication, block_size, first_block: None }
    }
}

/// An open file. Dropping it before [`close`](Self::close) keeps only what was committed, and nothing of a hidden file.
///
/// As an [`AsyncWrite`], `shutdown` closes the file and `flush` promises nothing: call [`sync`](Self::sync).
pub struct FileWriter {
    blocks: Arc<Mutex<Blocks>>,
    /// The one operation on `blocks` that is under way. Keeping it here makes every call safe to cancel.
    pending: Option<BoxFuture<'static, Result<()>>>,
    failure: Option<Error>,
    closed: bool,
    buffer: Option<Buffer>,
    buffered: usize,
    /// Where the buffer starts in its block.
    offset: u64,
    block_size: u64,
    length: u64,
}

enum Then {
    Continue,
    Sync,
    Close,
}

impl FileWriter {
    fn new(client: &Client, opened: Opened) -> Self {
        Self {
            offset: opened.block.as_ref().map_or(0, |pipeline| pipeline.block.length),
            block_size: opened.block_size,
            length: opened.length,
            blocks: Arc::new(Mutex::new(Blocks::new(client, opened))),
            pending: None,
            failure: None,
            closed: false,
            buffer: None,
            buffered: 0,
        }
    }

    /// The length that the file will have if it is closed now.
    pub fn length(&self) -> u64 {
        self.length
    }

    /// Writes all of `bytes`.
    pub async fn put(&mut self, mut bytes: &[u8]) -> Result<()> {
        while !bytes.is_empty() {
            let taken = poll_fn(|cx| self.poll_put(cx, bytes)).await?;
            bytes = &bytes[taken..];
        }
        Ok(())
    }

    /// Returns once all that was written is fsynced on every replica and committed in the namespace.
    pub async fn sync(&mut self) -> Result<()> {
        self.settled().await?;
        self.check_open()?;
        self.send_buffer(Then::Sync);
        self.settled().await
    }

    /// Syncs and ends the write. A hidden file takes its name.
    pub async fn close(mut self) -> Result<()> {
        let outcome = poll_fn(|cx| self.poll_close(cx)).await;
        if outcome.is_err() {
            self.release().await;
        }
        outcome
    }

    /// Closes the file if `written` is a success, and otherwise aborts it and returns that failure.
    pub async fn finish<E: From<Error>>(self, written: Result<(), E>) -> Result<(), E> {
        if written.is_ok() {
            return Ok(self.close().await?);
        }
        self.release().await;
        written
    }

    /// Does what dropping does, and waits until the namenode knows.
    pub async fn abort(mut self) -> Result<()> {
        self.pending = None;
        self.blocks.lock().await.lease.abandon().await
    }

    /// A program that exits on an error would otherwise leave the file locked until its lease expired.
    async fn release(self) {
        tokio::time::timeout(RELEASE_PATIENCE, self.abort()).await.ok();
    }

    /// How many bytes the next packet can take. Packets end on multiples of their size, which keeps disks aligned.
    fn packet_room(&self) -> usize {
        let boundary = (self.offset + 1).next_multiple_of(PACKET_SIZE as u64);
        (boundary.min(self.block_size) - self.offset) as usize
    }

    fn poll_put(&mut self, cx: &mut Context, bytes: &[u8]) -> Poll<Result<usize>> {
        ready!(self.poll_settled(cx))?;
        self.check_open()?;
        let room = self.packet_room();
        let taken = bytes.len().min(room - self.buffered);
        let range = self.buffered..self.buffered + taken;
        self.buffer_for(range.end)[range].copy_from_slice(&bytes[..taken]);
        self.buffered += taken;
        self.length += taken as u64;
        if self.buffered == room {
            self.send_buffer(Then::Continue);
            // Sets the packet on its way now. A failure is kept for the next call.
            let _ = self.poll_settled(cx);
        }
        Poll::Ready(Ok(taken))
    }

    /// A buffer with room for `needed` bytes. It starts small, since many small files may be open at once.
    fn buffer_for(&mut self, needed: usize) -> &mut Buffer {
        let old = match self.buffer.take() {
            Some(buffer) if buffer.len() >= needed => return self.buffer.insert(buffer),
            too_small => too_small,
        };
        let is_small = self.offset + needed as u64 <= SMALL_FILE;
        let mut buffer = Buffer::new(if is_small { needed.next_power_of_two() } else { self.packet_room() });
        if let Some(old) = old {
            buffer[..self.buffered].copy_from_slice(&old[..self.buffered]);
        }
        self.buffer.insert(buffer)
    }

    fn poll_close(&mut self, cx: &mut Context) -> Poll<Result<()>> {
        ready!(self.poll_settled(cx))?;
        if !std::mem::replace(&mut self.closed, true) {
            self.send_buffer(Then::Close);
        }
        self.poll_settled(cx)
    }

    fn send_buffer(&mut self, then: Then) {
        let length = std::mem::take(&mut self.buffered);
        let packet = self.buffer.take().map(|buffer| Packet::seal(self.offset, buffer.freeze(length)));
        self.send(packet, then);
    }

    fn send(&mut self, packet: Option<Packet>, then: Then) {
        let packet = packet.filter(|packet| !packet.data.is_empty());
        self.offset = packet.as_ref().map_or(self.offset, |packet| packet.end() % self.block_size);
        let blocks = self.blocks.clone();
        let operation = async move {
            let mut blocks = blocks.lock().await;
            if let Some(packet) = packet {
                blocks.push(packet).await?;
            }
            match then {
                Then::Continue => Ok(()),
                Then::Sync => blocks.sync().await,
                Then::Close => blocks.close().await,
            }
        };
        self.pending = Some(operation.boxed());
    }

    async fn settled(&mut self) -> Result<()> {
        poll_fn(|cx| self.poll_settled(cx)).await
    }

    /// After a failure some bytes are missing, so every later call fails too.
    fn poll_settled(&mut self, cx: &mut Context) -> Poll<Result<()>> {
        if let Some(pending) = &mut self.pending {
            self.failure = ready!(pending.poll_unpin(cx)).err();
            self.pending = None;
        }
        Poll::Ready(self.failure.clone().map_or(Ok(()), Err))
    }

    fn check_open(&self) -> Result<()> {
        if self.closed { Err(Error::Invalid("the file is closed; append to it to write more".into())) } else { Ok(()) }
    }
}

impl AsyncWrite for FileWriter {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.get_mut().poll_put(cx, bytes).map_err(Into::into)
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        self.get_mut().poll_settled(cx).map_err(Into::into)
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        self.get_mut().poll_close(cx).map_err(Into::into)
    }
}
