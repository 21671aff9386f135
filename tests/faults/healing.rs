//! Lost, damaged and outdated replicas are replaced, and nothing is copied or deleted without cause.

use std::path::PathBuf;

use wire::namenode::Liveness;

use super::disk;
use super::rig::{KIB, MIB, Rig, impatient, noise, path};
use crate::harness::{Cluster, wait_until};

/// One that shares a file with others, and one that has files of its own.
const BLOCK_LENGTHS: [usize; 2] = [4 * KIB, MIB];

fn files_on_disks(rig: &Rig) -> Vec<PathBuf> {
    rig.status().datanodes.iter().flat_map(disk::block_files).collect()
}

fn middle(bytes: &[u8]) -> &[u8] {
    &bytes[bytes.len() / 2..][..32]
}

#[test]
fn five_nodes_return_to_full_replication_after_one_is_killed() {
    let rig = Rig::new(impatient(5).start());
    let bytes = noise(1, 6 * MIB + KIB);
    rig.store("/file", &bytes);
    let victim = rig.node_at(&rig.blocks("/file")[0].nodes[0]);
    victim.kill();
    wait_until("the node to count as dead", || rig.liveness(&victim) == Some(Liveness::Dead));
    rig.wait_until_healthy();
    rig.restart();
    rig.wait_until_settled();
    rig.assert_holds("/file", &bytes);
}

#[test]
fn a_reader_passes_over_damaged_replicas_and_has_them_replaced() {
    let rig = Rig::new(Cluster::builder().set("namenode.heartbeat_ms = 100").start());
    let nodes = rig.status().datanodes;
    for length in BLOCK_LENGTHS {
        let (file, bytes) = (format!("/{length}"), noise(length as u64, length));
        rig.store(&file, &bytes);
        let block = rig.blocks(&file)[0].block.id;
        for node in &nodes[..2] {
            assert!(disk::flip_bit(node, block, middle(&bytes)));
        }
        wait_until("reads to find the damage, and repair to follow", || {
            rig.assert_holds(&file, &bytes);
            nodes.iter().all(|node| !disk::find(node, block, middle(&bytes)).is_empty())
        });
    }
    rig.wait_until_healthy();
}

#[test]
fn the_scrubber_finds_damage_that_nobody_reads() {
    let rig = Rig::new(impatient(3).set("datanode.scrub_every_ms = 200").start());
    let node = rig.datanode(0);
    for length in BLOCK_LENGTHS {
        let (file, bytes) = (format!("/{length}"), noise(length as u64, length));
        rig.store(&file, &bytes);
        let block = rig.blocks(&file)[0].block.id;
        assert!(disk::flip_bit(&node, block, middle(&bytes)));
        wait_until("the replica to be replaced", || !disk::find(&node, block, middle(&bytes)).is_empty());
    }
}

#[test]
fn a_file_with_no_good_replica_fails_by_name_and_keeps_what_is_left() {
    let rig = Rig::new(Cluster::builder().set("namenode.heartbeat_ms = 100").start());
    let (nodes, bytes) = (rig.status().datanodes, noise(1, MIB));
    rig.store("/precious", &bytes);
    let block = rig.blocks("/precious")[0].block.id;
    assert!(nodes.iter().all(|node| disk::flip_bit(node, block, middle(&bytes))));
    let error = rig.fail(["fs", "get", "/precious", "copy"]);
    assert!(error.contains("/precious") && error.lines().count() == 1, "{error}");
    assert_eq!(std::fs::read_dir(rig.path("")).unwrap().count(), 0, "the get left a file behind");
    wait_until("fsck to report the block as corrupt", || {
        let output = rig.sengi(["fsck", "--json"]).output().unwrap().stdout;
        serde_json::from_slice::<serde_json::Value>(&output).unwrap()["corrupt"] == 1
    });
    assert!(nodes.iter().all(|node| !disk::find(node, block, &bytes[..32]).is_empty()));
}

