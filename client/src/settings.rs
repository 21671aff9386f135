//! The `[client]` section of the settings: what new files get, and the names that the cluster goes by.

use serde::{Deserialize, Serialize};
use wire::namenode::{DEFAULT_BLOCK_SIZE, DEFAULT_REPLICATION, MAX_BLOCK_SIZE, MAX_REPLICATION, MIN_BLOCK_SIZE};
use wire::{Error, Home, Result};

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub replication: u8,
    pub block_size: u64,
    /// Each `host:port` or name that `hdfs://NAME/path` may use for this cluster.
    pub names: Vec<String>,
    /// How long deleted files stay in the trash. Zero deletes them at once.
    pub trash_ms: u64,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            replication: DEFAULT_REPLICATION,
            block_size: DEFAULT_BLOCK_SIZE,
            names: Vec::new(),
            trash_ms: 24 * 60 * 60 * 1000,
        }
    }
}

impl Settings {
    pub fn load(home: &Home) -> Result<Self> {
        home.settings()?.section("client")
    }
}

/// Reads a size as Hadoop writes it: bytes, or a number with `k`, `m` or `g`.
pub fn parse_block_size(text: &str) -> Result<u64> {
    let lower = text.trim().to_ascii_lowercase();
    let (digits, unit) = [('k', 1 << 10), ('m', 1 << 20), ('g', 1 << 30)]
        .into_iter()
        .find_map(|(suffix, unit)| Some((lower.strip_suffix(suffix)?, unit)))
        .unwrap_or((&lower, 1));
    let size = digits.parse::<u64>().ok().and_then(|number| number.checked_mul(unit));
    size.filter(|size| (MIN_BLOCK_SIZE..=MAX_BLOCK_SIZE).contains(size)).ok_or_else(|| {
        let most = MAX_BLOCK_SIZE >> 30;
        Error::Invalid(format!("{text:?} is not a block size; give one from {MIN_BLOCK_SIZE} to {most}g, such as 64m"))
    })
}

pub fn parse_replication(text: &str) -> Result<u8> {
    text.trim().parse().ok().filter(|count| (1..=MAX_REPLICATION).contains(count)).ok_or_else(|| {
        Error::Invalid(format!("{text:?} is not a replication; give a number from 1 to {MAX_REPLICATION}"))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn block_sizes_take_units_and_have_limits() {
        assert_eq!(["512", "64k", "4M", "2g"].map(parse_block_size), [512, 64 << 10, 4 << 20, 2 << 30].map(Ok));
        for text in ["", "511", "3g", "-1", "1.5m", "99999999999999999g"] {
            assert!(parse_block_size(text).is_err(), "{text}");
        }
    }
}
