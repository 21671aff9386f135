//! The process between a datanode and a worker, which outlives both to clean up after them.
//!
//! Its input is the worker's control socket, which it passes on and never reads. It ends all of the worker's processes
//! and files when the worker exits, takes too much memory, or the datanode closes that socket. Its output is the reason.

use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus};
use std::{fs, io};

use anyhow::{Context, Result};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, PidfdFlags, Signal, kill_process_group, pidfd_open};
use serde::{Deserialize, Serialize};

use super::{Sandbox, WORKER_FLAG, family};
use crate::cluster::setting;

const WEIGH_EVERY: Timespec = Timespec { tv_sec: 0, tv_nsec: 100_000_000 };

#[derive(Deserialize, Serialize)]
pub struct Charge {
    pub binary: PathBuf,
    /// The worker's own directory, inside its job's.
    pub directory: PathBuf,
    pub memory: u64,
    pub sandbox: Option<Sandbox>,
    /// Whether a confined worker gets a `/tmp` of its own.
    pub private_tmp: bool,
}

/// Runs the worker that `charge` describes, in JSON, and says why it ended.
pub fn keep(charge: &str) -> Result<String> {
    let charge: Charge = serde_json::from_str(charge)?;
    family::adopt_orphans()?;
    let own_tmp = charge.private_tmp.then(|| charge.directory.join("private-tmp"));
    // On a host that refuses user namespaces, `/tmp` stays as it is: not writable.
    let worker = start(&charge, own_tmp.as_deref()).or_else(|_| start(&charge, None));
    let verdict = worker.and_then(|worker| watch(worker, charge.memory));
    family::end_descendants();
    // A datanode that only wants the worker gone closes half of the socket. One that has died closes all of it.
    let orphaned = hang_up(Some(&Timespec::default()), None).contains(PollFlags::HUP);
    remove_tree(charge.directory.parent().filter(|_| orphaned).unwrap_or(&charge.directory));
    verdict
}

fn start(charge: &Charge, own_tmp: Option<&Path>) -> Result<Child> {
    let mut command = Command::new(&charge.binary);
    command.arg0("sengi").arg(WORKER_FLAG).current_dir(&charge.directory).stdout(io::stderr()).process_group(0);
    if let Some(sandbox) = &charge.sandbox {
        sandbox.confine(&mut command, own_tmp).context("cannot confine the task")?;
    }
    command.spawn().context("cannot start the job's binary on this node; build it for the cluster's platform")
}

fn watch(mut worker: Child, limit: u64) -> Result<String> {
    let group = Pid::from_child(&worker);
    let exit = pidfd_open(group, PidfdFlags::empty())?;
    let mut used = 0;
    while used <= limit && hang_up(Some(&WEIGH_EVERY), Some(&exit)).is_empty() {
        used = family::descendants_memory();
    }
    kill_process_group(group, Signal::KILL).ok();
    worker.kill().ok();
    let status = worker.wait()?;
    Ok(if used > limit {
        format!(
            "the task took {} MiB of memory, over its {} MiB; raise {}",
            used >> 20,
            limit >> 20,
            setting::MEMORY_MB
        )
    } else {
        describe(status)
    })
}

/// Waits for the datanode to close the control socket or for the worker to exit, and returns what happened.
fn hang_up(timeout: Option<&Timespec>, exit: Option<&std::os::fd::OwnedFd>) -> PollFlags {
    let control = io::stdin();
    let mut watched = vec![PollFd::new(&control, PollFlags::RDHUP)];
    watched.extend(exit.map(|exit| PollFd::new(exit, PollFlags::IN)));
    poll(&mut watched, timeout).ok();
    watched.iter().fold(PollFlags::empty(), |events, watched| events | watched.revents())
}

fn describe(status: ExitStatus) -> String {
    match status.signal() {
        Some(signal) => format!("the task's worker process was killed by signal {signal}"),
        None => format!("the task's worker process ended early, with {status}"),
    }
}

/// Removes a task's directory, whatever modes the task left in it.
pub fn remove_tree(root: &Path) {
    use std::os::unix::fs::PermissionsExt;
    if fs::remove_dir_all(root).is_err_and(|error| error.kind() == io::ErrorKind::PermissionDenied) {
        let mut locked = vec![root.to_owned()];
        while let Some(directory) = locked.pop() {
            fs::set_permissions(&directory, fs::Permissions::from_mode(0o700)).ok();
            let entries = fs::read_dir(directory).into_iter().flatten().flatten();
            locked.extend(
                entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())).map(|entry| entry.path()),
            );
        }
        fs::remove_dir_all(root).ok();
    }
}
