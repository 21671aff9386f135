//! The names of the files in a block directory. A listing alone tells which large replicas it holds.

use std::fmt;

use wire::namenode::Block;
use wire::{BlockId, Generation};

use super::index::Entry;

#[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
pub enum Name {
    /// A replica's bytes, exactly as written. Any past the length in its `Hashes` do not count.
    Data {
        block: BlockId,
        serial: u64,
    },
    /// A replica's chunk hashes. The file's appearance is what commits this generation and length.
    Hashes {
        block: BlockId,
        serial: u64,
        generation: Generation,
        length: u64,
    },
    /// An empty file, which remembers that the replica failed verification.
    Damaged {
        block: BlockId,
        serial: u64,
    },
    Pack(u32),
    /// Not yet part of any replica, and removed at start.
    Temporary(u64),
}

impl Name {
    /// The file that holds the replica's bytes.
    pub fn data(entry: &Entry) -> Self {
        entry.slot.map_or(Self::Data { block: entry.block.id, serial: entry.serial }, |slot| Self::Pack(slot.pack))
    }

    /// The file that holds its hashes.
    pub fn hashes(entry: &Entry) -> Self {
        let Block { id: block, generation, length } = entry.block;
        let own = Self::Hashes { block, serial: entry.serial, generation, length };
        entry.slot.map_or(own, |slot| Self::Pack(slot.pack))
    }

    pub fn damaged(entry: &Entry) -> Self {
        Self::Damaged { block: entry.block.id, serial: entry.serial }
    }

    pub fn parse(text: &str) -> Option<Self> {
        let (stem, extension) = text.split_once('.')?;
        let (prefix, numbers) = stem.split_once('_')?;
        let numbers: Vec<u64> = numbers.split('_').map(|number| number.parse().ok()).collect::<Option<_>>()?;
        let name = match (prefix, &numbers[..], extension) {
            ("blk", &[block, serial], "data") => Self::Data { block: BlockId(block), serial },
            ("blk", &[block, serial], "damaged") => Self::Damaged { block: BlockId(block), serial },
            ("blk", &[block, serial, generation, length], "hashes") => {
                Self::Hashes { block: BlockId(block), serial, generation: Generation(generation), length }
            }
            ("pack", &[number], "pack") => Self::Pack(number.try_into().ok()?),
            ("new", &[number], "tmp") => Self::Temporary(number),
            _ => return None,
        };
        Some(name)
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Data { block, serial } => write!(f, "blk_{}_{serial}.data", block.0),
            Self::Damaged { block, serial } => write!(f, "blk_{}_{serial}.damaged", block.0),
            Self::Hashes { block, serial, generation, length } => {
                write!(f, "blk_{}_{serial}_{}_{length}.hashes", block.0, generation.0)
            }
            Self::Pack(number) => write!(f, "pack_{number}.pack"),
            Self::Temporary(number) => write!(f, "new_{number}.tmp"),
        }
    }
}
