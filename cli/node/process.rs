//! A node's process: starting it, finding it and keeping a second one out.
//!
//! A running node holds a POSIX lock on a file in its directory. The kernel names the holder and frees the lock
//! however the process ends, so there is no pid file to go stale.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result};
use rustix::fs::{FlockOperation, fcntl_lock};
use rustix::process::{FlockType, Pid, fcntl_getlk, setsid};
use wire::Home;

use super::NodeDir;

/// A log longer than this is set aside when its node starts.
const LONG_LOG: u64 = 16 << 20;

impl NodeDir {
    /// Claims the directory until the file is closed. This process must not open the lock file again meanwhile.
    pub fn claim(&self) -> Result<File> {
        let lock = File::options().append(true).create(true).open(self.path.join("lock"))?;
        let claimed = fcntl_lock(&lock, FlockOperation::NonBlockingLockExclusive).ok();
        claimed.with_context(|| format!("{self} is already running; stop it with `sengi cluster down`"))?;
        Ok(lock)
    }

    /// The node's process, if it is running.
    pub fn pid(&self) -> Result<Option<Pid>> {
        let lock = match File::open(self.path.join("lock")) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            lock => lock.with_context(|| format!("cannot look into {}", self.path.display()))?,
        };
        Ok(fcntl_getlk(lock, &FlockType::WriteLock.into())?.and_then(|holder| holder.pid))
    }

    /// Starts the node in the background, apart from this terminal, with each of `overrides` as a `--set`.
    pub fn spawn(&self, home: &Home, overrides: &[String]) -> Result<Child> {
        if fs::metadata(self.log_file()).is_ok_and(|log| log.len() > LONG_LOG) {
            fs::rename(self.log_file(), self.log_file().with_extension("old"))?;
        }
        let log = File::options().append(true).create(true).open(self.log_file())?;
        let location = self.record()?.location;
        let mut command = Command::new(std::env::current_exe()?);
        command.arg(self.kind.to_string()).arg(format!("--number={}", self.number));
        command.arg(format!("--listen={}", location.listen)).arg(format!("--advertise={}", location.advertise));
        command.arg(format!("--rack={}", location.rack)).args(overrides.iter().map(|set| format!("--set={set}")));
        command.env(Home::VARIABLE, home.dir()).current_dir(&self.path);
        command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
        // SAFETY: setsid is one system call, which is safe between fork and exec.
        unsafe { command.pre_exec(|| Ok(setsid().map(drop)?)) };
        command.spawn().with_context(|| format!("cannot start {self}"))
    }

    /// The end of the log, which is where a node that has failed says why.
    pub fn last_words(&self) -> Result<String> {
        let (mut log, mut tail) = (File::open(self.log_file())?, Vec::new());
        log.seek(SeekFrom::Start(log.metadata()?.len().saturating_sub(4096)))?;
        log.read_to_end(&mut tail)?;
        let tail = String::from_utf8_lossy(&tail);
        let line = tail.lines().next_back().unwrap_or("it logged nothing");
        Ok(line.strip_prefix("sengi: ").unwrap_or(line).to_owned())
    }
}
