//! Finds the K most frequent words with two chained jobs: `cargo run --example top_k -- K INPUT OUTPUT`.

use std::collections::BTreeSet;
use std::process::ExitCode;

use compute::stock::{Sum, TokenCount};
use compute::{
    Config, Context, Descending, Driver, Emitter, Job, Lines, Mapper, Result, SequenceInput, SequenceOutput, Task,
    TextOutput, Values,
};

const K: &str = "top.k";

/// Sorts the most frequent first, and ties by word.
type Rank = (Descending<u64>, String);

fn count(_: &Config) -> Result<Job> {
    Ok(Job::map(Lines, TokenCount).combine(Sum).reduce(Sum).write(SequenceOutput))
}

/// Keeps the best of one split, so that the single reducer gets at most K words from each map.
#[derive(Clone, Default)]
struct Best {
    k: usize,
    ranks: BTreeSet<Rank>,
}

impl Mapper<str, u64, Rank, ()> for Best {
    fn setup(&mut self, task: &Task) -> Result<()> {
        self.k = task.config().require(K)?;
        Ok(())
    }

    fn map(&mut self, word: &str, count: &u64, _: &mut Emitter<Rank, ()>) -> Result<()> {
        self.ranks.insert((Descending(*count), word.to_owned()));
        if self.ranks.len() > self.k {
            self.ranks.pop_last();
        }
        Ok(())
    }

    fn finish(&mut self, out: &mut Emitter<Rank, ()>) -> Result<()> {
        self.ranks.iter().try_for_each(|rank| out.emit(rank, ()))
    }
}

fn rank(config: &Config) -> Result<Job> {
    let mut places = 0..config.require::<usize>(K)?;
    let first_k = move |(count, word): &Rank, _: Values<Rank, ()>, out: &mut Emitter<str, u64>| match places.next() {
        Some(_) => out.emit(word.as_str(), count.0),
        None => Ok(()),
    };
    Ok(Job::map(SequenceInput::default(), Best::default()).reduce(first_k).reducers(1).write(TextOutput))
}

fn main() -> ExitCode {
    Driver::default().job("count", count).job("rank", rank).main(|session| {
        let [k, input, output] = session.expect_args(["K", "INPUT", "OUTPUT"])?;
        session.config().set(K, k.parse::<usize>().context("K is not a number")?);
        let counts = session.temporary(&output)?;
        session.run("count", &[input], &counts)?;
        session.run("rank", &[counts], &output)?;
        Ok(())
    })
}
