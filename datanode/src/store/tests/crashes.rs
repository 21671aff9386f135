//! Runs each kind of change once for every step that it takes on disk, with a fault at that step.

use std::collections::BTreeMap;

use super::*;
use crate::disk::simulated::Fault;

/// Drives a store, going on after failures as a datanode does, and remembers what it was promised.
struct Run {
    store: Arc<Store>,
    /// The generation and bytes that each block must keep.
    promised: BTreeMap<u64, (u64, Vec<u8>)>,
    /// Everything that was offered for each block and generation.
    offered: BTreeMap<(u64, u64), Vec<u8>>,
    seed: u64,
}

impl Run {
    /// Continues a block from `offset`, committing after each of `parts`.
    fn write(&mut self, id: u64, generation: u64, offset: usize, parts: &[usize]) {
        let (block, mut bytes) = (BlockId(id), Vec::new());
        let mut writer = self.store.create(block, Generation(generation));
        if offset > 0 {
            let Some((_, kept)) = self.promised.get_mut(&id).filter(|(_, kept)| kept.len() >= offset) else { return };
            kept.truncate(offset);
            bytes = kept.clone();
            self.offered.insert((id, generation), bytes.clone());
            let Ok(resumed) = self.store.resume(block, Generation(generation), offset as u64) else { return };
            writer = resumed;
        }
        for &length in parts {
            self.seed += 1;
            bytes.extend_from_slice(&noise(self.seed, length));
            self.offered.insert((id, generation), bytes.clone());
            let written = write(&mut writer, &noise(self.seed, length));
            if writer.commit().and(written).is_ok() {
                self.promised.insert(id, (generation, bytes.clone()));
            }
        }
    }

    /// Replaces a replica with the same bytes, as repair does.
    fn copy(&mut self, id: u64) {
        let Some((generation, bytes)) = self.promised.get(&id) else { return };
        let mut writer = self.store.create(BlockId(id), Generation(*generation));
        write(&mut writer, &bytes.clone().into()).and_then(|()| writer.commit()).ok();
    }

    fn delete(&mut self, id: u64) {
        self.promised.remove(&id);
        self.store.delete(BlockId(id), Generation(u64::MAX));
        self.store.erase_deleted();
    }

    /// Whatever a store reports as good, the namenode will count on.
    fn count_on(&mut self, store: &Store) {
        for entry in store.entries().filter(|entry| !entry.damaged) {
            let Block { id, generation, .. } = entry.block;
            self.promised.insert(id.0, (generation.0, get(store, id.0).unwrap()));
        }
    }

    fn check(&self, store: &Store, case: &str) {
        for (&id, (generation, bytes)) in &self.promised {
            let entry = store.index().get(BlockId(id)).unwrap_or_else(|| panic!("{case}: block {id} is lost"));
            assert!(!entry.damaged && entry.block.generation.0 >= *generation, "{case}: {entry:?}");
            assert!(get(store, id).is_ok_and(|stored| stored.starts_with(bytes)), "{case}: block {id} changed");
        }
        for entry in store.entries().filter(|entry| !entry.damaged) {
            let offered = &self.offered[&(entry.block.id.0, entry.block.generation.0)];
            assert!(get(store, entry.block.id.0).is_ok_and(|bytes| offered.starts_with(&bytes)), "{case}: {entry:?}");
        }
    }
}

#[derive(Clone, Copy, Debug)]
enum Aftermath {
    LoseUnsynced,
    KeepSome(u64),
    /// The process restarts and reports its replicas, and only then does the power go.
    RestartFirst,
}

fn fail_at_every_step(script: impl Fn(&mut Run)) {
    let aftermaths = [Aftermath::LoseUnsynced, Aftermath::KeepSome(1), Aftermath::KeepSome(2), Aftermath::RestartFirst];
    for fault in [Fault::Halt, Fault::Io, Fault::NoSpace] {
        for aftermath in aftermaths {
            let steps = (0..).take_while(|&step| fail_at(step, fault, aftermath, &script)).count();
            assert!(steps > 5, "the script hardly touched the disk");
        }
    }
}

/// Returns whether the script got as far as `step`.
fn fail_at(step: usize, fault: Fault, aftermath: Aftermath, script: impl Fn(&mut Run)) -> bool {
    let (disk, case) = (SimulatedDisk::default(), format!("{fault:?} at step {step}, then {aftermath:?}"));
    let mut run = Run { store: open(&disk).unwrap(), promised: BTreeMap::new(), offered: BTreeMap::new(), seed: 0 };
    disk.state().steps = 0;
    disk.state().fault = Some((step, fault));
    script(&mut run);
    let reached = disk.state().steps > step;
    if fault != Fault::Halt {
        run.check(&run.store, &case);
    }
    match aftermath {
        Aftermath::LoseUnsynced => disk.cut_power(|| false),
        Aftermath::KeepSome(seed) => {
            let mut random = fastrand::Rng::with_seed(seed << 32 | step as u64);
            disk.cut_power(|| random.bool());
        }
        Aftermath::RestartFirst => {
            disk.state().fault = None;
            let store = open(&disk).unwrap();
            run.check(&store, &case);
            run.count_on(&store);
            disk.cut_power(|| false);
        }
    }
    let store = open(&disk).unwrap();
    run.check(&store, &case);
    delete_everything(&store);
    assert_eq!(disk.files_in("/a/blocks"), Vec::<PathBuf>::new(), "{case}: files leaked");
    reached
}

#[test]
fn new_replicas_survive_any_fault() {
    fail_at_every_step(|run| {
        run.write(1, 0, 0, &[SMALL]);
        run.write(2, 0, 0, &[LARGE, 10]);
        run.write(3, 0, 0, &[SMALL, 700]);
    });
}

#[test]
fn appends_keep_committed_bytes_through_any_fault() {
    fail_at_every_step(|run| {
        run.write(1, 0, 0, &[SMALL]);
        run.write(1, 1, SMALL, &[100]);
        run.write(1, 2, SMALL + 100, &[LARGE]);
        run.write(1, 3, SMALL + 100 + LARGE, &[5, 40_000]);
    });
}

#[test]
fn dropping_a_tail_keeps_the_bytes_before_it_through_any_fault() {
    fail_at_every_step(|run| {
        run.write(1, 0, 0, &[LARGE]);
        run.write(1, 1, LARGE - 1_000, &[2_000]);
        run.write(1, 2, 65_536, &[10]);
        run.write(2, 0, 0, &[SMALL]);
        run.write(2, 1, 1_000, &[600]);
    });
}

#[test]
fn a_copy_replaces_a_replica_only_once_it_is_durable() {
    fail_at_every_step(|run| {
        run.write(1, 0, 0, &[LARGE]);
        run.write(2, 0, 0, &[SMALL]);
        run.copy(1);
        run.copy(2);
    });
}

#[test]
fn compaction_keeps_live_records_through_any_fault() {
    fail_at_every_step(|run| {
        (1..=6).for_each(|id| run.write(id, 0, 0, &[SMALL]));
        [1, 3, 4, 6].into_iter().for_each(|id| run.delete(id));
        run.store.compact();
        run.write(2, 1, SMALL, &[10]);
    });
}

#[test]
fn deleting_leaves_nothing_and_harms_no_neighbour_through_any_fault() {
    fail_at_every_step(|run| {
        [LARGE, SMALL, SMALL].into_iter().zip(1..).for_each(|(length, id)| run.write(id, 0, 0, &[length]));
        [1, 2].into_iter().for_each(|id| run.delete(id));
    });
}
