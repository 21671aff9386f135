//! Decides which maps share an attempt.
//!
//! A small file has few repeated keys, so combining it alone gains little. Where the job allows, the small files of one
//! node are mapped one after another into one table. Every other map is a bundle of its own.

use std::collections::BTreeMap;

use wire::NodeId;

use crate::runtime::{Bundle, Split};

pub const SMALL_SPLIT: u64 = 1 << 20;
const BUNDLE_BYTES: u64 = 64 << 20;
/// A tiny file counts as this much, which allows a bundle 1,024 files.
const LEAST_COST: u64 = 64 << 10;
/// A long path counts too, so that a bundle's paths fit one message.
const COST_PER_PATH_BYTE: u64 = 64;
/// However long each map takes, every core gets this many bundles to even the load with.
const BUNDLES_PER_CORE: u64 = 2;

fn cost(split: &Split) -> Option<u64> {
    let is_small_file = split.file.is_some() && split.start == 0 && split.len <= SMALL_SPLIT;
    is_small_file.then(|| split.len.max(LEAST_COST).max(split.path.len() as u64 * COST_PER_PATH_BYTE))
}

#[derive(Default)]
struct Share {
    total: u64,
    /// The place of the bundle that is being filled, and its cost so far.
    open: Option<(usize, u64)>,
}

/// Each bundle comes with the nodes that hold all of it. Without `cores` to spread them over, none has two maps.
pub fn gather(splits: Vec<(Split, Vec<NodeId>)>, cores: Option<u32>) -> Vec<(Bundle, Vec<NodeId>)> {
    let total: u64 = splits.iter().filter_map(|(split, _)| cost(split)).sum();
    let goal = cores.map_or(0, |cores| total.div_ceil(BUNDLES_PER_CORE * u64::from(cores.max(1))).min(BUNDLE_BYTES));
    let (mut bundles, mut shares) = (Vec::<(Bundle, Vec<NodeId>)>::new(), BTreeMap::<NodeId, Share>::new());
    for (number, (split, holders)) in (0..).zip(splits) {
        let least_loaded = holders.iter().min_by_key(|node| shares.get(node).map_or(0, |share| share.total));
        let (Some(cost), Some(&node)) = (cost(&split).filter(|cost| *cost < goal), least_loaded) else {
            bundles.push((vec![(number, split)], holders));
            continue;
        };
        let share = shares.entry(node).or_default();
        let (place, filled) = share.open.filter(|(_, filled)| *filled < goal).unwrap_or_else(|| {
            bundles.push((Vec::new(), holders.clone()));
            (bundles.len() - 1, 0)
        });
        (share.total, share.open) = (share.total + cost, Some((place, filled + cost)));
        bundles[place].0.push((number, split));
        bundles[place].1.retain(|node| holders.contains(node));
    }
    bundles
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn file(len: u64, holders: impl IntoIterator<Item = u64>) -> (Split, Vec<NodeId>) {
        let split = Split { input: 0, path: "/file".into(), file: Some(Default::default()), start: 0, len };
        (split, holders.into_iter().map(NodeId).collect())
    }

    proptest! {
        #[test]
        fn every_split_is_in_one_bundle_that_is_local_wherever_it_says(
            files in prop::collection::vec((0..2 * SMALL_SPLIT, prop::collection::btree_set(0..6u64, 0..4)), 0..200),
            cores in prop::option::of(0..8u32),
        ) {
            let splits: Vec<_> = files.into_iter().map(|(len, holders)| file(len, holders)).collect();
            let mut numbers = Vec::new();
            for (bundle, holders) in gather(splits.clone(), cores) {
                prop_assert!(bundle.len() == 1 || (cores.is_some() && !holders.is_empty()));
                for (number, split) in bundle {
                    let (given, its_holders) = &splits[number as usize];
                    prop_assert!(split == *given && holders.iter().all(|node| its_holders.contains(node)));
                    numbers.push(number as usize);
                }
            }
            numbers.sort();
            prop_assert!(numbers.into_iter().eq(0..splits.len()));
        }
    }

    #[test]
    fn bundles_are_few_but_enough_for_every_core() {
        let count = |files, cores| gather(vec![file(100, 0..3); files], Some(cores)).len();
        assert_eq!([count(600, 3), count(600, 150), count(5, 3), count(30_720, 3)], [6, 300, 5, 30]);
    }
}
