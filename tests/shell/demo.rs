//! The demo tells the truth and leaves nothing behind.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use rustix::process::{Pid, Signal, kill_process};

use crate::harness::{Cluster, stdout_of, wait_until};

/// A demo whose temporary files go in `place`'s empty home.
fn demo(place: &Cluster, args: &[&str]) -> Command {
    let mut demo = place.sengi(["demo"]);
    demo.args(args).env("TMPDIR", place.home()).env("SENGI_CLIENT_REPLICATION", "1");
    demo
}

fn is_tidy(place: &Cluster) -> bool {
    let mark = format!("SENGI_HOME={}/sengi-demo-", place.home().display());
    let mut environments =
        fs::read_dir("/proc").unwrap().filter_map(|process| fs::read(process.ok()?.path().join("environ")).ok());
    fs::read_dir(place.home()).unwrap().count() == 0
        && !environments.any(|it| String::from_utf8_lossy(&it).contains(&mark))
}

#[test]
fn the_demo_counts_a_users_file_and_survives_a_dead_node() {
    let place = Cluster::empty();
    place.write("_my [notes].txt", "to be or not to be\r\n".repeat(5000));
    let story = stdout_of(demo(&place, &["_my [notes].txt"]).output().unwrap());
    for fact in
        ["30,000 words, 4 distinct", "▇ 10,000", "✗", "three replicas of every block again", "every byte matches"]
    {
        assert!(story.contains(fact), "no {fact:?} in {story}");
    }
    assert!(is_tidy(&place));
    assert!(place.fail(["demo", "absent"]).contains("cannot read absent"));
}

#[test]
fn a_demo_that_is_cut_short_leaves_nothing() {
    for (moment, signal) in [("1. Start", Signal::TERM), ("3. Count", Signal::KILL)] {
        let place = Cluster::empty();
        let mut demo = demo(&place, &["--wait"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut story = BufReader::new(demo.stdout.take().unwrap()).lines();
        assert!(story.any(|line| line.unwrap().starts_with(moment)));
        kill_process(Pid::from_child(&demo), signal).unwrap();
        assert!(!demo.wait().unwrap().success());
        wait_until("the demo to be cleared away", || is_tidy(&place));
    }
}
