//! Damage, deletion, space and reports.

use proptest::prelude::*;
use wire::Error;
use wire::namenode::REPORT_PAGE;

use super::*;
use crate::disk::Disk;
use crate::store::Entry;

fn fresh() -> (SimulatedDisk, Arc<Store>) {
    let disk = SimulatedDisk::default();
    let store = open(&disk).unwrap();
    (disk, store)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn appends_of_any_size_read_back(appends in prop::collection::vec((0..3usize, 1..70_000usize, 0..3usize), 1..8)) {
        let (_, store) = fresh();
        let mut expected = Vec::new();
        for (generation, (chunks, bytes, dropped)) in (0..).zip(appends) {
            expected.truncate(expected.len().saturating_sub(dropped * 999));
            let mut writer = match expected.len() as u64 {
                0 => store.create(BlockId(1), Generation(generation)),
                offset => store.resume(BlockId(1), Generation(generation), offset)?,
            };
            for part in [noise(generation, bytes), noise(generation + 9, chunks << 16)] {
                write(&mut writer, &part)?;
                expected.extend_from_slice(&part);
            }
            writer.commit()?;
            prop_assert!(get(&store, 1)? == expected);
        }
    }
}

#[test]
fn a_damaged_replica_is_kept_and_stays_marked_across_a_restart() {
    let (disk, store) = fresh();
    put(&store, 1, LARGE).unwrap();
    disk.flip_bit(&file_named(&disk, "data"), 200_000);
    assert_eq!(get(&store, 1), Err(Error::Corrupt(BlockId(1))));
    assert!(!verify(&store, 1));

    disk.cut_power(|| false);
    let store = open(&disk).unwrap();
    assert_eq!(damaged(&store), [1]);
    let reader = store.read(store.entries().next().unwrap().block).unwrap();
    assert_eq!(reader.verified_packet(0..65_536).unwrap().data, noise(1, 65_536));

    put(&store, 1, LARGE).unwrap();
    disk.cut_power(|| false);
    assert_eq!(damaged(&open(&disk).unwrap()), []);
    assert_eq!(disk.files_in("/a/blocks").len(), 2);
}

#[test]
fn a_passing_read_error_deletes_nothing_and_is_forgiven() {
    let (disk, store) = fresh();
    put(&store, 1, LARGE).unwrap();
    disk.state().broken = Some(file_named(&disk, "data"));
    assert!(!verify(&store, 1));
    assert_eq!(damaged(&store), [1]);

    disk.state().broken = None;
    assert!(verify(&store, 1));
    assert_eq!(damaged(&open(&disk).unwrap()), []);
}

#[test]
fn an_append_never_blesses_damage_in_the_last_chunk() {
    let (disk, store) = fresh();
    put(&store, 1, LARGE).unwrap();
    disk.flip_bit(&file_named(&disk, "data"), LARGE - 1);
    assert_eq!(store.resume(BlockId(1), Generation(1), LARGE as u64).err(), Some(Error::Corrupt(BlockId(1))));
}

#[test]
fn a_flipped_bit_in_a_pack_costs_one_record_at_most() {
    let record = crate::store::format::Record::size(40) as usize;
    for offset in record..2 * record {
        let (disk, store) = fresh();
        (1..=3).for_each(|id| put(&store, id, 40).unwrap());
        disk.flip_bit(&file_named(&disk, "pack"), offset);
        let store = open(&disk).unwrap();
        assert_eq!((get(&store, 1).unwrap(), get(&store, 3).unwrap()), (noise(1, 40).into(), noise(3, 40).into()));
        let is_offered = store.index().get(BlockId(2)).is_some_and(|entry| !entry.damaged);
        assert_eq!(is_offered, get(&store, 2).is_ok_and(|bytes| bytes == noise(2, 40)), "byte {offset}");
    }
}

#[test]
fn a_pack_stored_as_a_block_is_not_mistaken_for_records() {
    let (inner, store) = fresh();
    put(&store, 7, 40).unwrap();
    let pack = inner.open(&file_named(&inner, "pack"), crate::disk::Open::Read).unwrap().read_all().unwrap();

    let (disk, store) = fresh();
    let mut writer = store.create(BlockId(1), Generation(0));
    write(&mut writer, &pack.into()).and_then(|()| writer.commit()).unwrap();
    disk.flip_bit(&file_named(&disk, "pack"), 10);
    assert_eq!(open(&disk).unwrap().entries().count(), 0);
}

