//! Averages the numbers of each key in `KEY<TAB>NUMBER` lines.
//!
//! An average of averages is wrong, so the combiner carries a sum and a count, and only the reducer divides.

use std::process::ExitCode;

use compute::{Config, Context, Emitter, Job, KeyValueLines, Result, TextOutput, Values};
use serde::{Deserialize, Serialize};

#[derive(Clone, Default, Deserialize, Serialize)]
struct Total {
    sum: f64,
    count: u64,
}

fn read(key: &str, number: &str, out: &mut Emitter<str, Total>) -> Result<()> {
    if key.is_empty() && number.is_empty() {
        return Ok(());
    }
    let sum =
        number.trim().parse().with_context(|| format!("{key:?} is followed by {number:?}, not a tab and a number"))?;
    out.emit(key, Total { sum, count: 1 })
}

fn add(total: &mut Total, more: Total) -> Result<()> {
    total.sum += more.sum;
    total.count += more.count;
    Ok(())
}

fn divide(key: &str, mut totals: Values<str, Total>, out: &mut Emitter<str, f64>) -> Result<()> {
    let mut total = Total::default();
    totals.try_for_each(|more| add(&mut total, more))?;
    out.emit(key, total.sum / total.count as f64)
}

fn average(_: &Config) -> Result<Job> {
    Ok(Job::map(KeyValueLines, read).combine(add).reduce(divide).write(TextOutput))
}

fn main() -> ExitCode {
    compute::main("average", average)
}
