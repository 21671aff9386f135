//! No process or file of a task outlives it, however it ends.

use std::path::Path;

use compute::runtime::Phase;
use rustix::process::{Pid, Signal, kill_process};

use super::Site;
use crate::harness::{Cluster, wait_until};

/// Leaves a child in its group, and another in a session of its own whose parent has gone.
const SPAWN: &str = r#"
echo $PPID > "$GATE/worker-$mapreduce_task_attempt_id"
sleep 1000 &
echo $! >> "$GATE/pids"
(setsid sleep 1000 > /dev/null 2>&1 & echo $! >> "$GATE/pids")
"#;
const ONCE: &str = "mapreduce.map.maxattempts=1";

impl Site {
    fn wait_until_no_process_is_left(&self) {
        let pids = std::fs::read_to_string(self.gate.path().join("pids")).unwrap();
        assert!(pids.lines().count() >= 2);
        wait_until("tasks' processes to end", || pids.lines().all(|pid| !Path::new("/proc").join(pid).exists()));
        wait_until("tasks' files to go", || self.task_files().is_empty());
    }
}

#[test]
fn nothing_survives_a_task_that_succeeds() {
    let site = Site::start(Cluster::builder().datanodes(1));
    site.submit(&[], &format!("{SPAWN} mkdir -p locked/in; chmod 0 locked; cat"), "").finish().unwrap();
    site.wait_until_no_process_is_left();
}

#[test]
fn nothing_survives_a_task_that_times_out() {
    let site = Site::start(Cluster::builder().datanodes(1));
    let said = site.submit(&[ONCE, "mapreduce.task.timeout=2000"], &format!("{SPAWN} hold"), "").finish().unwrap_err();
    assert!(said.contains("timed out"), "{said}");
    site.wait_until_no_process_is_left();
}

#[test]
fn nothing_survives_a_killed_worker() {
    let site = Site::start(Cluster::builder().datanodes(1));
    let mut job = site.submit(&[ONCE], &format!("{SPAWN} hold"), "");
    let worker = site.gate.path().join(format!("worker-{}", site.held(&job, Phase::Map).id));
    let worker = std::fs::read_to_string(worker).unwrap().trim().parse().unwrap();
    kill_process(Pid::from_raw(worker).unwrap(), Signal::KILL).unwrap();
    let said = job.finish().unwrap_err();
    assert!(said.contains("killed by signal 9"), "{said}");
    site.wait_until_no_process_is_left();
}

#[test]
fn nothing_survives_a_killed_datanode() {
    let site = Site::start(Cluster::builder().datanodes(1));
    let job = site.submit(&[], &format!("{SPAWN} hold"), "");
    site.node_of(&site.held(&job, Phase::Map)).kill();
    site.wait_until_no_process_is_left();
}

#[test]
fn a_task_that_takes_too_much_memory_is_stopped() {
    let site = Site::start(Cluster::builder().datanodes(1));
    let mapper = format!("{SPAWN} printf -v ballast '%60000000s' x; hold");
    let said = site.submit(&[ONCE, "sengi.task.memory.mb=48"], &mapper, "").finish().unwrap_err();
    assert!(said.contains("raise sengi.task.memory.mb"), "{said}");
    site.wait_until_no_process_is_left();
}
