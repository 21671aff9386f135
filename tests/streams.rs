//! The client library's writer and reader against a real cluster.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};
use std::os::fd::OwnedFd;

use client::{CreateOptions, FileWriter};
use tokio::io::{AsyncReadExt, AsyncSeekExt, AsyncWriteExt};
use wire::Error;
use wire::namenode::Locate;

use crate::faults::disk;
use crate::faults::rig::{KIB, MIB, Rig, assert_same, noise, path};
use crate::harness::{Cluster, Node, wait_for, wait_until};

fn create(rig: &Rig, file: &str, block_size: usize) -> FileWriter {
    let options = CreateOptions { block_size: Some(block_size as u64), ..CreateOptions::default() };
    rig.wait(rig.client.create(&path(file), &options)).unwrap()
}

/// Writes and syncs.
fn commit(rig: &Rig, writer: &mut FileWriter, bytes: &[u8]) {
    rig.wait(writer.put(bytes)).and_then(|()| rig.wait(writer.sync())).unwrap();
}

#[test]
fn any_mix_of_writes_syncs_and_appends_reads_back_from_any_position() {
    let rig = Rig::new(Cluster::start());
    for (seed, block_size) in (0..).zip([100_001, 256 * KIB, MIB, 2 * MIB + 513, 128 * MIB]) {
        let (mut random, file, bytes) = (fastrand::Rng::with_seed(seed), format!("/{seed}"), noise(seed, 5 * MIB));
        let (mut writer, mut written) = (create(&rig, &file, block_size), 0);
        while written < bytes.len() {
            let most = random.choice([10, 70 * KIB, MIB]).unwrap();
            let end = bytes.len().min(written + random.usize(0..most));
            rig.wait(writer.write_all(&bytes[written..end])).unwrap();
            written = end;
            match random.u8(0..4) {
                0 => rig.wait(writer.sync()).unwrap(),
                1 => {
                    rig.wait(writer.shutdown()).unwrap();
                    writer = rig.wait(rig.client.append(&path(&file))).unwrap();
                }
                _ => {}
            }
            assert_eq!(writer.length(), written as u64);
        }
        rig.wait(writer.close()).unwrap();
        assert_eq!(rig.blocks(&file).len(), bytes.len().div_ceil(block_size), "appends fill the last block");
        assert_eq!(rig.wait(rig.client.checksum(&path(&file))).unwrap(), blake3::hash(&bytes));

        let mut reader = rig.wait(rig.client.open(&path(&file))).unwrap();
        for _ in 0..20 {
            let (start, length) = (random.usize(0..bytes.len() + KIB), random.usize(0..600 * KIB));
            let mut found = Vec::new();
            rig.wait(reader.seek(SeekFrom::Start(start as u64))).unwrap();
            rig.wait((&mut reader).take(length as u64).read_to_end(&mut found)).unwrap();
            assert_same(&found, &bytes[start.min(bytes.len())..(start + length).min(bytes.len())], &file);
        }
    }
}

#[test]
fn a_dropped_writer_keeps_what_it_synced_and_a_hidden_one_leaves_nothing() {
    let rig = Rig::new(Cluster::start());
    let mut writer = create(&rig, "/log", MIB);
    commit(&rig, &mut writer, b"kept");
    rig.assert_holds("/log", b"kept");
    rig.wait(writer.put(b", never synced")).unwrap();
    drop(writer);
    let writer = wait_for("the lease to be given up", || rig.wait(rig.client.append(&path("/log"))).ok());
    rig.wait(writer.close()).unwrap();
    rig.assert_holds("/log", b"kept");

    let options = CreateOptions { hidden: true, overwrite: true, ..CreateOptions::default() };
    let mut writer = rig.wait(rig.client.create(&path("/log"), &options)).unwrap();
    commit(&rig, &mut writer, &noise(1, 2 * MIB));
    rig.wait(writer.abort()).unwrap();
    rig.assert_holds("/log", b"kept");
    rig.run(["fs", "rm", "-skipTrash", "/log"]);
    rig.wait_until_disks_are_empty();
}

#[test]
fn uploads_and_downloads_take_files_and_pipes_of_any_length() {
    let rig = Rig::new(Cluster::start());
    let options = CreateOptions { block_size: Some(8 * MIB as u64), overwrite: true, ..CreateOptions::default() };
    for length in [0, 1, MIB, 17 * MIB + 1] {
        let (bytes, file) = (noise(length as u64, length), path("/file"));
        let (source, mut sink) = std::io::pipe().unwrap();
        std::thread::scope(|scope| {
            scope.spawn(|| sink.write_all(&bytes).map(|()| drop(sink)).unwrap());
            rig.wait(rig.client.upload(OwnedFd::from(source).into(), &file, &options, drop)).unwrap();
        });
        let copy = File::create(rig.path("copy")).unwrap();
        rig.wait(rig.client.download(&file, &copy, drop)).unwrap();
        assert_same(&std::fs::read(rig.path("copy")).unwrap(), &bytes, "the download");

        let mut writer = rig.wait(rig.client.append(&file)).unwrap();
        rig.wait(writer.put(b"-")).unwrap();
        rig.wait(writer.copy_from(File::open(rig.path("copy")).unwrap(), drop)).unwrap();
        rig.wait(writer.close()).unwrap();
        rig.assert_holds("/file", &[&bytes[..], b"-", &bytes].concat());
    }
}

