//! A writer that dies or stalls leaves its file readable and free, and leaves no blocks behind.

use std::process::Child;

use client::{Client, CreateOptions, FileWriter};
use rustix::process::{Pid, Signal, kill_process};
use tokio::runtime::Runtime;
use wire::{Error, Home};

use super::rig::{KIB, MIB, Rig, noise, path};
use super::transfers::start_put;
use crate::harness::{Cluster, wait_for, wait_until};

/// Ctrl-C.
pub fn interrupt(mut command: Child) {
    // Waiting would close stdin, and so race the signal with an orderly end.
    let _stdin = command.stdin.take();
    kill_process(Pid::from_child(&command), Signal::INT).unwrap();
    assert!(!command.wait().unwrap().success());
}

fn with_short_leases() -> Rig {
    Rig::new(Cluster::builder().set("namenode.heartbeat_ms = 100").set("namenode.lease_ms = 700").start())
}

/// A writer whose runtime has no thread of its own. Outside `block_on` it is as silent as a paused process.
fn stalled_writer(rig: &Rig, file: &str, synced: &[u8], unsynced: &[u8]) -> (Runtime, FileWriter) {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let writer = runtime.block_on(async {
        let client = Client::from_home(&Home::at(rig.home()))?;
        let mut writer = client.create(&path(file), &CreateOptions::default()).await?;
        writer.put(synced).await?;
        writer.sync().await?;
        writer.put(unsynced).await.map(|()| writer)
    });
    (runtime, writer.unwrap())
}

#[test]
fn a_killed_put_leaves_no_file_and_no_blocks() {
    let rig = with_short_leases();
    let mut put = start_put(&rig, "/file", &noise(1, 8 * MIB));
    put.kill().and_then(|()| put.wait()).unwrap();
    wait_until("the write to expire", || rig.report().open_writes == 0);
    assert!(rig.fail(["fs", "ls", "/file"]).contains("No such file"));
    rig.wait_until_disks_are_empty();
}

#[test]
fn a_stalled_writer_loses_its_file_at_the_synced_length_and_cannot_touch_it_again() {
    let rig = with_short_leases();
    let steps = [(0, 0), (0, 2 * MIB), (5 * KIB, 0), (300 * KIB + 1, 2 * MIB)];
    let stalled = steps.map(|(synced, unsynced)| {
        let name = format!("{synced}-{unsynced}");
        let synced = noise(1, synced);
        (stalled_writer(&rig, &format!("/before/{name}"), &synced, &noise(2, unsynced)), name, synced)
    });
    rig.run(["fs", "mv", "/before", "/after"]);
    for ((runtime, late), name, synced) in stalled {
        let (file, added) = (format!("/after/{name}"), noise(3, 70 * KIB));
        rig.assert_holds(&file, &synced);
        let mut heir = wait_for("the lease to expire", || match rig.wait(rig.client.append(&path(&file))) {
            Err(Error::Leased(_)) => None,
            other => Some(other.unwrap()),
        });
        rig.wait(heir.put(&added)).unwrap();
        rig.wait(heir.close()).unwrap();
        assert_eq!(runtime.block_on(late.close()), Err(Error::LeaseLost));
        rig.assert_holds(&file, &[synced, added].concat());
    }
    rig.wait_until_settled();
}
