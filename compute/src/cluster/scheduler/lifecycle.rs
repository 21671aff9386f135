//! One job's life: stored, run, published or abandoned, and cleared away.

use std::sync::Arc;

use tokio::sync::oneshot;
use wire::namenode::User;
use wire::{Error, Result, Timestamp};

use super::board::{Admitted, Verdict};
use super::store::{self, StoredJob};
use super::{RETRY_AFTER, Term, workspace};
use crate::cluster::plan::{self, Demand, MapDemand};
use crate::cluster::protocol::jobs::{MAX_MAPS, Submission};
use crate::cluster::protocol::runners::Ticket;
use crate::cluster::protocol::shuffle::Pass;
use crate::cluster::protocol::{decode, encode, invalid};
use crate::cluster::settings::JobSettings;
use crate::cluster::{JobId, JobStatus, JobSummary, PhaseProgress};
use crate::runtime::{Counters, JobState};

const MAX_REDUCERS: u32 = 100_000;
/// A job's settings and small files go to each node in one frame.
const MAX_CODE_BYTES: usize = 3 << 20;
const MAX_NAME_BYTES: usize = 200;

/// A submission that has passed its checks.
struct Checked {
    submission: Submission,
    settings: JobSettings,
    demand: Demand,
}

fn check(submission: Submission, admin: bool) -> Result<Checked> {
    let (spec, maps) = (&submission.code.spec, submission.splits.len());
    let refuse = |reason: String| Err(Error::Invalid(reason));
    if maps > MAX_MAPS || spec.reducers > MAX_REDUCERS {
        return refuse(format!(
            "a job may have {MAX_MAPS} maps and {MAX_REDUCERS} reducers; use larger splits or fewer"
        ));
    } else if encode(&submission.code).len() > MAX_CODE_BYTES {
        return refuse(format!("the job's settings take over {} MiB; ship the data as a file", MAX_CODE_BYTES >> 20));
    }
    spec.output.parse::<wire::FilePath>()?;
    submission.code.files.keys().try_for_each(|name| crate::shipping::check_name(name)).map_err(invalid)?;
    let settings = JobSettings::read(&spec.config).map_err(invalid)?;
    let racks = submission.racks.iter().map(|(node, rack)| (*node, Arc::<str>::from(rack.as_str())));
    let racks: std::collections::BTreeMap<_, _> = racks.collect();
    let maps = submission.splits.iter().map(|(split, holders)| {
        let hosts = holders.iter().filter_map(|node| Some((*node, racks.get(node)?.clone())));
        MapDemand { bytes: split.len, hosts: hosts.take(wire::namenode::MAX_REPLICATION.into()).collect() }
    });
    let JobSettings { memory, locality, slow_start, max_failures, backups, .. } = settings;
    let (maps, reducers) = (maps.collect(), spec.reducers);
    let demand = Demand { maps, reducers, memory, admin, locality, slow_start, max_failures, backups };
    Ok(Checked { submission, settings, demand })
}

fn new_status(id: JobId, user: String, submission: &Submission) -> JobStatus {
    let spec = &submission.code.spec;
    let summary = JobSummary {
        id,
        name: spec.name[..spec.name.floor_char_boundary(MAX_NAME_BYTES)].to_owned(),
        user,
        state: JobState::Running,
        submitted: Timestamp::now(),
        finished: None,
        maps: submission.splits.len() as u32,
        local_maps: 0,
        reduces: spec.reducers,
        map_progress: PhaseProgress::default(),
        reduce_progress: PhaseProgress::default(),
    };
    JobStatus { summary, output: spec.output.clone(), counters: Counters::default(), failure: None }
}

/// Stores a job and starts it.
pub async fn submit(term: Arc<Term>, user: User, nonce: u64, encoded: Vec<u8>) -> Result<JobId> {
    let (checked, encoded) = wire::blocking(move || Ok((check(decode(&encoded)?, user.admin)?, encoded))).await?;
    let (job, verdict) = {
        let mut board = term.board.lock();
        let is_repeat = |job: &&StoredJob| job.nonce == nonce && job.status.summary.user == user.name;
        if let Some(earlier) = board.entries().map(|entry| &entry.stored).find(is_repeat) {
            return Ok(earlier.id());
        }
        let status = new_status(board.next_id(&checked.demand)?, user.name, &checked.submission);
        board.admit(StoredJob { status, admin: user.admin, nonce })
    };
    let id = job.id();
    store::save_new(&term.client, &job, &encoded).await.inspect_err(|_| term.board.lock().dismiss(id))?;
    tracing::info!(job = %id, user = job.status.summary.user, "accepted a job");
    term.spawn(see_through(term.clone(), job, Ok(checked), verdict));
    Ok(id)
}

