//! A put or a get goes on, byte for byte, when a node dies in the middle of it.

use std::io::{Read, Write};
use std::process::{Child, Stdio};

use super::disk;
use super::rig::{MIB, Rig, assert_same, noise};
use crate::harness::{Cluster, Node, stdout_of, wait_until};

/// Starts a put of stdin, and returns once `first_part` has begun to reach the disks of three nodes.
pub fn start_put(rig: &Rig, file: &str, first_part: &[u8]) -> Child {
    let nodes = rig.status().datanodes;
    let before: Vec<_> = nodes.iter().map(disk::block_files).collect();
    let mut put = rig.sengi(["fs", "put", "-", file]).stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    put.stdin.as_mut().unwrap().write_all(first_part).unwrap();
    wait_until("the put to reach three disks", || {
        let has_more =
            |(node, before): &(&Node, &Vec<_>)| disk::block_files(node).iter().any(|file| !before.contains(file));
        nodes.iter().zip(&before).filter(has_more).count() >= 3
    });
    put
}

fn finish_put(mut put: Child, rest: &[u8]) {
    // If the put has failed, its own message says more than a broken pipe would.
    put.stdin.take().unwrap().write_all(rest).ok();
    stdout_of(put.wait_with_output().unwrap());
}

#[test]
fn a_put_survives_the_death_of_any_datanode() {
    let rig = Rig::new(Cluster::start());
    for victim in 0..3 {
        let (file, bytes) = (format!("/file-{victim}"), noise(victim as u64, 10 * MIB + 17));
        let put = start_put(&rig, &file, &bytes[..8 * MIB]);
        rig.datanode(victim).kill();
        finish_put(put, &bytes[8 * MIB..]);
        rig.assert_holds(&file, &bytes);
        rig.restart();
        rig.wait_until_settled();
    }
}

#[test]
fn a_get_survives_the_death_of_all_replicas_but_one() {
    let rig = Rig::new(Cluster::start());
    // More than a reader buffers, so that it still needs a datanode when two die.
    let bytes = noise(1, 32 * MIB);
    rig.run(["fs", "put", rig.write("file", &bytes).to_str().unwrap(), "/file"]);
    for (survivor, short_circuit) in [(0, false), (1, false), (2, false), (2, true)] {
        let setting = format!("-Ddfs.client.read.shortcircuit={short_circuit}");
        let mut get = rig.sengi(["fs", &setting, "cat", "/file"]).stdout(Stdio::piped()).spawn().unwrap();
        let (mut output, mut found) = (get.stdout.take().unwrap(), vec![0; MIB]);
        output.read_exact(&mut found).unwrap();
        (0..3).filter(|&node| node != survivor).for_each(|node| rig.datanode(node).kill());
        output.read_to_end(&mut found).unwrap();
        assert!(get.wait().unwrap().success());
        assert_same(&found, &bytes, "the output");
        rig.restart();
    }
}

#[test]
fn a_killed_namenode_comes_back_with_closed_files_and_open_writes() {
    let rig = Rig::new(Cluster::start());
    let (closed, open) = (noise(1, 2 * MIB + 1), noise(2, 9 * MIB));
    rig.store("/old/closed", &closed);
    rig.run(["fs", "mv", "/old", "/new"]);
    let put = start_put(&rig, "/open", &open[..8 * MIB]);
    rig.leader().kill();
    rig.restart();
    finish_put(put, &open[8 * MIB..]);
    rig.assert_holds("/new/closed", &closed);
    rig.assert_holds("/open", &open);
    assert!(rig.fail(["fs", "ls", "/old"]).contains("/old"));
    rig.wait_until_healthy();
}
