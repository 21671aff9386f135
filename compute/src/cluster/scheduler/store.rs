//! Keeps jobs in the namenode's records.
//!
//! `job/ID` holds a job's status as JSON. `job-plan/ID/N` hold the pieces of its submission until it ends, and
//! `job-history/ID` its attempts and logs, as compressed JSON, from then on. Each starts with a format version byte.

use bytes::Bytes;
use client::Client;
use futures_util::TryStreamExt;
use serde::{Deserialize, Serialize};
use wire::namenode::{MAX_RECORD_BYTES, PutRecord, User};
use wire::{Error, Result};

use super::history::History;
use crate::cluster::{JobId, JobStatus};

const VERSION: u8 = 1;
const STATUS_PREFIX: &str = "job/";
const PLAN_PREFIX: &str = "job-plan/";
const PIECE: usize = MAX_RECORD_BYTES / 2;
/// Namenodes keep records in memory, so a history is thinned until it is this small.
const MAX_HISTORY: usize = 256 << 10;

#[derive(Clone, Deserialize, Serialize)]
pub struct StoredJob {
    pub status: JobStatus,
    /// Whether the submitter is an admin.
    pub admin: bool,
    pub nonce: u64,
}

impl StoredJob {
    pub fn id(&self) -> JobId {
        self.status.summary.id
    }

    pub fn user(&self) -> User {
        User { name: self.status.summary.user.clone(), admin: self.admin }
    }

    /// Whether its user has been revoked since submitting it.
    pub fn is_disowned(&self, client: &Client) -> bool {
        let summary = &self.status.summary;
        client.endpoint().revoked_at(&summary.user).is_some_and(|at| at >= summary.submitted)
    }

    pub fn record(&self) -> PutRecord {
        let json = serde_json::to_vec(self).expect("a status has only text for keys");
        PutRecord { key: format!("{STATUS_PREFIX}{}", self.id()), value: Some(versioned(&json)) }
    }
}

fn versioned(body: &[u8]) -> Bytes {
    [&[VERSION], body].concat().into()
}

fn body_of<'a>(key: &str, value: &'a [u8]) -> Result<&'a [u8]> {
    value.strip_prefix(&[VERSION]).ok_or_else(|| unreadable(key, "a later release wrote it; upgrade this namenode"))
}

fn unreadable(key: &str, cause: impl std::fmt::Display) -> Error {
    Error::Invalid(format!("cannot read the record {key}: {cause}"))
}

pub fn parse_job(key: &str, value: &[u8]) -> Result<StoredJob> {
    serde_json::from_slice(body_of(key, value)?).map_err(|error| unreadable(key, error))
}

fn history_key(job: JobId) -> String {
    format!("job-history/{job}")
}

/// Reads every job, and drops the submissions that an interrupted scheduler left behind.
pub async fn load_jobs(client: &Client) -> Result<Vec<StoredJob>> {
    let parse = |(key, value): (String, Bytes)| std::future::ready(parse_job(&key, &value));
    let jobs: Vec<StoredJob> = client.records(STATUS_PREFIX).and_then(parse).try_collect().await?;
    let unfinished = jobs.iter().filter(|job| job.status.summary.finished.is_none());
    let wanted: Vec<String> = unfinished.map(|job| format!("{PLAN_PREFIX}{}/", job.id())).collect();
    let mut pieces = client.records(PLAN_PREFIX);
    while let Some((key, _)) = pieces.try_next().await? {
        if !wanted.iter().any(|prefix| key.starts_with(prefix)) {
            client.delete_record(&key).await?;
        }
    }
    Ok(jobs)
}

/// The job exists once its status is stored, which is last.
pub async fn save_new(client: &Client, job: &StoredJob, submission: &[u8]) -> Result<()> {
    for (number, piece) in submission.chunks(PIECE).enumerate() {
        client.put_record(&format!("{PLAN_PREFIX}{}/{number:04}", job.id()), versioned(piece)).await?;
    }
    client.change(job.record()).await
}

/// Stores an outcome, or adopts the stored one: a publishing rename may have happened although its reply was lost.
pub async fn save_unless_finished(client: &Client, job: &mut StoredJob) -> Result<()> {
    let record = job.record();
    match client.record(&record.key).await?.map(|value| parse_job(&record.key, &value)).transpose()? {
        Some(stored) if stored.status.summary.finished.is_some() => *job = stored,
        _ => client.change(record).await?,
    }
    Ok(())
}

pub async fn load_submission(client: &Client, job: JobId) -> Result<Vec<u8>> {
    let (mut pieces, mut encoded) = (client.records(&format!("{PLAN_PREFIX}{job}/")), Vec::new());
    while let Some((key, value)) = pieces.try_next().await? {
        encoded.extend_from_slice(body_of(&key, &value)?);
    }
    Ok(encoded)
}

pub async fn drop_submission(client: &Client, job: JobId) -> Result<()> {
    let mut pieces = client.records(&format!("{PLAN_PREFIX}{job}/"));
    while let Some((key, _)) = pieces.try_next().await? {
        client.delete_record(&key).await?;
    }
    Ok(())
}

pub async fn save_history(client: &Client, job: JobId, mut history: History) -> Result<()> {
    let compress = move || loop {
        let json = serde_json::to_vec(&history).expect("a history has only text for keys");
        match zstd::encode_all(&json[..], 1) {
            Ok(compressed) if compressed.len() > MAX_HISTORY => history.thin(),
            result => return Ok(result?),
        }
    };
    let compressed = wire::blocking(compress).await?;
    client.put_record(&history_key(job), versioned(&compressed)).await
}

/// Empty if the scheduler died between storing the job's outcome and its history.
pub async fn load_history(client: &Client, job: JobId) -> Result<History> {
    let key = history_key(job);
    let Some(value) = client.record(&key).await? else { return Ok(History::default()) };
    serde_json::from_slice(&zstd::decode_all(body_of(&key, &value)?)?).map_err(|error| unreadable(&key, error))
}

pub async fn forget(client: &Client, job: JobId) -> Result<()> {
    client.delete_record(&history_key(job)).await?;
    client.delete_record(&format!("{STATUS_PREFIX}{job}")).await
}
