//! Local files of intermediate data.
//!
//! They are written once and read once, so large ones bypass the page cache: filling it costs several times the CPU
//! and pushes out the job's input. They are never synced, since a lost one is made again.

use std::fs::File;
use std::io::{self, BufRead, Read, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::thread::JoinHandle;

use anyhow::{Context, Result};

use wire::data::ALIGNMENT;

use super::memory::Pages;

/// A file that fits in one write goes through the page cache.
const WRITE_SIZE: usize = 2 << 20;
pub const READ_SIZE: usize = 256 << 10;

/// A file system that refuses goes on using its cache, which is only slower.
fn bypass_cache(file: &File) {
    let _ = rustix::fs::fcntl_setfl(file, rustix::fs::OFlags::DIRECT);
}

/// Writes a file, which it creates once there is something to put in it.
pub struct SpillWriter {
    path: PathBuf,
    buffer: Pages,
    filled: usize,
    written: u64,
    behind: Option<WriteBehind>,
}

/// A thread that writes full buffers while the next one fills, since a direct write waits for the disk.
struct WriteBehind {
    full: mpsc::Sender<Pages>,
    empty: mpsc::Receiver<Pages>,
    thread: JoinHandle<io::Result<File>>,
}

impl WriteBehind {
    fn start(path: &Path) -> Result<Self> {
        let (mut file, (full, unwritten), (written, empty)) =
            (File::create(path)?, mpsc::channel::<Pages>(), mpsc::channel());
        bypass_cache(&file);
        written.send(Pages::new(WRITE_SIZE)?).ok();
        let thread = std::thread::Builder::new().name("sengi-spill".to_owned()).spawn(move || {
            for buffer in unwritten {
                file.write_all(&buffer)?;
                written.send(buffer).ok();
            }
            Ok(file)
        })?;
        Ok(Self { full, empty, thread })
    }

    fn finish(self) -> io::Result<File> {
        drop(self.full);
        self.thread.join().expect("writing does not panic")
    }
}

impl SpillWriter {
    pub fn new(path: PathBuf) -> Result<Self> {
        Ok(Self { path, buffer: Pages::new(WRITE_SIZE)?, filled: 0, written: 0, behind: None })
    }

    pub fn position(&self) -> u64 {
        self.written + self.filled as u64
    }

    pub fn write(&mut self, mut bytes: &[u8]) -> Result<()> {
        while !bytes.is_empty() {
            let (now, later) = bytes.split_at(bytes.len().min(WRITE_SIZE - self.filled));
            self.buffer[self.filled..][..now.len()].copy_from_slice(now);
            self.filled += now.len();
            bytes = later;
            if self.filled == WRITE_SIZE {
                self.hand_over().with_context(|| self.failure())?;
            }
        }
        Ok(())
    }

    fn hand_over(&mut self) -> Result<()> {
        let behind = self.behind.take().map_or_else(|| WriteBehind::start(&self.path), Ok)?;
        let Ok(empty) = behind.empty.recv() else {
            return Err(behind.finish().expect_err("the thread ends early only by failing").into());
        };
        behind.full.send(std::mem::replace(&mut self.buffer, empty)).ok();
        self.written += std::mem::take(&mut self.filled) as u64;
        self.behind = Some(behind);
        Ok(())
    }

    pub fn finish(mut self) -> Result<()> {
        let (file, length) = match self.behind.take() {
            Some(behind) => (behind.finish(), self.filled.next_multiple_of(ALIGNMENT)),
            None if self.filled > 0 => (File::create(&self.path), self.filled),
            None => return Ok(()),
        };
        self.buffer[self.filled..length].fill(0);
        file.and_then(|mut file| file.write_all(&self.buffer[..length])).with_context(|| self.failure())
    }

    fn failure(&self) -> String {
        format!("cannot write intermediate data to {}", self.path.display())
    }
}

/// Reads a range of a map's output file.
pub struct SpillReader {
    file: File,
    unread: Range<u64>,
    buffer: Pages,
    buffered: Range<usize>,
}

impl SpillReader {
    pub fn open(path: &Path, range: Range<u64>) -> io::Result<Self> {
        let file = File::open(path)?;
        if file.metadata()?.len() >= WRITE_SIZE as u64 {
            bypass_cache(&file);
        }
        Ok(Self { file, unread: range, buffer: Pages::new(READ_SIZE).map_err(io::Error::other)?, buffered: 0..0 })
    }
}

impl BufRead for SpillReader {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.buffered.is_empty() && !self.unread.is_empty() {
            let skip = (self.unread.start % ALIGNMENT as u64) as usize;
            let from = self.unread.start - skip as u64;
            let wanted = (self.unread.end - from).min(READ_SIZE as u64) as usize;
            let got = self.file.read_at(&mut self.buffer[..wanted.next_multiple_of(ALIGNMENT)], from)?.min(wanted);
            if got <= skip {
                return Err(io::Error::new(io::ErrorKind::UnexpectedEof, "the map's output file is cut short"));
            }
            self.buffered = skip..got;
            self.unread.start = from + got as u64;
        }
        Ok(&self.buffer[self.buffered.clone()])
    }

    fn consume(&mut self, amount: usize) {
        self.buffered.start += amount;
    }
}

impl Read for SpillReader {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let copied = self.fill_buf()?.read(out)?;
        self.consume(copied);
        Ok(copied)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_full_disk_fails_the_write_whichever_buffer_meets_it() {
        for length in [1, WRITE_SIZE, 2 * WRITE_SIZE + 1, 5 * WRITE_SIZE] {
            let mut writer = SpillWriter::new("/dev/full".into()).unwrap();
            let error = writer.write(&vec![1; length]).and_then(|()| writer.finish()).unwrap_err();
            assert!(format!("{error:#}").contains("No space"), "{error:#}");
        }
    }
}
