//! A reader for threads outside the runtime, such as a task's. Verifying happens on the caller's thread, which
//! leaves the bytes in its cache.

use std::future::poll_fn;
use std::io::{self, BufRead, Read, Seek, SeekFrom};

use bytes::Bytes;
use tokio::runtime::Handle;
use wire::Result;

use super::FileReader;

pub struct BlockingReader {
    reader: FileReader,
    runtime: Handle,
}

impl FileReader {
    /// Another thread must keep `runtime` running.
    pub fn into_blocking(self, runtime: Handle) -> BlockingReader {
        BlockingReader { reader: self, runtime }
    }
}

impl BlockingReader {
    /// The reader inside, for its calls that do not wait.
    pub fn get_mut(&mut self) -> &mut FileReader {
        &mut self.reader
    }

    /// As [`FileReader::next_chunk`].
    pub fn next_chunk(&mut self) -> Result<Option<Bytes>> {
        self.runtime.block_on(self.reader.next_chunk())
    }
}

impl BufRead for BlockingReader {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        let unread = match self.reader.unread() {
            Some(unread) => unread,
            None => self.runtime.block_on(poll_fn(|cx| self.reader.poll_unread(cx)))?,
        };
        Ok(&self.reader.chunk[unread])
    }

    fn consume(&mut self, count: usize) {
        self.reader.position += count as u64;
    }
}

impl Read for BlockingReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.fill_buf()?.read(buffer)?;
        self.consume(count);
        Ok(count)
    }
}

impl Seek for BlockingReader {
    fn seek(&mut self, target: SeekFrom) -> io::Result<u64> {
        self.reader.seek_from(target)
    }
}
