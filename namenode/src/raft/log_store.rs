//! The log as openraft uses it. One thread syncs it, once for all the appends that are waiting.
//!
//! A sync that fails is never tried again, since the kernel may have thrown the pages away and would then report
//! success. The thread ends, and Raft and the process with it.

use std::fmt::Debug;
use std::io;
use std::ops::{Bound, RangeBounds};
use std::sync::{Arc, mpsc};

use openraft::storage::{IOFlushed, RaftLogStorage};
use openraft::{LogState, RaftLogReader};
use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::{Entry, LogId, Types, Vote};
use crate::store::{Log, Record};

/// Of the entries in one message to a follower.
const SEND_BYTES: usize = 4 << 20;

type Waiter = Box<dyn FnOnce(io::Result<()>) + Send>;

#[derive(Clone)]
pub struct LogStore {
    log: Arc<Mutex<Log>>,
    waiters: mpsc::Sender<Waiter>,
}

fn sync_until_failure(log: &Mutex<Log>, waiters: &mpsc::Receiver<Waiter>) {
    while let Ok(first) = waiters.recv() {
        let waiting: Vec<_> = [first].into_iter().chain(waiters.try_iter()).collect();
        let pending = log.lock().pending_sync();
        let outcome = pending.run();
        for waiter in waiting {
            waiter(
                outcome.as_ref().map_err(|error| io::Error::other(format!("cannot sync the log: {error}"))).copied(),
            );
        }
        if outcome.is_err() {
            return;
        }
    }
}

fn stopped<E>(_: E) -> io::Error {
    io::Error::other("an earlier sync of the log failed")
}

impl LogStore {
    pub fn new(log: Log) -> io::Result<Self> {
        let log = Arc::new(Mutex::new(log));
        let (waiters, queue) = mpsc::channel();
        let shared = log.clone();
        std::thread::Builder::new().name("log-sync".to_owned()).spawn(move || sync_until_failure(&shared, &queue))?;
        Ok(Self { log, waiters })
    }

    pub fn bytes(&self) -> u64 {
        self.log.lock().bytes()
    }

    async fn sync(&self) -> io::Result<()> {
        let (done, outcome) = oneshot::channel();
        self.waiters.send(Box::new(|result| drop(done.send(result)))).map_err(stopped)?;
        outcome.await.map_err(stopped)?
    }

    async fn append_durably(&self, record: Record) -> io::Result<()> {
        self.log.lock().append(&record)?;
        self.sync().await
    }

    /// Reads each entry only when it is asked for, so that replaying a long log takes little memory.
    fn read(&self, range: impl RangeBounds<u64>) -> impl Iterator<Item = io::Result<(Entry, usize)>> {
        let held = self.log.lock().indexes();
        let start = match range.start_bound() {
            Bound::Included(index) => *index,
            Bound::Excluded(index) => index + 1,
            Bound::Unbounded => 0,
        };
        let wanted = (start.max(held.start)..held.end).take_while(move |index| range.contains(index));
        wanted.map_while(|index| self.log.lock().entry(index).transpose())
    }
}

impl RaftLogReader<Types> for LogStore {
    async fn try_get_log_entries<R: RangeBounds<u64> + Clone + Debug + Send>(
        &mut self,
        range: R,
    ) -> io::Result<Vec<Entry>> {
        self.read(range).map(|read| Ok(read?.0)).collect()
    }

    async fn limited_get_log_entries(&mut self, start: u64, end: u64) -> io::Result<Vec<Entry>> {
        let (mut entries, mut bytes) = (Vec::new(), 0);
        for read in self.read(start..end) {
            let (entry, len) = read?;
            entries.push(entry);
            bytes += len;
            if bytes >= SEND_BYTES {
                break;
            }
        }
        Ok(entries)
    }

    async fn entries_stream<R: RangeBounds<u64> + Clone + Debug + Send>(
        &mut self,
        range: R,
    ) -> impl futures_util::Stream<Item = io::Result<Entry>> + Send {
        futures_util::stream::iter(self.read(range).map(|read| Ok(read?.0)))
    }

    async fn read_vote(&mut self) -> io::Result<Option<Vote>> {
        Ok(self.log.lock().vote())
    }
}

impl RaftLogStorage<Types> for LogStore {
    type LogReader = Self;

    async fn get_log_state(&mut self) -> io::Result<LogState<Types>> {
        let log = self.log.lock();
        let last = log.entry(log.indexes().end.saturating_sub(1))?;
        Ok(LogState {
            last_purged_log_id: log.purged(),
            last_log_id: last.map(|(entry, _)| entry.log_id).or(log.purged()),
        })
    }

    async fn get_log_reader(&mut self) -> Self {
        self.clone()
    }

    async fn save_vote(&mut self, vote: &Vote) -> io::Result<()> {
        self.append_durably(Record::Vote(*vote)).await
    }

    async fn append<I>(&mut self, entries: I, callback: IOFlushed<Types>) -> io::Result<()>
    where
        I: IntoIterator<Item = Entry> + Send,
    {
        let mut log = self.log.lock();
        entries.into_iter().try_for_each(|entry| log.append(&Record::Entry(entry)))?;
        drop(log);
        self.waiters.send(Box::new(|outcome| callback.io_completed(outcome))).map_err(stopped)
    }

    async fn truncate_after(&mut self, last: Option<LogId>) -> io::Result<()> {
        self.append_durably(Record::TruncateAfter(last)).await
    }

    async fn purge(&mut self, last: LogId) -> io::Result<()> {
        let (obsolete, disk) = {
            let mut log = self.log.lock();
            (log.purge(last)?, log.disk())
        };
        self.sync().await?;
        tokio::task::spawn_blocking(move || obsolete.iter().try_for_each(|path| Log::remove_segment(&*disk, path)))
            .await?
    }
}
