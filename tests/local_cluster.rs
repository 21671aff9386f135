//! Starting, stopping and restarting the nodes of one host.

use std::fs;
use std::net::UdpSocket;
use std::os::unix::fs::PermissionsExt;

use rustix::process::Signal;

use crate::harness::{Cluster, Node, Status, wait_until};

fn nodes(status: Status) -> Vec<Node> {
    status.namenodes.into_iter().chain(status.datanodes).collect()
}

#[track_caller]
pub fn assert_one_line(error: &str, expected: &str) {
    assert!(error.contains(expected) && error.lines().count() == 1, "{error}");
}

#[test]
fn a_cluster_comes_back_with_its_data_its_ids_and_its_ports() {
    let cluster = Cluster::builder().datanodes(2).racks(2).start();
    cluster.write("a", "kept");
    cluster.run(["fs", "put", "a", "/a"]);
    let before = nodes(cluster.status());
    assert!(before.iter().all(|node| node.pid.is_some() && (node.leader || node.live)), "{before:?}");
    assert!(before.iter().all(|node| node.address.starts_with("127.0.0.1:")));
    assert_ne!(before[1].rack, before[2].rack);

    before[1].pause();
    cluster.run(["cluster", "down"]);
    assert!(nodes(cluster.status()).iter().all(|node| node.pid.is_none() && !node.leader && !node.live));
    assert!(before.iter().all(|node| node.log().contains(r#""message":"stopped""#)));
    assert_one_line(&cluster.fail(["fs", "ls", "/"]), "sengi cluster up");

    cluster.restart();
    assert_eq!(cluster.run(["fs", "cat", "/a"]), "kept");
    let place = |node: &Node| (node.id.clone(), node.address.clone(), node.rack.clone());
    assert!(nodes(cluster.status()).iter().map(place).eq(before.iter().map(place)));
}

#[test]
fn up_starts_only_the_nodes_that_are_down_or_newly_asked_for() {
    let cluster = Cluster::builder().datanodes(2).start();
    let before = nodes(cluster.status());
    before[1].kill();
    cluster.run(["cluster", "up", "--datanodes", "3"]);
    let after = nodes(cluster.status());
    let kept: Vec<_> = before.iter().zip(&after).map(|(old, new)| old.pid == new.pid).collect();
    assert_eq!(kept, [true, false, true]);
    assert_eq!(after.iter().filter(|node| node.live).count(), 4);
    assert_one_line(&cluster.fail(["datanode"]), "already running");
}

#[test]
fn writes_go_on_when_the_leader_is_killed_or_paused_after_growing_from_one_namenode() {
    // A new leader waits this long for datanodes, which a loaded machine may need.
    let cluster = Cluster::builder().datanodes(1).set("namenode.stale_after_ms = 10000").start();
    cluster.write("a", "data");
    cluster.run(["fs", "put", "a", "/alone"]);
    cluster.run(["cluster", "up", "--namenodes", "3"]);

    cluster.leader().kill();
    cluster.run(["fs", "put", "a", "/killed"]);
    cluster.restart();
    let leader = cluster.leader();
    leader.pause();
    cluster.run(["fs", "put", "a", "/paused"]);
    leader.resume();
    assert_eq!(cluster.run(["fs", "cat", "/alone", "/killed", "/paused"]), "datadatadata");
}

#[test]
fn a_node_is_never_formatted_over() {
    let cluster = Cluster::empty();
    for command in [&["namenode"][..], &["datanode"], &["cluster", "status"], &["fs", "ls"]] {
        assert_one_line(&cluster.fail(command), "sengi cluster up");
    }
    assert_eq!(fs::read_dir(cluster.home()).unwrap().count(), 0);

    cluster.run(["cluster", "up", "--datanodes", "0"]);
    cluster.run(["fs", "mkdir", "/kept"]);
    let namenode = cluster.leader();
    namenode.stop(Signal::TERM);
    for lost in [namenode.dir.join("data"), namenode.dir.join("node.toml"), namenode.dir.clone()] {
        fs::rename(&lost, cluster.path("aside")).unwrap();
        assert_one_line(&cluster.fail(["cluster", "up"]), &cluster.home().to_string_lossy());
        assert!(!lost.exists(), "{lost:?} was made anew");
        fs::rename(cluster.path("aside"), &lost).unwrap();
    }
    cluster.restart();
    cluster.run(["fs", "test", "-d", "/kept"]);
}

#[test]
fn a_node_that_cannot_start_says_why() {
    let cluster = Cluster::builder().datanodes(0).flag("--no-start").set("namenode.heartbeet_ms = 1").start();
    assert_one_line(&cluster.fail(["cluster", "up"]), "heartbeet_ms");
    fs::remove_file(cluster.home().join("sengi.toml")).unwrap();
    assert_one_line(&cluster.fail(["cluster", "up", "--set", "namenode.lease_ms=soon"]), "lease_ms");
    let from_environment = cluster.sengi(["namenode"]).env("SENGI_NAMENODE_ELECTION_MS", "x").output().unwrap();
    assert_one_line(&String::from_utf8_lossy(&from_environment.stderr), "election_ms");

    let _squatter = UdpSocket::bind(&cluster.status().namenodes[0].address).unwrap();
    assert_one_line(&cluster.fail(["namenode"]), "free the port");
}

#[test]
fn keys_are_readable_by_their_owner_alone() {
    let cluster = Cluster::builder().datanodes(1).flag("--no-start").start();
    let files = walkdir::WalkDir::new(cluster.home()).into_iter().map(Result::unwrap);
    let keys: Vec<_> = files.filter(|file| file.path().extension().is_some_and(|end| end == "pem")).collect();
    assert_eq!(keys.len(), 5);
    assert!(keys.iter().all(|key| fs::metadata(key.path()).unwrap().permissions().mode() & 0o777 == 0o600));
}

#[test]
fn a_node_in_the_foreground_stops_cleanly_on_sigterm() {
    let cluster = Cluster::builder().datanodes(0).flag("--no-start").start();
    let mut namenode = cluster.sengi(["namenode"]).stderr(std::process::Stdio::null()).spawn().unwrap();
    wait_until("the namenode to lead", || cluster.status().namenodes[0].leader);
    cluster.leader().stop(Signal::TERM);
    assert!(namenode.wait().unwrap().success());
}

#[test]
fn completions_name_the_commands() {
    assert!(Cluster::empty().run(["completions", "bash"]).contains("datanode"));
}
