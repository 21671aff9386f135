//! The `[runner]` section of the settings: how much of a node tasks may use, and which of its files.

use std::ffi::OsStr;
use std::num::{NonZeroU32, NonZeroUsize};
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::Host;
use crate::cluster::plan::Offer;
use crate::cluster::process::Sandbox;

/// Credentials that are commonly kept in the home directory of the user that a node runs as.
const PRIVATE_IN_HOME: [&str; 11] = [
    ".local/share/sengi",
    ".ssh",
    ".gnupg",
    ".aws",
    ".kube",
    ".docker",
    ".netrc",
    ".cargo/credentials.toml",
    ".pypirc",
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
    /// Paths that tasks may read, even beneath a hidden one.
    pub readable: Vec<PathBuf>,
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

    /// Tasks run as the node's user, whose own files are no business of other users.
    pub(super) fn sandbox(&self, host: &Host, admin: bool) -> Sandbox {
        let home = std::env::home_dir().filter(|home| home.parent().is_some());
        let private = home.iter().flat_map(|home| PRIVATE_IN_HOME.map(|name| home.join(name)));
        let own = host.secrets.iter().chain([&host.directory, &host.guest]).chain(&self.hidden).cloned();
        let mut hidden: Vec<PathBuf> = own.chain(private).collect();
        let mut readable: Vec<PathBuf> = self.readable.iter().chain([&host.commands]).cloned().collect();
        if !admin {
            let search = std::env::var_os("PATH").unwrap_or_default();
            readable.extend(home.iter().flat_map(|home| installations_in(home, &search, &hidden)));
            hidden.extend(home.into_iter().chain(["/tmp".into()]));
        }
        Sandbox { hidden, readable, writable: self.writable.iter().chain([&host.socket]).cloned().collect() }
    }
}

/// The directories in `home` that are on `search`, and their parents with the libraries, unless they hold a secret.
fn installations_in(home: &Path, search: &OsStr, secrets: &[PathBuf]) -> Vec<PathBuf> {
    let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let home = real(home);
    let is_safe = |directory: &PathBuf| {
        let overlaps = |secret: PathBuf| secret.starts_with(directory) || directory.starts_with(secret);
        directory.starts_with(&home) && *directory != home && !secrets.iter().map(|secret| real(secret)).any(overlaps)
    };
    // A relative entry means the task's directory, and not this node's.
    std::env::split_paths(search)
        .filter(|commands| commands.is_absolute())
        .flat_map(|commands| [real(&commands.join("..")), real(&commands)])
        .filter(is_safe)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_absolute_entries_of_the_path_open_directories() {
        let here = std::env::current_dir().unwrap().canonicalize().unwrap();
        let opened = |search: &OsStr| installations_in(here.parent().unwrap(), search, &[]);
        assert_eq!(opened(here.join("src").as_ref()), [here.clone(), here.join("src")]);
        assert!(opened(".::src".as_ref()).is_empty());
    }
}
