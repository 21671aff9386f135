//! The `[runner]` section of the settings: how much of a node tasks may use, and which of its files.

use std::num::{NonZeroU32, NonZeroUsize};
use std::path::PathBuf;

use serde::Deserialize;

use super::Host;
use crate::cluster::plan::Offer;
use crate::cluster::process::Sandbox;

/// Credentials that are commonly kept in the home directory of the user that a node runs as.
const PRIVATE_IN_HOME: [&str; 9] = [
    ".local/share/sengi",
    ".ssh",
    ".gnupg",
    ".aws",
    ".kube",
    ".docker",
    ".netrc",
    ".git-credentials",
    ".config/gcloud",
];
/// Enough for a map and a reducer at the default limit, which tasks rarely approach.
const LEAST_MEMORY: u64 = 2 << 30;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RunnerSettings {
    /// How many maps, and how many reducers, of one job run at once. All of the machine's cores by default.
    pub cores: Option<NonZeroU32>,
    /// How many tasks run at once in all. Twice `cores` by default.
    pub slots: Option<NonZeroU32>,
    /// What running tasks' memory limits may add up to. By default, the cores' share of 80% of the machine's memory.
    pub memory_mb: Option<NonZeroU32>,
    /// Paths that tasks may write, besides their own directory.
    pub writable: Vec<PathBuf>,
    /// Paths that tasks may not read, besides the cluster's own.
    pub hidden: Vec<PathBuf>,
}

impl RunnerSettings {
    pub(super) fn offer(&self, rack: String, unconfined: Option<String>) -> Offer {
        let all_cores = std::thread::available_parallelism().map_or(1, NonZeroUsize::get) as u32;
        let cores = self.cores.map_or(all_cores, NonZeroU32::get);
        let machine = rustix::system::sysinfo();
        let usable = machine.totalram * u64::from(machine.mem_unit) / 5 * 4;
        let share = usable / u64::from(all_cores) * u64::from(cores.min(all_cores));
        let memory = self.memory_mb.map_or(share.max(LEAST_MEMORY), |mb| u64::from(mb.get()) << 20);
        Offer { rack, cores, slots: self.slots.map_or(cores.saturating_mul(2), NonZeroU32::get), memory, unconfined }
    }

    pub(super) fn sandbox(&self, host: &Host) -> Sandbox {
        let private = std::env::home_dir().into_iter().flat_map(|home| PRIVATE_IN_HOME.map(|name| home.join(name)));
        let own = host.secrets.iter().chain([&host.directory, &host.guest]).chain(&self.hidden).cloned();
        Sandbox {
            hidden: own.chain(private).collect(),
            readable: vec![host.commands.clone()],
            writable: self.writable.iter().chain([&host.socket]).cloned().collect(),
        }
    }
}
