//! The leader's part in a client's change: the checks before it is logged, and the nodes added to its outcome.

use wire::namenode::{Block, Opened, Pipeline, Placement, RequestId, User};
use wire::{Error, NodeId, Result};

use super::Leading;
use crate::namespace::{Command, Operation, Writing};

/// A lease is renewed this often within its length, so that one lost renewal does no harm.
const RENEWALS_PER_LEASE: u32 = 4;

impl Leading<'_> {
    /// Refuses what cannot succeed now, and returns the commands that must be applied ahead of the change.
    pub fn prepare(&self, id: &RequestId, user: &User, operation: &Operation) -> Result<Vec<Command>> {
        if self.namespace.recall(id).is_some() {
            return Ok(Vec::new());
        }
        let mut wanted_files = Vec::new();
        match operation {
            Operation::Create(create) if create.first_block.is_some() => self.require_nodes(create.replication)?,
            Operation::AddBlock(add) => self.require_nodes(self.namespace.replication_of(add.write).unwrap_or(0))?,
            Operation::Append(append) => {
                // Without the last block's holders, each append would start a block of its own.
                self.require_reports(self.leader.grace())?;
                wanted_files.push(&append.path);
            }
            Operation::Truncate(truncate) => wanted_files.push(&truncate.path),
            Operation::Concat(concat) => wanted_files.extend(concat.sources.iter().chain([&concat.target])),
            Operation::ForgetNode(forget) if self.is_live(forget.node) => {
                return Err(Error::Invalid(format!(
                    "datanode {} is running; decommission and stop it first",
                    forget.node
                )));
            }
            _ => {}
        }
        Ok(wanted_files.into_iter().filter_map(|path| self.eviction(user, path)).collect())
    }

    /// The answer to a create or an append. A block that cannot be placed is left out, and the writer asks anew.
    pub fn opened(&mut self, writing: &Writing, placement: &Placement) -> Opened {
        let holders = writing.block.map(|block| self.live_holders(&block)).unwrap_or_default();
        let can_continue = writing.block.is_some_and(|block| block.length == 0 || !holders.is_empty());
        Opened {
            write: writing.write,
            length: writing.length,
            block_size: writing.block_size,
            renew_every: self.leader.settings.lease() / RENEWALS_PER_LEASE,
            block: can_continue.then(|| self.placed(writing, &holders, placement).ok()).flatten(),
        }
    }

    /// The answer to a request for a block, or for its recovery.
    pub fn placed(&mut self, writing: &Writing, holders: &[NodeId], placement: &Placement) -> Result<Pipeline> {
        // A repeat of an old request must not earn a fresh capability.
        let is_open = |block: &Block| self.namespace.is_writable(writing.write, block);
        let block = writing.block.filter(is_open).ok_or(Error::LeaseLost)?;
        self.pipeline(block, (writing.replication, writing.block_size), holders, placement)
    }
}
