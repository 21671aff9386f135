//! The `[datanode]` section of the settings.

use std::num::NonZeroU64;
use std::path::PathBuf;

use serde::Deserialize;

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// Where blocks are kept, usually one directory for each disk. By default, in the node's own directory.
    pub directories: Vec<PathBuf>,
    /// Space that writes leave free on each file system.
    pub reserved_mib: u64,
    /// The rate at which this node takes in copies, for repair and balancing.
    pub copy_mib_per_s: NonZeroU64,
    pub scrub_mib_per_s: NonZeroU64,
    /// The rest between two passes of the scrubber.
    pub scrub_every_ms: u64,
    /// The rest between two searches for lost files.
    pub rescan_every_ms: u64,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            directories: Vec::new(),
            reserved_mib: 256,
            copy_mib_per_s: const { NonZeroU64::new(200).unwrap() },
            scrub_mib_per_s: const { NonZeroU64::new(8).unwrap() },
            scrub_every_ms: 24 * 3600 * 1000,
            rescan_every_ms: 10_000,
        }
    }
}
