//! Chooses the nodes that a block is written to, and orders those that it is read from.
//!
//! The first replica goes on the writer's node, the replicas span two racks where there are two, and the rest
//! is decided by room, recent load and chance.

use std::time::Duration;

use wire::namenode::{Block, Liveness, Locate, LocatedBlock, LocatedFile, Pipeline, Placement, User};
use wire::{Access, Error, NodeId, Result};

use super::nodes::NodeIndex;
use super::replicas::Condition;
use super::{Leader, Leading};

/// A new leader holds writes for this many heartbeats, so that they need not settle for fewer replicas.
const GRACE_HEARTBEATS: u64 = 3;

impl Leader {
    pub(super) fn grace(&self) -> Duration {
        Duration::from_millis(self.settings.heartbeat_ms * GRACE_HEARTBEATS)
    }

    /// The best node to join `chosen`.
    pub(super) fn best_target(
        &mut self,
        chosen: &[NodeIndex],
        size: u64,
        allowed: impl Fn(NodeIndex) -> bool,
    ) -> Option<NodeIndex> {
        let only_rack = chosen.first().filter(|_| self.nodes.share_a_rack(chosen.iter().copied()));
        let crowded = only_rack.map(|node| self.nodes[*node].rack);
        let candidates = self.nodes.iter().filter(|(index, node)| node.takes_blocks() && allowed(*index));
        let best = candidates.min_by_key(|(index, node)| {
            let drawbacks = (node.usage.available < size, Some(node.rack) == crowded, !self.tasks.has_room(*index));
            (drawbacks, node.recent_blocks, self.random.u32(..))
        });
        best.map(|(index, _)| index)
    }

    fn fill_chain(&mut self, chain: &mut Vec<NodeIndex>, wanted: usize, size: u64, avoid: &[NodeIndex]) {
        while chain.len() < wanted {
            let is_free = |node| !chain.contains(&node) && !avoid.contains(&node);
            let Some(node) = self.best_target(chain, size, is_free) else { break };
            chain.push(node);
        }
    }

    fn indexes_of(&self, ids: &[NodeId]) -> Vec<NodeIndex> {
        ids.iter().filter_map(|id| self.nodes.find(*id)).collect()
    }
}

impl Leading<'_> {
    /// Refuses a write before anything is created for it.
    pub(super) fn require_nodes(&self, replication: u8) -> Result<()> {
        let usable = self.leader.nodes.iter().filter(|(_, node)| node.takes_blocks()).take(replication.into()).count();
        self.require_enough(usable, replication)
    }

    fn require_enough(&self, found: usize, replication: u8) -> Result<()> {
        let (wanted, settings) = (self.namespace.minimum_replicas(replication), &self.leader.settings);
        let too_few = found < wanted.into();
        let grace = self.leader.grace();
        let patience = if too_few { grace.max(settings.stale_after()) } else { grace };
        if found < replication.into() && self.leader.clock < patience && self.leader.awaits_reports(patience) {
            return Err(Error::NotReady("the namenode is waiting for datanodes to register".to_owned()));
        }
        if too_few { Err(Error::TooFewNodes { wanted, live: found as u8 }) } else { Ok(()) }
    }

    /// The live nodes that hold a block which is being appended to.
    pub(super) fn live_holders(&self, block: &Block) -> Vec<NodeId> {
        self.leader.sources(block.id).into_iter().map(|node| self.leader.nodes[node].location.id).collect()
    }

    pub(super) fn pipeline(
        &mut self,
        block: Block,
        (replication, block_size): (u8, u64),
        holders: &[NodeId],
        placement: &Placement,
    ) -> Result<Pipeline> {
        let minimum = self.namespace.minimum_replicas(replication);
        let leader = &mut *self.leader;
        let mut chain = leader.indexes_of(holders);
        chain.truncate(replication.into());
        let holders = chain.len();
        let avoid = leader.indexes_of(&placement.avoid);
        let near = placement.near.and_then(|id| leader.nodes.find(id)).filter(|near| {
            let node = &leader.nodes[*near];
            holders == 0 && node.takes_blocks() && node.usage.available >= block_size && !avoid.contains(near)
        });
        chain.extend(near);
        leader.fill_chain(&mut chain, replication.into(), block_size, &avoid);
        // A node that failed this writer may have recovered, and is better than giving up.
        leader.fill_chain(&mut chain, minimum.into(), block_size, &[]);
        self.require_enough(chain.len(), replication)?;
        for node in &chain {
            self.leader.nodes[*node].recent_blocks += 1;
        }
        let capability = self.capability(block.id, Access::Write { generation: block.generation, keep: block.length });
        Ok(Pipeline { block, nodes: self.leader.locations(chain), holders, capability })
    }

    pub fn locate(&mut self, user: &User, locate: &Locate) -> Result<LocatedFile> {
        let (status, blocks) = self.namespace.blocks_in_range(user, locate)?;
        let near = locate.near.and_then(|id| self.leader.nodes.find(id));
        let blocks: Vec<_> = blocks.into_iter().map(|(offset, block)| self.locate_block(offset, block, near)).collect();
        if blocks.iter().any(|block| block.nodes.len() < status.replication.into()) {
            let unreadable = blocks.iter().any(|block| block.nodes.is_empty());
            let settings = &self.leader.settings;
            let patience =
                if unreadable { settings.stale_after() } else { Duration::from_millis(settings.heartbeat_ms) };
            if unreadable || self.leader.clock < patience {
                self.require_reports(patience)?;
            }
        }
        Ok(LocatedFile { status, blocks })
    }

    pub(super) fn require_reports(&self, patience: Duration) -> Result<()> {
        if self.leader.awaits_reports(patience) {
            return Err(Error::NotReady("the namenode is waiting for datanodes to report their blocks".to_owned()));
        }
        Ok(())
    }

    fn locate_block(&mut self, offset: u64, block: Block, near: Option<NodeIndex>) -> LocatedBlock {
        let Leader { nodes, replicas, random, .. } = &mut *self.leader;
        let is_up = |node: &NodeIndex| nodes[*node].liveness != Liveness::Dead;
        let mut good: Vec<_> = replicas.good(block.id).filter(is_up).collect();
        good.sort_by_cached_key(|index| {
            let node = &nodes[*index];
            let other_rack = near.is_some_and(|near| nodes[near].rack != node.rack);
            (node.liveness != Liveness::Live, Some(*index) != near, other_rack, random.u32(..))
        });
        let damaged = replicas.bad(block.id).filter(|(_, condition)| *condition == Condition::Damaged);
        let damaged: Vec<_> = damaged.map(|(node, _)| node).filter(is_up).collect();
        let (nodes, damaged) = (self.leader.locations(good), self.leader.locations(damaged));
        LocatedBlock { block, offset, nodes, damaged, capability: self.capability(block.id, Access::Read) }
    }
}
