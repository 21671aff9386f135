//! Runs a batch of attempts, one after another, and reports each.
//!
//! A worker is used again only after an attempt has succeeded. Any other ending stops all of its processes first.

use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;

use super::job::HostedJob;
use super::worker::Worker;
use crate::cluster::plan::Digest;
use crate::cluster::protocol::runners::{Assignment, Ending, PING_EVERY, Report};
use crate::cluster::protocol::workers::{Command, Fault, Notice, Whereabouts};
use crate::cluster::{AttemptId, setting};
use crate::runtime::output_path;
use crate::runtime::{MAX_TEXT, Phase, Progress, Split};
use crate::sort::Segment;

/// How much of a running attempt's log the scheduler is sent.
const LIVE_LOG: usize = 4 << 10;
/// How long the next attempt in a batch may run before those that have ended are reported.
const HOLD_REPORTS: Duration = Duration::from_millis(20);
const MAX_ERROR: usize = 16 << 10;
const MAX_COUNTERS: usize = 200;
const OUTPUTS_PER_COMMAND: usize = 1000;

pub async fn run(job: Arc<HostedJob>, batch: Vec<(Assignment, CancellationToken)>) {
    let maps = batch.iter().flat_map(|(assignment, _)| &assignment.maps);
    let mut upcoming: Vec<Split> = maps.skip(1).map(|(_, split)| split.clone()).collect();
    let (mut spare, mut held) = (None, Vec::new());
    for (assignment, kill) in batch {
        let id = assignment.id;
        let report = {
            let mut running = pin!(attempt(&job, &mut spare, assignment, std::mem::take(&mut upcoming), &kill));
            // Quick attempts are reported together, since a message costs more than one of them.
            match tokio::time::timeout(HOLD_REPORTS, &mut running).await {
                Ok(report) => report,
                Err(_) => tokio::join!(running, send_all(&job, &mut held)).0,
            }
        };
        job.kills.lock().remove(&id);
        if !matches!(report, Some(Report::Ended { ending: Ending::Succeeded(_), .. })) {
            tokio::fs::remove_file(output_path(&job.scratch(), id)).await.ok();
        }
        held.extend(report);
    }
    // First, so that the attempt which the reports bring finds this worker.
    spare.into_iter().for_each(|worker| job.park(worker));
    send_all(&job, &mut held).await;
}

async fn send_all(job: &HostedJob, reports: &mut Vec<Report>) {
    if let Ok(permits) = job.reports.reserve_many(reports.len()).await {
        permits.zip(reports.drain(..)).for_each(|(permit, report)| permit.send(report));
    }
}

/// `None` if the attempt was killed, which the scheduler needs no word of.
async fn attempt(
    job: &Arc<HostedJob>,
    spare: &mut Option<Worker>,
    assignment: Assignment,
    upcoming: Vec<Split>,
    kill: &CancellationToken,
) -> Option<Report> {
    let (id, mut progress) = (assignment.id, Progress::default());
    let find_worker = async { if let Some(worker) = spare.take() { Ok(worker) } else { job.worker().await } };
    let mut worker = match kill.run_until_cancelled(find_worker).await? {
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
    worker.preamble.extend((!upcoming.is_empty()).then_some(Command::Prefetch(upcoming)));
    let outcome = kill.run_until_cancelled(supervise(job, &mut worker, assignment, &mut progress)).await;
    if let Some(Ok(Ok(mut segments))) = outcome {
        let (log, digest) = (worker.log.take(), digest(&segments));
        segments.sort_by_key(|segment| segment.partition);
        job.keep_output(id, segments);
        *spare = Some(worker);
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
    let (id, Worker { commands, notices, log, preamble, timeout, .. }) = (assignment.id, worker);
    let instruct = async {
        for command in preamble.drain(..).chain([Command::Run(assignment)]) {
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

fn timed_out(limit: Duration) -> io::Error {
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
