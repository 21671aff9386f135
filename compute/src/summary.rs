//! Tells the user how a job ended.

use std::io::{self, Write};

use indicatif::HumanBytes;

use crate::cluster::counter;
use crate::runtime::{self, JobState, Outcome};

/// Says on stderr how a job ended: in a line if it succeeded, and with the cause if it did not.
pub fn print_summary(outcome: &Outcome) {
    let Outcome { id, state, maps, local_maps, reduces, counters, failure } = outcome;
    let bytes = |counter| HumanBytes(counters.get(counter).unsigned_abs());
    let plural = |count: &u32| if *count == 1 { "" } else { "s" };
    let summary = match state {
        JobState::Succeeded => format!(
            "{id} succeeded: {maps} map{} ({local_maps} local), {reduces} reduce{}; read {}, moved {}, wrote {}",
            plural(maps),
            plural(reduces),
            bytes(runtime::counter::BYTES_READ),
            HumanBytes(
                (counters.get(counter::INPUT_BYTES_MOVED) + counters.get(counter::SHUFFLE_BYTES_MOVED)).unsigned_abs()
            ),
            bytes(runtime::counter::BYTES_WRITTEN),
        ),
        JobState::Killed => format!("{id} was {}", failure.as_deref().unwrap_or("killed")),
        _ => format!("{id} failed: {}", failure.as_deref().unwrap_or("see its logs")),
    };
    writeln!(io::stderr(), "{}", printable(&summary)).ok();
    if counters.get(runtime::counter::PIPES_LEFT_OPEN) > 0 {
        let advice =
            "if one still had input to read or output to write, that is missing: have the command `wait` for it";
        writeln!(io::stderr(), "warning: processes that a command left in the background were killed; {advice}").ok();
    }
}

/// Users' text with its control characters spelled out, so that it cannot steer a terminal.
pub fn printable(text: &str) -> String {
    let spell =
        |c: char| if c.is_control() && !matches!(c, '\n' | '\t') { c.escape_default().to_string() } else { c.into() };
    text.chars().map(spell).collect()
}
