//! Everything that a namenode knows and decides, with no I/O and no clock: what the server and the
//! simulation both drive.

use wire::{Error, Result, Timestamp};

use crate::Settings;
use crate::leader::{Leader, Leading};
use crate::namespace::{Command, Namespace, Outcome};

pub struct State {
    pub namespace: Namespace,
    leader: Option<Leader>,
}

impl State {
    pub fn new(namespace: Namespace) -> Self {
        Self { namespace, leader: None }
    }

    pub fn apply(&mut self, now: Timestamp, command: Command) -> Result<Outcome> {
        let outcome = self.namespace.apply(now, command);
        let effects = self.namespace.take_effects();
        if let Ok(mut leading) = self.leading(now) {
            effects.into_iter().for_each(|effect| leading.observe(effect));
        }
        outcome
    }

    /// Starts to lead in the namespace's epoch, knowing nothing yet of where blocks are.
    pub fn lead(&mut self, settings: Settings, seed: u64) {
        self.leader = Some(Leader::new(&self.namespace, settings, seed));
    }

    /// Returns what is no longer needed, which may be large, for the caller to drop outside any lock.
    pub fn step_down(&mut self) -> Option<Leader> {
        self.leader.take()
    }

    pub fn leading(&mut self, now: Timestamp) -> Result<Leading<'_>> {
        let leader = self.leader.as_mut().filter(|leader| leader.epoch == self.namespace.epoch());
        Ok(Leading { namespace: &self.namespace, leader: leader.ok_or(Error::NotLeader(None))?, now })
    }
}
