//! Runs a job wherever its files are, and waits for it.

use std::sync::Arc;

use anyhow::Result;

use crate::cluster;
use crate::hadoop::{FILE_SYSTEM, GenericOptions};
use crate::local::{self, Interrupt, LocalStorage};
use crate::runtime::{JobSpec, Outcome, Programs, Storage};

/// The exit status of a process that Ctrl-C ended.
const INTERRUPTED: i32 = 130;

/// Where a job's files are, which is also where it runs.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum FileSystem {
    /// This machine, in this process.
    Local,
    /// The cluster that `$SENGI_HOME` names.
    Cluster,
}

impl FileSystem {
    /// The one that `-fs` names.
    pub fn of(options: &GenericOptions) -> Self {
        if options.is_local() { Self::Local } else { Self::Cluster }
    }

    /// Its files.
    pub fn storage(self) -> Result<Arc<dyn Storage>> {
        match self {
            Self::Local => Ok(Arc::new(LocalStorage)),
            Self::Cluster => cluster::storage(),
        }
    }
}

/// Runs a job to its end and says on stderr how it went; Ctrl-C kills it. An error means that it never started.
///
/// A cluster's workers run the `sengi` binary, or with `ship_binary` a copy of this one.
pub fn launch(programs: &Programs, spec: JobSpec, file_system: FileSystem, ship_binary: bool) -> Result<Outcome> {
    let outcome = match file_system {
        FileSystem::Local => run_locally(programs, spec),
        FileSystem::Cluster => {
            // Refuses the name of any cluster but this one.
            spec.config.get(FILE_SYSTEM).map(|name| cluster::storage()?.resolve(name)).transpose()?;
            cluster::run(programs, spec, ship_binary)
        }
    };
    outcome.inspect(cluster::print_summary)
}

fn run_locally(programs: &Programs, spec: JobSpec) -> Result<Outcome> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build()?;
    let (programs, interrupt) = (programs.clone(), Arc::new(Interrupt::default()));
    let stopper = interrupt.clone();
    runtime.spawn(async move {
        tokio::signal::ctrl_c().await?;
        stopper.stop();
        // A task that is stuck in the job's own code never notices, so a second Ctrl-C does not wait.
        tokio::signal::ctrl_c().await.map(|()| std::process::exit(INTERRUPTED))
    });
    runtime.block_on(runtime.spawn_blocking(move || local::run(&programs, spec, &interrupt)))?
}
