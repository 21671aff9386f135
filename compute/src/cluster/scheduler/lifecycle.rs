//! One job's life: stored, run, published or abandoned, and cleared away.

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use futures_util::TryFutureExt;
use tokio::sync::oneshot;
use wire::namenode::{MAX_REPLICATION, User};
use wire::{Error, Result, Timestamp};

use super::board::{Admitted, Verdict};
use super::store::{self, StoredJob};
use super::{RETRY_AFTER, Term, bundles, workspace};
use crate::cluster::plan::{self, Demand, MapDemand};
use crate::cluster::protocol::jobs::{Code, Submission};
use crate::cluster::protocol::runners::Ticket;
use crate::cluster::protocol::shuffle::Pass;
use crate::cluster::protocol::{decode, encode, invalid};
use crate::cluster::settings::JobSettings;
use crate::cluster::{JobId, JobStatus, JobSummary, PhaseProgress};
use crate::runtime::{Bundle, Counters, JobState, check_maps, check_reducers, setting};

/// A job's settings and small files go to each node in one frame.
const MAX_CODE_BYTES: usize = 3 << 20;
const MAX_NAME_BYTES: usize = 200;

/// A submission that has passed its checks.
struct Checked {
    code: Code,
    bundles: Vec<Bundle>,
    settings: JobSettings,
    demand: Demand,
}

/// Works off the runtime's threads, since a large job takes a while.
async fn check(term: &Term, encoded: Bytes, admin: bool) -> Result<Checked> {
    let cores = term.board.lock().cores();
    wire::blocking(move || check_decoded(decode(&encoded)?, admin, cores)).await
}

fn check_decoded(Submission { code, splits, racks }: Submission, admin: bool, cores: u32) -> Result<Checked> {
    let spec = &code.spec;
    check_maps(splits.len() as u64).and(check_reducers(spec.reducers)).map_err(invalid)?;
    if encode(&code).len() > MAX_CODE_BYTES {
        let most = MAX_CODE_BYTES >> 20;
        return Err(Error::Invalid(format!("the job's settings take over {most} MiB; ship the data as a file")));
    }
    spec.output.parse::<wire::FilePath>()?;
    code.files.keys().try_for_each(|name| crate::shipping::check_name(name)).map_err(invalid)?;
    let settings = JobSettings::read(&spec.config).map_err(invalid)?;
    let may_bundle = spec.reducers > 0 && spec.config.flag(setting::BUNDLE).map_err(invalid)?;
    // Runners may still be finding a new leader.
    let bundles = bundles::gather(splits, may_bundle.then_some(cores.max(racks.len() as u32)));
    let racks: BTreeMap<_, Arc<str>> = racks.into_iter().map(|(node, rack)| (node, rack.into())).collect();
    let maps = bundles.iter().map(|(bundle, holders)| {
        let hosts = holders.iter().filter_map(|node| Some((*node, racks.get(node)?.clone())));
        MapDemand {
            is_small: matches!(&bundle[..], [(_, split)] if split.len <= bundles::SMALL_SPLIT),
            hosts: hosts.take(MAX_REPLICATION.into()).collect(),
        }
    });
    let JobSettings { memory, locality, slow_start, max_failures, backups, .. } = settings;
    let (maps, reducers) = (maps.collect(), spec.reducers);
    let demand = Demand { maps, reducers, memory, admin, locality, slow_start, max_failures, backups };
    Ok(Checked { code, bundles: bundles.into_iter().map(|(bundle, _)| bundle).collect(), settings, demand })
}

fn new_status(id: JobId, user: String, Checked { code: Code { spec, .. }, bundles, .. }: &Checked) -> JobStatus {
    let summary = JobSummary {
        id,
        name: spec.name[..spec.name.floor_char_boundary(MAX_NAME_BYTES)].to_owned(),
        user,
        state: JobState::Running,
        submitted: Timestamp::now(),
        finished: None,
        maps: bundles.iter().map(Vec::len).sum::<usize>() as u32,
        local_maps: 0,
        reduces: spec.reducers,
        map_progress: PhaseProgress::default(),
        reduce_progress: PhaseProgress::default(),
    };
    JobStatus { summary, output: spec.output.clone(), counters: Counters::default(), failure: None }
}

/// Stores a job and starts it.
pub async fn submit(term: Arc<Term>, user: User, nonce: u64, encoded: Bytes) -> Result<JobId> {
    let checked = check(&term, encoded.clone(), user.admin).await?;
    let _turn = term.admitting.lock().await;
    let (job, verdict) = {
        let mut board = term.board.lock();
        let is_repeat = |job: &&StoredJob| job.nonce == nonce && job.status.summary.user == user.name;
        if let Some(earlier) = board.entries().map(|entry| &entry.stored).find(is_repeat) {
            return Ok(earlier.id());
        }
        let status = new_status(board.next_id(&checked.demand)?, user.name, &checked);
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
    let encoded = store::load_submission(&term.client, job.id());
    let checked = encoded.and_then(|encoded| check(&term, encoded.into(), job.admin)).await;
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
    let Checked { code, bundles, settings, demand } = checked?;
    let token = workspace::open(&term.client, job).await?;
    let owner = settings.apply(&term.client.with_token(token.clone()));
    let ticket = Ticket { pass: Pass::issue(job.id()), token, user: job.user(), code, maps: bundles.len() as u32 };
    let id = job.id();
    let plan = wire::blocking(move || Ok(plan::Job::new(id, demand))).await?;
    term.update(|board| board.run(ticket, bundles, plan));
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
    let (too_old, details) = term.board.lock().retire(id);
    tokio::task::spawn_blocking(move || drop(details));
    // The directory is how the next scheduler finds a token that is still to be revoked.
    revoked?;
    workspace::remove(&term.client, id).await?;
    store::drop_submission(&term.client, id).await?;
    for job in too_old {
        store::forget(&term.client, job).await?;
    }
    saved
}
