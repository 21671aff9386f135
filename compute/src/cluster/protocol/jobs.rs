//! What users ask of the scheduler.

use std::collections::BTreeMap;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use wire::{FilePath, NodeId, call};

use crate::cluster::{AttemptId, JobId, JobStatus, JobSummary};
use crate::runtime::{JobSpec, Split};
use crate::shipping::Archive;

/// A planned job. The scheduler stores it, so a change here needs a new format version there.
#[derive(Deserialize, Serialize)]
pub struct Submission {
    pub code: Code,
    /// Each with the nodes that hold it.
    pub splits: Vec<(Split, Vec<NodeId>)>,
    pub racks: BTreeMap<NodeId, String>,
}

/// What every task of a job needs.
#[derive(Clone, Deserialize, Serialize)]
pub struct Code {
    pub spec: JobSpec,
    /// By their names in a task's directory.
    pub files: BTreeMap<String, Content>,
    /// The workers' binary, if it is not sengi's own.
    pub binary: Option<Content>,
}

#[derive(Clone, Deserialize, Serialize)]
pub struct Content {
    pub hash: [u8; 32],
    pub archive: Option<Archive>,
    pub source: Source,
}

#[derive(Clone, Deserialize, Serialize)]
pub enum Source {
    Inline(Bytes),
    Stored(FilePath),
}

/// A stream: the caller sends a large [`Submission`] and receives its [`JobId`] once it is stored.
#[derive(Deserialize, Serialize)]
pub struct Submit {
    /// Random, so that a submission that is sent again makes no second job.
    pub nonce: u64,
}
call!("job.submit": Submit => ());

/// Makes the directory in which the caller keeps large shipped files, named by their hashes.
#[derive(Deserialize, Serialize)]
pub struct OpenShelf;
call!("job.open_shelf": OpenShelf => FilePath);

/// Every job that is remembered, newest first.
#[derive(Deserialize, Serialize)]
pub struct ListJobs;
call!("job.list": ListJobs => Vec<JobSummary>);

#[derive(Deserialize, Serialize)]
pub struct GetJob {
    pub job: JobId,
    /// Holds the reply back for a moment unless the job ends first, and leaves out a running job's counters.
    pub wait: bool,
}
call!("job.status": GetJob => JobStatus);

/// A stream: the caller receives a large `Vec<AttemptStatus>`.
#[derive(Deserialize, Serialize)]
pub struct ListAttempts(pub JobId);
call!("job.attempts": ListAttempts => ());

#[derive(Deserialize, Serialize)]
pub struct GetLog(pub AttemptId);
call!("job.log": GetLog => String);

/// Replies once the job has ended, which it may have done in another way.
#[derive(Deserialize, Serialize)]
pub struct KillJob(pub JobId);
call!("job.kill": KillJob => JobStatus);
