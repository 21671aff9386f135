//! Deleting. A tree leaves the namespace at once, and is freed a slice at a time so that nobody waits for it.

use wire::namenode::{Delete, User};
use wire::{BlockId, Error, Result};

use super::{Effect, InodeId, Namespace};

/// About a millisecond's worth.
const STEPS_PER_REAP: usize = 2_000;
/// Of inodes and blocks, for when files are large.
const FREED_PER_REAP: u64 = 4_000;

impl Namespace {
    pub(super) fn delete(&mut self, user: &User, Delete { path, recursive }: &Delete) -> Result<()> {
        let id = self.find(user, path, 0)?;
        self.require_unlink(user, id, path)?;
        if !recursive && self.tree.child_count(id) > 0 {
            return Err(Error::NotEmpty(path.clone()));
        }
        self.discard(id);
        Ok(())
    }

    pub(super) fn discard(&mut self, id: InodeId) {
        self.unlink(id);
        if self.tree.child_count(id) == 0 { self.free_inode(id) } else { self.head.graveyard.push(id) }
    }

    pub fn needs_reaping(&self) -> bool {
        !self.head.graveyard.is_empty()
    }

    pub(super) fn reap(&mut self) {
        let size = |namespace: &Self| namespace.entry_count() + namespace.block_count();
        let enough = size(self).saturating_sub(FREED_PER_REAP);
        for _ in 0..STEPS_PER_REAP {
            if size(self) <= enough {
                return;
            }
            let Some(&directory) = self.head.graveyard.last() else { return };
            match self.tree.last_child(directory) {
                Some(child) => self.discard(child),
                None => {
                    self.head.graveyard.pop();
                    self.free_inode(directory);
                }
            }
        }
    }

    pub(super) fn free_inode(&mut self, id: InodeId) {
        if let Some(&write) = self.head.writers.get(&id) {
            self.end_write(write);
        }
        self.uneven.remove(&id);
        // From the end, so that the pages of blocks need not close up after each.
        for &block in self.tree.remove(id).blocks.as_slice().iter().rev() {
            self.free_block(block);
        }
    }

    pub(super) fn free_block(&mut self, id: BlockId) {
        self.blocks.remove(id.0);
        self.effects.push(Effect::Freed(id));
    }
}
