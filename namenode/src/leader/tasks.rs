//! The copies and verifications that datanodes have been ordered to make.
//!
//! Each has a deadline, and a node's load is derived from its tasks in one place, so no slot can leak.

use std::collections::BTreeMap;
use std::time::Duration;

use wire::namenode::{Block, Order};
use wire::{Access, BlockId};

use super::nodes::NodeIndex;
use super::replicas::of_block;
use super::{Leader, Leading};

/// A node is given no more once this many bytes are on their way to or from it.
const MAX_LOAD: u64 = 384 << 20;
/// What a tiny block counts as, which limits a node to some 750 of them at once.
const MIN_COST: u64 = 512 << 10;

struct Task {
    /// Where a copy is most likely to be read from. A verification has no source.
    source: Option<NodeIndex>,
    cost: u64,
    deadline: Duration,
}

#[derive(Default)]
pub struct Tasks {
    running: BTreeMap<(BlockId, NodeIndex), Task>,
    load: BTreeMap<NodeIndex, u64>,
}

impl Tasks {
    pub fn len(&self) -> u64 {
        self.running.len() as u64
    }

    pub fn load_of(&self, node: NodeIndex) -> u64 {
        self.load.get(&node).copied().unwrap_or(0)
    }

    pub fn has_room(&self, node: NodeIndex) -> bool {
        self.load_of(node) < MAX_LOAD
    }

    /// The nodes that are working on the block.
    pub fn workers(&self, block: BlockId) -> impl Iterator<Item = NodeIndex> {
        self.running.range(of_block(block)).map(|((_, node), _)| *node)
    }

    fn start(&mut self, block: Block, node: NodeIndex, source: Option<NodeIndex>, clock: Duration) {
        let cost = block.length.max(MIN_COST);
        // Allows for a node that is fully loaded and moves only a megabyte a second.
        let deadline = clock + Duration::from_secs((MAX_LOAD + cost) >> 20);
        self.end(block.id, node);
        self.running.insert((block.id, node), Task { source, cost, deadline });
        for busy in source.into_iter().chain([node]) {
            *self.load.entry(busy).or_default() += cost;
        }
    }

    fn end(&mut self, block: BlockId, node: NodeIndex) -> bool {
        let Some(task) = self.running.remove(&(block, node)) else { return false };
        for busy in task.source.into_iter().chain([node]) {
            *self.load.entry(busy).or_default() -= task.cost;
        }
        true
    }
}

impl Leading<'_> {
    pub(super) fn order_copy(&mut self, block: Block, sources: &[NodeIndex], target: NodeIndex) {
        let capability = self.capability(block.id, Access::Read);
        let leader = &mut *self.leader;
        let from = leader.locations(sources.iter().copied());
        leader.tasks.start(block, target, sources.first().copied(), leader.clock);
        leader.nodes[target].orders.push(Order::Copy { block, from, capability });
        leader.nodes[target].recent_blocks += 1;
    }
}

impl Leader {
    pub(super) fn order_verification(&mut self, block: Block, node: NodeIndex) {
        self.tasks.start(block, node, None, self.clock);
        self.nodes[node].orders.push(Order::Verify(block.id));
    }

    pub(super) fn finish_task(&mut self, block: BlockId, node: NodeIndex, is_done: bool) {
        if !self.tasks.end(block, node) {
            return;
        }
        if is_done && self.replicas.held_by(node).contains(block.0) {
            self.backlog.proven.insert(block, node);
            self.backlog.review(block);
        } else {
            self.backlog.review_later(block);
        }
    }

    pub(super) fn cancel_tasks_of(&mut self, node: NodeIndex) {
        self.nodes[node].orders.clear();
        self.cancel_tasks(|worker, _| worker == node);
    }

    pub(super) fn expire_tasks(&mut self) {
        let clock = self.clock;
        self.cancel_tasks(|_, task| task.deadline <= clock);
    }

    fn cancel_tasks(&mut self, doomed: impl Fn(NodeIndex, &Task) -> bool) {
        let tasks = self.tasks.running.iter().filter(|((_, node), task)| doomed(*node, task));
        for (block, node) in tasks.map(|(key, _)| *key).collect::<Vec<_>>() {
            self.finish_task(block, node, false);
        }
    }
}
