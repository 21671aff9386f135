//! The long-lived stream between the scheduler and each runner.
//!
//! All that a runner does belongs to its stream: when that ends, both sides drop the node's attempts and map output.

use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use wire::{Address, NodeId, Token, call};

use super::jobs::Code;
use super::shuffle::Pass;
use crate::cluster::plan::{Digest, Offer};
use crate::cluster::{AttemptId, JobId};
use crate::runtime::{Progress, Split};

/// Each side says something at least this often.
pub const PING_EVERY: Duration = Duration::from_millis(500);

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
    pub user: String,
    pub code: Code,
    pub maps: u32,
}

#[derive(Clone, Deserialize, Serialize)]
pub struct Assignment {
    pub id: AttemptId,
    /// A map's input.
    pub split: Option<Split>,
    pub output_dir: String,
}

#[derive(Deserialize, Serialize)]
pub enum Order {
    Ping,
    /// Comes before any other order about its job.
    Host(Arc<Ticket>),
    /// Attempts of one job, to run one after another.
    Launch(JobId, Vec<Assignment>),
    Kill(AttemptId),
    /// Where maps' output is: on the runner's own node if there is no address.
    Announce(JobId, Vec<(AttemptId, Option<Address>)>),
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
