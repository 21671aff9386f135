//! Evens out the nodes' use of their disks.
//!
//! It only ever adds a copy on an emptier node; trimming then removes the one on the fullest. It works in
//! waves, each planned when nothing else is being copied or deleted, so repair always goes first.

use std::collections::BTreeMap;

use wire::namenode::Block;
use wire::{BlockId, Error, Result};

use super::Leading;
use super::nodes::NodeIndex;

/// Blocks of one node that a wave considers.
const CANDIDATES: usize = 1_000;

/// Trimming may take another replica than a wave planned on, so a balance could otherwise go round in circles.
const FRUITLESS_WAVES: u32 = 3;

#[derive(Clone, Copy)]
pub struct Balance {
    /// As a fraction.
    threshold: f64,
    /// The smallest sum of squared distances from the mean so far, and the waves since.
    least_spread: f64,
    fruitless_waves: u32,
}

/// Bytes in use and capacity, as they will be when the wave's moves are done.
type Projection = BTreeMap<NodeIndex, (f64, f64)>;

fn share(projection: &Projection, node: NodeIndex) -> f64 {
    projection[&node].0 / projection[&node].1
}

impl Leading<'_> {
    pub fn set_balance(&mut self, threshold_percent: Option<f64>) -> Result<()> {
        if threshold_percent.is_some_and(|percent| !(0.0..=100.0).contains(&percent)) {
            return Err(Error::Invalid("the threshold is a percentage; choose 0 to 100".to_owned()));
        }
        self.leader.balance = threshold_percent.map(|percent| Balance {
            threshold: percent / 100.0,
            least_spread: f64::MAX,
            fruitless_waves: 0,
        });
        Ok(())
    }

    pub(super) fn balance(&mut self) {
        let leader = &*self.leader;
        let Some(Balance { threshold, least_spread, fruitless_waves }) = leader.balance else { return };
        let settled = leader.backlog.is_idle() && leader.backlog.proven.is_empty() && leader.tasks.len() == 0;
        if leader.starting || !settled {
            return;
        }
        let usable = leader.nodes.iter().filter(|(_, node)| node.is_trusted() && node.counts());
        let mut projection: Projection =
            usable.map(|(index, node)| (index, (node.usage.used as f64, node.usage.capacity.max(1) as f64))).collect();
        let mean =
            projection.values().map(|node| node.0).sum::<f64>() / projection.values().map(|node| node.1).sum::<f64>();
        let spread: f64 = projection.keys().map(|node| (share(&projection, *node) - mean).powi(2)).sum();
        let fruitless_waves = if spread < least_spread { 0 } else { fruitless_waves + 1 };
        let balance = Balance { threshold, least_spread: least_spread.min(spread), fruitless_waves };
        self.leader.balance = Some(balance).filter(|_| fruitless_waves < FRUITLESS_WAVES);
        let mut fullest_first: Vec<_> = projection.keys().copied().collect();
        fullest_first.sort_by(|a, b| share(&projection, *b).total_cmp(&share(&projection, *a)));
        let mut budget = if self.leader.balance.is_some() { CANDIDATES * 4 } else { 0 };
        for source in fullest_first {
            let blocks: Vec<_> = self.leader.replicas.held_by(source).iter().take(CANDIDATES.min(budget)).collect();
            for block in blocks {
                if share(&projection, source) <= mean || !self.leader.tasks.has_room(source) {
                    break;
                }
                budget -= 1;
                self.try_move(BlockId(block), source, &mut projection, (mean - threshold, mean + threshold));
            }
        }
        if self.leader.tasks.len() == 0 {
            self.leader.balance = None;
        }
    }

    fn try_move(&mut self, id: BlockId, source: NodeIndex, projection: &mut Projection, (low, high): (f64, f64)) {
        let leader = &*self.leader;
        let Some(facts) = self.namespace.block_facts(id).filter(|facts| !facts.open) else { return };
        let holders = leader.census(&facts).active;
        if holders.len() != facts.replication || leader.tasks.workers(id).next().is_some() {
            return;
        }
        let Block { length, .. } = facts.block;
        let keeps_racks = |target| {
            let after = holders.iter().copied().filter(|node| *node != source).chain([target]);
            leader.nodes.share_a_rack(holders.iter().copied()) || !leader.nodes.share_a_rack(after)
        };
        let targets = projection.keys().copied().filter(|target| {
            let has_room = leader.tasks.has_room(*target) && leader.nodes[*target].usage.available > length;
            has_room && !holders.contains(target) && keeps_racks(*target)
        });
        let Some(target) = targets.min_by(|a, b| share(projection, *a).total_cmp(&share(projection, *b))) else {
            return;
        };
        let (from, to) = (share(projection, source), share(projection, target));
        // A move that would only swap the two nodes' places would be undone by the next wave.
        let improves = to + length as f64 / projection[&target].1 < from;
        if improves && (from > high || to < low) {
            projection.entry(source).and_modify(|(used, _)| *used -= length as f64);
            projection.entry(target).and_modify(|(used, _)| *used += length as f64);
            self.order_copy(facts.block, &self.leader.sources(id), target);
        }
    }
}
