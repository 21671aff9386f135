//! The file system as a job sees it: the cluster's, or the local one under `-fs local`.

use std::io::{BufRead, Write};
use std::ops::Range;

use anyhow::{Result, anyhow};
use wire::namenode::FileVersion;

use super::Split;

/// A file or directory.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct FileInfo {
    /// Absolute, with no scheme.
    pub path: String,
    pub is_dir: bool,
    pub len: u64,
    pub block_size: u64,
    pub version: FileVersion,
}

/// A file being written. One that is dropped without [`close`](Self::close) is abandoned.
pub trait OutputFile: Write + Send {
    /// Makes the file durable.
    fn close(self: Box<Self>) -> Result<()>;
}

/// Blocking access to files.
pub trait Storage: Send + Sync {
    /// The absolute form, with no scheme, of a path or glob as a user wrote it. The other methods take this form.
    fn resolve(&self, path: &str) -> Result<String>;

    /// The full URI of a path, such as `hdfs:///logs/a`.
    fn uri(&self, path: &str) -> String;

    /// What is at `path`, if anything.
    fn stat(&self, path: &str) -> Result<Option<FileInfo>>;

    /// What matches a glob, in name order.
    fn glob(&self, pattern: &str) -> Result<Vec<FileInfo>>;

    /// A directory's entries, in name order.
    fn list(&self, dir: &str) -> Result<Vec<FileInfo>>;

    /// Reads from `range.start` to the end of the file. Little is usually read past `range.end`, so reading ahead
    /// should stop there.
    fn open(&self, path: &str, range: Range<u64>) -> Result<Box<dyn BufRead + Send>>;

    /// Like [`open`](Self::open), but fails if the file that the split was cut from has been replaced or truncated.
    fn open_split(&self, split: &Split) -> Result<Box<dyn BufRead + Send>> {
        self.open(&split.path, split.start..split.end())
    }

    /// Creates a file and its parents. Callers write in large pieces.
    fn create(&self, path: &str) -> Result<Box<dyn OutputFile>>;

    /// Creates a directory and its parents, unless it is there.
    fn create_dir(&self, path: &str) -> Result<()>;

    /// Removes a file or a whole directory, if it is there.
    fn remove(&self, path: &str) -> Result<()>;
}

/// Why [`Storage::open_split`] refuses a file.
pub(crate) fn input_changed(path: &str) -> anyhow::Error {
    anyhow!("{path} was replaced or truncated since the job was submitted; submit it again")
}