#[test]
fn a_node_that_missed_a_rewrite_never_serves_its_old_bytes() {
    let rig = Rig::new(impatient(3).start());
    let (old, new) = (noise(1, 400 * KIB), noise(2, 400 * KIB));
    rig.store("/file", &old);
    let sleeper = rig.datanode(0);
    sleeper.pause();
    wait_until("the node to count as dead", || rig.liveness(&sleeper) == Some(Liveness::Dead));
    rig.run(["fs", "appendToFile", rig.write("new", &new).to_str().unwrap(), "/file"]);
    assert_eq!(rig.blocks("/file").len(), 1, "the append filled the block that the paused node holds");
    sleeper.resume();
    let expected = [old, new].concat();
    rig.assert_holds("/file", &expected);
    rig.wait_until_settled();
    (1..3).for_each(|node| rig.datanode(node).kill());
    rig.assert_holds("/file", &expected);
}

#[test]
fn an_emptied_disk_is_noticed_and_filled_again() {
    let rig = Rig::new(impatient(3).start());
    let bytes = noise(1, MIB + 4 * KIB);
    rig.store("/file", &bytes);
    let blocks = rig.blocks("/file");
    for (index, while_stopped) in [(0, false), (1, true)] {
        let node = rig.datanode(index);
        if while_stopped {
            node.kill();
        }
        disk::block_files(&node).iter().for_each(|file| std::fs::remove_file(file).unwrap());
        rig.restart();
        for block in &blocks {
            let start = &bytes[block.offset as usize..][..32];
            wait_until("the replica to come back", || !disk::find(&node, block.block.id, start).is_empty());
        }
        rig.wait_until_settled();
    }
    let replaced = rig.datanode(2);
    replaced.kill();
    std::fs::remove_dir_all(replaced.dir.join("data")).unwrap();
    rig.restart();
    rig.wait_until_settled();
    (0..2).for_each(|node| rig.datanode(node).kill());
    rig.assert_holds("/file", &bytes);
}

#[test]
fn restarting_every_node_copies_and_deletes_nothing() {
    let rig = Rig::new(Cluster::builder().datanodes(5).start());
    rig.store("/file", &noise(1, 8 * MIB));
    rig.wait_until_settled();
    let (before, status) = (files_on_disks(&rig), rig.status());
    status.namenodes.iter().chain(&status.datanodes).for_each(|node| node.kill());
    rig.restart();
    rig.wait_until_settled();
    assert_eq!(files_on_disks(&rig), before);
}

#[test]
fn datanodes_keep_their_blocks_from_an_empty_namenode() {
    let rig = Rig::new(Cluster::start());
    let bytes = noise(1, MIB + KIB);
    rig.store("/file", &bytes);
    let (before, id, namenode) = (files_on_disks(&rig), rig.report().id, rig.leader());
    let (real, aside) = (namenode.dir.join("data"), rig.path("aside"));
    namenode.kill();
    std::fs::rename(&real, &aside).unwrap();
    let error = rig.fail(["cluster", "up"]);
    assert!(error.contains(real.to_str().unwrap()), "{error}");

    // A namenode that was formatted afresh, as by a start script with a wrong path.
    std::fs::remove_dir_all(&real).ok();
    namenode::format(&real, namenode.id.unwrap().parse().unwrap(), namenode.address.parse().unwrap(), None).unwrap();
    let mut up = rig.sengi(["cluster", "up"]).stderr(std::process::Stdio::null()).spawn().unwrap();
    for node in rig.status().datanodes {
        wait_until("the datanode to name its cluster", || node.log().contains(&format!("blocks of cluster {id}")));
    }
    assert_ne!(rig.report().id, id);
    up.kill().and_then(|()| up.wait()).unwrap();
    rig.run(["cluster", "down"]);
    assert_eq!(files_on_disks(&rig), before);

    std::fs::remove_dir_all(&real).unwrap();
    std::fs::rename(&aside, &real).unwrap();
    rig.restart();
    assert!(rig.run(["fs", "checksum", "/file"]).contains(blake3::hash(&bytes).to_hex().as_str()));
}

#[test]
fn deleted_blocks_leave_every_disk_even_one_that_was_away() {
    let rig = Rig::new(Cluster::builder().set("namenode.heartbeat_ms = 100").start());
    rig.store("/tree/large", &noise(1, 3 * MIB));
    rig.try_store(&path("/tree/crumbs"), &noise(2, 200 * KIB), KIB).unwrap();
    let open_write = super::transfers::start_put(&rig, "/unfinished", &noise(3, 8 * MIB));
    rig.datanode(0).kill();
    rig.run(["fs", "rm", "-r", "-skipTrash", "/tree"]);
    super::writers::interrupt(open_write);
    rig.restart();
    rig.wait_until_disks_are_empty();
}
