//! The `main` of a program that runs typed jobs.
//!
//! The same binary is the submitter and, shipped to the cluster, each worker. Both build a job from its name and its
//! settings, so whatever a task needs from the submitter travels as a setting or a shipped file.

use std::io::{self, Write};
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail};

use crate::hadoop::GenericOptions;
use crate::runtime::{Config, JobSpec, JobState, Outcome, Programs, Storage};
use crate::{FileSystem, Job, launch};

const OPTIONS: &str = "[-D NAME=VALUE] [-conf FILE] [-fs local] [-files LIST] [-archives LIST]";
const PATHS: &str = "INPUT... OUTPUT";

/// The whole `main` of a program with one job, run as `PROGRAM [OPTIONS] INPUT... OUTPUT`.
pub fn main(name: &str, define: fn(&Config) -> Result<Job>) -> ExitCode {
    Driver::default().job(name, define).main(|session| match session.args().to_vec().as_slice() {
        [help] if help == "--help" || help == "-h" => Ok(writeln!(io::stdout(), "{}", usage(PATHS))?),
        args if let Some(unknown) = args.iter().find(|arg| arg.starts_with('-')) => {
            bail!("{unknown} is not an option; settings look like -D mapreduce.job.reduces=2\n{}", usage(PATHS))
        }
        [inputs @ .., output] if !inputs.is_empty() => session.run(name, inputs, output).map(drop),
        _ => Err(usage(PATHS)),
    })
}

fn usage(arguments: &str) -> anyhow::Error {
    anyhow!("usage: {} {OPTIONS} {arguments}", std::env::args_os().next().unwrap_or_default().display())
}

impl Programs {
    /// Adds a typed job, given how to define it from its settings.
    pub fn with_job(self, name: &str, define: fn(&Config) -> Result<Job>) -> Self {
        self.with(name, move |spec| Ok(define(&spec.config)?.0))
    }
}

/// The `main` of a program with several jobs, or with arguments of its own.
#[derive(Default)]
#[must_use]
pub struct Driver {
    programs: Programs,
}

impl Driver {
    /// Adds a job that [`Session::run`] can run by name. `define` is called in the submitter and in every worker.
    pub fn job(self, name: &str, define: fn(&Config) -> Result<Job>) -> Self {
        Self { programs: self.programs.with_job(name, define) }
    }

    /// Reads the generic options and calls `submit`, then prints its error if it has one.
    ///
    /// In a worker this runs tasks instead and never returns, so call it before doing anything else.
    pub fn main(self, submit: impl FnOnce(&mut Session) -> Result<()>) -> ExitCode {
        crate::cluster::serve_if_worker(&self.programs);
        let Err(error) = Session::new(self.programs).and_then(|mut session| submit(&mut session)) else {
            return ExitCode::SUCCESS;
        };
        writeln!(io::stderr(), "{error:#}").ok();
        ExitCode::FAILURE
    }
}

/// The submitter's side of a program: its command line and its jobs.
pub struct Session {
    programs: Programs,
    options: GenericOptions,
    args: Vec<String>,
    temporaries: Vec<String>,
}

impl Session {
    fn new(programs: Programs) -> Result<Self> {
        let text = |arg: std::ffi::OsString| arg.into_string().map_err(|arg| anyhow!("{arg:?} is not UTF-8"));
        let (options, args) =
            GenericOptions::parse(&std::env::args_os().skip(1).map(text).collect::<Result<Vec<_>>>()?)?;
        Ok(Self { programs, options, args, temporaries: Vec::new() })
    }

    /// The command line, without the program's name and the generic options.
    pub fn args(&self) -> &[String] {
        &self.args
    }

    /// One argument for each of `names`, or else an error that shows the usage.
    pub fn expect_args<const N: usize>(&self, names: [&str; N]) -> Result<[String; N]> {
        self.args.clone().try_into().map_err(|_| usage(&names.join(" ")))
    }

    /// The settings of the jobs that are run from now on.
    pub fn config(&mut self) -> &mut Config {
        &mut self.options.config
    }

    /// The file system that the jobs use, for reading a small result or removing an old one.
    pub fn storage(&self) -> Result<Arc<dyn Storage>> {
        FileSystem::of(&self.options).storage()
    }

    /// A new path beside `output` for the output of a job that only feeds another. It is removed when the program ends.
    pub fn temporary(&mut self, output: &str) -> Result<String> {
        let path = format!("{}.temporary-{:08x}", self.storage()?.resolve(output)?, fastrand::u32(..));
        self.temporaries.push(path.clone());
        Ok(path)
    }

    /// Runs a job, waits for it and prints its own counters. Fails unless it succeeds.
    ///
    /// Each input is a comma-separated list of paths and globs.
    pub fn run(&mut self, job: &str, inputs: &[impl AsRef<str>], output: &str) -> Result<Outcome> {
        let inputs = inputs.iter().map(|input| input.as_ref().to_owned()).collect();
        let mut spec = JobSpec::new(job, inputs, output);
        self.options.clone().apply(&mut spec)?;
        let outcome =
            launch(&self.programs, spec, FileSystem::of(&self.options), true).with_context(|| job.to_owned())?;
        for ((group, name), total) in outcome.counters.own() {
            writeln!(io::stderr(), "{}", crate::printable(&format!("  {group}: {name}={total}"))).ok();
        }
        match outcome.state {
            JobState::Succeeded => Ok(outcome),
            _ => bail!("{job} did not succeed"),
        }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        for path in &self.temporaries {
            if let Err(error) = self.storage().and_then(|storage| storage.remove(path)) {
                writeln!(io::stderr(), "{error:#}").ok();
            }
        }
    }
}
