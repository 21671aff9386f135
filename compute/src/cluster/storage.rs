//! The cluster's file system as jobs see it: blocking calls over the asynchronous client.

use std::collections::{HashMap, VecDeque};
use std::io::{self, BufRead, Write};
use std::ops::Range;

use anyhow::{Result, ensure};
use client::{Client, CreateOptions, Entry, FileWriter, Tree};
use futures_util::TryStreamExt;
use parking_lot::Mutex;
use tokio::io::AsyncReadExt;
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::task::JoinHandle;
use wire::namenode::FileVersion;
use wire::{Error, FilePath};

use crate::runtime::{FileInfo, OutputFile, Split, Storage, input_changed};

const SMALL_FILE: u64 = 256 << 10;
const FILES_AHEAD: usize = 48;

/// One thread that does the networking while the caller's threads compute.
pub(super) fn io_runtime() -> io::Result<Runtime> {
    Builder::new_multi_thread().worker_threads(1).thread_name("sengi-io").enable_all().build()
}

/// Yields the file's version and bytes.
type Prefetch = JoinHandle<Option<(FileVersion, Vec<u8>)>>;

/// The paths of small files that will be wanted soon.
#[derive(Default)]
struct ReadAhead {
    waiting: VecDeque<String>,
    started: HashMap<String, Prefetch>,
}

pub(super) struct ClusterStorage {
    client: Client,
    runtime: Handle,
    ahead: Mutex<ReadAhead>,
}

impl ClusterStorage {
    pub fn new(client: Client, runtime: Handle) -> Self {
        Self { client, runtime, ahead: Mutex::default() }
    }

    /// Says which splits will be opened next, in place of any earlier word. Small files are then read ahead.
    pub fn prefetch(&self, splits: Vec<Split>) {
        let small = splits.into_iter().filter(|split| split.start == 0 && split.len <= SMALL_FILE);
        let mut ahead = self.ahead.lock();
        *ahead = ReadAhead { waiting: small.map(|split| split.path).collect(), started: HashMap::new() };
        self.read_on(&mut ahead);
    }

    /// A file that proves large, or fails, is left to `open`.
    fn read_on(&self, ReadAhead { waiting, started }: &mut ReadAhead) {
        let read = |client: Client, path: String| async move {
            let mut reader = client.open(&path.parse().ok()?).await.ok().filter(|file| file.length() <= SMALL_FILE)?;
            let mut bytes = Vec::with_capacity(reader.length() as usize);
            reader.read_to_end(&mut bytes).await.ok().map(|_| (reader.status().version(), bytes))
        };
        // Starting many at once lets them share datagrams and wake-ups.
        let room = if started.len() <= FILES_AHEAD / 2 { FILES_AHEAD / 2 } else { 0 };
        for path in waiting.drain(..room.min(waiting.len())) {
            started.entry(path.clone()).or_insert_with(|| self.runtime.spawn(read(self.client.clone(), path)));
        }
    }

    fn open_with_version(&self, path: &str, range: Range<u64>) -> Result<(FileVersion, Box<dyn BufRead + Send>)> {
        let prefetched = {
            let mut ahead = self.ahead.lock();
            self.read_on(&mut ahead);
            ahead.started.remove(path)
        };
        if let Some((version, bytes)) = prefetched.and_then(|reading| self.runtime.block_on(reading).ok()?) {
            let mut file = io::Cursor::new(bytes);
            file.set_position(range.start);
            return Ok((version, Box::new(file)));
        }
        let path = path.parse()?;
        self.runtime.block_on(async {
            let mut reader = self.client.open(&path).await?;
            reader.seek_to(range.start);
            reader.expect_until(range.end);
            Ok((reader.status().version(), Box::new(reader.into_blocking(self.runtime.clone())) as _))
        })
    }
}

fn describe(Entry { path, status }: Entry) -> FileInfo {
    FileInfo {
        path: path.to_string(),
        is_dir: status.is_directory,
        len: status.length,
        block_size: status.block_size,
        version: status.version(),
    }
}

impl Storage for ClusterStorage {
    fn resolve(&self, path: &str) -> Result<String> {
        Ok(self.runtime.block_on(self.client.resolve(path))?.to_string())
    }

    fn uri(&self, path: &str) -> String {
        format!("hdfs://{path}")
    }

    fn stat(&self, path: &str) -> Result<Option<FileInfo>> {
        let path: FilePath = path.parse()?;
        Ok(self.runtime.block_on(self.client.try_status(&path))?.map(|status| describe(Entry { path, status })))
    }

    fn glob(&self, pattern: &str) -> Result<Vec<FileInfo>> {
        Ok(self.runtime.block_on(self.client.glob(pattern))?.into_iter().map(describe).collect())
    }

    fn list(&self, dir: &str) -> Result<Vec<FileInfo>> {
        Ok(self.runtime.block_on(self.client.list(&dir.parse()?).map_ok(describe).try_collect())?)
    }

    fn open(&self, path: &str, range: Range<u64>) -> Result<Box<dyn BufRead + Send>> {
        Ok(self.open_with_version(path, range)?.1)
    }

    fn open_split(&self, split: &Split) -> Result<Box<dyn BufRead + Send>> {
        let (opened, reader) = self.open_with_version(&split.path, split.start..split.end())?;
        if let Some(planned) = split.file.filter(|planned| *planned != opened) {
            let (tree, path) = (Tree::Cluster(self.client.clone()), split.path.parse()?);
            let is_intact = self.runtime.block_on(tree.has_only_grown(&path, planned, opened))?;
            ensure!(is_intact, input_changed(&split.path));
        }
        Ok(reader)
    }

    fn create(&self, path: &str) -> Result<Box<dyn OutputFile>> {
        let writer = self.runtime.block_on(self.client.create(&path.parse()?, &CreateOptions::default()))?;
        Ok(Box::new(Output { writer, runtime: self.runtime.clone() }))
    }

    fn create_dir(&self, path: &str) -> Result<()> {
        Ok(self.runtime.block_on(self.client.mkdirs(&path.parse()?))?)
    }

    fn remove(&self, path: &str) -> Result<()> {
        match self.runtime.block_on(self.client.delete(&path.parse()?, true)) {
            Err(Error::NotFound(_)) => Ok(()),
            result => Ok(result?),
        }
    }
}

struct Output {
    writer: FileWriter,
    runtime: Handle,
}

impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.runtime.block_on(self.writer.put(bytes))?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl OutputFile for Output {
    fn close(self: Box<Self>) -> Result<()> {
        self.runtime.block_on(self.writer.close())?;
        Ok(())
    }
}
