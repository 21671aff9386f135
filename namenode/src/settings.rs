//! The `[namenode]` section of the settings.

use std::time::Duration;

use serde::Deserialize;

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub heartbeat_ms: u64,
    /// A datanode silent for this long gets no new blocks.
    pub stale_after_ms: u64,
    /// A datanode silent for this long has its blocks copied.
    pub dead_after_ms: u64,
    /// A writer silent for this long can lose its file to another. After six times as long it is closed anyway.
    pub lease_ms: u64,
    /// The shortest silence of the leader after which another namenode stands for election.
    pub election_ms: u64,
    pub checkpoint_every_ms: u64,
    pub backup_every_ms: u64,
    pub backups_kept: usize,
    /// With less free disk than this, only changes that free space are accepted.
    pub reserve_bytes: u64,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            heartbeat_ms: 500,
            stale_after_ms: 2_800,
            dead_after_ms: 15_000,
            lease_ms: 10_000,
            election_ms: 400,
            checkpoint_every_ms: 30_000,
            backup_every_ms: 3_600_000,
            backups_kept: 3,
            reserve_bytes: 128 << 20,
        }
    }
}

impl Settings {
    pub(crate) fn stale_after(&self) -> Duration {
        Duration::from_millis(self.stale_after_ms)
    }

    pub(crate) fn dead_after(&self) -> Duration {
        Duration::from_millis(self.dead_after_ms)
    }

    pub(crate) fn lease(&self) -> Duration {
        Duration::from_millis(self.lease_ms)
    }

    pub(crate) fn election(&self) -> Duration {
        Duration::from_millis(self.election_ms)
    }
}
