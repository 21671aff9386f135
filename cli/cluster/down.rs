//! `sengi cluster down`: stops this host's nodes, and returns once they are gone.

use std::io::{self, Write};
use std::os::fd::OwnedFd;

use anyhow::{Context, Result, ensure};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::process::{PidfdFlags, Signal, pidfd_open, pidfd_send_signal};
use wire::Home;

use crate::node::NodeDir;

/// How long a node has to stop by itself.
const GRACE: Timespec = Timespec { tv_sec: 10, tv_nsec: 0 };

#[derive(clap::Args)]
pub struct Args {
    /// Kill the nodes at once. Nothing that was acknowledged is lost
    #[arg(long)]
    kill: bool,
}

pub fn run(home: &Home, args: Args) -> Result<()> {
    let _lock = home.dir().try_exists()?.then(|| super::lock(home)).transpose()?;
    let (mut stopping, signal) = (Vec::new(), if args.kill { Signal::KILL } else { Signal::TERM });
    // Datanodes go first, so that they do not log the loss of their namenode.
    for node in NodeDir::all(home)?.into_iter().rev() {
        if let Some(process) = process_of(&node)? {
            // A paused process handles no signal until it continues.
            send(&process, &[signal, Signal::CONT]).with_context(|| format!("cannot stop {node}"))?;
            stopping.push((node, process));
        }
    }
    for (node, process) in &stopping {
        if !exits(process)? {
            send(process, &[Signal::KILL])?;
            ensure!(exits(process)?, "{node} will not die; check its disk, on which it is probably waiting");
        }
    }
    let outcome = if stopping.is_empty() { "No node is running" } else { "Stopped the nodes, and kept their data," };
    Ok(writeln!(io::stderr(), "{outcome} in {}.", home.dir().display())?)
}

fn send(process: &OwnedFd, signals: &[Signal]) -> Result<(), Errno> {
    match signals.iter().try_for_each(|&signal| pidfd_send_signal(process, signal)) {
        Err(Errno::SRCH) => Ok(()),
        sent => sent,
    }
}

fn exits(process: &OwnedFd) -> Result<bool> {
    Ok(poll(&mut [PollFd::new(process, PollFlags::IN)], Some(&GRACE))? > 0)
}

/// A handle that cannot come to mean another process, as a pid can.
fn process_of(node: &NodeDir) -> Result<Option<OwnedFd>> {
    let Some(pid) = node.pid()? else { return Ok(None) };
    let process = pidfd_open(pid, PidfdFlags::empty());
    Ok((node.pid()? == Some(pid)).then_some(process).transpose()?)
}
