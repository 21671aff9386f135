//! The Raft log: numbered segment files that are only ever appended to.
//!
//! Votes, truncations and purges are records too. Each record says how much of its segment was durable when it
//! was written, which tells the torn end that a power cut leaves from damage to acknowledged changes.

use std::collections::{BTreeMap, VecDeque};
use std::fs::{self, File};
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use serde::{Deserialize, Serialize};

use super::{Disk, damaged, frame};
use crate::raft::{Entry, LogId, Vote};

const SEGMENT_BYTES: u64 = if cfg!(test) { 1 << 10 } else { 16 << 20 };
/// Zeros are written this far ahead, since a sync that need not change the file's size is twice as fast.
const ZEROS_AHEAD: usize = if cfg!(test) { 512 } else { 256 << 10 };

#[derive(Deserialize, Serialize)]
pub enum Record {
    Entry(Entry),
    Vote(Vote),
    TruncateAfter(Option<LogId>),
    Purge(LogId),
}

struct Segment {
    file: File,
    synced: AtomicU64,
}

#[derive(Clone, Copy)]
struct Place {
    segment: u32,
    offset: u32,
    len: u32,
}

pub struct Log {
    disk: Arc<dyn Disk>,
    dir: PathBuf,
    segments: BTreeMap<u32, Arc<Segment>>,
    /// Where the records of the last segment end, and where its zeros do.
    end: u64,
    zeroed: u64,
    /// Of the entries from `first_index` on.
    places: VecDeque<Place>,
    first_index: u64,
    bytes: u64,
    vote: Option<Vote>,
    purged: Option<LogId>,
}

/// Makes what had been appended when it was taken durable, without holding the log.
pub struct PendingSync {
    disk: Arc<dyn Disk>,
    segment: Arc<Segment>,
    end: u64,
}

impl PendingSync {
    pub fn run(self) -> io::Result<()> {
        self.disk.sync_file(&self.segment.file)?;
        self.segment.synced.fetch_max(self.end, Ordering::Relaxed);
        Ok(())
    }
}

fn segment_path(dir: &Path, number: u32) -> PathBuf {
    dir.join(format!("{number:010}.log"))
}

fn create_segment(disk: &dyn Disk, dir: &Path, number: u32) -> io::Result<File> {
    let file = File::create_new(segment_path(dir, number))?;
    disk.sync_directory(dir)?;
    Ok(file)
}

/// The record at the start of `bytes`, the length that was durable before it, and its own length.
fn parse(mut bytes: &[u8]) -> Option<io::Result<(u64, Record, usize)>> {
    let mut body = Vec::new();
    frame::read_raw(&mut bytes, &mut body).ok()?;
    Some(frame::decode(&body).map(|(synced, record)| (synced, record, frame::HEADER_LEN + body.len())))
}

/// Whether a record after `end` proves that the bytes at `end` had once been durable.
fn was_durable(bytes: &[u8], end: usize) -> bool {
    let mut starts = (end..bytes.len()).filter(|start| bytes[*start..].starts_with(&frame::MARKER));
    starts.any(|start| matches!(parse(&bytes[start..]), Some(Ok((synced, ..))) if synced > end as u64))
}

impl Log {
    pub(super) fn create(disk: &dyn Disk, dir: &Path) -> io::Result<()> {
        create_segment(disk, dir, 0).map(drop)
    }

    pub fn open(disk: Arc<dyn Disk>, dir: PathBuf) -> io::Result<Self> {
        let mut numbers = Vec::<u32>::new();
        for entry in fs::read_dir(&dir)? {
            numbers.extend(entry?.file_name().to_str().and_then(|name| name.strip_suffix(".log")?.parse::<u32>().ok()));
        }
        numbers.sort_unstable();
        let last = *numbers.last().ok_or_else(|| damaged("the log is missing; restore a backup"))?;
        let (segments, places) = (BTreeMap::new(), VecDeque::new());
        let mut log =
            Self { disk, dir, segments, end: 0, zeroed: 0, places, first_index: 0, bytes: 0, vote: None, purged: None };
        for number in numbers {
            log.replay(number, number == last)?;
        }
        // A torn end must not come back to life behind new records, and what was read may not be durable yet.
        log.last().1.file.set_len(log.end)?;
        log.zeroed = log.end;
        log.pending_sync().run()?;
        log.disk.sync_directory(&log.dir)?;
        Ok(log)
    }

    fn replay(&mut self, segment: u32, is_last: bool) -> io::Result<()> {
        let path = segment_path(&self.dir, segment);
        let bytes = fs::read(&path)?;
        let mut end = 0;
        while let Some(parsed) = parse(&bytes[end..]) {
            let (_, record, len) = parsed?;
            self.note(&record, Place { segment, offset: end as u32, len: len as u32 })?;
            end += len;
        }
        if if is_last { was_durable(&bytes, end) } else { bytes[end..].iter().any(|byte| *byte != 0) } {
            let advice = "replace this namenode from the others, or restore a backup";
            return Err(damaged(format!("{} is damaged at byte {end}; {advice}", path.display())));
        }
        let file = File::options().read(true).write(true).open(path)?;
        self.segments.insert(segment, Arc::new(Segment { file, synced: AtomicU64::new(0) }));
        self.end = end as u64;
        Ok(())
    }

