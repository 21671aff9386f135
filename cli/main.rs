//! The `sengi` command. Each subcommand is a module with its `Args` and a `run` that returns the exit status.
//!
//! Results go to stdout, and all else to stderr. A failure is one line.

mod admin;
mod cluster;
mod daemon;
mod demo;
mod fs;
mod fsck;
mod hadoop_job;
mod interrupt;
mod job;
mod node;
mod run;
mod runtime;
mod shims;
mod token;

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::Result;
use clap::error::ErrorKind;
use clap::{CommandFactory, Parser};

/// A replicated file system with MapReduce, in one binary.
#[derive(Parser)]
#[command(name = "sengi", version, after_help = "$SENGI_HOME holds a cluster's settings and credentials.")]
enum Command {
    /// Watch a throwaway cluster store a file, count its words, lose a datanode and heal
    Demo(demo::Args),
    /// Start, inspect, stop and join clusters
    Cluster(cluster::Args),
    /// Run this host's namenode in the foreground
    Namenode(daemon::Args),
    /// Run this host's datanode in the foreground
    Datanode(daemon::Args),
    /// Work with files, as `hadoop fs` does: put, get, ls, cat, rm and the rest
    Fs(fs::Args),
    /// Check that every block has all of its replicas
    Fsck(fsck::Args),
    /// Run a built-in job
    Run(run::Args),
    /// Run a job whose mapper and reducer are commands, as `mapred streaming` does
    Streaming(hadoop_job::Args),
    /// Run a job written in C++, as `mapred pipes` does
    Pipes(hadoop_job::Args),
    /// Write `hadoop`, `hdfs` and `mapred` programs, so that existing scripts run unchanged
    Shims(shims::Args),
    /// List, inspect and kill jobs
    Job(job::Args),
    /// Report on, drain and balance datanodes, and back up and restore the namespace
    Admin(admin::Args),
    /// Print a token for WebHDFS and the dashboard, or list or revoke tokens
    Token(token::Args),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
}

fn main() -> ExitCode {
    compute::cluster::serve_if_worker(&compute::hadoop::programs(compute::builtin::programs()));
    let command = parse();
    let acts_as_user = !matches!(
        command,
        Command::Cluster(_)
            | Command::Namenode(_)
            | Command::Datanode(_)
            | Command::Demo(_)
            | Command::Completions { .. }
    );
    match run(command) {
        Ok(status) => {
            if acts_as_user {
                // The command has done its work, and the next one will try this again.
                node::renewal::keep_user_current().ok();
            }
            status
        }
        Err(error) if is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            writeln!(io::stderr(), "sengi: {error:#}").ok();
            ExitCode::FAILURE
        }
    }
}

fn parse() -> Command {
    Command::try_parse().unwrap_or_else(|error| {
        let word = std::env::args_os().nth(1).unwrap_or_default();
        match word.to_str() {
            Some(word) if error.kind() == ErrorKind::InvalidSubcommand && fs::has_command(word) => {
                fs::complain("sengi", &format!("{word} is a command of the file shell; run `sengi fs {word}`"));
                std::process::exit(error.exit_code())
            }
            _ => error.exit(),
        }
    })
}

fn run(command: Command) -> Result<ExitCode> {
    match command {
        Command::Admin(args) => admin::run(args),
        Command::Demo(args) => demo::run(args),
        Command::Cluster(args) => cluster::run(args),
        Command::Namenode(args) => daemon::run(node::Kind::Namenode, args),
        Command::Datanode(args) => daemon::run(node::Kind::Datanode, args),
        Command::Fs(args) => fs::run(args),
        Command::Fsck(args) => fsck::run(args),
        Command::Run(args) => run::run(args),
        Command::Streaming(args) => hadoop_job::streaming(args),
        Command::Pipes(args) => hadoop_job::pipes(args),
        Command::Shims(args) => shims::run(args),
        Command::Job(args) => job::run(args),
        Command::Token(args) => token::run(args),
        Command::Completions { shell } => print_completions(shell),
    }
}

/// Whether the reader of our output has had enough, as `head` does.
fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.chain().filter_map(|cause| cause.downcast_ref::<io::Error>()).any(|e| e.kind() == io::ErrorKind::BrokenPipe)
}

fn print_completions(shell: clap_complete::Shell) -> Result<ExitCode> {
    // The generator panics on a failed write, so it gets a buffer.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Command::command(), "sengi", &mut script);
    io::stdout().write_all(&script)?;
    Ok(ExitCode::SUCCESS)
}
