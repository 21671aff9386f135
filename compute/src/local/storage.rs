//! This machine's file system as a job's storage.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, ErrorKind, Seek, SeekFrom};
use std::ops::Range;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use client::Location;
use wire::namenode::FileVersion;

use crate::runtime::{FileInfo, OutputFile, Split, Storage, input_changed};

const BLOCK_SIZE: u64 = 128 << 20;
const READ_SIZE: u64 = 128 << 10;

/// Local files.
#[derive(Clone, Copy, Debug)]
pub struct LocalStorage;

fn text(path: &Path) -> Result<&str> {
    path.to_str().with_context(|| format!("the name {} is not UTF-8; rename it", path.display()))
}

fn info(path: &Path) -> Result<FileInfo> {
    let metadata = fs::metadata(path).with_context(|| format!("cannot read {}", path.display()))?;
    // A pipe has no length to split by, and would pass for an empty file.
    ensure!(metadata.is_dir() || metadata.is_file(), "{} is neither a file nor a directory", path.display());
    Ok(FileInfo {
        path: text(path)?.to_owned(),
        is_dir: metadata.is_dir(),
        len: metadata.len(),
        block_size: BLOCK_SIZE,
        version: FileVersion { id: metadata.ino(), length: metadata.len(), last_block: None },
    })
}

impl Storage for LocalStorage {
    fn resolve(&self, path: &str) -> Result<String> {
        let (Location::Plain(local) | Location::Local(local)) = Location::parse(path)? else {
            bail!("{path} is in the cluster, but the job runs on local files; leave out -fs local");
        };
        Ok(text(std::path::absolute(local)?.components().as_path())?.to_owned())
    }

    fn uri(&self, path: &str) -> String {
        format!("file:{path}")
    }

    fn stat(&self, path: &str) -> Result<Option<FileInfo>> {
        match fs::symlink_metadata(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            _ => info(path.as_ref()).map(Some),
        }
    }

    fn glob(&self, pattern: &str) -> Result<Vec<FileInfo>> {
        // The working directory's own name is no part of the glob, whatever characters it has.
        let here = format!("{}/", text(&std::env::current_dir()?)?);
        let pattern = match pattern.strip_prefix(&here) {
            Some(rest) => client::pattern::escape(&here) + rest,
            None => pattern.to_owned(),
        };
        client::glob::local(&pattern)?.iter().map(|path| info(path)).collect()
    }

    fn list(&self, dir: &str) -> Result<Vec<FileInfo>> {
        let entries = fs::read_dir(dir).with_context(|| format!("cannot list {dir}"))?;
        let mut files = entries.map(|entry| info(&entry?.path())).collect::<Result<Vec<_>>>()?;
        files.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(files)
    }

    fn open(&self, path: &str, range: Range<u64>) -> Result<Box<dyn BufRead + Send>> {
        let mut file = File::open(path).with_context(|| format!("cannot read {path}"))?;
        file.seek(SeekFrom::Start(range.start))?;
        let capacity = range.end.saturating_sub(range.start).clamp(4096, READ_SIZE);
        Ok(Box::new(BufReader::with_capacity(capacity as usize, file)))
    }

    fn open_split(&self, split: &Split) -> Result<Box<dyn BufRead + Send>> {
        let reader = self.open(&split.path, split.start..split.end())?;
        let now = info(split.path.as_ref())?.version;
        let is_intact = split.file.is_none_or(|planned| now.id == planned.id && now.length >= planned.length);
        ensure!(is_intact, input_changed(&split.path));
        Ok(reader)
    }

    fn create(&self, path: &str) -> Result<Box<dyn OutputFile>> {
        let parent = Path::new(path).parent().unwrap_or("/".as_ref());
        let file = fs::create_dir_all(parent).and_then(|()| File::create_new(path));
        Ok(Box::new(file.with_context(|| format!("cannot create {path}"))?))
    }

    fn create_dir(&self, path: &str) -> Result<()> {
        fs::create_dir_all(path).with_context(|| format!("cannot create {path}"))
    }

    fn remove(&self, path: &str) -> Result<()> {
        let remove =
            |metadata: fs::Metadata| if metadata.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) };
        match fs::symlink_metadata(path).and_then(remove) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            removed => removed.with_context(|| format!("cannot remove {path}")),
        }
    }
}

impl OutputFile for File {
    fn close(self: Box<Self>) -> Result<()> {
        self.sync_all().context("cannot make the output durable")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_split_opens_only_while_its_file_is_whole() {
        let dir = tempfile::tempdir().unwrap();
        let (log, rotated) = (dir.path().join("log"), dir.path().join("log.1"));
        fs::write(&log, "one\n").unwrap();
        let FileInfo { path, version, len, .. } = info(&log).unwrap();
        let split = Split { input: 0, path, file: Some(version), start: 0, len };
        let opens_with = |text: &str| {
            fs::write(&log, text).unwrap();
            LocalStorage.open_split(&split).is_ok()
        };
        assert!(opens_with("one\ntwo\n"));
        assert!(!opens_with("o"));
        fs::rename(&log, rotated).unwrap();
        assert!(!opens_with("another\n"));
    }
}
