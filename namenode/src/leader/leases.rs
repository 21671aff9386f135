//! Notices writers that have gone silent. A new leader gives every writer a full lease.

use wire::namenode::{RenewLeases, User};
use wire::{FilePath, WriteId};

use super::Leading;
use crate::namespace::Command;

/// A file that nobody else wants stays open for this many leases, so that a writer survives a long pause.
const HARD_LIMIT: u32 = 6;

impl Leading<'_> {
    pub fn renew(&mut self, RenewLeases { client, writes }: &RenewLeases) {
        for write in writes.iter().filter(|write| self.namespace.is_writer(*client, **write)) {
            self.leader.renewals.insert(*write, self.leader.clock);
        }
    }

    /// The command that frees a file whose writer has let its lease run out.
    pub(super) fn eviction(&self, user: &User, path: &FilePath) -> Option<Command> {
        self.namespace.write_on(user, path).filter(|write| self.has_lapsed(*write, 1)).map(Command::ExpireWrite)
    }

    pub(super) fn expired_writes(&mut self) -> Vec<Command> {
        let leader = &mut *self.leader;
        let renewed = |write| (write, leader.renewals.get(&write).copied().unwrap_or(leader.clock));
        leader.renewals = self.namespace.open_writes().map(renewed).collect();
        self.namespace
            .open_writes()
            .filter(|write| self.has_lapsed(*write, HARD_LIMIT))
            .map(Command::ExpireWrite)
            .collect()
    }

    fn has_lapsed(&self, write: WriteId, leases: u32) -> bool {
        let limit = self.leader.settings.lease() * leases;
        self.leader.renewals.get(&write).is_some_and(|renewed| self.leader.clock - *renewed >= limit)
    }
}
