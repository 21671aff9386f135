//! Writers, appenders, readers and jobs, while nodes are killed and paused and replicas are damaged at random.
//!
//! An operation may fail while nodes are down, but none may give a wrong answer or lose an acknowledged byte.
//! `CHAOS_FAULTS` sets the length of the run and `CHAOS_SEED` its choices. Timing is not replayed.

mod jobs;
mod ledger;
mod nemesis;
mod workers;

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use fastrand::Rng;
use wire::{Error, Result};

use crate::faults::rig::{Rig, impatient};
use crate::harness::{wait_for, wait_until};
use ledger::Ledger;

/// One thread's part in the run. Each step is an operation with its checks.
trait Worker: Send {
    /// Returns the name of what it did.
    fn step(&mut self, run: &Run, rng: &mut Rng) -> Result<&'static str>;
}

struct Run {
    rig: Rig,
    ledger: Ledger,
    over: AtomicBool,
    /// How often each operation, failure and fault has happened.
    tally: Mutex<BTreeMap<String, u64>>,
}

impl Run {
    fn count(&self, event: &str) {
        *self.tally.lock().unwrap().entry(event.into()).or_default() += 1;
    }

    fn is_over(&self) -> bool {
        self.over.load(Ordering::Relaxed)
    }

    fn work(&self, mut worker: Box<dyn Worker>, mut rng: Rng) {
        let _ends_run = EndsRun(self);
        while !self.is_over() {
            match worker.step(self, &mut rng) {
                Ok(operation) => self.count(operation),
                Err(error) => self.count(excuse(&error)),
            }
            std::thread::sleep(Duration::from_millis(rng.u64(..200)));
        }
    }
}

/// Stops the other threads when this one ends, as by a failed check.
struct EndsRun<'a>(&'a Run);

impl Drop for EndsRun<'_> {
    fn drop(&mut self) {
        self.0.over.store(true, Ordering::Relaxed);
    }
}

/// Names a failure that missing nodes can explain, and panics on any other.
fn excuse(error: &Error) -> &'static str {
    eprintln!("{} failed: {error}", wire::Timestamp::now().0);
    match error {
        Error::TooFewNodes { .. } => "failed: too few nodes",
        Error::Unreadable { .. } => "failed: no replica in reach",
        Error::Unreachable { .. } | Error::TimedOut(_) => "failed: a node did not answer",
        Error::Leased(_) | Error::LeaseLost => "failed: lease",
        _ => panic!("no fault explains this: {error:?}"),
    }
}

fn setting(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|text| text.parse().unwrap_or_else(|_| panic!("{name} must be a whole number")))
}

#[test]
fn nothing_acknowledged_is_lost_and_jobs_are_exact_under_random_faults() {
    let (faults, seed) = (setting("CHAOS_FAULTS").unwrap_or(12), setting("CHAOS_SEED").unwrap_or(1));
    eprintln!("CHAOS_FAULTS={faults} CHAOS_SEED={seed}");
    let cluster = impatient(5)
        .namenodes(3)
        .set("namenode.lease_ms = 2000")
        .set("namenode.checkpoint_every_ms = 2000")
        .set("namenode.backup_every_ms = 7000")
        .set("datanode.scrub_every_ms = 5000");
    let (rig, mut rng) = (Rig::new(cluster.start()), Rng::with_seed(seed));
    let run = Run { rig, ledger: Ledger::default(), over: AtomicBool::new(false), tally: Mutex::default() };
    let mut workers = workers::all();
    workers.push(Box::new(jobs::Jobs::new(&run, &mut rng)));
    std::thread::scope(|threads| {
        let _ends_run = EndsRun(&run);
        for worker in workers {
            let (run, rng) = (&run, rng.fork());
            threads.spawn(move || run.work(worker, rng));
        }
        nemesis::strike(&run, faults, rng.fork());
        for operation in ["store", "append", "read", "job"] {
            wait_until(operation, || run.is_over() || run.tally.lock().unwrap().contains_key(operation));
        }
    });
    eprintln!("{:#?}", run.tally.lock().unwrap());
    check_the_end(&run);
}

fn check_the_end(Run { rig, ledger, .. }: &Run) {
    for promise in ledger.all() {
        promise.check(&wait_for("the file to be readable", || rig.read(&promise.file).ok())).unwrap();
    }
    rig.wait_until_healthy();
    rig.run(["fs", "setrep", "3", "/"]);
    rig.wait_until_settled();
    let status = rig.status();
    for node in status.namenodes.iter().chain(&status.datanodes) {
        let log = node.log();
        assert_eq!(log.lines().find(|line| line.contains("panicked")), None, "in {}", node.dir.display());
    }
    rig.run(["fs", "rm", "-r", "-skipTrash", "/*"]);
    rig.wait_until_disks_are_empty();
}
