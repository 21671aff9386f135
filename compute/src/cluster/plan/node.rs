//! What a node offers for tasks, and how much of that is taken.

use serde::{Deserialize, Serialize};

use super::{Demand, Time};

#[derive(Clone, Debug, Deserialize, Serialize)]
pub(in crate::cluster) struct Offer {
    pub rack: String,
    /// How many maps, and how many reducers, of one job run at once.
    pub cores: u32,
    /// How many tasks run at once in all.
    pub slots: u32,
    pub memory: u64,
    /// Why the node cannot confine tasks, if it cannot.
    pub unconfined: Option<String>,
}

impl Offer {
    pub(super) fn admits(&self, demand: &Demand) -> bool {
        demand.admin || self.unconfined.is_none()
    }
}

pub(super) struct Node {
    pub offer: Offer,
    pub heard: Time,
    pub slots_used: u32,
    memory_used: u64,
    /// When a slot last fell free: the later, the likelier that a warm worker is waiting.
    pub vacated: Time,
}

impl Node {
    pub fn new(now: Time, offer: Offer) -> Self {
        Self { offer, heard: now, slots_used: 0, memory_used: 0, vacated: Time::ZERO }
    }

    /// Whether the node could run the job's tasks when idle.
    pub fn suits(&self, demand: &Demand) -> bool {
        self.offer.admits(demand) && demand.memory <= self.offer.memory
    }

    pub fn has_free_slot(&self) -> bool {
        self.slots_used < self.offer.slots
    }

    pub fn has_room(&self, demand: &Demand) -> bool {
        self.suits(demand) && self.has_free_slot() && demand.memory <= self.offer.memory - self.memory_used
    }

    /// How many of the job's tasks the node holds when it runs nothing else.
    pub fn capacity(&self, demand: &Demand) -> u32 {
        u64::from(self.offer.slots).min(self.offer.memory / demand.memory.max(1)) as u32
    }

    pub fn occupy(&mut self, memory: u64) {
        self.slots_used += 1;
        self.memory_used += memory;
    }

    pub fn vacate(&mut self, now: Time, memory: u64) {
        self.slots_used -= 1;
        self.memory_used -= memory;
        self.vacated = now;
    }
}
