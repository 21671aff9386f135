//! Runs a batch of attempts, one after another, and reports each.
//!
//! A worker is used again only after an attempt has succeeded. Any other ending stops all of its processes first.

use std::io;
use std::sync::Arc;
use std::time::Instant;

use tokio_util::sync::CancellationToken;

use super::job::HostedJob;
use super::worker::Worker;
use crate::cluster::plan::Digest;
use crate::cluster::protocol::runners::{Assignment, Ending, PING_EVERY, Report};
use crate::cluster::protocol::workers::{Command, Fault, Notice, Whereabouts, output_path};
use crate::cluster::{AttemptId, setting};
use crate::runtime::{Phase, Progress};
use crate::sort::Segment;

/// How much of a running attempt's log the scheduler is sent.
const LIVE_LOG: usize = 4 << 10;
const MAX_ERROR: usize = 16 << 10;
const MAX_COUNTERS: usize = 200;
const MAX_TEXT: usize = 512;
const OUTPUTS_PER_COMMAND: usize = 1000;

pub async fn run(job: Arc<HostedJob>, batch: Vec<(Assignment, CancellationToken)>) {
    for (assignment, kill) in batch {
        let id = assignment.id;
        let report = attempt(&job, assignment, &kill).await;
        job.kills.lock().remove(&id);
        match report {
            Some(report) => drop(job.reports.send(report).await),
            None => drop(tokio::fs::remove_file(output_path(&job.scratch(), id)).await),
        }
    }
}

/// `None` if the attempt was killed, which the scheduler needs no word of.
async fn attempt(job: &Arc<HostedJob>, assignment: Assignment, kill: &CancellationToken) -> Option<Report> {
    let (id, mut progress) = (assignment.id, Progress::default());
    let mut worker = match kill.run_until_cancelled(job.worker()).await? {
        Ok(worker) => worker,
        Err(error) => {
            return Some(Report::Ended {
                id,
                ending: Ending::Failed(format!("{error:#}")),
                progress,
                log: String::new(),
            });
        }
    };
    let outcome = kill.run_until_cancelled(supervise(job, &mut worker, assignment, &mut progress)).await;
    if let Some(Ok(Ok(mut segments))) = outcome {
        let (log, digest) = (worker.log.take(), digest(&segments));
        segments.sort_by_key(|segment| segment.partition);
        job.keep_output(id, segments);
        job.park(id, worker);
        return Some(Report::Ended { id, ending: Ending::Succeeded(digest), progress, log });
    }
    let (account, log) = worker.stop().await;
    let ending = match outcome?.map(Result::err) {
        Ok(Some(Fault { message, input_lost: true })) => Ending::Interrupted(clip(message, MAX_ERROR)),
        Ok(Some(Fault { message, .. })) => Ending::Failed(clip(message, MAX_ERROR)),
        Err(error) if matches!(error.kind(), io::ErrorKind::TimedOut | io::ErrorKind::InvalidData) => {
            Ending::Failed(error.to_string())
        }
        _ => Ending::Failed(account),
    };
    Some(Report::Ended { id, ending, progress, log })
}

/// Covers where each segment lies as well as what it holds, so a reducer can go on reading from a rerun's file.
fn digest(segments: &[Segment]) -> Digest {
    blake3::hash(&crate::cluster::protocol::encode(&segments)).into()
}

fn clip(mut text: String, most: usize) -> String {
    text.truncate(text.floor_char_boundary(most));
    text
}

/// Holds what a worker reports to the bounds that an honest one keeps.
fn bounded(progress: Progress) -> io::Result<Progress> {
    let small = |(at, ((group, name), _)): (usize, ((&str, &str), i64))| {
        at < MAX_COUNTERS && group.len().max(name.len()) <= MAX_TEXT
    };
    let fair = progress.counters.iter().enumerate().all(small) && (0.0..=1.0).contains(&progress.fraction);
    let progress = fair.then(|| Progress { status: clip(progress.status, MAX_TEXT), ..progress });
    progress.ok_or_else(|| io::Error::new(io::ErrorKind::InvalidData, "the task's progress report is out of bounds"))
}

/// Follows an attempt to its end. An error means that the worker has died, hung or spoken nonsense.
async fn supervise(
    job: &HostedJob,
    worker: &mut Worker,
    assignment: Assignment,
    progress: &mut Progress,
) -> io::Result<Result<Vec<Segment>, Fault>> {
    let (id, Worker { commands, notices, log, briefing, timeout, .. }) = (assignment.id, worker);
    let instruct = async {
        for command in briefing.take().map(Command::Brief).into_iter().chain([Command::Run(assignment)]) {
            commands.send(&command).await?;
        }
        if id.task.phase == Phase::Map {
            return std::future::pending().await;
        }
        let mut told = 0;
        loop {
            commands.send(&next_outputs(job, id, &mut told).await).await?;
        }
    };
    let listen = async {
        let mut timer = tokio::time::interval_at((Instant::now() + PING_EVERY / 2).into(), PING_EVERY);
        timer.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        let (mut signs, mut last_sign) = ((0, 0), Instant::now());
        loop {
            let report = tokio::select! {
                notice = notices.recv() => match notice? {
                    Notice::Progress(latest) => { *progress = bounded(latest)?; continue }
                    Notice::Done(result, last) => { *progress = bounded(last)?; return Ok(result) }
                    Notice::Shuffled => Report::Shuffled(id),
                    Notice::Unfetchable(map) => Report::Unfetchable(AttemptId { job: id.job, ..map }),
                },
                () = log.grow() => continue,
                _ = timer.tick() => {
                    let before = std::mem::replace(&mut signs, (progress.ticks, log.written));
                    if signs != before {
                        last_sign = Instant::now();
                    } else if let Some(limit) = timeout.filter(|&limit| last_sign.elapsed() > limit) {
                        return Err(timed_out(limit));
                    }
                    Report::Progress(id, progress.clone(), (signs.1 != before.1).then(|| log.end(LIVE_LOG)))
                }
            };
            job.reports.send(report).await.ok();
        }
    };
    tokio::select! {
        biased;
        outcome = listen => outcome,
        failure = instruct => failure,
    }
}

fn timed_out(limit: std::time::Duration) -> io::Error {
    let advice = format!("have it report its status, or raise {}", setting::TIMEOUT);
    io::Error::new(
        io::ErrorKind::TimedOut,
        format!("the task timed out: it read, wrote and said nothing for {limit:?}; {advice}"),
    )
}

/// Waits for map outputs beyond the first `told`.
async fn next_outputs(job: &HostedJob, reducer: AttemptId, told: &mut usize) -> Command {
    let mut announced = job.announced.subscribe();
    let known = announced.wait_for(|known| known.len() > *told).await.expect("the job holds the sender");
    let news = &known[*told..known.len().min(*told + OUTPUTS_PER_COMMAND)];
    *told += news.len();
    let locate = |(map, address): &(AttemptId, Option<wire::Address>)| match address {
        Some(address) => Some((*map, Whereabouts::At(address.clone()))),
        // Output from before the node last attached is gone, and its map will be announced again.
        None => Some((*map, Whereabouts::Here(job.segments(*map, reducer.task.index)?))),
    };
    Command::Outputs(news.iter().filter_map(locate).collect())
}