/// Runs a job that an earlier scheduler left unfinished, from its start.
pub async fn resume(term: Arc<Term>, (job, verdict): Admitted) {
    tracing::info!(job = %job.id(), "taking up an unfinished job");
    let submission = store::load_submission(&term.client, job.id()).await;
    let checked = submission.and_then(|submission| check(submission, job.admin));
    see_through(term, job, checked, verdict).await;
}

async fn see_through(
    term: Arc<Term>,
    mut job: StoredJob,
    checked: Result<Checked>,
    verdict: oneshot::Receiver<Verdict>,
) {
    let id = job.id();
    let (state, failure) = match run(&term, &mut job, checked, verdict).await {
        Ok(Verdict::Complete(_)) => (JobState::Succeeded, None),
        Ok(Verdict::Failed(failure)) => (JobState::Failed, Some(failure)),
        Ok(Verdict::Killed(by)) => (JobState::Killed, Some(format!("killed by {by}"))),
        Err(error) => (JobState::Failed, Some(error.to_string())),
    };
    if state != JobState::Succeeded {
        conclude(&term, &mut job, state, failure);
        // The job may not be reported until this is stored. If this namenode has been deposed, the term ends meanwhile.
        while let Err(error) = store::save_unless_finished(&term.client, &mut job).await {
            tracing::warn!(job = %id, %error, "cannot store a job's outcome");
            tokio::time::sleep(RETRY_AFTER).await;
        }
    }
    tracing::info!(job = %id, state = ?job.status.summary.state, "a job has ended");
    let revoked = workspace::revoke(&term.client, id).await;
    term.board.lock().finish(job);
    if let Err(error) = clear_away(&term, id, revoked).await {
        tracing::warn!(job = %id, %error, "cannot clear a job away; the next scheduler will");
    }
}

async fn run(
    term: &Term,
    job: &mut StoredJob,
    checked: Result<Checked>,
    verdict: oneshot::Receiver<Verdict>,
) -> Result<Verdict> {
    let Checked { submission: Submission { code, splits, .. }, settings, demand } = checked?;
    let token = workspace::open(&term.client, job).await?;
    let owner = settings.apply(&term.client.with_token(token.clone()));
    let ticket = Ticket { pass: Pass::issue(job.id()), token, user: job.user().name, code, maps: splits.len() as u32 };
    let id = job.id();
    let index = move || Ok((splits.into_iter().map(|(split, _)| split).collect(), plan::Job::new(id, demand)));
    let (splits, plan) = wire::blocking(index).await?;
    term.update(|board| board.run(ticket, splits, plan));
    let staging = workspace::begin_staging(&owner, job.id(), settings.mark_success).await;
    let verdict = verdict.await.map_err(|_| Error::Fenced)?;
    if let Verdict::Complete(winners) = &verdict {
        staging?;
        workspace::stage(&owner, job.id(), winners).await?;
        conclude(term, job, JobState::Succeeded, None);
        workspace::publish(&term.client, &owner, job).await?;
    }
    Ok(verdict)
}

/// Fills in the job's final status, which nobody sees until it is stored.
fn conclude(term: &Term, job: &mut StoredJob, state: JobState, failure: Option<String>) {
    let board = term.board.lock();
    if let Ok(entry) = board.entry(job.id()) {
        job.status = board.status(entry, true);
    }
    (job.status.summary.state, job.status.summary.finished) = (state, Some(Timestamp::now()));
    job.status.failure = failure;
}

async fn clear_away(term: &Term, id: JobId, revoked: Result<()>) -> Result<()> {
    let history = term.board.lock().details(id).map(|(plan, ledger)| ledger.history(plan));
    let saved = store::save_history(&term.client, id, history.unwrap_or_default()).await;
    let too_old = term.board.lock().retire(id);
    // The directory is how the next scheduler finds a token that is still to be revoked.
    revoked?;
    workspace::remove(&term.client, id).await?;
    store::drop_submission(&term.client, id).await?;
    for job in too_old {
        store::forget(&term.client, job).await?;
    }
    saved
}
