//! The operator's commands, on real clusters.

use std::fs;

use serde_json::Value;

use crate::harness::{Cluster, wait_for, wait_until};

fn report(cluster: &Cluster) -> Value {
    serde_json::from_str(&cluster.run(["admin", "report", "--json"])).unwrap()
}

fn replicas(cluster: &Cluster) -> Vec<u64> {
    report(cluster)["datanodes"].as_array().unwrap().iter().map(|node| node["replicas"].as_u64().unwrap()).collect()
}

/// Stores 40 blocks, and returns their text.
fn put(cluster: &Cluster, path: &str, replication: u8) -> String {
    let text = format!("{path:>15}\n").repeat(40 * 256);
    cluster.write("in", &text);
    cluster.run(["fs", "-D", "dfs.blocksize=4k", "-D", &format!("dfs.replication={replication}"), "put", "in", path]);
    text
}

#[test]
fn a_decommissioned_node_can_be_stopped_and_forgotten() {
    let cluster = Cluster::builder().set("namenode.heartbeat_ms = 50").start();
    let text = put(&cluster, "/f", 1);
    assert!(cluster.fail(["admin", "forget", "datanode-1"]).contains("is running"));
    cluster.run(["admin", "decommission", "datanode-1"]);
    assert!(cluster.run(["admin", "report"]).contains("live, decommissioned"));
    cluster.datanode(0).kill();
    assert_eq!(cluster.run(["fs", "cat", "/f"]), text);
    wait_until("it can be forgotten", || {
        cluster.sengi(["admin", "forget", "datanode-1"]).output().unwrap().status.success()
    });
    assert_eq!(replicas(&cluster).iter().sum::<u64>(), 40);
    cluster.run(["fsck"]);
    assert!(cluster.fail(["admin", "decommission", "nobody"]).contains("admin report"));
}

#[test]
fn maintenance_waits_until_no_block_depends_on_the_node() {
    let cluster = Cluster::builder().set("namenode.heartbeat_ms = 50").start();
    let text = put(&cluster, "/f", 1);
    cluster.run(["admin", "maintenance", "datanode-2", "--for", "10m"]);
    cluster.datanode(1).kill();
    assert_eq!(cluster.run(["fs", "cat", "/f"]), text);
    cluster.restart();
    cluster.run(["admin", "recommission", "datanode-2"]);
    wait_until("the spare copies are trimmed", || replicas(&cluster).iter().sum::<u64>() == 40);
}

#[test]
fn balancing_fills_a_new_node() {
    let cluster = Cluster::builder().datanodes(1).set("namenode.heartbeat_ms = 50").start();
    let text = put(&cluster, "/f", 1);
    cluster.run(["cluster", "up", "--datanodes", "2"]);
    cluster.run(["admin", "balance", "--threshold", "0"]);
    assert!(replicas(&cluster).iter().all(|count| (18..=22).contains(count)), "{:?}", replicas(&cluster));
    assert_eq!(cluster.run(["fs", "cat", "/f"]), text);
}

#[test]
fn restoring_an_older_backup_deletes_no_block_until_told_to() {
    let cluster = Cluster::builder().namenodes(3).set("namenode.heartbeat_ms = 50").start();
    let old = put(&cluster, "/old", 3);
    cluster.run(["admin", "backup", "saved"]);
    assert!(cluster.fail(["admin", "backup", "saved"]).contains("exists"));
    put(&cluster, "/new", 3);
    assert!(cluster.fail(["admin", "restore", "saved"]).contains("cluster down"));
    cluster.run(["cluster", "down"]);
    assert!(cluster.fail(["admin", "restore", "in"]).contains("not a whole backup"));
    cluster.run(["admin", "restore", "saved"]);
    cluster.run(["cluster", "up", "--namenodes", "3"]);

    assert_eq!(cluster.run(["fs", "cat", "/old"]), old);
    cluster.fail(["fs", "ls", "/new"]);
    let used = || report(&cluster)["datanodes"][0]["used"].as_u64().unwrap();
    wait_until("the newer blocks are noticed", || {
        report(&cluster)["safe_mode"].as_str().is_some_and(|reason| reason.contains("120 replicas"))
    });
    assert!(used() >= 2 * old.len() as u64);
    cluster.run(["admin", "discard-unknown-blocks"]);
    wait_until("they are deleted", || used() < 2 * old.len() as u64);
    cluster.run(["fsck"]);
}

#[test]
fn a_datanodes_copy_of_a_scheduled_backup_outlives_the_namenodes_disk() {
    let cluster = Cluster::builder().set("namenode.backup_every_ms = 200").start();
    let text = put(&cluster, "/f", 3);
    let fresh = cluster.run(["admin", "backup", "."]);
    let name = fresh.trim_end().rsplit('/').next().unwrap();
    wait_for("a datanode has a copy as new as that", || {
        let listed = cluster.run(["admin", "backups"]);
        let is_new = |line: &&str| line.contains("/datanode-") && line.rsplit('/').next() >= Some(name);
        fs::copy(listed.lines().rfind(is_new)?.split_once("  ")?.1, cluster.path("copy")).ok()
    });
    let namenode = cluster.leader().dir;
    cluster.run(["cluster", "down"]);
    fs::remove_dir_all(namenode).unwrap();
    cluster.run(["admin", "restore", "copy"]);
    cluster.run(["cluster", "up"]);
    assert_eq!(cluster.run(["fs", "cat", "/f"]), text);
    cluster.run(["fsck"]);
}

#[test]
fn a_namenode_short_of_disk_refuses_new_files_and_still_reads_and_deletes() {
    let cluster = Cluster::start();
    let text = put(&cluster, "/f", 3);
    cluster.leader().kill();
    cluster.run(["cluster", "up", "--set", "namenode.reserve_bytes=9000000000000000000"]);
    assert!(cluster.fail(["fs", "put", "in", "/g"]).contains("disk is full"));
    assert_eq!(cluster.run(["fs", "cat", "/f"]), text);
    cluster.run(["fs", "rm", "-skipTrash", "/f"]);
    wait_until("its blocks are deleted", || report(&cluster)["datanodes"][0]["used"] == 0);
}
