//! Multiplies two sparse vectors of `INDEX<TAB>VALUE` lines: `cargo run --example inner_product -- X Y OUTPUT`.
//!
//! The first job brings each index's two values together, and the second adds up the reducers' partial sums.

use std::process::ExitCode;

use compute::stock::Identity;
use compute::{
    Config, Context, Driver, Emitter, Job, KeyValueLines, Mapper, Reducer, Result, SequenceInput, SequenceOutput,
    TextOutput, Values,
};

/// Which vector, and its value.
type Element = (usize, f64);

#[derive(Clone)]
struct Vector(usize);

impl Mapper<str, str, u64, Element> for Vector {
    fn map(&mut self, index: &str, value: &str, out: &mut Emitter<u64, Element>) -> Result<()> {
        if index.is_empty() && value.is_empty() {
            return Ok(());
        }
        let parsed = index.trim().parse::<u64>().ok().zip(value.trim().parse().ok());
        let (index, value) = parsed.with_context(|| format!("{index:?} and {value:?} are not an index and a value"))?;
        out.emit(index, (self.0, value))
    }
}

#[derive(Clone, Default)]
struct PartialSum(f64);

impl Reducer<u64, Element, (), f64> for PartialSum {
    fn reduce(&mut self, _: &u64, elements: Values<u64, Element>, _: &mut Emitter<(), f64>) -> Result<()> {
        let mut pair = [0.0; 2];
        elements.for_each(|(vector, value)| pair[vector] += value);
        self.0 += pair[0] * pair[1];
        Ok(())
    }

    fn finish(&mut self, out: &mut Emitter<(), f64>) -> Result<()> {
        out.emit((), self.0)
    }
}

fn multiply(_: &Config) -> Result<Job> {
    let elements = Job::map(KeyValueLines, Vector(0)).and_map(KeyValueLines, Vector(1));
    Ok(elements.reduce(PartialSum::default()).write(SequenceOutput))
}

fn add(_: &Config) -> Result<Job> {
    let total = |_: &(), sums: Values<(), f64>, out: &mut Emitter<(), f64>| out.emit((), sums.sum::<f64>());
    Ok(Job::map(SequenceInput::default(), Identity).reduce(total).reducers(1).write(TextOutput))
}

fn main() -> ExitCode {
    Driver::default().job("multiply", multiply).job("add", add).main(|session| {
        let [x, y, output] = session.expect_args(["X", "Y", "OUTPUT"])?;
        let partial_sums = session.temporary(&output)?;
        session.run("multiply", &[x, y], &partial_sums)?;
        session.run("add", &[partial_sums], &output)?;
        Ok(())
    })
}
