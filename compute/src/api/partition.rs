//! Which reducer gets a key.

use std::sync::Arc;

use anyhow::{Context, Result};

use crate::runtime::JobSpec;
use crate::sort::{Partitioner, load_padded};

/// Takes an encoded key and the number of reducers.
pub(super) type Choose = Arc<dyn Fn(&[u8], u32) -> u32 + Send + Sync>;

#[derive(Clone)]
pub(super) enum Partitioning {
    Hash,
    /// By the cut points in the job's data.
    Range,
    Custom(Choose),
}

impl Partitioning {
    pub fn partitioner(&self, spec: &JobSpec) -> Result<Partitioner> {
        let reducers = spec.reducers;
        Ok(match self.clone() {
            Self::Hash => Box::new(move |key| by_hash(key, reducers)),
            Self::Custom(choose) => Box::new(move |key| choose(key, reducers)),
            Self::Range => by_range(postcard::from_bytes(&spec.data).context("the job has no cut points")?),
        })
    }
}

/// Spreads keys evenly. Written out here because every build on every node must agree on it.
#[inline]
pub(super) fn by_hash(key: &[u8], reducers: u32) -> u32 {
    let mix = |a: u64, b: u64| {
        let product = u128::from(a ^ 0xa409_3822_299f_31d0) * u128::from(b ^ 0x882e_fa98_ec4e_6c89);
        (product >> 64) as u64 ^ product as u64
    };
    let pieces = key.chunks(16).map(load_padded);
    let hash = pieces.fold(key.len() as u64, |hash, piece| mix(hash ^ piece as u64, (piece >> 64) as u64));
    (((mix(hash, 0) >> 32) * u64::from(reducers)) >> 32) as u32
}

/// A key goes to the partition after the last cut that is no greater than it.
fn by_range(cuts: Vec<Vec<u8>>) -> Partitioner {
    let prefix = |key: &[u8]| (load_padded(key) as u64).swap_bytes();
    // The last entry spares a branch for the keys past every cut.
    let prefixes: Vec<u64> = cuts.iter().map(|cut| prefix(cut)).chain([u64::MAX]).collect();
    Box::new(move |key| {
        let start = prefix(key);
        let below = prefixes.partition_point(|cut| *cut < start);
        let is_tied = prefixes[below] == start;
        (below + if is_tied { cuts[below..].partition_point(|cut| **cut <= *key) } else { 0 }) as u32
    })
}
