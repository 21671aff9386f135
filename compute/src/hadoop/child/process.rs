//! A running program and the pipes or sockets that lead to it.
//!
//! No wait here outlasts the program by more than a short grace, even if something that it left in the background holds
//! the other end, and every wait ends when the task is cancelled.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use rustix::event::{PollFd, PollFlags, poll};
use rustix::process::{Pid, PidfdFlags, Signal, kill_process_group, pidfd_open, pidfd_send_signal};

use crate::runtime::Reporter;

/// How long a pipe may be silent after the program's exit before whatever still holds it is given up on.
const GRACE: Duration = Duration::from_secs(3);
const CANCEL_CHECK: Duration = Duration::from_millis(100);

/// A program that leads a process group of its own.
pub struct Process {
    child: Child,
    /// Readable once the program has exited.
    exit: OwnedFd,
    reporter: Arc<Reporter>,
}

impl Process {
    pub(super) fn start(launcher: &mut Command, reporter: Arc<Reporter>) -> io::Result<Self> {
        let child = launcher.process_group(0).spawn()?;
        let exit = pidfd_open(Pid::from_child(&child), PidfdFlags::empty())?;
        Ok(Self { child, exit, reporter })
    }

    /// Has `feed` write to the program on another thread while `drain` reads from it on this one.
    /// The program may stop reading early; if either fails otherwise, it is killed.
    pub fn exchange(
        &self,
        (to, from): (OwnedFd, OwnedFd),
        feed: impl FnOnce(&mut Channel) -> Result<()> + Send,
        drain: impl FnOnce(&mut Channel) -> Result<()>,
    ) -> Result<()> {
        let (mut to, mut from) = (self.channel(to)?, self.channel(from)?);
        std::thread::scope(|scope| {
            // The channel closes after the kill, so the program never mistakes a failure for the end of its input.
            let feeder = scope.spawn(move || match feed(&mut to) {
                Err(_) if to.hung_up => Ok(()),
                fed => fed.inspect_err(|_| self.kill()),
            });
            let drained = drain(&mut from).inspect_err(|_| {
                // A program that has hung up is likely on its way out, and about to say why.
                if from.hung_up {
                    _ = poll_for(&mut [PollFd::new(&self.exit, PollFlags::IN)], GRACE);
                }
                self.kill();
            });
            feeder.join().expect("the feeder panicked").and(drained)
        })
    }

    pub fn channel(&self, end: OwnedFd) -> io::Result<Channel<'_>> {
        rustix::io::ioctl_fionbio(&end, true)?;
        Ok(Channel { end: end.into(), process: self, hung_up: false })
    }

    /// Waits until `source` can be read or the program has exited, and says whether it can be read.
    pub fn runs_until_readable(&self, source: impl AsFd) -> io::Result<bool> {
        self.runs_until(source, PollFlags::IN)
    }

    fn runs_until(&self, end: impl AsFd, ready: PollFlags) -> io::Result<bool> {
        let mut events = [PollFd::new(&end, ready), PollFd::new(&self.exit, PollFlags::IN)];
        while !poll_for(&mut events, CANCEL_CHECK)? {
            self.reporter.check_cancelled().map_err(io::Error::other)?;
        }
        Ok(!events[0].revents().is_empty())
    }

    pub(super) fn wait(&self) -> io::Result<()> {
        self.runs_until_readable(&self.exit).map(drop)
    }

    /// Ends the program and all of its group. Their ids stay theirs until [`reap`](Self::reap).
    pub(super) fn kill(&self) {
        // Either fails only if there is nothing left to end. The second is for a program that left its group.
        _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
        _ = pidfd_send_signal(&self.exit, Signal::KILL);
    }

    pub(super) fn reap(mut self) -> io::Result<ExitStatus> {
        self.child.wait()
    }
}

fn poll_for(events: &mut [PollFd], timeout: Duration) -> io::Result<bool> {
    let timeout = timeout.try_into().map_err(io::Error::other)?;
    Ok(rustix::io::retry_on_intr(|| poll(events, Some(&timeout)))? > 0)
}

/// Our end of a pipe or socket. Bytes that pass are the task's sign of life.
pub struct Channel<'a> {
    end: File,
    process: &'a Process,
    /// Whether the program has let go of its end.
    hung_up: bool,
}

impl Channel<'_> {
    fn becomes(&self, ready: PollFlags) -> io::Result<bool> {
        if self.process.runs_until(&self.end, ready)? || poll_for(&mut [PollFd::new(&self.end, ready)], GRACE)? {
            return Ok(true);
        }
        self.process.reporter.count(crate::runtime::counter::PIPES_LEFT_OPEN, 1);
        Ok(false)
    }
}

impl Read for Channel<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            self.process.reporter.check_cancelled().map_err(io::Error::other)?;
            match self.end.read(buffer) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                Err(error) if error.kind() == ErrorKind::ConnectionReset => break,
                Ok(0) => break,
                read => return read.inspect(|_| self.process.reporter.tick()),
            }
            if !self.becomes(PollFlags::IN)? {
                break;
            }
        }
        self.hung_up = true;
        Ok(0)
    }
}

impl Write for Channel<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        loop {
            match self.end.write(bytes) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                Err(error) if matches!(error.kind(), ErrorKind::BrokenPipe | ErrorKind::ConnectionReset) => break,
                written => return written.inspect(|_| self.process.reporter.tick()),
            }
            if !self.becomes(PollFlags::OUT)? {
                break;
            }
        }
        self.hung_up = true;
        Err(ErrorKind::BrokenPipe.into())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
