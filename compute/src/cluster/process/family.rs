//! Finds, weighs and ends this process's descendants, even those that have left its group or session.

use std::{fs, io};

use rustix::io::Errno;
use rustix::process::{Pid, Signal, WaitOptions, getpid, kill_process, set_child_subreaper, wait};

/// Makes orphaned descendants children of this process, so that none can slip away.
pub fn adopt_orphans() -> io::Result<()> {
    Ok(set_child_subreaper(Some(getpid()))?)
}

/// Returns once no descendant is left. It signals only unreaped children, whose ids cannot have been reused.
pub fn end_descendants() {
    loop {
        match wait(WaitOptions::NOHANG) {
            Err(Errno::CHILD) => return,
            Ok(Some(_)) => continue,
            _ => {}
        }
        let signalled = children(getpid()).into_iter().filter(|&child| kill_process(child, Signal::KILL).is_ok());
        if signalled.count() == 0 {
            return;
        }
        wait(WaitOptions::empty()).ok();
    }
}

/// The bytes that all descendants hold in memory, leaving out files that they map.
pub fn descendants_memory() -> u64 {
    let (mut unvisited, mut kib) = (children(getpid()), 0);
    while let Some(process) = unvisited.pop() {
        let status = fs::read(format!("/proc/{process}/status")).unwrap_or_default();
        for line in String::from_utf8_lossy(&status).lines() {
            let amount = ["RssAnon:", "RssShmem:", "VmSwap:"].iter().find_map(|name| line.strip_prefix(name));
            kib += amount.and_then(|text| text.trim_end_matches("kB").trim().parse::<u64>().ok()).unwrap_or(0);
        }
        unvisited.extend(children(process));
    }
    kib << 10
}

fn children(parent: Pid) -> Vec<Pid> {
    let threads = fs::read_dir(format!("/proc/{parent}/task")).into_iter().flatten().flatten();
    let lists: String = threads.filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok()).collect();
    lists.split_whitespace().filter_map(|id| Pid::from_raw(id.parse().ok()?)).collect()
}
