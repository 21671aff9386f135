//! The block map: which nodes hold each block, and which blocks each node holds.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::sync::LazyLock;

use roaring::RoaringTreemap;
use wire::BlockId;

use super::nodes::NodeIndex;
use crate::paged::PagedMap;

const NOBODY: NodeIndex = NodeIndex(u16::MAX);

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Condition {
    Good,
    /// Older or shorter than the last commit.
    Outdated,
    Damaged,
}

#[derive(Default)]
pub struct Replicas {
    /// The first three good replicas, packed to the front.
    first: PagedMap<[NodeIndex; 3]>,
    further: BTreeSet<(BlockId, NodeIndex)>,
    /// By node, its good replicas and how many they are. Counting a large bitmap takes long.
    good_by_node: Vec<(RoaringTreemap, u64)>,
    bad: BTreeMap<(BlockId, NodeIndex), Condition>,
}

/// The keys, in a map by block and node, of one block.
pub fn of_block(block: BlockId) -> RangeInclusive<(BlockId, NodeIndex)> {
    (block, NodeIndex(0))..=(block, NOBODY)
}

impl Replicas {
    pub fn good(&self, block: BlockId) -> impl Iterator<Item = NodeIndex> {
        let first = self.first.get(block.0).copied().unwrap_or([NOBODY; 3]);
        let further = self.further.range(of_block(block)).map(|(_, node)| *node);
        first.into_iter().chain(further).take_while(|node| *node != NOBODY)
    }

    pub fn bad(&self, block: BlockId) -> impl Iterator<Item = (NodeIndex, Condition)> {
        self.bad.range(of_block(block)).map(|((_, node), condition)| (*node, *condition))
    }

    pub fn all(&self, block: BlockId) -> Vec<NodeIndex> {
        self.good(block).chain(self.bad(block).map(|(node, _)| node)).collect()
    }

    pub fn held_by(&self, node: NodeIndex) -> &RoaringTreemap {
        static NONE: LazyLock<RoaringTreemap> = LazyLock::new(RoaringTreemap::new);
        self.good_by_node.get(usize::from(node.0)).map_or(&NONE, |(held, _)| held)
    }

    pub fn count_held_by(&self, node: NodeIndex) -> u64 {
        self.good_by_node.get(usize::from(node.0)).map_or(0, |(_, count)| *count)
    }

    /// Readies the places of these blocks, which come in ascending order, and brings them into the processor's cache.
    pub fn prepare(&mut self, ids: &[u64], all_blocks: &PagedMap<impl Sized>) {
        let places = self.first.get_ascending(ids).into_iter().zip(ids);
        let absent = places.filter(|(place, _)| std::hint::black_box(place.copied()).is_none());
        for id in absent.map(|(_, id)| *id).collect::<Vec<_>>() {
            self.first.model_page(id, all_blocks, [NOBODY; 3]);
        }
    }

    /// Drops the place of a block that no longer exists, and returns the nodes that held it.
    pub fn forget(&mut self, block: BlockId) -> Vec<NodeIndex> {
        let holders = self.all(block);
        for holder in &holders {
            self.set(block, *holder, None);
        }
        self.first.remove(block.0);
        holders
    }

    /// The node's replicas in any condition.
    pub fn in_range(&self, node: NodeIndex, range: &RangeInclusive<BlockId>) -> Vec<BlockId> {
        let mut good = self.held_by(node).iter();
        good.advance_to(range.start().0);
        let bad = self.bad.range((*range.start(), NodeIndex(0))..).map(|(key, _)| *key);
        let bad = bad.take_while(|(block, _)| block <= range.end()).filter(|(_, holder)| *holder == node);
        good.map(BlockId).take_while(|block| block <= range.end()).chain(bad.map(|(block, _)| block)).collect()
    }

    /// Records what the node has of the block, and returns whether that is news.
    pub fn set(&mut self, block: BlockId, node: NodeIndex, condition: Option<Condition>) -> bool {
        let bad = condition.filter(|condition| *condition != Condition::Good);
        let was_bad = match bad {
            Some(condition) => self.bad.insert((block, node), condition),
            None => self.bad.remove(&(block, node)),
        };
        let good_changed =
            if condition == Some(Condition::Good) { self.add(block, node) } else { self.remove(block, node) };
        good_changed || was_bad != bad
    }

    fn add(&mut self, block: BlockId, node: NodeIndex) -> bool {
        let index = usize::from(node.0);
        self.good_by_node.resize_with(self.good_by_node.len().max(index + 1), Default::default);
        let (held, count) = &mut self.good_by_node[index];
        if !held.insert(block.0) {
            return false;
        }
        *count += 1;
        let first = self.first.get_or_insert_with(block.0, || [NOBODY; 3]);
        match first.iter_mut().find(|place| **place == NOBODY) {
            Some(place) => *place = node,
            None => drop(self.further.insert((block, node))),
        }
        true
    }

    fn remove(&mut self, block: BlockId, node: NodeIndex) -> bool {
        let Some((held, count)) = self.good_by_node.get_mut(usize::from(node.0)) else { return false };
        if !held.remove(block.0) {
            return false;
        }
        *count -= 1;
        let mut others = self.good(block).filter(|other| *other != node).collect::<Vec<_>>().into_iter();
        let first = [(); 3].map(|()| others.next().unwrap_or(NOBODY));
        self.further.remove(&(block, node));
        self.further.remove(&(block, first[2]));
        if first[0] == NOBODY {
            self.first.remove(block.0);
        } else {
            *self.first.get_or_insert_with(block.0, || first) = first;
        }
        true
    }
}
