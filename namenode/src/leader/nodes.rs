//! The datanodes as the leader sees them.

use std::collections::BTreeMap;
use std::ops::{Index, IndexMut};
use std::time::Duration;

use roaring::RoaringTreemap;
use wire::namenode::{Liveness, Mark, NodeLocation, Order, Service, Usage};
use wire::{BlockId, NodeId};

use crate::Settings;
use crate::namespace::KnownNode;

/// Stands for a node in two bytes, of which the block map holds three for every block.
#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub struct NodeIndex(pub u16);

#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub struct Rack(usize);

pub struct Node {
    pub location: NodeLocation,
    pub name: String,
    pub rack: Rack,
    pub service: Service,
    pub liveness: Liveness,
    pub last_heard: Duration,
    /// It has tried to register with this leader, so its report is on its way.
    pub has_called: bool,
    pub session: Option<Session>,
    pub usage: Usage,
    /// Blocks placed here lately, halved each second.
    pub recent_blocks: u32,
    /// How far its reports have come.
    pub mark: Option<Mark>,
    /// Replicas known from receipts that are newer than `mark`. A report says nothing about these yet.
    pub ahead_of_reports: BTreeMap<BlockId, u64>,
    /// Replicas of blocks that were deleted.
    pub doomed: RoaringTreemap,
    /// Spare or bad replicas, to be judged again when it next calls.
    pub unwanted: RoaringTreemap,
    /// Replicas with an id or a generation that this namespace never issued.
    pub unknown: RoaringTreemap,
    pub orders: Vec<Order>,
}

pub struct Session {
    pub id: u64,
    pub next_sequence: u64,
    /// Its full report has arrived whole.
    pub reported: bool,
}

impl Node {
    /// Whether what we believe it holds is fresh enough to delete other copies on.
    pub fn is_trusted(&self) -> bool {
        self.liveness == Liveness::Live && self.has_reported()
    }

    pub fn has_reported(&self) -> bool {
        self.session.as_ref().is_some_and(|session| session.reported)
    }

    /// Whether its replicas count towards a block's replication.
    pub fn counts(&self) -> bool {
        self.service == Service::Active && self.liveness != Liveness::Dead
    }

    pub fn is_resting(&self) -> bool {
        matches!(self.service, Service::Maintenance { .. })
    }

    pub fn takes_blocks(&self) -> bool {
        self.service == Service::Active && self.liveness == Liveness::Live && self.usage.available > 0
    }

    pub fn share_used(&self) -> f64 {
        self.usage.used as f64 / self.usage.capacity.max(1) as f64
    }

    /// Returns whether silence has made it stale or dead.
    pub fn age(&mut self, clock: Duration, settings: &Settings) -> bool {
        let silence = clock - self.last_heard;
        match self.liveness {
            Liveness::Live if silence >= settings.stale_after() => self.liveness = Liveness::Stale,
            Liveness::Stale if silence >= settings.dead_after() => self.die(),
            _ => return false,
        }
        true
    }

    /// Ends its session, so that it has to report everything again if it returns.
    pub fn die(&mut self) {
        self.liveness = Liveness::Dead;
        self.mark = None;
        self.ahead_of_reports.clear();
        self.end_session();
    }

    pub fn end_session(&mut self) {
        self.session = None;
        self.orders.clear();
        for blocks in [&mut self.doomed, &mut self.unwanted, &mut self.unknown] {
            blocks.clear();
        }
    }
}

#[derive(Default)]
pub struct Nodes {
    /// Forgotten nodes keep their place, dead, since the block map may still name them.
    all: Vec<Node>,
    by_id: BTreeMap<NodeId, NodeIndex>,
    racks: BTreeMap<String, Rack>,
}

impl Nodes {
    /// Leaves the highest index free, for the block map to mark an empty place with.
    pub fn is_full(&self) -> bool {
        self.all.len() >= usize::from(u16::MAX)
    }

    pub fn update(&mut self, known: &KnownNode, clock: Duration) -> NodeIndex {
        let KnownNode { name, location, service } = known.clone();
        let next_rack = Rack(self.racks.len());
        let rack = *self.racks.entry(location.rack.clone()).or_insert(next_rack);
        if let Some(index) = self.find(location.id) {
            let node = &mut self[index];
            (node.name, node.location, node.service, node.rack) = (name, location, service, rack);
            return index;
        }
        let index = NodeIndex(self.all.len() as u16);
        self.by_id.insert(location.id, index);
        self.all.push(Node {
            location,
            name,
            rack,
            service,
            liveness: Liveness::Stale,
            last_heard: clock,
            has_called: false,
            session: None,
            usage: Usage::default(),
            recent_blocks: 0,
            mark: None,
            ahead_of_reports: BTreeMap::new(),
            doomed: RoaringTreemap::new(),
            unwanted: RoaringTreemap::new(),
            unknown: RoaringTreemap::new(),
            orders: Vec::new(),
        });
        index
    }

    pub fn forget(&mut self, id: NodeId) -> Option<NodeIndex> {
        let index = self.by_id.remove(&id)?;
        self[index].service = Service::Decommissioned;
        self[index].die();
        Some(index)
    }

    pub fn find(&self, id: NodeId) -> Option<NodeIndex> {
        self.by_id.get(&id).copied()
    }

    pub fn indexes(&self) -> impl Iterator<Item = NodeIndex> + use<> {
        (0..self.all.len() as u16).map(NodeIndex)
    }

    pub fn iter(&self) -> impl Iterator<Item = (NodeIndex, &Node)> {
        self.indexes().zip(&self.all)
    }

    /// Leaves out the forgotten.
    pub fn members(&self) -> impl Iterator<Item = (NodeIndex, &Node)> {
        self.by_id.values().map(|index| (*index, &self[*index]))
    }

    pub fn has_several_racks(&self) -> bool {
        self.racks.len() > 1
    }

    pub fn share_a_rack(&self, nodes: impl IntoIterator<Item = NodeIndex>) -> bool {
        let mut racks = nodes.into_iter().map(|node| self[node].rack);
        racks.next().is_none_or(|first| racks.all(|rack| rack == first))
    }
}

impl Index<NodeIndex> for Nodes {
    type Output = Node;

    fn index(&self, index: NodeIndex) -> &Node {
        &self.all[usize::from(index.0)]
    }
}

impl IndexMut<NodeIndex> for Nodes {
    fn index_mut(&mut self, index: NodeIndex) -> &mut Node {
        &mut self.all[usize::from(index.0)]
    }
}
