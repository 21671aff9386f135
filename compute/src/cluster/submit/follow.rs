//! Shows a job's progress and its outcome on stderr, and turns Ctrl-C into a kill.

use std::io::{self, Write};
use std::time::Duration;

use indicatif::{HumanBytes, ProgressBar, ProgressStyle};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;
use wire::Error;

use super::Jobs;
use crate::cluster::{JobId, JobStatus, JobSummary, counter};
use crate::runtime::{self, JobState, Outcome};

/// The exit status of a process that SIGINT ended.
const INTERRUPTED: i32 = 130;
const BAR_STEPS: u64 = 1000;
/// How many calls in a row may find no namenode. Each waits half a minute for one.
const OUTAGES: u32 = 10;

/// Passes the first Ctrl-C to the jobs that are being followed. With none, or at the second, it ends the process.
pub struct Interrupts(watch::Sender<bool>);

impl Interrupts {
    pub fn listen() -> io::Result<Self> {
        let (mut signals, pressed) = (signal(SignalKind::interrupt())?, watch::Sender::new(false));
        let interrupts = Self(pressed.clone());
        tokio::spawn(async move {
            while signals.recv().await.is_some() {
                if pressed.is_closed() || pressed.send_replace(true) {
                    std::process::exit(INTERRUPTED);
                }
            }
        });
        Ok(interrupts)
    }

    pub fn hold(&self) -> watch::Receiver<bool> {
        self.0.subscribe()
    }
}

pub async fn follow(jobs: &Jobs, id: JobId, mut interrupt: watch::Receiver<bool>) -> wire::Result<Outcome> {
    writeln!(io::stderr(), "Running job: {id}").ok();
    let style =
        ProgressStyle::with_template("{bar:30} {percent:>3}%  {elapsed}  {wide_msg}").expect("a valid template");
    let bar = ProgressBar::new(BAR_STEPS).with_style(style).with_finish(indicatif::ProgressFinish::AndClear);
    let (mut outages, mut obstacle) = (0, None);
    loop {
        let status = tokio::select! {
            biased;
            true = async { interrupt.wait_for(|pressed| *pressed).await.is_ok() } => jobs.kill(id).await,
            status = jobs.next_status(id) => status,
        };
        match status {
            Ok(status) if status.summary.state != JobState::Running => return Ok(status.into()),
            Ok(JobStatus { summary, failure, .. }) => {
                show(&bar, &summary);
                if let Some(reason) =
                    failure.as_ref().filter(|_| failure != obstacle && bar.elapsed() > Duration::from_secs(2))
                {
                    bar.suspend(|| writeln!(io::stderr(), "Waiting: {reason}")).ok();
                    obstacle = failure;
                }
                outages = 0;
            }
            Err(error @ (Error::NoNamenode { .. } | Error::NotLeader(_))) if outages < OUTAGES => {
                bar.suspend(|| writeln!(io::stderr(), "Waiting: {error}")).ok();
                outages += 1;
            }
            Err(error) => return Err(error),
        }
    }
}

fn show(bar: &ProgressBar, job: &JobSummary) {
    let (maps, reduces) = (job.map_progress, job.reduce_progress);
    let fraction = if job.reduces == 0 { maps.fraction } else { (maps.fraction + reduces.fraction) / 2.0 };
    bar.set_position((fraction * BAR_STEPS as f32) as u64);
    bar.set_message(format!("maps {}/{}  reduces {}/{}", maps.done, job.maps, reduces.done, job.reduces));
}

impl From<JobStatus> for Outcome {
    fn from(JobStatus { summary, counters, failure, .. }: JobStatus) -> Self {
        let JobSummary { id, state, maps, local_maps, reduces, .. } = summary;
        Self { id: id.to_string(), state, maps, local_maps, reduces, counters, failure }
    }
}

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
        let advice = "if one still had output to write, it is missing: have the command `wait` for it";
        writeln!(io::stderr(), "warning: processes that a command left in the background were killed; {advice}").ok();
    }
}

/// Users' text with its control characters spelled out, so that it cannot steer a terminal.
pub fn printable(text: &str) -> String {
    let spell =
        |c: char| if c.is_control() && !matches!(c, '\n' | '\t') { c.escape_default().to_string() } else { c.into() };
    text.chars().map(spell).collect()
}
