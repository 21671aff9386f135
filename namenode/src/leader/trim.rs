//! Decides which replicas to delete. No other code orders a delete.
//!
//! A replica of a block that exists goes only if enough good ones stay on nodes that have just been heard
//! from, and a good one only once a survivor has been read whole. That is judged at the moment the order is
//! handed over, and from then on the replica no longer counts.

use wire::namenode::{Order, Service};
use wire::{BlockId, Generation};

use super::nodes::NodeIndex;
use super::repair::{Census, take_first};
use super::{Leader, Leading};
use crate::namespace::BlockFacts;

const DELETES_PER_HEARTBEAT: usize = 5_000;

impl Leader {
    /// Marks the replicas that can go, and returns whether the block has good ones to spare.
    pub(super) fn plan_trim(&mut self, facts: &BlockFacts, census: &Census) -> bool {
        let block = facts.block.id;
        if facts.open || census.active.len() < facts.replication {
            return false;
        }
        let surplus = census.active.len() > facts.replication;
        let mut unwanted: Vec<_> = self.replicas.bad(block).map(|(node, _)| node).collect();
        if let Some(keeper) = self.keeper(block).filter(|_| surplus) {
            unwanted.extend(self.ranked(block, Some(keeper)).into_iter().skip(facts.replication));
        }
        for node in unwanted {
            self.nodes[node].unwanted.insert(block.0);
        }
        surplus
    }

    /// Has the best-placed replica read whole. Returns false if its node is busy.
    pub(super) fn prove_a_survivor(&mut self, facts: &BlockFacts, census: &Census) -> bool {
        let block = facts.block.id;
        let ranked = self.ranked(block, None);
        let settled = self.keeper(block).is_some() || self.tasks.workers(block).next().is_some();
        if settled || facts.open || census.active.len().min(ranked.len()) <= facts.replication {
            return true;
        }
        let has_room = self.tasks.has_room(ranked[0]);
        if has_room {
            self.order_verification(facts.block, ranked[0]);
        }
        has_room
    }

    pub(super) fn keeper(&self, block: BlockId) -> Option<NodeIndex> {
        self.backlog.proven.get(&block).copied().filter(|keeper| self.dependable(block).any(|node| node == *keeper))
    }

    fn dependable(&self, block: BlockId) -> impl Iterator<Item = NodeIndex> {
        self.replicas
            .good(block)
            .filter(|node| self.nodes[*node].is_trusted() && self.nodes[*node].service == Service::Active)
    }

    /// The dependable replicas, those to keep first: the keeper, one on another rack, then the emptiest nodes.
    fn ranked(&self, block: BlockId, keeper: Option<NodeIndex>) -> Vec<NodeIndex> {
        let mut nodes: Vec<_> = self.dependable(block).collect();
        nodes.sort_by(|a, b| {
            let by_use = self.nodes[*a].share_used().total_cmp(&self.nodes[*b].share_used());
            (Some(*a) != keeper).cmp(&(Some(*b) != keeper)).then(by_use).then(a.cmp(b))
        });
        if let Some(elsewhere) = nodes.iter().position(|node| !self.nodes.share_a_rack([nodes[0], *node])) {
            nodes[1..=elsewhere].rotate_right(1);
        }
        nodes
    }

    fn can_lose(&self, facts: &BlockFacts, node: NodeIndex) -> bool {
        let block = facts.block.id;
        let others = || self.dependable(block).filter(|other| *other != node);
        if facts.open || others().count() < facts.replication {
            return false;
        }
        let is_bad = self.replicas.bad(block).any(|(holder, _)| holder == node);
        let narrows = facts.replication > 1
            && self.nodes.share_a_rack(others())
            && !self.nodes.share_a_rack(self.dependable(block));
        let is_spare = self.dependable(block).any(|holder| holder == node)
            && self.keeper(block).is_some_and(|keeper| keeper != node);
        is_bad || (is_spare && !narrows)
    }

    pub(super) fn unknown_replicas(&self) -> u64 {
        self.nodes.members().map(|(_, node)| node.unknown.len()).sum()
    }
}

impl Leading<'_> {
    pub(super) fn deletes_for(&mut self, index: NodeIndex) -> Vec<Order> {
        let leader = &mut *self.leader;
        let node = &leader.nodes[index];
        // Unknown blocks mean that the namespace is older than the data, so nothing that it says is deleted is.
        if (node.doomed.is_empty() && node.unwanted.is_empty()) || leader.starting || leader.unknown_replicas() > 0 {
            return Vec::new();
        }
        let mut orders = Vec::new();
        for block in take_first(&mut leader.nodes[index].doomed, DELETES_PER_HEARTBEAT) {
            orders.push(Order::Delete { block, generation: Generation(u64::MAX) });
        }
        for block in take_first(&mut leader.nodes[index].unwanted, DELETES_PER_HEARTBEAT) {
            if let Some(facts) = self.namespace.block_facts(block).filter(|facts| leader.can_lose(facts, index)) {
                leader.replicas.set(block, index, None);
                let node = &mut leader.nodes[index];
                node.ahead_of_reports.remove(&block);
                node.usage.used = node.usage.used.saturating_sub(facts.block.length);
                orders.push(Order::Delete { block, generation: self.namespace.latest_generation() });
            }
            leader.backlog.review_later(block);
        }
        orders
    }

    pub(super) fn discard_unknown_blocks(&mut self) {
        for index in self.leader.nodes.indexes() {
            let node = &mut self.leader.nodes[index];
            let unknown = std::mem::take(&mut node.unknown);
            node.doomed.extend(unknown.into_iter().filter(|id| self.namespace.committed(BlockId(*id)).is_none()));
        }
    }
}
