//! What only the leader knows: which datanodes are alive, where replicas are, and which writers are awake.
//!
//! None of it is stored; a new leader learns it from the datanodes. It does no I/O, counts time in the ticks
//! that it is given and iterates in id order, so a seed replays a run.

mod balance;
mod health;
mod leases;
mod nodes;
mod placement;
mod repair;
mod replicas;
mod reports;
mod requests;
mod tasks;
mod trim;

use std::collections::BTreeMap;
use std::time::Duration;

use wire::namenode::{Block, Liveness, NodeLocation, Service};
use wire::{Access, BlockId, Capability, Epoch, Timestamp, WriteId};

use crate::Settings;
use crate::namespace::{Command, Effect, Namespace};
use balance::Balance;
use nodes::{NodeIndex, Nodes};
use repair::Backlog;
use replicas::Replicas;
use tasks::Tasks;

const CAPABILITY_LIFETIME: Duration = Duration::from_secs(3_600);
/// A longer gap between ticks means that we were paused, which says nothing about anyone else.
const LONGEST_TICK: Duration = Duration::from_secs(1);

pub struct Leader {
    pub epoch: Epoch,
    settings: Settings,
    /// Time spent leading.
    clock: Duration,
    random: fastrand::Rng,
    nodes: Nodes,
    replicas: Replicas,
    /// Replicas of open blocks that were reported with more than has been committed.
    uncommitted: BTreeMap<(BlockId, NodeIndex), Block>,
    backlog: Backlog,
    tasks: Tasks,
    renewals: BTreeMap<WriteId, Duration>,
    /// Until the datanodes have reported, a missing replica means nothing.
    starting: bool,
    /// The highest id or generation that a datanode has reported.
    highest_seen: u64,
    balance: Option<Balance>,
}

/// The leader, with the namespace that it reads and the time of day.
pub struct Leading<'a> {
    pub namespace: &'a Namespace,
    pub leader: &'a mut Leader,
    pub now: Timestamp,
}

impl Leader {
    pub fn new(namespace: &Namespace, settings: Settings, seed: u64) -> Self {
        let mut nodes = Nodes::default();
        for known in namespace.known_nodes() {
            nodes.update(known, Duration::ZERO);
        }
        Self {
            epoch: namespace.epoch(),
            settings,
            clock: Duration::ZERO,
            random: fastrand::Rng::with_seed(seed),
            starting: namespace.known_nodes().next().is_some(),
            nodes,
            replicas: Replicas::default(),
            uncommitted: BTreeMap::new(),
            backlog: Backlog::default(),
            tasks: Tasks::default(),
            renewals: BTreeMap::new(),
            highest_seen: 0,
            balance: None,
        }
    }

    fn locations(&self, nodes: impl IntoIterator<Item = NodeIndex>) -> Vec<NodeLocation> {
        nodes.into_iter().map(|node| self.nodes[node].location.clone()).collect()
    }

    /// Notes a change in whether a node's replicas count, or in whether it can take more.
    fn review_node(&mut self, node: NodeIndex) {
        self.backlog.review_all(self.replicas.held_by(node));
        self.backlog.review_lacking();
    }
}

impl Leading<'_> {
    pub fn observe(&mut self, effect: Effect) {
        let leader = &mut *self.leader;
        match effect {
            Effect::Committed { stored, advanced } => leader.committed(&stored, advanced),
            Effect::Freed(block) => leader.freed(block),
            Effect::Review(block) => leader.backlog.review_later(block),
            Effect::UnknownIdsAdopted => self.discard_unknown_blocks(),
            Effect::NodeChanged(id) => {
                let node = match self.namespace.known_node(id) {
                    Some(known) => Some(leader.nodes.update(known, leader.clock)),
                    None => leader.nodes.forget(id),
                };
                node.into_iter().for_each(|node| leader.review_node(node));
            }
        }
    }

    /// Moves time on, and returns the commands that are due.
    pub fn tick(&mut self, elapsed: Duration) -> Vec<Command> {
        let before = self.leader.clock;
        self.leader.clock += elapsed.min(LONGEST_TICK);
        let passed = |period: u64| before.as_secs() / period != self.leader.clock.as_secs() / period;
        let (new_second, new_minute) = (passed(1), passed(60));
        self.watch_nodes(new_second);
        self.leader.expire_tasks();
        if new_second {
            self.leader.backlog.review_cooled();
            self.leader.uncommitted.retain(|(block, _), _| self.namespace.is_open(*block));
        }
        let mut due = self.expired_writes();
        if new_minute {
            self.leader.backlog.review_lacking();
            due.extend(self.namespace.is_untidy(self.now).then_some(Command::Tidy));
        }
        if self.leader.highest_seen > self.namespace.latest_generation().0 {
            due.push(Command::SkipIds(std::mem::take(&mut self.leader.highest_seen)));
        }
        self.balance();
        due
    }

    fn watch_nodes(&mut self, new_second: bool) {
        let leader = &mut *self.leader;
        for index in leader.nodes.indexes() {
            let node = &mut leader.nodes[index];
            if new_second {
                node.recent_blocks /= 2;
            }
            let rested = matches!(node.service, Service::Maintenance { until } if until <= self.now);
            if rested {
                node.service = Service::Active;
            }
            let worsened = node.age(leader.clock, &leader.settings);
            if worsened {
                leader.cancel_tasks_of(index);
            }
            if rested || (worsened && leader.nodes[index].liveness == Liveness::Dead) {
                leader.review_node(index);
            }
        }
        leader.leave_safe_mode_if_reported();
    }

    fn capability(&self, block: BlockId, access: Access) -> Capability {
        self.namespace.key().issue(block, access, self.now + CAPABILITY_LIFETIME)
    }
}
