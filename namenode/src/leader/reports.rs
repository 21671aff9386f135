//! Learns where replicas are, from datanodes' reports and from writers' receipts.
//!
//! The two travel by different routes and can overtake each other. Both carry the datanode's mark, and the
//! older never undoes the newer.

use std::time::Duration;

use wire::namenode::{
    Block, Heartbeat, Liveness, Mark, Order, Register, Registration, Replica, Report, ReportPage, Service, StoredBlock,
};
use wire::{BlockId, Error, NodeId, Result};

use super::nodes::{Node, NodeIndex, Session};
use super::replicas::Condition;
use super::{Leader, Leading};
use crate::namespace::Command;

/// Full reports wait their turn, since callers would otherwise queue behind a page from every node.
const REPORTS_AT_ONCE: usize = 4;
/// A node's blocks are far apart in memory, so they are looked up this many at a time.
const CACHED_AT_ONCE: usize = 512;

impl Leading<'_> {
    /// Checks a registration, and returns the command that must be applied first if the node is new or has moved.
    pub fn admit(&self, name: &str, Register { node, cluster }: &Register) -> Result<Option<Command>> {
        let namenode = self.namespace.cluster();
        if let Some(datanode) = cluster.filter(|cluster| *cluster != namenode) {
            return Err(Error::WrongCluster { datanode, namenode });
        }
        match self.namespace.known_node(node.id) {
            Some(known) if known.name != name && self.is_live(node.id) => {
                Err(Error::Invalid(format!("datanode {} is running as {}; stop that one first", node.id, known.name)))
            }
            Some(known) if known.name == name && known.location == *node => Ok(None),
            None if self.leader.nodes.is_full() => Err(Error::Invalid("the cluster has too many datanodes".to_owned())),
            _ => Ok(Some(Command::NoteNode { name: name.to_owned(), location: node.clone() })),
        }
    }

    pub(super) fn is_live(&self, id: NodeId) -> bool {
        self.leader.nodes.find(id).is_some_and(|node| self.leader.nodes[node].liveness == Liveness::Live)
    }

    pub fn register(&mut self, id: NodeId) -> Result<Registration> {
        let leader = &mut *self.leader;
        let index = leader.nodes.find(id).ok_or(Error::Unregistered)?;
        leader.cancel_tasks_of(index);
        let node = &mut leader.nodes[index];
        // Before it waits its turn, or an abandoned report would hold up the others.
        node.end_session();
        (node.last_heard, node.has_called) = (leader.clock, true);
        if node.liveness == Liveness::Dead {
            node.liveness = Liveness::Stale;
        }
        let is_reporting = |(_, node): &(NodeIndex, &Node)| {
            let is_awake = leader.clock - node.last_heard < leader.settings.stale_after();
            node.session.is_some() && !node.has_reported() && is_awake
        };
        if leader.nodes.iter().filter(is_reporting).count() >= REPORTS_AT_ONCE {
            return Err(Error::NotReady("other datanodes are reporting their blocks".to_owned()));
        }
        // Whoever had this address before has lost its disk or moved, and needs no waiting for.
        for other in leader.nodes.indexes().filter(|other| *other != index) {
            if leader.nodes[other].location.address == leader.nodes[index].location.address {
                leader.nodes[other].die();
                leader.cancel_tasks_of(other);
                leader.review_node(other);
            }
        }
        let session = leader.random.u64(..);
        leader.nodes[index].session = Some(Session { id: session, next_sequence: 0, reported: false });
        Ok(Registration {
            cluster: self.namespace.cluster(),
            epoch: leader.epoch,
            session,
            key: *self.namespace.key(),
            heartbeat_every: Duration::from_millis(leader.settings.heartbeat_ms),
        })
    }

    pub fn heartbeat(&mut self, heartbeat: Heartbeat) -> Result<Vec<Order>> {
        // A block that was looked for out of order would not be found, and its replica would be deleted.
        let is_in_order = |page: &ReportPage| page.replicas.is_sorted_by_key(|replica| replica.block.id);
        if !heartbeat.report.page.as_ref().is_none_or(is_in_order) {
            return Err(Error::Protocol("a block report is out of order".to_owned()));
        }
        let index = self.leader.nodes.find(heartbeat.node).ok_or(Error::Unregistered)?;
        let node = &mut self.leader.nodes[index];
        let expected =
            |session: &&mut Session| (session.id, session.next_sequence) == (heartbeat.session, heartbeat.sequence);
        node.session.as_mut().filter(expected).ok_or(Error::Unregistered)?.next_sequence += 1;
        let before = (node.is_trusted(), node.takes_blocks());
        (node.liveness, node.last_heard, node.usage) = (Liveness::Live, self.leader.clock, heartbeat.usage);
        let ended = heartbeat.report.ended_orders.len();
        self.take_report(index, heartbeat.report);
        let node = &self.leader.nodes[index];
        if (node.is_trusted(), node.takes_blocks()) != before {
            self.leader.review_node(index);
            self.leader.leave_safe_mode_if_reported();
        }
        if ended > 0 {
            // The node may have room again, and should not sit idle until its next heartbeat.
            self.refill(ended);
        }
        let mut orders = self.deletes_for(index);
        orders.append(&mut self.leader.nodes[index].orders);
        Ok(orders)
    }

    fn take_report(&mut self, index: NodeIndex, report: Report) {
        let node = &mut self.leader.nodes[index];
        let same_boot = node.mark.is_some_and(|mark| mark.boot == report.mark.boot);
        node.ahead_of_reports.retain(|_, changes| same_boot && *changes > report.mark.changes);
        node.mark = Some(report.mark);
        if let Some(page) = report.page {
            self.take_page(index, page);
        }
        for block in report.gone {
            self.leader.believe(block, index, None);
        }
        for replica in report.changed {
            self.take_replica(index, replica, self.namespace.committed(replica.block.id));
        }
        for (block, is_done) in report.ended_orders {
            self.leader.finish_task(block, index, is_done);
        }
    }

    fn take_page(&mut self, index: NodeIndex, page: ReportPage) {
        let (is_last, ReportPage { range, replicas }) = (page.is_last(), page);
        for block in self.leader.replicas.in_range(index, &range) {
            if replicas.binary_search_by_key(&block, |replica| replica.block.id).is_err() {
                self.leader.believe(block, index, None);
            }
        }
        for some in replicas.chunks(CACHED_AT_ONCE) {
            let ids: Vec<_> = some.iter().map(|replica| replica.block.id.0).collect();
            self.leader.replicas.prepare(&ids, self.namespace.block_ids());
            for (replica, committed) in some.iter().zip(self.namespace.all_committed(&ids)) {
                self.take_replica(index, *replica, committed);
            }
        }
        if let Some(session) = &mut self.leader.nodes[index].session {
            session.reported |= is_last;
        }
    }

    fn take_replica(&mut self, index: NodeIndex, Replica { block, damaged }: Replica, committed: Option<Block>) {
        self.leader.highest_seen = self.leader.highest_seen.max(block.id.0).max(block.generation.0);
        let (node, is_known) = (&mut self.leader.nodes[index], self.namespace.was_issued(&block));
        if !is_known {
            node.unknown.insert(block.id.0);
        }
        let Some(committed) = committed else {
            node.doomed.extend(is_known.then_some(block.id.0));
            return;
        };
        if block != committed && self.namespace.is_open(block.id) {
            self.leader.uncommitted.insert((block.id, index), block);
        } else {
            self.leader.uncommitted.remove(&(block.id, index));
        }
        let condition = match () {
            () if !block.covers(&committed) => Condition::Outdated,
            () if damaged => Condition::Damaged,
            () => Condition::Good,
        };
        self.leader.believe(block.id, index, Some(condition));
    }
}

