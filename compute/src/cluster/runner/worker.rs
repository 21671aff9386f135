//! The runner's end of a worker process: its environment, its control socket and the end of its log.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::io::{self, PipeReader};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio::process::Child;
use wire::Home;

use crate::cluster::process::keeper::Charge;
use crate::cluster::process::{KEEPER_FLAG, THIS_BINARY};
use crate::cluster::protocol::workers::{Briefing, Command, Inbox, Notice, Outbox, channel};

/// All that tasks inherit from the datanode's environment, along with `LC_*`.
const INHERITED: [&str; 5] = ["LANG", "LANGUAGE", "TZ", "JAVA_HOME", "LD_LIBRARY_PATH"];
const FALLBACK_PATH: &str = "/usr/local/bin:/usr/bin:/bin";
const MAX_LOG: usize = 64 << 10;

/// Call [`stop`](Self::stop) to end it. Dropping it tells its keeper that the datanode has died.
pub struct Worker {
    keeper: Child,
    pub commands: Outbox<Command>,
    pub notices: Inbox<Notice>,
    pub log: Log,
    /// What to tell it before its next attempt.
    pub preamble: Vec<Command>,
    pub timeout: Option<Duration>,
}

impl Worker {
    pub fn start(
        charge: &Charge,
        home: &Home,
        tools: &Path,
        briefing: Briefing,
        timeout: Option<Duration>,
    ) -> Result<Self> {
        std::fs::create_dir(&charge.directory)
            .with_context(|| format!("cannot create {}", charge.directory.display()))?;
        let ((ours, theirs), (log, log_input)) = (UnixStream::pair()?, io::pipe()?);
        let (commands, notices) = channel(ours)?;
        let log = Log::new(log)?;
        let mut keeper = tokio::process::Command::new(THIS_BINARY);
        keeper.arg0("sengi").arg(KEEPER_FLAG).arg(serde_json::to_string(charge)?).process_group(0);
        keeper.env_clear().envs(environment(tools)).env(Home::VARIABLE, home.dir());
        keeper.env("HOME", charge.directory.join("work")).env("TMPDIR", charge.directory.join("tmp"));
        keeper.stdin(OwnedFd::from(theirs)).stdout(Stdio::piped()).stderr(log_input);
        let keeper = keeper.spawn().context("cannot start a worker process")?;
        Ok(Self { keeper, commands, notices, log, preamble: vec![Command::Brief(Box::new(briefing))], timeout })
    }

    /// Ends all of the worker's processes, and returns the keeper's account of its end and what was left of the log.
    pub async fn stop(mut self) -> (String, String) {
        drop(self.commands);
        let account = match self.keeper.wait_with_output().await {
            Ok(output) if !output.stdout.is_empty() => String::from_utf8_lossy(&output.stdout).into_owned(),
            _ => "the task's worker process was killed".to_owned(),
        };
        (account, self.log.take())
    }
}

fn environment(tools: &Path) -> impl Iterator<Item = (OsString, OsString)> {
    let mut path = tools.as_os_str().to_owned();
    path.extend([":".into(), std::env::var_os("PATH").unwrap_or(FALLBACK_PATH.into())]);
    let allowed = |name: &str| INHERITED.contains(&name) || name.starts_with("LC_");
    std::env::vars_os().filter(move |(name, _)| name.to_str().is_some_and(allowed)).chain([("PATH".into(), path)])
}

/// The last bytes that the current attempt has written to its standard output and error.
pub struct Log {
    pipe: pipe::Receiver,
    tail: VecDeque<u8>,
    pub written: u64,
}

impl Log {
    fn new(pipe: PipeReader) -> io::Result<Self> {
        Ok(Self { pipe: pipe::Receiver::from_owned_fd(pipe.into())?, tail: VecDeque::new(), written: 0 })
    }

    /// Resolves once more has been written. Cancelling this loses nothing.
    pub async fn grow(&mut self) {
        let mut buffer = [0; 16 << 10];
        match self.pipe.read(&mut buffer).await {
            Ok(length @ 1..) => self.append(&buffer[..length]),
            _ => std::future::pending().await,
        }
    }

    fn append(&mut self, bytes: &[u8]) {
        self.written += bytes.len() as u64;
        self.tail.extend(bytes);
        self.tail.drain(..self.tail.len().saturating_sub(MAX_LOG));
    }

    /// Up to the last `most` bytes, with a note of how many came before.
    pub fn end(&mut self, most: usize) -> String {
        let tail = self.tail.make_contiguous();
        let tail = &tail[tail.len().saturating_sub(most)..];
        match self.written - tail.len() as u64 {
            0 => String::from_utf8_lossy(tail).into_owned(),
            skipped => format!("[{skipped} earlier bytes are left out]\n{}", String::from_utf8_lossy(tail)),
        }
    }

    /// The log of an attempt that has ended, which leaves an empty one for the next.
    pub fn take(&mut self) -> String {
        // Read directly, since the runtime may not yet know that the pipe has more.
        let mut unread = Vec::with_capacity(rustix::io::ioctl_fionread(&self.pipe).unwrap_or(0) as usize);
        if unread.capacity() > 0 {
            rustix::io::read(&self.pipe, rustix::buffer::spare_capacity(&mut unread)).ok();
        }
        self.append(&unread);
        let log = self.end(MAX_LOG);
        (self.tail, self.written) = Default::default();
        log
    }
}
