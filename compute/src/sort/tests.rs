use std::collections::BTreeMap;
use std::os::unix::fs::FileExt;

use anyhow::Result;
use proptest::prelude::*;
use tempfile::TempDir;

use super::*;
use crate::runtime::fixture::{self, MemoryStorage};
use crate::runtime::{Groups, Records, Sink, Task, setting};

type Record = (Vec<u8>, Vec<u8>);

const REDUCERS: u32 = 3;
/// About 300 bytes.
const TINY: &[(&str, &str)] = &[(setting::SORT_MB, "0.0003"), (setting::SORT_FACTOR, "3")];

fn task(settings: &[(&str, &str)]) -> (Task, TempDir) {
    fixture::task(MemoryStorage::with_file("", b"", 1), REDUCERS, settings)
}

fn partition(key: &[u8]) -> u32 {
    key.len() as u32 % REDUCERS
}

fn sort(task: &Task, records: &[Record]) -> Vec<Segment> {
    let mut sorter = Sorter::new(task, Box::new(partition)).unwrap();
    records.iter().for_each(|(key, value)| sorter.put(key, value).unwrap());
    sorter.finish().unwrap()
}

fn merge(task: &Task, segments: &[Segment], partition: u32) -> Result<Merge> {
    let mine = segments.iter().rev().filter(|segment| segment.partition == partition);
    Merge::for_reduce(
        task,
        mine.map(|segment| SegmentSource::local(7, segment.clone(), task.map_output_path())).collect(),
    )
}

/// Every partition in turn.
fn reduce(task: &Task, segments: &[Segment]) -> Result<Vec<Record>> {
    let mut records = Vec::new();
    for partition in 0..REDUCERS {
        let mut merge = merge(task, segments, partition)?;
        while merge.advance()? {
            records.push((merge.record().0.to_vec(), merge.record().1.to_vec()));
        }
    }
    Ok(records)
}

fn sorted(mut records: Vec<Record>) -> Vec<Record> {
    records.sort_by(|a, b| (partition(&a.0), &a.0).cmp(&(partition(&b.0), &b.0)));
    records
}

/// Many ties, zeros that look like padding, and shared prefixes that end on both sides of every fixed width.
fn keys() -> impl Strategy<Value = Vec<Vec<u8>>> {
    let tail = prop::collection::vec(prop::sample::select(vec![0, 1, 255_u8]), 0..4);
    let key = (prop::sample::select(vec![0, 5, 12, 14, 30, 253]), tail);
    prop::collection::vec(key.prop_map(|(shared, tail)| [vec![0; shared], tail].concat()), 0..300)
}

fn numbered(keys: impl IntoIterator<Item = Vec<u8>>) -> Vec<Record> {
    keys.into_iter().zip(0_u32..).map(|(key, number)| (key, number.to_le_bytes().to_vec())).collect()
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(40))]

    #[test]
    fn records_come_out_in_order_and_equal_keys_keep_theirs(keys in keys(), is_tiny: bool) {
        let (task, _dir) = task(if is_tiny { TINY } else { &[] });
        let records = numbered(keys);
        prop_assert_eq!(reduce(&task, &sort(&task, &records)).unwrap(), sorted(records));
    }

    #[test]
    fn a_combiner_may_emit_other_keys_in_any_order(keys in keys()) {
        let (task, _dir) = task(TINY);
        let changed = |key: &[u8]| key.iter().map(|byte| !byte).chain([9]).collect::<Vec<_>>();
        let combiner: super::sorter::Combiner = Box::new(move |records, sink| {
            while records.advance()? {
                sink.put(&changed(records.record().0), b"")?;
            }
            Ok(())
        });
        let mut sorter = Sorter::new(&task, Box::new(partition)).unwrap().with_combiner(combiner).unwrap();
        keys.iter().for_each(|key| sorter.put(key, b"").unwrap());
        let expected = sorted(keys.iter().map(|key| (changed(key), Vec::new())).collect());
        prop_assert_eq!(reduce(&task, &sorter.finish().unwrap()).unwrap(), expected);
    }
}

/// Joins strings, so that a value that is lost, doubled or out of order shows.
fn aggregate(task: &Task, records: &[Record]) -> Vec<Segment> {
    let join = |total: &mut Vec<u8>, more: Vec<u8>| {
        total.extend(more);
        Ok(())
    };
    let mut aggregator = Aggregator::new(task, Box::new(partition), join, move |value, out| join(out, value)).unwrap();
    records.iter().for_each(|(key, value)| aggregator.add(key, value.clone(), value.len()).unwrap());
    aggregator.finish().unwrap()
}

fn random_records(count: usize, distinct: u32) -> Vec<Record> {
    let mut random = fastrand::Rng::with_seed(1);
    numbered((0..count).map(|_| random.u32(..distinct)).map(|n| n.to_string().repeat(n as usize % 9).into_bytes()))
}

