//! Reading a file. Every byte is verified before it is handed over.
//!
//! A reader sees the length that the file had when it was opened, and follows the file through renames.

mod blocking;
mod cursor;
mod download;
mod source;

use std::future::poll_fn;
use std::io::{self, SeekFrom};
use std::ops::Range;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use tokio::io::{AsyncBufRead, AsyncRead, AsyncSeek, ReadBuf};
use tokio::sync::Mutex;
use wire::namenode::{FileStatus, LocatedBlock, LocatedFile};
use wire::{Error, FilePath, Result};

use crate::Client;
pub use blocking::BlockingReader;
use cursor::Cursor;

impl Client {
    pub async fn open(&self, path: &FilePath) -> Result<FileReader> {
        Ok(self.read_located(path, Cursor::locate(self, path, None, 0).await?))
    }

    /// Opens a file from the namenode's earlier answer, which need not name every block or be up to date.
    pub fn read_located(&self, path: &FilePath, file: LocatedFile) -> FileReader {
        FileReader::new(self, path, file.status, file.blocks.into())
    }

    /// The BLAKE3 hash of the file's contents, as `b3sum` prints it. It reads the whole file.
    pub async fn checksum(&self, path: &FilePath) -> Result<blake3::Hash> {
        let (mut reader, mut hasher) = (self.open(path).await?, blake3::Hasher::new());
        reader.expect_until(u64::MAX);
        while let Some(chunk) = reader.next_chunk().await? {
            hasher.update(&chunk);
        }
        Ok(hasher.finalize())
    }
}

/// An open file. Every call is safe to cancel, and one that failed may be tried again.
pub struct FileReader {
    status: FileStatus,
    cursor: Arc<Mutex<Cursor>>,
    /// The fetch for `position` that is under way.
    pending: Option<BoxFuture<'static, Result<Bytes>>>,
    /// The bytes fetched last, and where they start.
    chunk: Bytes,
    chunk_start: u64,
    position: u64,
    expected: u64,
    end: u64,
}

impl FileReader {
    fn new(client: &Client, path: &FilePath, status: FileStatus, blocks: Arc<[LocatedBlock]>) -> Self {
        let cursor = Arc::new(Mutex::new(Cursor::new(client.clone(), path.clone(), status.version(), blocks)));
        let (chunk, end) = (Bytes::new(), status.length);
        Self { status, cursor, pending: None, chunk, chunk_start: 0, position: 0, expected: 0, end }
    }

    pub fn status(&self) -> &FileStatus {
        &self.status
    }

    pub fn length(&self) -> u64 {
        self.status.length
    }

    pub fn position(&self) -> u64 {
        self.position
    }

    /// Costs nothing until the next read. Past the end there is nothing to read.
    pub fn seek_to(&mut self, position: u64) {
        if position != self.position {
            (self.position, self.pending) = (position, None);
        }
    }

    /// Says that the bytes up to `position` will be read, so that they are asked for at once. Reading may go on past it.
    pub fn expect_until(&mut self, position: u64) {
        self.expected = position;
    }

    /// Reads exactly this range: seeks to its start, expects all of it, and ends at its end.
    pub fn set_range(&mut self, range: Range<u64>) {
        self.seek_to(range.start);
        self.end = range.end.min(self.length());
        self.expect_until(self.end);
    }

    /// The next bytes, up to a mebibyte of them, without a copy. `None` at the end.
    pub async fn next_chunk(&mut self) -> Result<Option<Bytes>> {
        let unread = poll_fn(|cx| self.poll_unread(cx)).await?;
        self.position += unread.len() as u64;
        Ok((!unread.is_empty()).then(|| self.chunk.slice(unread)))
    }

    /// The part of the last chunk that lies at the position, if any does.
    fn unread(&self) -> Option<Range<usize>> {
        let start = self.position.checked_sub(self.chunk_start)?;
        let end = self.end.saturating_sub(self.chunk_start).min(self.chunk.len() as u64);
        (start < end).then_some(start as usize..end as usize)
    }

    /// Empty only at the end.
    fn poll_unread(&mut self, cx: &mut Context) -> Poll<Result<Range<usize>>> {
        if self.position < self.end && self.unread().is_none() {
            let (position, expected) = (self.position, self.expected);
            let pending = self.pending.get_or_insert_with(|| {
                let cursor = self.cursor.clone();
                async move { cursor.lock().await.fetch(position, expected).await }.boxed()
            });
            let fetched = ready!(pending.poll_unpin(cx));
            self.pending = None;
            (self.chunk, self.chunk_start) = (fetched?, position);
        }
        Poll::Ready(Ok(self.unread().unwrap_or_default()))
    }

    fn seek_from(&mut self, target: SeekFrom) -> io::Result<u64> {
        let position = match target {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::Current(distance) => self.position.checked_add_signed(distance),
            SeekFrom::End(distance) => self.length().checked_add_signed(distance),
        };
        self.seek_to(position.ok_or_else(|| Error::Invalid("cannot seek to before the start of a file".into()))?);
        Ok(self.position)
    }
}

impl AsyncBufRead for FileReader {
    fn poll_fill_buf(self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<&[u8]>> {
        let reader = self.get_mut();
        let unread = ready!(reader.poll_unread(cx))?;
        Poll::Ready(Ok(&reader.chunk[unread]))
    }

    fn consume(mut self: Pin<&mut Self>, count: usize) {
        self.position += count as u64;
    }
}

impl AsyncRead for FileReader {
    fn poll_read(mut self: Pin<&mut Self>, cx: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        let unread = ready!(self.as_mut().poll_fill_buf(cx))?;
        let count = unread.len().min(buffer.remaining());
        buffer.put_slice(&unread[..count]);
        self.consume(count);
        Poll::Ready(Ok(()))
    }
}

impl AsyncSeek for FileReader {
    fn start_seek(mut self: Pin<&mut Self>, target: SeekFrom) -> io::Result<()> {
        self.seek_from(target).map(drop)
    }

    fn poll_complete(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<u64>> {
        Poll::Ready(Ok(self.position))
    }
}
