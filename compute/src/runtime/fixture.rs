//! A task over files in memory, for tests.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Cursor, Write};
use std::ops::Range;
use std::sync::Arc;

use anyhow::{Context, Result};
use parking_lot::Mutex;
use tempfile::TempDir;

use super::{FileInfo, JobSpec, OutputFile, Phase, Storage, Task};

type Files = Arc<Mutex<BTreeMap<String, Vec<u8>>>>;

/// Keeps files in memory, and reads them `read_size` bytes at a time.
#[derive(Clone)]
pub struct MemoryStorage {
    pub files: Files,
    pub read_size: usize,
}

impl MemoryStorage {
    pub fn with_file(path: &str, bytes: &[u8], read_size: usize) -> Self {
        Self { files: Arc::new(Mutex::new([(path.to_owned(), bytes.to_vec())].into())), read_size }
    }
}

impl Storage for MemoryStorage {
    fn resolve(&self, path: &str) -> Result<String> {
        Ok(path.to_owned())
    }

    fn uri(&self, path: &str) -> String {
        path.to_owned()
    }

    fn stat(&self, path: &str) -> Result<Option<FileInfo>> {
        let len = self.files.lock().get(path).map(|bytes| bytes.len() as u64);
        Ok(len.map(|len| {
            let version = wire::namenode::FileVersion { length: len, ..Default::default() };
            FileInfo { path: path.to_owned(), is_dir: false, len, block_size: 128 << 20, version }
        }))
    }

    fn glob(&self, pattern: &str) -> Result<Vec<FileInfo>> {
        Ok(self.stat(pattern)?.into_iter().collect())
    }

    fn list(&self, dir: &str) -> Result<Vec<FileInfo>> {
        let paths: Vec<_> = self.files.lock().keys().filter(|path| path.starts_with(dir)).cloned().collect();
        paths.iter().filter_map(|path| self.stat(path).transpose()).collect()
    }

    fn open(&self, path: &str, range: Range<u64>) -> Result<Box<dyn BufRead + Send>> {
        let bytes = self.files.lock().get(path).context("no such file")?[range.start as usize..].to_vec();
        Ok(Box::new(BufReader::with_capacity(self.read_size, Cursor::new(bytes))))
    }

    fn create(&self, path: &str) -> Result<Box<dyn OutputFile>> {
        Ok(Box::new(NewFile { files: self.files.clone(), path: path.to_owned(), bytes: Vec::new() }))
    }

    fn create_dir(&self, _: &str) -> Result<()> {
        Ok(())
    }

    fn remove(&self, path: &str) -> Result<()> {
        self.files.lock().remove(path);
        Ok(())
    }
}

struct NewFile {
    files: Files,
    path: String,
    bytes: Vec<u8>,
}

impl Write for NewFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.bytes.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl OutputFile for NewFile {
    fn close(self: Box<Self>) -> Result<()> {
        self.files.lock().insert(self.path, self.bytes);
        Ok(())
    }
}

/// A first map with these settings, which writes under `/out`. Its scratch files last as long as the directory.
pub fn task(storage: MemoryStorage, reducers: u32, settings: &[(&str, &str)]) -> (Task, TempDir) {
    let dir = tempfile::tempdir().unwrap();
    let task = Task {
        spec: Arc::new(JobSpec { reducers, config: settings.iter().copied().collect(), ..JobSpec::default() }),
        job_id: "job_1_0001".to_owned(),
        phase: Phase::Map,
        index: 0,
        attempt: 0,
        storage: Arc::new(storage),
        work_dir: dir.path().into(),
        scratch_dir: dir.path().into(),
        output_dir: "/out".to_owned(),
        reporter: Arc::default(),
    };
    (task, dir)
}
