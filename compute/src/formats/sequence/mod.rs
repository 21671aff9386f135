//! Hadoop's SequenceFile, version 6: plain, with each value compressed, or compressed in blocks.
//!
//! A split has the records from the first sync mark at or after its start to the first at or after its end.

mod read;
mod write;

use anyhow::{Result, bail};

use super::codec::Codec;
use crate::runtime::{Config, setting};

pub(super) use read::SplitReader;
pub use read::read_all;
pub(super) use write::SequenceWriter;

pub(super) const MAGIC: &[u8] = b"SEQ\x06";
/// Stands where a record's length would, before a sync mark.
const SYNC_ESCAPE: i32 = -1;

type SyncMark = [u8; 16];

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(super) enum Compression {
    None,
    Record(Codec),
    Block(Codec),
}

impl Compression {
    pub fn of_output(config: &Config) -> Result<Self> {
        let Some(codec) = Codec::of_output(config)? else { return Ok(Self::None) };
        let name = config.get(setting::COMPRESS_TYPE).unwrap_or("RECORD");
        Ok(match name.trim().to_ascii_uppercase().as_str() {
            "NONE" => Self::None,
            "RECORD" => Self::Record(codec),
            "BLOCK" => Self::Block(codec),
            _ => bail!("{}={name} is not valid: write NONE, RECORD or BLOCK", setting::COMPRESS_TYPE),
        })
    }
}
