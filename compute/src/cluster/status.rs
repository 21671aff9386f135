//! What the scheduler tells of jobs and their attempts.

use serde::{Deserialize, Serialize};
use wire::{NodeId, Timestamp};

use super::ids::{AttemptId, JobId, as_text};
use crate::runtime::{Counters, JobState};

/// The counters that the cluster adds to every job.
pub mod counter {
    use crate::runtime::CounterId;
    use crate::runtime::counter::JOB;

    pub const LAUNCHED_MAPS: CounterId = (JOB, "Launched map tasks");
    pub const LAUNCHED_REDUCES: CounterId = (JOB, "Launched reduce tasks");
    pub const FAILED_MAPS: CounterId = (JOB, "Failed map tasks");
    pub const FAILED_REDUCES: CounterId = (JOB, "Failed reduce tasks");
    pub const LOCAL_MAPS: CounterId = (JOB, "Data-local map tasks");
    pub const RACK_LOCAL_MAPS: CounterId = (JOB, "Rack-local map tasks");
    pub const REMOTE_MAPS: CounterId = (JOB, "Other local map tasks");
    /// The input of the maps that ran on a node without a copy of it.
    pub const INPUT_BYTES_MOVED: CounterId = (JOB, "Input bytes moved");
    /// The map output that reducers fetched from other nodes.
    pub const SHUFFLE_BYTES_MOVED: CounterId = (JOB, "Shuffle bytes moved");
}

/// A job as anyone may see it in a list.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct JobSummary {
    pub id: JobId,
    pub name: String,
    pub user: String,
    pub state: JobState,
    pub submitted: Timestamp,
    pub finished: Option<Timestamp>,
    pub maps: u32,
    /// How many finished maps ran on a node that held their input.
    pub local_maps: u32,
    pub reduces: u32,
    pub map_progress: PhaseProgress,
    pub reduce_progress: PhaseProgress,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct PhaseProgress {
    /// Tasks that have succeeded.
    pub done: u32,
    /// Attempts under way.
    pub running: u32,
    /// From 0 to 1, counting the running attempts' own progress.
    pub fraction: f32,
}

/// A job as its owner or an admin sees it.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct JobStatus {
    pub summary: JobSummary,
    pub output: String,
    /// Summed over the attempts that count.
    pub counters: Counters,
    /// The task, node, input and error that ended the job, or why a running job cannot go on.
    pub failure: Option<String>,
}

#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum AttemptState {
    Running,
    Succeeded,
    Failed,
    /// Stopped because it was no longer needed.
    Killed,
    /// Its node or its output was lost, or the map output that it had read was replaced.
    Lost,
}

/// How near a map ran to its input.
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Locality {
    Node,
    Rack,
    Remote,
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct AttemptStatus {
    pub id: AttemptId,
    #[serde(with = "as_text")]
    pub node: NodeId,
    pub state: AttemptState,
    /// `None` for a reducer.
    pub locality: Option<Locality>,
    /// Whether it was started to overtake a straggler.
    pub backup: bool,
    pub started: Timestamp,
    pub ended: Option<Timestamp>,
    /// From 0 to 1.
    pub fraction: f32,
    /// A map's split.
    pub input: Option<String>,
    /// The first line of its error if it failed, and otherwise the status that it last set.
    pub message: String,
    /// Whether [`Jobs::log`](super::Jobs::log) has anything for it.
    pub has_log: bool,
}
