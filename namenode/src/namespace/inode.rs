//! What is stored for each file, directory and block. Every byte here is paid for millions of times.

use compact_str::CompactString;
use serde::{Deserialize, Serialize};
use wire::namenode::Block;
use wire::{BlockId, Generation, Timestamp};

use super::names::NameId;

#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd, Deserialize, Serialize)]
pub struct InodeId(pub u64);

impl InodeId {
    /// The parent of the root, of a hidden file, and of a deleted tree.
    pub const NONE: Self = Self(0);
    pub const ROOT: Self = Self(1);
    pub const SYSTEM: Self = Self(2);
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Inode {
    pub parent: InodeId,
    pub name: CompactString,
    pub modified: Timestamp,
    pub accessed: Timestamp,
    pub owner: NameId,
    pub group: NameId,
    pub mode: u16,
    /// Zero marks a directory.
    pub replication: u8,
    pub block_size: u32,
    pub blocks: BlockList,
}

impl Inode {
    pub fn is_directory(&self) -> bool {
        self.replication == 0
    }
}

/// A file's committed blocks. Most files have one, which then needs no allocation.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
pub enum BlockList {
    #[default]
    Empty,
    One(BlockId),
    #[expect(clippy::box_collection, reason = "an unboxed Vec would add 8 bytes to every inode")]
    Many(Box<Vec<BlockId>>),
}

impl BlockList {
    pub fn as_slice(&self) -> &[BlockId] {
        match self {
            Self::Empty => &[],
            Self::One(block) => std::slice::from_ref(block),
            Self::Many(blocks) => blocks,
        }
    }

    pub fn push(&mut self, block: BlockId) {
        match self {
            Self::Empty => *self = Self::One(block),
            Self::One(first) => *self = Self::Many(Box::new(vec![*first, block])),
            Self::Many(blocks) => blocks.push(block),
        }
    }

    pub fn last(&self) -> Option<BlockId> {
        self.as_slice().last().copied()
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct BlockEntry {
    pub file: InodeId,
    /// The generation and length of the last commit. The length is zero before the first.
    pub generation: Generation,
    pub length: u32,
    /// A truncate ended inside it. Appending would then change bytes that a reader may have been promised.
    pub sealed: bool,
}

impl BlockEntry {
    pub fn committed(&self, id: BlockId) -> Block {
        Block { id, generation: self.generation, length: self.length.into() }
    }
}
