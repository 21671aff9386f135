//! Runs a job wherever its files are, and waits for it.

use std::sync::Arc;

use anyhow::Result;

use crate::hadoop::{FILE_SYSTEM, GenericOptions};
use crate::local::{self, Interrupt, LocalStorage};
use crate::runtime::{JobSpec, Outcome, Programs, Storage};
use crate::summary::print_summary;
use crate::{cluster, interrupts};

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
    outcome.inspect(print_summary)
}

fn run_locally(programs: &Programs, spec: JobSpec) -> Result<Outcome> {
    let runtime = tokio::runtime::Builder::new_current_thread().build()?;
    let (programs, interrupt) = (programs.clone(), Arc::new(Interrupt::default()));
    // Tasks' programs lead process groups of their own, so no signal to this process reaches them.
    let held =
        [libc::SIGINT, libc::SIGTERM, libc::SIGHUP].map(interrupts::hold).into_iter().collect::<Result<Vec<_>, _>>()?;
    for mut received in held.iter().cloned() {
        let stopper = interrupt.clone();
        runtime.spawn(async move { received.wait_for(|received| *received).await.map(|_| stopper.stop()) });
    }
    runtime.block_on(runtime.spawn_blocking(move || local::run(&programs, spec, &interrupt)))?
}
