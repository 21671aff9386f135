//! Runs jobs on a cluster.
//!
//! A submitter sends a planned job to the [`Scheduler`], which lives beside the leading namenode. The scheduler pushes
//! attempts to the [`Runner`] in each datanode, which runs them in confined worker processes. Reducers fetch map output
//! from the runners, and one rename publishes the job's output. [`Jobs`] looks at jobs and kills them.

mod feigned;
mod ids;
mod plan;
mod process;
mod protocol;
mod runner;
mod scheduler;
mod settings;
mod status;
mod storage;
mod submit;
mod worker;

pub use feigned::feign_runner;
pub use ids::{AttemptId, BadId, JobId, TaskId};
pub use runner::{Host, Runner, RunnerSettings};
pub use scheduler::Scheduler;
pub(crate) use settings::setting;
pub use status::{AttemptState, AttemptStatus, JobStatus, JobSummary, Locality, PhaseProgress, counter};
pub use submit::Jobs;
pub(crate) use submit::{run, storage};
pub use worker::serve_if_worker;
