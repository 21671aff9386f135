//! Crashes, pauses, rot and wiped disks, but never so many that no system could keep the data.

use wire::namenode::{RequestId, Service, SetService};
use wire::{BlockId, ClientId, NodeId};

use super::datanode::Datanode;
use super::network::{Reply, Request};
use super::{STEP, World};
use crate::namespace::Operation;

/// A replica that was verified this recently may be the one that the namenode has chosen to keep.
const VOUCHED_STEPS: u64 = 100;

impl World {
    /// Makes a change at once, as a new client on a sound network.
    pub(super) fn change(&mut self, operation: impl Into<Operation>) -> wire::Result<Reply> {
        let id = RequestId { client: ClientId(self.random.u64(..)), number: 0, oldest_pending: 0 };
        self.namenode.answer(Request::Change(id, operation.into(), Vec::new()))
    }

    pub(super) fn node(&mut self, id: NodeId) -> &mut Datanode {
        self.datanodes.get_mut(&id).unwrap()
    }

    pub(super) fn inject_fault(&mut self) {
        let id = self.random.choice(self.datanodes.keys().copied()).unwrap();
        let client = self.random.usize(..self.clients.len());
        let until = self.step + self.random.u64(1..40);
        match self.random.u8(..40) {
            0..2 => self.node(id).asleep_until = until,
            2..4 => {
                self.node(id).restart();
                self.node(id).asleep_until = until;
            }
            4 => self.namenode.restart(),
            5 => self.namenode.asleep_until = self.step + self.random.u64(1..15),
            6..8 => self.namenode.take_checkpoint(),
            8 => self.clients[client].asleep_until = until + 40,
            9 => {
                self.clients.swap_remove(client);
                self.add_client();
            }
            10..16 => self.harm_a_replica(id),
            16 => self.wipe(id),
            17..19 => self.node(id).scrub(),
            19 => {
                let rest = Service::Maintenance { until: self.namenode.now + STEP * 30 };
                let service = self.random.choice([Service::Active, rest, Service::Decommissioned]).unwrap();
                self.change(SetService { node: id, service }).ok();
            }
            20 => self.namenode.leading().set_balance(Some(0.1)).unwrap(),
            _ => self.namenode.check_against_model(),
        }
    }

    fn harm_a_replica(&mut self, id: NodeId) {
        let Some(block) = self.random.choice(self.datanodes[&id].replicas.keys().copied()) else { return };
        if !self.can_lose(id, block) {
            return;
        }
        if self.random.bool() {
            self.node(id).replicas.get_mut(&block).unwrap().rotten = true;
        } else {
            self.node(id).replicas.remove(&block);
            self.node(id).touch(block);
        }
    }

    /// The node comes back at its address, empty and with a new id.
    fn wipe(&mut self, id: NodeId) {
        if self.datanodes[&id].replicas.keys().all(|block| self.can_lose(id, *block)) {
            let mut fresh = Datanode::new(NodeId(self.random.u64(..)), 0, 0);
            fresh.location =
                wire::namenode::NodeLocation { id: fresh.location.id, ..self.datanodes.remove(&id).unwrap().location };
            self.datanodes.insert(fresh.location.id, fresh);
        }
    }

    fn can_lose(&self, id: NodeId, block: BlockId) -> bool {
        let Some(facts) = self.namenode.state.namespace.block_facts(block) else { return true };
        let victim = &self.datanodes[&id].replicas[&block];
        let others =
            self.datanodes.iter().filter(|(other, _)| **other != id).filter_map(|(_, node)| node.replicas.get(&block));
        let is_twin = |other: &super::datanode::Stored| {
            !other.rotten
                && other.holds(&facts.block)
                && other.generation >= victim.generation
                && other.bytes.len() >= victim.bytes.len()
        };
        let has_surplus = others.clone().count() >= facts.replication;
        let is_kept = victim.vouched.is_some_and(|step| has_surplus || self.step < step + VOUCHED_STEPS);
        // An open block's surplus is left from failed pipelines, and is not a copy that anyone was promised.
        let is_leftover = facts.open && has_surplus;
        !is_kept && !is_leftover && facts.replication > 1 && others.into_iter().any(is_twin)
    }

    pub(super) fn stop_faults(&mut self) {
        self.network.fault_rate = 0.0;
        self.clients.clear();
        // Requests that are still on their way must land before the end can be judged.
        self.run_for(30);
        for node in self.datanodes.keys().copied().collect::<Vec<_>>() {
            self.node(node).scrub();
            self.change(SetService { node, service: Service::Active }).ok();
        }
    }
}