#[test]
fn a_download_never_joins_two_versions_of_a_file() {
    let rig = Rig::new(Cluster::builder().datanodes(1).start());
    let (file, length) = (path("/file"), 1_100 * 512);
    rig.try_store(&file, &noise(1, length), 512).unwrap();
    rig.write("other", noise(2, length));
    let locate = Locate { path: file.clone(), file: None, offset: 0, length: u64::MAX, near: None };
    let first_page = rig.wait(rig.client.call(&locate)).unwrap().blocks.len() * 512;
    assert!(first_page < length);
    let copied = std::cell::Cell::new(0);
    let rewrite_between_pages = |more| {
        copied.set(copied.get() + more as usize);
        if copied.get() == first_page {
            rig.run(["fs", "truncate", "0", "/file"]);
            rig.run(["fs", "appendToFile", "other", "/file"]);
        }
    };
    let copy = File::create(rig.path("copy")).unwrap();
    assert!(rig.wait(rig.client.download(&file, &copy, rewrite_between_pages)).is_err());
    assert_eq!(copied.get(), first_page);
}

#[test]
fn a_write_replaces_each_node_of_its_chain_that_pauses_or_dies() {
    let rig = Rig::new(Cluster::builder().datanodes(6).start());
    let bytes = noise(1, 8 * MIB);
    let (mut writer, mut parts) = (create(&rig, "/file", 128 * MIB), bytes.chunks(2 * MIB + 77));
    commit(&rig, &mut writer, parts.next().unwrap());
    let chain: Vec<_> = rig.blocks("/file")[0].nodes.iter().map(|location| rig.node_at(location)).collect();
    for (turn, (node, part)) in chain.iter().zip(parts).enumerate() {
        let (before, after) = part.split_at(part.len() * 3 / 4);
        rig.wait(writer.put(before)).unwrap();
        if turn == 0 {
            node.pause()
        } else {
            node.kill()
        }
        commit(&rig, &mut writer, after);
    }
    rig.wait(writer.close()).unwrap();
    chain[0].kill();
    rig.assert_holds("/file", &bytes);
}

#[test]
fn a_reader_leaves_paused_nodes_and_follows_a_rename() {
    let rig = Rig::new(Cluster::start());
    let bytes = noise(1, 12 * MIB);
    rig.try_store(&path("/file"), &bytes, 128 * MIB).unwrap();
    let located = rig.wait(rig.client.locate(&path("/file"), 0, u64::MAX)).unwrap();
    let first = rig.node_at(&located.blocks[0].nodes[0]);
    let mut reader = rig.client.read_located(&path("/file"), located.clone());
    reader.expect_until(u64::MAX);
    let mut found = rig.wait(reader.next_chunk()).unwrap().unwrap().to_vec();
    first.pause();
    rig.wait(reader.read_to_end(&mut found)).unwrap();
    first.resume();
    assert_same(&found, &bytes, "the read");

    // An expired capability and replicas that have moved each send the reader back to the namenode.
    rig.run(["fs", "mv", "/file", "/renamed"]);
    let (mut expired, mut moved) = (located.clone(), located);
    expired.blocks[0].capability.expires = wire::Timestamp(0);
    moved.blocks[0].nodes.clear();
    for outdated in [expired, moved] {
        let chunk = rig.wait(rig.client.read_located(&path("/file"), outdated).next_chunk()).unwrap().unwrap();
        assert!(bytes.starts_with(&chunk));
    }
}

#[test]
fn a_block_is_readable_while_each_chunk_is_whole_somewhere() {
    let rig = Rig::new(Cluster::start());
    let bytes = noise(1, MIB);
    rig.store("/file", &bytes);
    let block = rig.blocks("/file").remove(0);
    for (turn, location) in block.nodes.iter().enumerate() {
        assert!(disk::flip_bit(&rig.node_at(location), block.block.id, &bytes[turn * 300 * KIB..][..32]));
    }
    rig.assert_holds("/file", &bytes);
}