impl Leader {
    /// Takes a report's word, unless a receipt has told us something newer.
    fn believe(&mut self, block: BlockId, node: NodeIndex, condition: Option<Condition>) {
        if !self.nodes[node].ahead_of_reports.contains_key(&block) && self.replicas.set(block, node, condition) {
            self.backlog.review(block);
        }
    }

    pub(super) fn committed(&mut self, StoredBlock { block, receipts }: &StoredBlock, advanced: bool) {
        let signers: Vec<_> =
            receipts.iter().filter_map(|receipt| Some((self.nodes.find(receipt.node)?, receipt.mark))).collect();
        if advanced {
            for holder in self.replicas.all(block.id) {
                // An old receipt is not enough: the node may since have lost the replica and been given an older one.
                if !self.uncommitted.get(&(block.id, holder)).is_some_and(|reported| reported.covers(block)) {
                    self.replicas.set(block.id, holder, Some(Condition::Outdated));
                }
            }
        }
        for (signer, Mark { boot, changes }) in signers {
            let node = &mut self.nodes[signer];
            // Otherwise its reports have told us this and perhaps more, or a full one is about to.
            if node.mark.is_some_and(|mark| mark.boot == boot && mark.changes < changes) {
                node.ahead_of_reports.insert(block.id, changes);
                self.replicas.set(block.id, signer, Some(Condition::Good));
            }
        }
        self.backlog.review_later(block.id);
    }

    pub(super) fn freed(&mut self, block: BlockId) {
        for holder in self.replicas.forget(block) {
            self.nodes[holder].doomed.insert(block.0);
        }
        self.backlog.forget(block);
    }

    /// Whether some node that should be up has not told us what it holds.
    pub(super) fn awaits_reports(&self, patience: Duration) -> bool {
        self.starting
            && self.nodes.members().any(|(_, node)| {
                let expected = self.clock < patience && node.service != Service::Decommissioned;
                !node.has_reported() && node.liveness != Liveness::Dead && (expected || node.has_called)
            })
    }

    pub(super) fn leave_safe_mode_if_reported(&mut self) {
        self.starting = self.awaits_reports(self.settings.dead_after());
    }
}
