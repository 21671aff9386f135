//! Where a file's blocks lie in it.
//!
//! All but the last block of nearly every file are full, so an offset is a division. Only files that were joined or
//! cut have to be added up.

use std::collections::BTreeSet;

use wire::BlockId;
use wire::namenode::Block;

use super::{InodeId, Namespace};

/// Holds every file that has a short block before its last. It is worked out again at each start.
pub type Uneven = BTreeSet<InodeId>;

impl Namespace {
    fn is_short(&self, file: InodeId, block: BlockId) -> bool {
        self.block(block).length != self.tree[file].block_size
    }

    pub(super) fn find_uneven(&self) -> Uneven {
        let several = self.tree.inodes().iter_from(0).filter(|(_, inode)| inode.blocks.as_slice().len() > 1);
        let is_uneven = |&file: &InodeId| self.blocks_of(file).iter().rev().skip(1).any(|id| self.is_short(file, *id));
        several.map(|(id, _)| InodeId(id)).filter(is_uneven).collect()
    }

    pub(super) fn push_block(&mut self, file: InodeId, block: BlockId) {
        if self.tree[file].blocks.last().is_some_and(|last| self.is_short(file, last)) {
            self.uneven.insert(file);
        }
        self.tree[file].blocks.push(block);
    }

    /// The file's blocks, each with its offset, from the one that holds `offset` or else the last.
    pub(super) fn blocks_at(&self, file: InodeId, offset: u64) -> impl Iterator<Item = (u64, Block)> {
        let (ids, size) = (self.blocks_of(file), u64::from(self.tree[file].block_size));
        let full = if self.uneven.contains(&file) { 0 } else { ids.len().saturating_sub(1) };
        let mut passed = full.min((offset / size.max(1)) as usize);
        let mut start = passed as u64 * size;
        while passed + 1 < ids.len() && start + u64::from(self.block(ids[passed]).length) <= offset {
            start += u64::from(self.block(ids[passed]).length);
            passed += 1;
        }
        let blocks = ids[passed..].iter().filter_map(|id| self.committed(*id));
        blocks.scan(start, |next, block| Some((std::mem::replace(next, *next + block.length), block)))
    }

    pub(super) fn block_holding(&self, file: InodeId, byte: u64) -> Option<BlockId> {
        let (offset, block) = self.blocks_at(file, byte).next()?;
        (byte < offset + block.length).then_some(block.id)
    }

    pub(super) fn length(&self, file: InodeId) -> u64 {
        self.blocks_at(file, u64::MAX).next().map_or(0, |(offset, last)| offset + last.length)
    }
}
