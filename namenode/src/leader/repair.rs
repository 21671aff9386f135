//! Finds blocks with too few replicas and has them copied, those closest to loss first.
//!
//! Events only mark a block for review. What it needs is worked out afresh from the block map, a slice at a
//! time, so no count can drift and no event stalls callers.

use std::collections::BTreeMap;

use roaring::RoaringTreemap;
use wire::BlockId;
use wire::namenode::{Liveness, Service};

use super::nodes::{Node, NodeIndex};
use super::{Leader, Leading};
use crate::namespace::BlockFacts;

/// Blocks looked at in one call: a few milliseconds' worth.
const SLICE: usize = 4_000;
/// After many nodes vanish together, they are given this many times as long as one to come back.
const OUTAGE_PATIENCE: u32 = 20;

pub struct Backlog {
    /// How far the first pass over all blocks has come. It finds those that no node has reported.
    sweep: Option<BlockId>,
    suspects: RoaringTreemap,
    /// To be reviewed within a second: just written, or just failed.
    cooling: RoaringTreemap,
    /// Blocks with one replica left, then the rest that wait for a node to have room.
    queues: [RoaringTreemap; 2],
    pub lacking: RoaringTreemap,
    /// Of the lacking, those on no active node, and those on no node that is up.
    stranded: RoaringTreemap,
    pub missing: RoaringTreemap,
    /// A replica that has just been written or read whole, and so can be the survivor of a trim.
    pub proven: BTreeMap<BlockId, NodeIndex>,
}

impl Default for Backlog {
    fn default() -> Self {
        Self {
            sweep: Some(BlockId(0)),
            suspects: RoaringTreemap::new(),
            cooling: RoaringTreemap::new(),
            queues: Default::default(),
            lacking: RoaringTreemap::new(),
            stranded: RoaringTreemap::new(),
            missing: RoaringTreemap::new(),
            proven: BTreeMap::new(),
        }
    }
}

impl Backlog {
    pub fn review(&mut self, block: BlockId) {
        if self.sweep.is_none_or(|next| block < next) {
            self.suspects.insert(block.0);
        }
    }

    pub fn review_later(&mut self, block: BlockId) {
        self.cooling.insert(block.0);
    }

    pub fn review_all(&mut self, blocks: &RoaringTreemap) {
        if self.sweep != Some(BlockId(0)) {
            self.suspects |= blocks;
        }
    }

    pub fn review_lacking(&mut self) {
        self.suspects |= &self.lacking;
    }

    pub fn review_cooled(&mut self) {
        self.suspects |= std::mem::take(&mut self.cooling);
    }

    pub fn forget(&mut self, block: BlockId) {
        self.clear_verdict(block);
        self.proven.remove(&block);
    }

    fn clear_verdict(&mut self, block: BlockId) {
        if self.lacking.remove(block.0) {
            self.stranded.remove(block.0);
            self.missing.remove(block.0);
        }
    }

    fn is_reviewing(&self) -> bool {
        self.sweep.is_some() || !self.suspects.is_empty()
    }

    pub fn is_idle(&self) -> bool {
        !self.is_reviewing() && self.queues.iter().all(RoaringTreemap::is_empty)
    }

    /// Whether a node that holds these blocks can be stopped.
    pub fn can_spare(&self, node: &Node, held: &RoaringTreemap) -> bool {
        // What an absent node holds is not known, so any block that is missing may be on it.
        if !node.has_reported() && (self.is_reviewing() || !self.missing.is_empty()) {
            return false;
        }
        let needed = if node.service == Service::Decommissioned { &self.lacking } else { &self.stranded };
        self.sweep.is_none() && [needed, &self.suspects, &self.cooling].iter().all(|blocks| held.is_disjoint(blocks))
    }
}

pub fn take_first(blocks: &mut RoaringTreemap, most: usize) -> Vec<BlockId> {
    let taken: Vec<_> = blocks.iter().take(most).map(BlockId).collect();
    if let Some(last) = taken.last() {
        blocks.remove_range(..=last.0);
    }
    taken
}

/// A block's good replicas, by what they are worth.
pub struct Census {
    /// On nodes in service that are not dead.
    pub active: Vec<NodeIndex>,
    /// How many more it needs, if none were on their way.
    pub shortfall: usize,
    /// It has enough, but they could all be lost with one rack.
    pub needs_other_rack: bool,
}

impl Leader {
    pub(super) fn census(&self, facts: &BlockFacts) -> Census {
        let good = || self.replicas.good(facts.block.id);
        let active: Vec<_> = good().filter(|node| self.nodes[*node].counts()).collect();
        let resting = good().filter(|node| self.nodes[*node].is_resting()).count();
        let shortfall = facts.replication.saturating_sub(active.len() + resting).max(usize::from(active.is_empty()));
        let needs_other_rack = self.nodes.has_several_racks()
            && shortfall == 0
            && facts.replication > 1
            && self
                .nodes
                .share_a_rack(good().filter(|node| self.nodes[*node].counts() || self.nodes[*node].is_resting()));
        Census { active, shortfall, needs_other_rack }
    }

    /// Live holders, the least busy first.
    pub(super) fn sources(&self, block: BlockId) -> Vec<NodeIndex> {
        let mut live: Vec<_> =
            self.replicas.good(block).filter(|node| self.nodes[*node].liveness == Liveness::Live).collect();
        live.sort_by_key(|node| self.tasks.load_of(*node));
        live
    }

