//! Looks at a cluster's jobs, and kills them.

use client::Client;
use wire::{Error, Result};

use crate::cluster::protocol::jobs::{GetJob, GetLog, KillJob, ListAttempts, ListJobs, Submission, Submit};
use crate::cluster::protocol::{decode, encode, receive_large, send_large};
use crate::cluster::{AttemptId, AttemptStatus, JobId, JobStatus, JobSummary};

const SUBMIT_TRIES: u32 = 3;

/// The jobs of a cluster, as the user of a client may see them.
#[derive(Clone)]
pub struct Jobs(Client);

impl Jobs {
    pub fn new(client: Client) -> Self {
        Self(client)
    }

    /// The running jobs and the latest finished ones, newest first.
    pub async fn list(&self) -> Result<Vec<JobSummary>> {
        self.0.call(&ListJobs).await
    }

    pub async fn status(&self, job: JobId) -> Result<JobStatus> {
        self.0.call(&GetJob { job, wait: false }).await
    }

    /// The job's attempts in task order. At most 10,000 are listed, and fewer once the job has ended.
    pub async fn attempts(&self, job: JobId) -> Result<Vec<AttemptStatus>> {
        let ((), _, mut receiver) = self.0.namenodes().open(&ListAttempts(job)).await?;
        decode(&receive_large(&mut receiver).await?)
    }

    /// The end of what an attempt wrote to its standard error, followed by its error if it failed.
    pub async fn log(&self, attempt: AttemptId) -> Result<String> {
        self.0.call(&GetLog(attempt)).await
    }

    /// Returns how the job ended, which is not `Killed` if it had already finished.
    pub async fn kill(&self, job: JobId) -> Result<JobStatus> {
        self.0.call(&KillJob(job)).await
    }

    /// The job's status in a moment, or as soon as it ends.
    pub(super) async fn next_status(&self, job: JobId) -> Result<JobStatus> {
        self.0.call(&GetJob { job, wait: true }).await
    }

    pub(super) async fn submit(&self, submission: &Submission) -> Result<JobId> {
        let (call, encoded) = (Submit { nonce: u64::from_le_bytes(wire::random_bytes()) }, encode(submission));
        let mut tries = 0;
        loop {
            tries += 1;
            let ((), mut sender, mut receiver) = self.0.namenodes().open(&call).await?;
            // A scheduler that refuses the job stops reading it, and its reply says why.
            send_large(&mut sender, encoded.clone()).await.ok();
            match receiver.recv().await {
                Err(Error::NotLeader(_) | Error::Fenced | Error::Unreachable { .. } | Error::TimedOut(_))
                    if tries < SUBMIT_TRIES => {}
                result => return result,
            }
        }
    }
}