    fn note(&mut self, record: &Record, place: Place) -> io::Result<()> {
        let gone = match record {
            Record::Vote(vote) => {
                self.vote = Some(*vote);
                0..0
            }
            Record::Entry(entry) => {
                if self.places.is_empty() {
                    self.first_index = entry.log_id.index;
                } else if entry.log_id.index != self.indexes().end {
                    return Err(damaged(format!(
                        "the log has a gap before entry {}; restore a backup",
                        entry.log_id.index
                    )));
                }
                self.places.push_back(place);
                self.bytes += u64::from(place.len);
                0..0
            }
            Record::TruncateAfter(last) => self.count_through(*last)..self.places.len(),
            Record::Purge(last) => {
                let count = self.count_through(Some(*last));
                self.purged = self.purged.max(Some(*last));
                self.first_index += count as u64;
                0..count
            }
        };
        self.bytes -= self.places.drain(gone).map(|place| u64::from(place.len)).sum::<u64>();
        Ok(())
    }

    fn count_through(&self, last: Option<LogId>) -> usize {
        (last.map_or(0, |last| last.index + 1).saturating_sub(self.first_index) as usize).min(self.places.len())
    }

    fn last(&self) -> (u32, &Arc<Segment>) {
        self.segments.last_key_value().map(|(number, segment)| (*number, segment)).expect("a log has a segment")
    }

    /// Writes the record, which is durable only after a [`pending_sync`](Self::pending_sync) has run.
    pub fn append(&mut self, record: &Record) -> io::Result<()> {
        if self.end >= SEGMENT_BYTES {
            self.start_segment()?;
        }
        let (number, segment) = self.last();
        let mut bytes = Vec::new();
        frame::write(&mut bytes, &(segment.synced.load(Ordering::Relaxed), record))?;
        let place = Place { segment: number, offset: self.end as u32, len: bytes.len() as u32 };
        let end = self.end + bytes.len() as u64;
        if end > self.zeroed {
            bytes.resize(bytes.len() + ZEROS_AHEAD, 0);
        }
        segment.file.write_all_at(&bytes, self.end)?;
        self.zeroed = self.zeroed.max(self.end + bytes.len() as u64);
        self.end = end;
        self.note(record, place)
    }

    fn start_segment(&mut self) -> io::Result<()> {
        // Only the last segment may have a torn end.
        self.pending_sync().run()?;
        let number = self.last().0 + 1;
        let file = create_segment(&*self.disk, &self.dir, number)?;
        self.segments.insert(number, Arc::new(Segment { file, synced: AtomicU64::new(0) }));
        (self.end, self.zeroed) = (0, 0);
        Ok(())
    }

    pub fn pending_sync(&self) -> PendingSync {
        PendingSync { disk: self.disk.clone(), segment: self.last().1.clone(), end: self.end }
    }

    /// Forgets entries up to `last`. Once that is durable, the returned files can be removed, oldest first.
    pub fn purge(&mut self, last: LogId) -> io::Result<Vec<PathBuf>> {
        let first_kept = self.places.get(self.count_through(Some(last))).map_or(self.last().0, |place| place.segment);
        self.append(&Record::Purge(last))?;
        if let Some(vote) = self.vote {
            self.append(&Record::Vote(vote))?;
        }
        let kept = self.segments.split_off(&first_kept);
        Ok(std::mem::replace(&mut self.segments, kept).keys().map(|number| segment_path(&self.dir, *number)).collect())
    }

    /// Removes a purged segment, so that a later one cannot go missing before it.
    pub fn remove_segment(disk: &dyn Disk, path: &Path) -> io::Result<()> {
        fs::remove_file(path)?;
        disk.sync_directory(path.parent().expect("segments are in the log's directory"))
    }

    pub fn disk(&self) -> Arc<dyn Disk> {
        self.disk.clone()
    }

    pub fn indexes(&self) -> Range<u64> {
        self.first_index..self.first_index + self.places.len() as u64
    }

    /// The size of the entries that have not been purged.
    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    pub fn vote(&self) -> Option<Vote> {
        self.vote
    }

    pub fn purged(&self) -> Option<LogId> {
        self.purged
    }

    /// The entry and its size, if the log holds it.
    pub fn entry(&self, index: u64) -> io::Result<Option<(Entry, usize)>> {
        let Some(place) = self.places.get(index.wrapping_sub(self.first_index) as usize) else { return Ok(None) };
        let mut bytes = vec![0; place.len as usize];
        self.segments[&place.segment].file.read_exact_at(&mut bytes, place.offset.into())?;
        match parse(&bytes).transpose()? {
            Some((_, Record::Entry(entry), len)) => Ok(Some((entry, len))),
            _ => Err(damaged(format!("entry {index} of the log does not match its checksum"))),
        }
    }
}
