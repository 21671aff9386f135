//! A program's stderr: `reporter:` lines become counters and status, and the rest goes to the task's log.
//!
//! However much a program prints, only the start reaches the log as it comes and only the end is kept.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, PipeReader, Read, Write};

use anyhow::Result;

use super::Process;
use crate::runtime::{Reporter, Task};

const MAX_LINE: u64 = 64 << 10;
const LOGGED_BYTES: usize = 1 << 20;
const KEPT_BYTES: usize = 64 << 10;
const QUOTED_LINES: usize = 20;
const QUOTED_LINE_BYTES: usize = 400;

/// Reads `pipe` to its end and returns the last of it. A program that breaks the limit on counters is killed.
pub fn watch(task: &Task, process: &Process, pipe: PipeReader) -> (Vec<u8>, Result<()>) {
    let mut log = Log::default();
    let result = read_lines(task, process, pipe, &mut log).inspect_err(|_| process.kill());
    (log.finish(), result)
}

fn read_lines(task: &Task, process: &Process, pipe: PipeReader, log: &mut Log) -> Result<()> {
    let prefix = task.spec.config.get("stream.stderr.reporter.prefix").unwrap_or("reporter:");
    let mut source = BufReader::with_capacity(MAX_LINE as usize, process.channel(pipe.into())?);
    let mut line = Vec::new();
    while source.by_ref().take(MAX_LINE).read_until(b'\n', &mut line)? > 0 {
        match line.strip_prefix(prefix.as_bytes()) {
            Some(report) if obey(&task.reporter, &String::from_utf8_lossy(report))? => {}
            Some(_) => {
                log.add(&[b"ignored, being neither counter:GROUP,NAME,INTEGER nor status:TEXT: ", &*line].concat())
            }
            None => log.add(&line),
        }
        line.clear();
    }
    Ok(())
}

/// Says whether the report could be understood.
fn obey(reporter: &Reporter, report: &str) -> Result<bool> {
    if let Some(status) = report.strip_prefix("status:") {
        reporter.set_status(status.trim());
        return Ok(true);
    }
    let mut fields = report.strip_prefix("counter:").unwrap_or_default().trim().split(',');
    let (Some(group), Some(name), Some(Ok(amount)), None) =
        (fields.next(), fields.next(), fields.next().map(|amount| amount.trim().parse()), fields.next())
    else {
        return Ok(false);
    };
    reporter.counter(group, name)?.add(amount);
    Ok(true)
}

#[derive(Default)]
struct Log {
    logged: usize,
    unlogged: usize,
    tail: VecDeque<u8>,
}

impl Log {
    fn add(&mut self, line: &[u8]) {
        if self.logged < LOGGED_BYTES {
            self.logged += line.len();
            write_to_log(line);
        } else {
            self.unlogged += line.len();
        }
        self.tail.extend(line);
        self.tail.drain(..self.tail.len().saturating_sub(KEPT_BYTES));
    }

    fn finish(self) -> Vec<u8> {
        let tail = Vec::from(self.tail);
        if self.unlogged > tail.len() {
            write_to_log(format!("[{} bytes of stderr left out]\n", self.unlogged - tail.len()).as_bytes());
        }
        write_to_log(&tail[tail.len().saturating_sub(self.unlogged)..]);
        tail
    }
}

/// A task's log is its own stderr. A log that cannot be written is no reason to fail the task.
fn write_to_log(bytes: &[u8]) {
    _ = std::io::stderr().write_all(bytes);
}

/// The last lines of `output` for an error message.
pub fn quote(what: &str, output: &[u8]) -> String {
    let output = String::from_utf8_lossy(output);
    let lines: Vec<&str> = output.trim_end().lines().collect();
    if lines.is_empty() {
        return format!("\n{what} was empty");
    }
    let quote_line = |line: &&str| format!("\n    {}", &line[..line.floor_char_boundary(QUOTED_LINE_BYTES)]);
    let last: String = lines[lines.len().saturating_sub(QUOTED_LINES)..].iter().map(quote_line).collect();
    format!("\nthe end of {what}:{last}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_counter_needs_exactly_three_fields_and_an_integer() {
        let reporter = Reporter::default();
        let reports = ["counter:g,n,5\r\n", "counter:g,n,-2", "counter:g,n", "counter:g,n,1,1", "counter:g,n,1.5", "x"];
        assert_eq!(reports.map(|report| obey(&reporter, report).unwrap()), [true, true, false, false, false, false]);
        assert_eq!(reporter.progress().counters.get(("g", "n")), 3);
    }
}
