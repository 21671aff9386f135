//! The long-lived stream between the scheduler and each runner.
//!
//! All that a runner does belongs to its stream: when that ends, both sides drop the node's attempts and map output.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;
use wire::namenode::User;
use wire::{Address, NodeId, Result, Sender, Token, call};

use super::jobs::Code;
use super::shuffle::Pass;
use crate::cluster::plan::{Digest, Offer};
use crate::cluster::{AttemptId, JobId};
use crate::runtime::{Bundle, Progress};

/// Each side says something at least this often.
pub const PING_EVERY: Duration = Duration::from_millis(500);
/// Few enough to fit a frame, each with the longest log.
const REPORTS_PER_MESSAGE: usize = 32;

/// A stream of [`Order`]s to the runner and lists of [`Report`]s from it.
#[derive(Deserialize, Serialize)]
pub struct Attach {
    pub node: NodeId,
    pub address: Address,
    pub offer: Offer,
}
call!("runner.attach": Attach => ());

/// A job's code and credentials.
#[derive(Deserialize, Serialize)]
pub struct Ticket {
    pub pass: Pass,
    /// Acts as the submitter until the job ends.
    pub token: Token,
    pub user: User,
    pub code: Code,
    pub maps: u32,
}

#[derive(Clone, Deserialize, Serialize)]
pub struct Assignment {
    pub id: AttemptId,
    /// Empty for a reducer.
    pub maps: Bundle,
    pub output_dir: String,
}

/// Where a map's output is. Every runner with a reducer hears of every map, so this is kept to a few bytes.
#[derive(Deserialize, Serialize)]
pub struct Output {
    pub map: u32,
    pub attempt: u32,
    pub address: usize,
}

#[derive(Deserialize, Serialize)]
pub enum Order {
    Ping,
    /// Comes before any other order about its job.
    Host(Arc<Ticket>),
    /// Attempts of one job, to run one after another.
    Launch(JobId, Vec<Assignment>),
    Kill(AttemptId),
    /// More of the addresses that announcements refer to, which are numbered from the start of the stream.
    Introduce(Vec<Address>),
    Announce(JobId, Vec<Output>),
    /// Takes back every announcement so far.
    Retract(JobId),
    Release(JobId),
}

#[derive(Deserialize, Serialize)]
pub enum Report {
    /// With the end of the log, if that has grown.
    Progress(AttemptId, Progress, Option<String>),
    Shuffled(AttemptId),
    /// Names the map whose output a reducer could not get.
    Unfetchable(AttemptId),
    Ended {
        id: AttemptId,
        ending: Ending,
        progress: Progress,
        log: String,
    },
}

#[derive(Deserialize, Serialize)]
pub enum Ending {
    Succeeded(Digest),
    Failed(String),
    /// A reducer met damaged map output.
    Interrupted(String),
}

/// Sends what has queued up as one message, which is empty if it only shows that the node is alive.
pub async fn send_reports(mut sender: Sender, mut queue: mpsc::Receiver<Report>) -> Result<Infallible> {
    loop {
        let mut reports = Vec::new();
        tokio::time::timeout(PING_EVERY, queue.recv_many(&mut reports, REPORTS_PER_MESSAGE)).await.ok();
        sender.send(&reports).await?;
    }
}
