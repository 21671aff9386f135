//! Shows a job's progress on stderr, and kills it when asked to.

use std::io::{self, Write};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use tokio::sync::watch;
use wire::Error;

use super::Jobs;
use crate::cluster::{JobId, JobStatus, JobSummary};
use crate::runtime::{JobState, Outcome};

const BAR_STEPS: u64 = 1000;
/// How many calls in a row may find no namenode. Each waits half a minute for one.
const OUTAGES: u32 = 10;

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
