//! Counts words: `cargo run --example word_count -- INPUT OUTPUT`.

use std::process::ExitCode;

use compute::stock::Sum;
use compute::{Config, Emitter, Job, Lines, Result, TextOutput};

fn words(_offset: &u64, line: &str, out: &mut Emitter<str, u64>) -> Result<()> {
    line.split_whitespace().try_for_each(|word| out.emit(word, 1))
}

fn word_count(_: &Config) -> Result<Job> {
    Ok(Job::map(Lines, words).combine(Sum).reduce(Sum).write(TextOutput))
}

fn main() -> ExitCode {
    compute::main("word count", word_count)
}
