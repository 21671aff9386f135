//! The jobs of `sengi run`. They use nothing that a user's job could not.

mod tera;

use crate::runtime::Programs;
use crate::stock::{Identity, RegexMatches, Sum, TokenCount};
use crate::{ByteLines, Config, Emitter, Job, LineBlocks, Result, TextOutput};

/// The setting that holds the pattern of `grep`.
pub const GREP_PATTERN: &str = "sengi.grep.pattern";

/// Every built-in job, by name. The input of `teragen` is its number of rows.
pub fn programs() -> Programs {
    Programs::default()
        .with_job("wordcount", word_count)
        .with_job("grep", grep)
        .with_job("sort", sort)
        .with_job("teragen", tera::generate)
        .with_job("terasort", tera::sort)
        .with_job("teravalidate", tera::validate)
}

fn word_count(_: &Config) -> Result<Job> {
    Ok(Job::map(LineBlocks, TokenCount).combine(Sum).reduce(Sum).write(TextOutput))
}

fn grep(config: &Config) -> Result<Job> {
    let matches = RegexMatches::new(config.get(GREP_PATTERN).unwrap_or_default())?;
    Ok(Job::map(LineBlocks, matches).combine(Sum).reduce(Sum).write(TextOutput))
}

fn sort(_: &Config) -> Result<Job> {
    let whole_line = |_: &u64, line: &[u8], out: &mut Emitter<[u8], ()>| out.emit(line, ());
    Ok(Job::map(ByteLines, whole_line).partition_by_range().reduce(Identity).write(TextOutput))
}