#[test]
fn a_delete_for_an_old_generation_spares_the_new_one_and_an_old_replica_is_not_served() {
    let (_, store) = fresh();
    put(&store, 1, SMALL).unwrap();
    let newer = Block { id: BlockId(1), generation: Generation(1), length: SMALL as u64 };
    assert_eq!(store.read(newer).err(), Some(Error::NoReplica(BlockId(1))));
    store.resume(BlockId(1), Generation(1), SMALL as u64).unwrap().commit().unwrap();
    assert_eq!(store.read(Block { length: SMALL as u64 + 1, ..newer }).err(), Some(Error::NoReplica(BlockId(1))));

    store.delete(BlockId(1), Generation(0));
    store.erase_deleted();
    assert_eq!(get(&store, 1).unwrap(), noise(1, SMALL));
}

#[test]
fn a_replica_deleted_under_its_appender_is_not_acknowledged() {
    let (disk, store) = fresh();
    put(&store, 1, LARGE).unwrap();
    let mut writer = store.resume(BlockId(1), Generation(1), LARGE as u64).unwrap();
    delete_everything(&store);
    write(&mut writer, &noise(2, 10)).unwrap();
    assert_eq!(writer.commit(), Err(Error::NoReplica(BlockId(1))));
    assert_eq!(disk.files_in("/a/blocks").len(), 0);
}

#[test]
fn a_full_disk_refuses_writes_early_and_still_reads_and_deletes() {
    let disk = SimulatedDisk::default();
    disk.state().capacity = Some(1_000_000);
    let store = Store::open(Arc::new(disk.clone()), &["/a".into()], 500_000).unwrap();
    put(&store, 1, LARGE).unwrap();
    assert_eq!(put(&store, 2, LARGE), Err(Error::DiskFull(store.node())));
    assert_eq!(put(&store, 2, 250_000), Err(Error::DiskFull(store.node())));
    assert!(disk.state().used() < 500_000);
    assert_eq!(get(&store, 1).unwrap(), noise(1, LARGE));
    delete_everything(&store);
    put(&store, 2, LARGE).unwrap();
}

#[test]
fn compaction_frees_the_space_of_deleted_records_while_they_are_written_and_read() {
    let (disk, store) = fresh();
    let tidy = || {
        store.erase_deleted();
        store.compact();
    };
    std::thread::scope(|scope| {
        for first in [0, 100, 200, 300] {
            let store = &store;
            scope.spawn(move || {
                for id in first..first + 100 {
                    put(store, id, SMALL).unwrap();
                    if id % 10 > 0 {
                        store.delete(BlockId(id), Generation(0));
                    }
                    assert_eq!(get(store, id - id % 10).unwrap(), noise(id - id % 10, SMALL));
                }
            });
        }
        (0..200).for_each(|_| tidy());
    });
    tidy();
    assert!(disk.state().used() < 2 * 40 * (SMALL as u64 + 100), "{} bytes are left", disk.state().used());
    let store = open(&disk).unwrap();
    (0..400).step_by(10).for_each(|id| assert_eq!(get(&store, id).unwrap(), noise(id, SMALL)));
}

#[test]
fn small_replicas_share_one_sync_and_one_file() {
    let (disk, store) = fresh();
    let mut writers: Vec<_> = (0..100).map(|id| store.create(BlockId(id), Generation(0))).collect();
    writers.iter_mut().zip(0..).for_each(|(writer, id)| write(writer, &noise(id, SMALL + id as usize)).unwrap());
    disk.state().file_syncs = 0;
    assert!(store.commit_together(&mut writers.iter_mut().collect::<Vec<_>>()).iter().all(Result::is_ok));
    assert_eq!(disk.state().file_syncs, 1);
    (0..100).for_each(|id| assert_eq!(get(&store, id).unwrap(), noise(id, SMALL + id as usize)));
    assert_eq!(disk.files_in("/a/blocks").len(), 1);
}

#[test]
fn report_pages_cover_every_id_and_changes_are_reported_once() {
    let (_, store) = fresh();
    let mut index = store.index();
    for id in 0..=REPORT_PAGE as u64 {
        let block = Block { id: BlockId(2 * id), generation: Generation(0), length: 1 };
        index.insert(Entry { block, volume: 0, serial: id, slot: None, damaged: false });
    }
    index.start_full_report();
    let first = index.report(Some(BlockId(0))).page.unwrap();
    index.remove(BlockId(0));
    let report = index.report(Some(BlockId(first.range.end().0 + 1)));
    let last = report.page.unwrap();
    assert_eq!((first.replicas.len(), last.replicas.len(), *last.range.end()), (REPORT_PAGE, 1, BlockId(u64::MAX)));
    assert_eq!((report.gone, index.report(None).gone), (vec![BlockId(0)], vec![]));
}