#[test]
fn folding_keeps_every_value_as_the_table_grows_and_drains() {
    let records = random_records(30_000, 9000);
    let joined = |records: &[Record]| {
        let mut totals = BTreeMap::<Vec<u8>, Vec<u8>>::new();
        records.iter().for_each(|(key, value)| totals.entry(key.clone()).or_default().extend(value));
        totals
    };
    for megabytes in ["0.05", "32"] {
        let (task, _dir) = task(&[(setting::SORT_MB, megabytes)]);
        let folded = reduce(&task, &aggregate(&task, &records)).unwrap();
        assert!(joined(&folded) == joined(&records));
        assert_eq!(folded.len() == joined(&records).len(), megabytes == "32");
    }
}

#[test]
fn a_map_that_runs_again_gives_the_same_segments() {
    let (task, _dir) = task(&[(setting::SORT_MB, "0.05")]);
    let mut records = random_records(5000, 3000);
    let (first_sorted, first_folded) = (sort(&task, &records), aggregate(&task, &records));
    assert_eq!((&first_sorted, &first_folded), (&sort(&task, &records), &aggregate(&task, &records)));
    records[99].1[0] ^= 1;
    assert_ne!(first_sorted, sort(&task, &records));
}

#[test]
fn records_larger_than_every_buffer_pass_through_several_merges() {
    let (task, dir) = task(TINY);
    let records: Vec<Record> =
        (0..40_u8).map(|n| (vec![!n; 3], vec![n; if n == 9 { 3 << 20 } else { 70_000 }])).collect();
    assert!(reduce(&task, &sort(&task, &records)).unwrap() == sorted(records));
    assert_eq!(dir.path().read_dir().unwrap().count(), 1, "only the map's output is left");
}

#[test]
fn more_segments_than_one_merge_can_number_are_merged() {
    let (task, _dir) = task(&[]);
    let segments = sort(&task, &[(b"key".to_vec(), b"value".to_vec())]);
    let bytes = std::fs::read(task.map_output_path()).unwrap();
    let source = |map| {
        let bytes = std::io::Cursor::new(bytes.clone());
        SegmentSource { map, segment: segments[0].clone(), open: Box::new(|| Ok(Box::new(bytes))) }
    };
    let mut merge = Merge::for_reduce(&task, (0..66_000).map(source).collect()).unwrap();
    assert_eq!(std::iter::from_fn(|| merge.advance().unwrap().then_some(())).count(), 66_000);
}

#[test]
fn a_segment_beyond_four_gibibytes_is_read() {
    let (task, _dir) = task(&[]);
    let records = vec![(b"key".to_vec(), b"value".to_vec())];
    let mut segments = sort(&task, &records);
    segments[0].offset = (5 << 30) + 1;
    let (bytes, file) = (std::fs::read(task.map_output_path()).unwrap(), std::fs::File::create(task.map_output_path()));
    file.unwrap().write_all_at(&bytes, segments[0].offset).unwrap();
    assert_eq!(reduce(&task, &segments).unwrap(), records);
}

#[test]
fn any_damage_to_map_output_is_blamed_on_its_map() {
    let (task, _dir) = task(&[]);
    let segments = sort(&task, &random_records(6, 100));
    let good = std::fs::read(task.map_output_path()).unwrap();
    let assert_lost = |bytes: &[u8]| {
        std::fs::write(task.map_output_path(), bytes).unwrap();
        assert_eq!(reduce(&task, &segments).unwrap_err().downcast_ref::<LostSegment>().unwrap().map, 7);
    };
    for at in 0..good.len() {
        assert_lost(&[&good[..at], &[good[at] ^ 4], &good[at + 1..]].concat());
        assert_lost(&good[..at]);
    }
    let mut other = random_records(6, 100);
    other[0].1[0] ^= 1;
    sort(&task, &other);
    assert_lost(&std::fs::read(task.map_output_path()).unwrap());
}

#[test]
fn a_partition_past_the_last_reducer_is_an_error() {
    let (task, _dir) = task(&[]);
    let error = Sorter::new(&task, Box::new(|_| REDUCERS)).unwrap().put(b"", b"").unwrap_err();
    assert!(error.to_string().contains("partition 3, but there are 3 reducers"), "{error}");
}

#[test]
fn groups_skip_the_values_that_are_not_read() {
    let (task, _dir) = task(&[]);
    let segments = sort(&task, &numbered(["a1x", "b1x", "a2x", "c1x", "b2x"].map(Vec::from)));
    let mut records = merge(&task, &segments, 0).unwrap();
    let mut groups = Groups::new(&mut records, |first: &[u8], key: &[u8]| first[0] == key[0]).unwrap();
    assert_eq!(groups.next_group().unwrap().unwrap(), b"a1x");
    assert_eq!(groups.next_group().unwrap().unwrap(), b"b1x");
    let keys: Vec<_> = std::iter::from_fn(|| groups.next_record().unwrap().map(|(key, _)| key.to_vec())).collect();
    assert_eq!(keys, [b"b1x", b"b2x"]);
    assert_eq!(groups.next_group().unwrap().unwrap(), b"c1x");
    assert_eq!((groups.next_group().unwrap().is_none(), groups.count()), (true, 3));
}
