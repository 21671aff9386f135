//! Finds a job's input files and cuts them into splits, in input order.

use anyhow::{Result, ensure};

use crate::runtime::{Config, FileInfo, JobSpec, Refused, Split, Storage, check_maps, setting};

/// Unless told otherwise, a job with few blocks is still cut in about this many maps, if they are not tiny.
const SPREAD_MAPS: u64 = 4;
const SPREAD_MIN_BYTES: u64 = 16 << 20;

/// The files that a comma-separated list of paths and globs names. Names that start with `_` or `.` are left out.
pub fn input_files(input: &str, config: &Config, storage: &dyn Storage) -> Result<Vec<FileInfo>> {
    let mut files = Vec::new();
    for pattern in split_at_commas(input) {
        ensure!(!pattern.is_empty(), "the input {input:?} has an empty path in it");
        let pattern = storage.resolve(pattern)?;
        let matches = storage.glob(&pattern)?;
        if !matches.iter().any(is_visible) {
            let hint = if matches.is_empty() && input.contains([',', '[', '{']) {
                "; a comma parts paths and brackets make globs, so put a backslash before any that is part of a name"
            } else if matches.is_empty() {
                "; check it with `sengi fs ls`, or store a local file with `sengi fs put`"
            } else {
                " (names that start with _ or . are skipped)"
            };
            return Err(Refused(format!("Input path does not exist: {}{hint}", storage.uri(&pattern))).into());
        }
        for entry in matches.into_iter().filter(is_visible) {
            if entry.is_dir { add_directory(&entry.path, config, storage, &mut files)? } else { files.push(entry) }
        }
    }
    Ok(files)
}

fn add_directory(dir: &str, config: &Config, storage: &dyn Storage, files: &mut Vec<FileInfo>) -> Result<()> {
    for entry in storage.list(dir)?.into_iter().filter(is_visible) {
        if !entry.is_dir {
            files.push(entry);
        } else if config.flag(setting::RECURSIVE)? {
            add_directory(&entry.path, config, storage, files)?;
        } else if !config.flag(setting::IGNORE_SUBDIRS)? {
            let (uri, recursive) = (storage.uri(&entry.path), setting::RECURSIVE);
            return Err(Refused(format!("Not a file: {uri}; to read directories too, pass -D {recursive}=true")).into());
        }
    }
    Ok(())
}

fn is_visible(file: &FileInfo) -> bool {
    !file.path.rsplit('/').next().is_some_and(|name| name.starts_with(['_', '.']))
}

/// Commas inside braces belong to the glob.
fn split_at_commas(list: &str) -> impl Iterator<Item = &str> {
    let (mut depth, mut escaped) = (0_usize, false);
    list.split(move |letter| {
        let letter = if escaped { ' ' } else { letter };
        escaped = letter == '\\';
        depth = (depth + usize::from(letter == '{')).saturating_sub(usize::from(letter == '}'));
        letter == ',' && depth == 0
    })
}

/// Cuts files into splits of at most a block. A file for which `can_split` says no is one split, as is an empty one.
pub fn file_splits(
    files: &[FileInfo],
    config: &Config,
    can_split: impl Fn(&FileInfo) -> Result<bool>,
) -> Result<Vec<Split>> {
    let total: u64 = files.iter().map(|file| file.len).sum();
    let goal = match config.parse::<u64>(setting::MAPS)? {
        Some(maps) => total / maps.max(1),
        // A power of two divides a block, so that no split lies on two.
        None => (total / SPREAD_MAPS).next_power_of_two().max(SPREAD_MIN_BYTES),
    };
    let least = config.parse(setting::SPLIT_MIN)?.unwrap_or(1_u64).max(1);
    let most = config.parse(setting::SPLIT_MAX)?.unwrap_or(u64::MAX);
    let mut splits = Vec::new();
    for file in files {
        let size = if can_split(file)? { goal.min(file.block_size).min(most).max(least) } else { u64::MAX };
        check_maps(splits.len() as u64 + file.len / size)?;
        let mut start = 0;
        // The last split may be a tenth larger, which spares a map for a sliver.
        while file.len - start > size.saturating_add(size / 10) {
            splits.push(Split { input: 0, path: file.path.clone(), file: Some(file.version), start, len: size });
            start += size;
        }
        splits.push(Split {
            input: 0,
            path: file.path.clone(),
            file: Some(file.version),
            start,
            len: file.len - start,
        });
    }
    Ok(splits)
}

impl JobSpec {
    /// The files of all the job's inputs.
    pub fn input_files(&self, storage: &dyn Storage) -> Result<Vec<FileInfo>> {
        let lists = self.inputs.iter().map(|input| input_files(input, &self.config, storage));
        Ok(lists.collect::<Result<Vec<_>>>()?.concat())
    }
}
