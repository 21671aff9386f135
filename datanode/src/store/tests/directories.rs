//! Locks, identities, failing and emptied directories, and the stored format.

use std::fs;
use std::path::Path;

use wire::{ClusterId, Error};

use super::*;
use crate::disk::RealDisk;

fn open_real(roots: &[&Path]) -> Result<Arc<Store>> {
    Store::open(Arc::new(RealDisk), &roots.iter().map(PathBuf::from).collect::<Vec<_>>(), 0)
}

fn refusal(outcome: Result<Arc<Store>>) -> String {
    outcome.err().expect("the store opened").to_string()
}

#[test]
fn replicas_and_identity_outlive_the_process_and_a_directory_has_one_user() {
    let (a, b) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let store = open_real(&[a.path(), b.path()]).unwrap();
    let lengths = [LARGE, 3 << 20, SMALL, 1];
    lengths.into_iter().zip(0..).for_each(|(length, id)| put(&store, id, length).unwrap());
    store.join(ClusterId(5)).unwrap();
    assert!(refusal(open_real(&[b.path()])).contains("in use"));
    let node = store.node();
    drop(store);

    let store = open_real(&[b.path(), a.path()]).unwrap();
    assert_eq!((store.node(), store.cluster()), (node, Some(ClusterId(5))));
    lengths.into_iter().zip(0..).for_each(|(length, id)| assert_eq!(get(&store, id).unwrap(), noise(id, length)));
    assert_eq!(store.join(ClusterId(6)), Err(Error::WrongCluster { datanode: ClusterId(5), namenode: ClusterId(6) }));
    for dir in [&a, &b] {
        assert_eq!(fs::read_dir(dir.path().join("blocks")).unwrap().count(), 3, "directories take turns");
    }
}

#[test]
fn directories_of_another_node_an_unknown_one_or_a_later_release_are_refused() {
    let (a, b) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    [&a, &b].into_iter().for_each(|dir| put(&open_real(&[dir.path()]).unwrap(), 1, SMALL).unwrap());
    assert!(refusal(open_real(&[a.path(), b.path()])).contains("belongs to datanode"));

    let identity = a.path().join("datanode.toml");
    fs::write(&identity, fs::read_to_string(&identity).unwrap().replace("version = 1", "version = 2")).unwrap();
    assert!(refusal(open_real(&[a.path()])).contains("format version 2"));
    fs::remove_file(identity).unwrap();
    assert!(refusal(open_real(&[a.path()])).contains("no datanode.toml"));
    assert_eq!(fs::read_dir(a.path().join("blocks")).unwrap().count(), 1);
}

#[test]
fn an_emptied_directory_is_noticed_and_used_again() {
    let dir = tempfile::tempdir().unwrap();
    let root = dir.path().join("data");
    let store = open_real(&[&root]).unwrap();
    put(&store, 1, LARGE).and_then(|()| put(&store, 2, SMALL)).unwrap();
    store.join(ClusterId(5)).unwrap();
    fs::remove_dir_all(&root).unwrap();
    store.rescan();
    assert_eq!(damaged(&store), [1, 2]);

    assert!(put(&store, 3, SMALL).is_err(), "the open pack has no name any more");
    put(&store, 1, LARGE).and_then(|()| put(&store, 2, SMALL)).unwrap();
    let node = store.node();
    drop(store);
    let store = open_real(&[&root]).unwrap();
    assert_eq!((store.node(), store.entries().count(), damaged(&store)), (node, 2, vec![]));
}

#[test]
fn a_failed_disk_costs_only_its_own_replicas() {
    let disk = SimulatedDisk::default();
    let open_both = || Store::open(Arc::new(disk.clone()), &["/a".into(), "/b".into()], 0).unwrap();
    let store = open_both();
    store.join(ClusterId(5)).unwrap();
    (0..4).for_each(|id| put(&store, id, LARGE).unwrap());
    disk.state().broken = Some("/b".into());
    (4..8).for_each(|id| put(&store, id, LARGE).unwrap());
    store.rescan();
    store.measure_space();
    assert_eq!((damaged(&store), store.usage().failed_directories), (vec![1, 3], 1));

    let store = open_both();
    assert_eq!((store.entries().count(), store.usage().failed_directories), (6, 1));
    disk.state().broken = None;
    assert_eq!(open_both().entries().count(), 8);
}

#[test]
fn version_1_files_are_still_read() {
    let dir = tempfile::tempdir().unwrap();
    let (blocks, hash) = (dir.path().join("blocks"), wire::data::hash_chunk(b"hello"));
    let fields = |id: u64| [id, 2, 5].map(u64::to_le_bytes).concat();
    let checksums = [0xfed9f6b5, 0x4979d6ef].map(u32::to_le_bytes).concat();
    let record = [&b"sengiPK\x01"[..], &fields(8), &4u64.to_le_bytes(), &checksums, &hash, b"hello"].concat();
    fs::create_dir(&blocks).unwrap();
    fs::write(dir.path().join("datanode.toml"), "version = 1\nnode = \"0a\"\ncluster = \"0b\"\n").unwrap();
    fs::write(blocks.join("blk_7_3.data"), "hello, uncommitted").unwrap();
    fs::write(blocks.join("blk_7_3_2_5.hashes"), [&b"sengiHS\x01"[..], &fields(7), &hash].concat()).unwrap();
    fs::write(blocks.join("pack_1.pack"), record).unwrap();

    let store = open_real(&[dir.path()]).unwrap();
    assert_eq!((store.node().0, store.cluster(), damaged(&store)), (10, Some(ClusterId(11)), vec![]));
    assert_eq!([get(&store, 7).unwrap(), get(&store, 8).unwrap()], [b"hello"; 2]);
}
