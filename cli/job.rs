//! `sengi job`: lists jobs, shows their status and logs, and kills them.

use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Result, bail};
use client::Client;
use compute::cluster::{AttemptId, AttemptState, AttemptStatus, JobId, JobStatus, JobSummary, Jobs};
use compute::printable;
use compute::runtime::JobState;
use serde::Serialize;
use wire::Timestamp;

use crate::fs::printable as one_line;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List running and recent jobs, newest first
    List {
        #[arg(long)]
        json: bool,
    },
    /// Show a job's progress, counters and failure
    Status {
        job: JobId,
        /// List every attempt as well
        #[arg(long)]
        attempts: bool,
        #[arg(long)]
        json: bool,
    },
    /// Print what a job's tasks, or one attempt, wrote to stderr
    Logs {
        /// A job or an attempt
        id: String,
    },
    /// Stop a job, leaving no output
    Kill { job: JobId },
}

pub fn run(args: Args) -> Result<ExitCode> {
    crate::runtime::single(async {
        let (jobs, out) = (Jobs::new(Client::connect()?), &mut io::stdout());
        match args.command {
            Command::List { json: true } => print_json(out, &jobs.list().await?)?,
            Command::List { json: false } => print_list(out, &jobs.list().await?)?,
            Command::Status { job, attempts, json } => {
                let status = jobs.status(job).await?;
                let attempts = if attempts { Some(jobs.attempts(job).await?) } else { None };
                if json {
                    print_json(out, &Flat::new(&status, attempts))?
                } else {
                    print_status(out, &status, attempts)?
                }
            }
            Command::Logs { id } if id.starts_with("attempt") => print_attempt_log(out, &jobs, id.parse()?).await?,
            Command::Logs { id } => print_job_logs(out, &jobs, id.parse()?).await?,
            Command::Kill { job } => match jobs.kill(job).await?.summary.state {
                JobState::Killed => writeln!(io::stderr(), "Killed job {job}")?,
                state => bail!("{job} has already {}", word(state)),
            },
        }
        Ok(ExitCode::SUCCESS)
    })
}

/// A job's status with its summary's fields at the top, as `sengi run --json` has them.
#[derive(Serialize)]
struct Flat<'a> {
    #[serde(flatten)]
    summary: &'a JobSummary,
    output: &'a str,
    counters: &'a compute::runtime::Counters,
    failure: &'a Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    attempts: Option<Vec<AttemptStatus>>,
}

impl<'a> Flat<'a> {
    fn new(
        JobStatus { summary, output, counters, failure }: &'a JobStatus,
        attempts: Option<Vec<AttemptStatus>>,
    ) -> Self {
        Self { summary, output, counters, failure, attempts }
    }
}

fn print_json(out: &mut impl Write, value: &impl Serialize) -> Result<()> {
    Ok(writeln!(out, "{}", serde_json::to_string(value)?)?)
}

fn word(state: impl std::fmt::Debug) -> String {
    format!("{state:?}").to_lowercase()
}

fn elapsed(from: Timestamp, to: Option<Timestamp>) -> String {
    format!("{:.1}s", to.unwrap_or_else(Timestamp::now).since(from).as_secs_f64())
}

fn local_time(time: Timestamp) -> String {
    let time = jiff::Timestamp::from_millisecond(time.0 as i64).unwrap_or_default();
    jiff::tz::TimeZone::system().to_datetime(time).strftime("%Y-%m-%d %H:%M:%S").to_string()
}

fn print_list(out: &mut impl Write, jobs: &[JobSummary]) -> Result<()> {
    let mut row = |[id, state, user, submitted, time, maps, reduces, name]: [String; 8]| {
        writeln!(out, "{id:<19}  {state:<9}  {user:<10}  {submitted:<19}  {time:>8}  {maps:>11}  {reduces:>9}  {name}")
    };
    row(["JOB", "STATE", "USER", "SUBMITTED", "TIME", "MAPS", "REDUCES", "NAME"].map(String::from))?;
    for job in jobs {
        row([
            job.id.to_string(),
            word(job.state),
            one_line(&job.user).into(),
            local_time(job.submitted),
            elapsed(job.submitted, job.finished),
            format!("{}/{}", job.map_progress.done, job.maps),
            format!("{}/{}", job.reduce_progress.done, job.reduces),
            one_line(&job.name).into(),
        ])?;
    }
    Ok(())
}

fn print_status(out: &mut impl Write, status: &JobStatus, attempts: Option<Vec<AttemptStatus>>) -> Result<()> {
    let job = &status.summary;
    writeln!(out, "Job:       {} ({})", job.id, one_line(&job.name))?;
    writeln!(out, "State:     {} after {}", word(job.state), elapsed(job.submitted, job.finished))?;
    writeln!(out, "Submitted: {} by {}", local_time(job.submitted), one_line(&job.user))?;
    writeln!(out, "Output:    {}", one_line(&status.output))?;
    writeln!(out, "Maps:      {} of {} done, {} local", job.map_progress.done, job.maps, job.local_maps)?;
    writeln!(out, "Reduces:   {} of {} done", job.reduce_progress.done, job.reduces)?;
    if let Some(failure) = &status.failure {
        writeln!(out, "Cause:     {}", printable(failure))?;
    }
    let mut last_group = None;
    for ((group, name), amount) in status.counters.iter() {
        if last_group.replace(group) != Some(group) {
            writeln!(out, "{}", one_line(group))?;
        }
        writeln!(out, "  {}={amount}", one_line(name))?;
    }
    for attempt in attempts.into_iter().flatten() {
        let (time, locality) = (elapsed(attempt.started, attempt.ended), attempt.locality.map_or(String::new(), word));
        let (id, state, node) = (attempt.id, word(attempt.state), attempt.node);
        writeln!(out, "{id}  {state:<9}  {node}  {locality:<6}  {time:>8}  {}", one_line(&attempt.message))?;
    }
    Ok(())
}

async fn print_attempt_log(out: &mut impl Write, jobs: &Jobs, id: AttemptId) -> Result<()> {
    let log = jobs.log(id).await?;
    if log.is_empty() && jobs.attempts(id.job).await?.iter().all(|attempt| attempt.id != id) {
        bail!("there is no {id}; see `sengi job status --attempts {}`", id.job);
    }
    Ok(write!(out, "{}", printable(&log))?)
}

/// Failed attempts come last, where they stay on the screen.
async fn print_job_logs(out: &mut impl Write, jobs: &Jobs, job: JobId) -> Result<()> {
    let mut attempts = jobs.attempts(job).await?;
    attempts.retain(|attempt| attempt.has_log);
    attempts.sort_by_key(|attempt| attempt.state == AttemptState::Failed);
    if attempts.is_empty() {
        writeln!(io::stderr(), "no task of {job} has logged anything")?;
    }
    for attempt in attempts {
        writeln!(out, "==> {} {} on {} <==", attempt.id, word(attempt.state), attempt.node)?;
        writeln!(out, "{}", printable(jobs.log(attempt.id).await?.trim_end()))?;
    }
    Ok(())
}
