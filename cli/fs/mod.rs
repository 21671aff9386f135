//! `sengi fs`: the file shell, with the flags, output and exit statuses of `hadoop fs`.
//!
//! A command finishes its other operands when one fails, and then exits 1. A mistake in the command line exits 255.

mod attributes;
mod commands;
mod contents;
mod copy;
mod failure;
mod format;
mod inspect;
mod list;
mod local_file;
mod mode;
mod operands;
mod options;
mod output;
mod overlap;
mod progress;
mod rearrange;
mod shell;
mod sizes;
mod transfer;

use std::ffi::OsString;
use std::process::ExitCode;

use compute::hadoop::GenericOptions;

use self::commands::Command;
use self::failure::{Outcome, usage};
pub use self::format::{Table, human_size};
use self::options::Options;
pub use self::output::{complain, printable};
use self::shell::Shell;
use crate::runtime;

#[derive(clap::Args)]
#[command(disable_help_flag = true)]
pub struct Args {
    /// A command, such as ls, put or get, and its arguments. `sengi fs help` lists them
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    words: Vec<OsString>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let (command, generic, words) = match find_command(args.words) {
        Ok(found) => found,
        Err(failure) => return Ok(failure.report("fs")),
    };
    let work = async {
        let options = Options::parse(command, words)?;
        let shell = Shell::new(command, &generic, &options)?;
        let outcome = (command.run)(&shell, &options).await;
        shell.finish(outcome)
    };
    let work = async { Ok(work.await) };
    let outcome: Outcome<_> = match command {
        _ if command.blocks => runtime::multi(work),
        _ if command.moves_data => runtime::shared_by(1, work),
        _ => runtime::single(work),
    }?;
    Ok(outcome.unwrap_or_else(|failure| failure.report(command.name())))
}

pub fn has_command(word: &str) -> bool {
    commands::find(word).is_ok()
}

/// Splits the command line into the command, the generic options before it, and the words after it.
fn find_command(words: Vec<OsString>) -> Outcome<(&'static Command, GenericOptions, Vec<String>)> {
    let utf8 = |word: OsString| word.into_string().map_err(|word| usage!("{word:?} is not UTF-8; rename it"));
    let mut words = words.into_iter().map(utf8).collect::<Outcome<Vec<_>>>()?;
    let mut position = 0;
    while let Some(word) = words.get(position) {
        position += match word.as_str() {
            "-D" | "-conf" | "-fs" | "-jt" => 2,
            joined if joined.starts_with("-D") => 1,
            _ => break,
        };
    }
    let mut rest = words.split_off(position.min(words.len()));
    let (generic, unknown) = GenericOptions::parse(&words).map_err(|error| usage!("{error:#}"))?;
    if let Some(word) = unknown.first() {
        return Err(usage!("{word} needs a value, as in -D name=value"));
    }
    if rest.is_empty() {
        eprint!("{}", commands::overview());
        return Err(usage!("name one of these commands"));
    }
    Ok((commands::find(&rest.remove(0))?, generic, rest))
}