#[test]
fn a_local_reader_verifies_what_it_reads_from_the_disk() {
    let rig = Rig::new(Cluster::start());
    let bytes = noise(1, 3 * MIB + 5 * KIB);
    // A block with a file of its own, and one in a pack.
    rig.try_store(&path("/file"), &bytes, 3 * MIB).unwrap();
    rig.wait_until_healthy();
    let block = rig.blocks("/file").remove(0);
    let node = rig.node_at(&block.nodes[0]);
    let client = rig.client.with_local_datanode(block.nodes[0].id, &datanode::socket_in(&node.dir.join("data")));
    let read_from = |start: usize| {
        let opening =
            async { client.open(&path("/file")).await.unwrap().into_blocking(tokio::runtime::Handle::current()) };
        let (mut reader, mut found) = (rig.wait(opening), Vec::new());
        reader.seek(SeekFrom::Start(start as u64)).and_then(|_| reader.read_to_end(&mut found)).unwrap();
        assert_same(&found, &bytes[start..], "the local read");
    };
    read_from(0);
    let mut reader = rig.wait(client.open(&path("/file"))).unwrap();
    reader.expect_until(u64::MAX);
    rig.wait(reader.next_chunk()).unwrap();
    let mut descriptors = std::fs::read_dir("/proc/self/fd").unwrap().flatten().flat_map(|fd| fd.path().read_link());
    assert!(descriptors.any(|file| file.starts_with(node.dir.join("data/blocks"))), "the read went over the network");

    assert!(disk::flip_bit(&node, block.block.id, &bytes[MIB + 500 * KIB..][..32]));
    read_from(70_001);
    wait_until("the replica to be repaired", || !disk::find(&node, block.block.id, &bytes[MIB..2 * MIB]).is_empty());
}

#[test]
fn a_cluster_with_no_space_says_so_and_shows_no_file() {
    let rig = Rig::new(Cluster::builder().set("datanode.reserved_mib = 1000000000000").start());
    let error = rig.try_store(&path("/file"), b"bytes", MIB).unwrap_err();
    assert!(matches!(error, Error::TooFewNodes { .. } | Error::DiskFull(_)), "{error}");
    assert_eq!(rig.wait(rig.client.try_status(&path("/file"))).unwrap(), None);
}

#[test]
fn a_write_goes_on_after_its_whole_chain_has_restarted() {
    let rig = Rig::new(Cluster::start());
    let bytes = noise(1, MIB);
    let mut writer = create(&rig, "/file", 128 * MIB);
    commit(&rig, &mut writer, &bytes[..MIB / 2]);
    rig.status().datanodes.iter().for_each(Node::kill);
    rig.restart();
    commit(&rig, &mut writer, &bytes[MIB / 2..]);
    rig.wait(writer.close()).unwrap();
    rig.assert_holds("/file", &bytes);
}

#[test]
fn an_idle_writer_keeps_its_lease() {
    let rig = Rig::new(Cluster::builder().datanodes(1).set("namenode.lease_ms = 4000").start());
    let mut writer = create(&rig, "/idle", MIB);
    rig.wait(create(&rig, "/forgotten", MIB).close()).unwrap();
    // Opened later and never renewed, so once this lease has expired the other would have too.
    rig.wait(rig.client.change(wire::namenode::Append { path: path("/forgotten") })).unwrap();
    wait_until("a lease to expire", || rig.wait(rig.client.append(&path("/forgotten"))).is_ok());
    commit(&rig, &mut writer, b"still mine");
}

#[test]
fn a_reader_never_joins_two_versions_of_a_file() {
    let rig = Rig::new(Cluster::start());
    rig.store("/file", &noise(1, 2 * MIB));
    let mut reader = rig.wait(rig.client.open(&path("/file"))).unwrap();
    rig.wait(reader.next_chunk()).unwrap();
    rig.wait(rig.client.change(wire::namenode::Truncate { path: path("/file"), length: 0 })).unwrap();
    rig.wait_until_disks_are_empty();
    let mut writer = rig.wait(rig.client.append(&path("/file"))).unwrap();
    commit(&rig, &mut writer, &noise(2, 2 * MIB));
    let error = rig.wait(reader.read_to_end(&mut Vec::new())).unwrap_err();
    assert!(error.to_string().contains("truncated"), "{error}");
}

#[test]
fn a_reader_that_seeks_to_unknown_blocks_gets_those_of_its_version() {
    let rig = Rig::new(Cluster::builder().datanodes(1).start());
    let (file, bytes) = (path("/file"), noise(1, 4 * KIB));
    rig.try_store(&file, &bytes, KIB).unwrap();
    let first_block = rig.wait(rig.client.locate(&file, 0, 1)).unwrap();
    let read_last_block = || {
        let (mut reader, mut found) = (rig.client.read_located(&file, first_block.clone()), Vec::new());
        reader.seek_to(3 * KIB as u64);
        rig.wait(reader.read_to_end(&mut found)).map(|_| found).map_err(Error::from)
    };
    rig.write("other", noise(2, 4 * KIB));
    let cut_and_append = |length: usize| {
        rig.wait(rig.client.truncate(&file, length as u64)).unwrap();
        rig.run(["fs", "appendToFile", "other", "/file"]);
    };
    cut_and_append(4 * KIB);
    assert_same(&read_last_block().unwrap(), &bytes[3 * KIB..], "after an append");
    cut_and_append(4 * KIB + 1);
    assert_same(&read_last_block().unwrap(), &bytes[3 * KIB..], "after a cut past its end");
    for length in [4 * KIB - 1, 3 * KIB, 0] {
        cut_and_append(length);
        assert_eq!(read_last_block(), Err(Error::Truncated(file.clone())), "cut to {length}");
    }
}
