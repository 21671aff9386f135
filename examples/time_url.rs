//! Finds each URL's first and last visit in lines such as `17:16:18 https://example.org/`, with its own input format.

use std::process::ExitCode;

use compute::{Config, Context, Emitter, InputFormat, Job, Lines, Result, Split, Task, TextOutput, Values};
use serde::{Deserialize, Serialize};

/// Seconds since midnight.
#[derive(Clone, Copy, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
struct Time(u32);

impl Time {
    fn parse(text: &str) -> Option<Self> {
        let mut fields = text.split(':').map(|field| field.parse::<u32>().ok());
        let mut next = |limit| fields.next().flatten().filter(|number| *number < limit);
        let seconds = next(24)? * 3600 + next(60)? * 60 + next(60)?;
        fields.next().is_none().then_some(Self(seconds))
    }

    fn text(self) -> String {
        format!("{:02}:{:02}:{:02}", self.0 / 3600, self.0 / 60 % 60, self.0 % 60)
    }
}

/// Leaves splitting and decompressing to [`Lines`], and counts the lines that it cannot parse.
struct TimeUrlInput;

impl InputFormat for TimeUrlInput {
    type Key = Time;
    type Value = str;

    fn read(&self, task: &Task, split: &Split, mut each: impl FnMut(&Time, &str) -> Result<()>) -> Result<()> {
        let malformed = task.counter("Visits", "Malformed lines")?;
        Lines.read(task, split, |_, line| {
            match line.split_once([' ', '\t']).map(|(time, url)| (Time::parse(time), url.trim())) {
                Some((Some(time), url)) => return each(&time, url),
                _ => malformed.add(1),
            }
            Ok(())
        })
    }
}

type Span = (Time, Time);

fn visit(time: &Time, url: &str, out: &mut Emitter<str, Span>) -> Result<()> {
    out.emit(url, (*time, *time))
}

fn first_and_last(url: &str, spans: Values<str, Span>, out: &mut Emitter<str, (String, String)>) -> Result<()> {
    let (first, last) = spans.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).context("a key has a value")?;
    out.emit(url, (first.text(), last.text()))
}

fn visits(_: &Config) -> Result<Job> {
    Ok(Job::map(TimeUrlInput, visit).reduce(first_and_last).write(TextOutput))
}

fn main() -> ExitCode {
    compute::main("visits", visits)
}
