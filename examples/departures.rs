//! Counts the flights on each route, and all departures from each airport: a struct as a key, and its own partitioner.
//!
//! Input lines are `ORIGIN,DESTINATION`. Each airport's routes come out together, followed by `ORIGIN<TAB>*<TAB>total`.

use std::process::ExitCode;

use compute::stock::Sum;
use compute::{BorrowedKey, Config, Context, Emitter, Job, Lines, Reducer, Result, TextOutput, Values};
use serde::{Deserialize, Serialize};

/// Sorts by origin and then by destination.
#[derive(Clone, Deserialize, Serialize)]
struct Edge {
    origin: String,
    destination: String,
}

/// An `Edge` that borrows from its line, so that emitting one allocates nothing.
#[derive(Serialize)]
struct EdgeRef<'a> {
    origin: &'a str,
    destination: &'a str,
}

impl BorrowedKey<Edge> for EdgeRef<'_> {}

fn flight(_: &u64, line: &str, out: &mut Emitter<Edge, u64>) -> Result<()> {
    if line.trim().is_empty() {
        return Ok(());
    }
    let (origin, destination) = line.split_once(',').with_context(|| format!("{line:?} is not ORIGIN,DESTINATION"))?;
    out.emit_borrowed(EdgeRef { origin: origin.trim(), destination: destination.trim() }, 1)
}

/// Looks only at the origin, so that one reducer sees all of an airport's routes.
fn by_origin(edge: &Edge, reducers: u32) -> u32 {
    edge.origin.bytes().fold(0_u32, |hash, byte| hash.wrapping_mul(31).wrapping_add(byte.into())) % reducers
}

#[derive(Clone, Default)]
struct Totals {
    airport: Option<(String, u64)>,
}

impl Reducer<Edge, u64, Edge, u64> for Totals {
    fn reduce(&mut self, edge: &Edge, counts: Values<Edge, u64>, out: &mut Emitter<Edge, u64>) -> Result<()> {
        if self.airport.as_ref().is_some_and(|(origin, _)| *origin != edge.origin) {
            self.finish(out)?;
        }
        let flights: u64 = counts.sum();
        self.airport.get_or_insert_with(|| (edge.origin.clone(), 0)).1 += flights;
        out.emit(edge, flights)
    }

    fn finish(&mut self, out: &mut Emitter<Edge, u64>) -> Result<()> {
        let Some((origin, total)) = self.airport.take() else { return Ok(()) };
        out.emit(Edge { origin, destination: "*".to_owned() }, total)
    }
}

fn departures(_: &Config) -> Result<Job> {
    Ok(Job::map(Lines, flight).combine(Sum).partition_by(by_origin).reduce(Totals::default()).write(TextOutput))
}

fn main() -> ExitCode {
    compute::main("departures", departures)
}
