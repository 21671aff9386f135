//! What a job is, as stored and sent, and how it ended.

use serde::{Deserialize, Serialize};
use wire::namenode::FileVersion;

use super::{Config, Counters};

/// Everything that a worker needs to build a job's program.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct JobSpec {
    /// The name under which the job is listed.
    pub name: String,
    /// The program's name among the binary's [`Programs`](super::Programs).
    pub program: String,
    /// Each is a comma-separated list of paths and globs.
    pub inputs: Vec<String>,
    /// The directory to create.
    pub output: String,
    /// Zero makes the job map-only.
    pub reducers: u32,
    pub config: Config,
    pub shipped: Vec<Shipped>,
    /// The program's own, such as the cut points that it sampled while planning.
    pub data: Vec<u8>,
}

impl JobSpec {
    /// A job named after its program, with no settings.
    pub fn new(program: &str, inputs: Vec<String>, output: &str) -> Self {
        Self {
            name: program.to_owned(),
            program: program.to_owned(),
            inputs,
            output: output.to_owned(),
            ..Self::default()
        }
    }
}

/// A file, directory or archive that every task finds in its working directory.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct Shipped {
    /// A path on the submitter's machine, or in the job's file system if `in_cluster`.
    pub source: String,
    pub in_cluster: bool,
    /// Its name in the working directory.
    pub link: String,
    /// Whether it is an archive to unpack.
    pub unpack: bool,
}

/// The input of one map: usually a range of a file. Generated input has an empty path and its own unit.
#[derive(Clone, Debug, Default, Deserialize, Eq, PartialEq, Serialize)]
pub struct Split {
    /// Which of [`JobSpec::inputs`] it came from.
    pub input: u32,
    pub path: String,
    /// The [`FileInfo::version`](super::FileInfo::version) that the path had when the job was submitted.
    pub file: Option<FileVersion>,
    pub start: u64,
    pub len: u64,
}

impl Split {
    /// The offset just past the split.
    pub fn end(&self) -> u64 {
        self.start + self.len
    }
}

impl std::fmt::Display for Split {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "{}:{}+{}", self.path, self.start, self.len)
    }
}

/// The cause of an error when a job's input is missing or its output exists. Nothing was created.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Refused(pub String);

/// Where a job is in its life.
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum JobState {
    Running,
    Succeeded,
    Failed,
    Killed,
}

/// How a job ended.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Outcome {
    pub id: String,
    pub state: JobState,
    pub maps: u32,
    /// How many maps ran on a node that held their input.
    pub local_maps: u32,
    pub reduces: u32,
    pub counters: Counters,
    /// For people: the task, node, input and error that ended the job.
    pub failure: Option<String>,
}