    /// Many nodes going at once is a restart or a network fault, and copying their blocks would be wasted.
    pub(super) fn is_in_outage(&self) -> bool {
        let patience = self.settings.dead_after() * OUTAGE_PATIENCE;
        let in_service = || self.nodes.members().map(|(_, node)| node).filter(|node| node.service == Service::Active);
        let lost =
            in_service().filter(|node| node.liveness == Liveness::Dead && self.clock - node.last_heard < patience);
        lost.count() > (in_service().count() / 3).max(2)
    }
}

impl Leading<'_> {
    /// Does a slice of the work, and returns whether there is more to do at once.
    pub fn repair(&mut self) -> bool {
        self.work(SLICE, SLICE / self.weight())
    }

    /// Finds new work after a node has ended this many tasks. Every node does this, so it must be brief.
    pub(super) fn refill(&mut self, ended: usize) {
        let most = ended.max(SLICE / self.weight().pow(2));
        self.work(most, most.min(SLICE / self.weight()));
    }

    /// How much more it costs to attend to a block than to examine it, since choosing a target looks at every node.
    fn weight(&self) -> usize {
        1 + self.leader.nodes.indexes().count() / 16
    }

    fn work(&mut self, examined: usize, attended: usize) -> bool {
        if self.leader.starting {
            return false;
        }
        for block in self.next_suspects(examined) {
            self.examine(block);
        }
        let queues = if self.leader.is_in_outage() { 1 } else { 2 };
        let mut progressed = false;
        for queue in 0..queues {
            for block in self.leader.backlog.queues[queue].iter().take(attended.max(1)).collect::<Vec<_>>() {
                if self.attend(BlockId(block)) {
                    progressed |= self.leader.backlog.queues[queue].remove(block);
                }
            }
        }
        progressed || self.leader.backlog.is_reviewing()
    }

    fn next_suspects(&mut self, most: usize) -> Vec<BlockId> {
        let backlog = &mut self.leader.backlog;
        let mut blocks: Vec<_> = take_first(&mut backlog.suspects, most);
        if let Some(next) = backlog.sweep {
            let mut unswept = self.namespace.blocks_from(next);
            blocks.extend(unswept.by_ref().take(most));
            backlog.sweep = unswept.next();
        }
        blocks
    }

    fn examine(&mut self, block: BlockId) {
        let leader = &mut *self.leader;
        leader.backlog.clear_verdict(block);
        let Some(facts) = self.namespace.block_facts(block).filter(|facts| facts.block.length > 0) else {
            return leader.backlog.forget(block);
        };
        leader.drop_dead_holders(block);
        let census = leader.census(&facts);
        if census.shortfall > 0 {
            leader.backlog.lacking.insert(block.0);
            if census.active.is_empty() {
                leader.backlog.stranded.insert(block.0);
            }
            if leader.replicas.good(block).all(|node| leader.nodes[node].liveness == Liveness::Dead) {
                leader.backlog.missing.insert(block.0);
            }
        }
        let surplus = leader.plan_trim(&facts, &census);
        if !surplus {
            leader.backlog.proven.remove(&block);
        }
        let needs_proof = surplus && leader.keeper(block).is_none();
        if census.shortfall > 0 || census.needs_other_rack || needs_proof {
            let urgent = census.shortfall > 0 && census.active.len() <= 1;
            leader.backlog.queues[usize::from(!urgent)].insert(block.0);
        }
    }

    /// Orders what the block needs. Returns false if it has to wait for a busy node.
    fn attend(&mut self, block: BlockId) -> bool {
        let Some(facts) = self.namespace.block_facts(block) else { return true };
        let census = self.leader.census(&facts);
        let wanted = census.shortfall + usize::from(census.needs_other_rack);
        if wanted == 0 || census.active.len() > facts.replication {
            return self.leader.prove_a_survivor(&facts, &census);
        }
        let sources = self.leader.sources(block);
        let Some(&least_busy) = sources.first() else { return true };
        let mut taken: Vec<_> = self.leader.replicas.good(block).chain(self.leader.tasks.workers(block)).collect();
        let mut spread: Vec<_> = census.active.iter().copied().chain(self.leader.tasks.workers(block)).collect();
        for _ in self.leader.tasks.workers(block).count()..wanted {
            let leader = &mut *self.leader;
            let Some(target) = leader.best_target(&spread, facts.block.length, |node| !taken.contains(&node)) else {
                break;
            };
            let same_rack = leader.nodes.share_a_rack(spread.iter().copied().chain([target]));
            if leader.nodes[target].usage.available < facts.block.length || (census.needs_other_rack && same_rack) {
                break;
            }
            if !leader.tasks.has_room(target) || !leader.tasks.has_room(least_busy) {
                return false;
            }
            self.order_copy(facts.block, &sources, target);
            taken.push(target);
            spread.push(target);
        }
        true
    }
}

impl Leader {
    /// A dead node reports everything again if it returns, so nothing is lost by forgetting what it held.
    fn drop_dead_holders(&mut self, block: BlockId) {
        for holder in self.replicas.all(block) {
            if self.nodes[holder].liveness == Liveness::Dead && !self.nodes[holder].is_resting() {
                self.replicas.set(block, holder, None);
            }
        }
    }
}
