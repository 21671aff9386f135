//! The task runtime: what every kind of job shares, whether it runs on a cluster or on local files.
//!
//! A [`JobSpec`] names a [`Program`]. The submitter has the program plan its [`Split`]s; workers build the same
//! program from the same description and run one map or one reduce at a time as a [`Task`]. All of it is synchronous
//! and works on bytes. Writing a job needs none of this: start from [`Job`](crate::Job).

mod config;
mod counters;
#[cfg(test)]
pub(crate) mod fixture;
mod parallel;
mod program;
mod records;
mod spec;
mod storage;
mod task;

pub use config::{Config, setting};
pub use counters::{Counter, CounterId, Counters, counter};
pub(crate) use parallel::run_in_parallel;
pub(crate) use program::check_reducers;
pub(crate) use program::{Bundle, check_maps};
pub use program::{Program, Programs, plan, run_reduce};
pub use records::{Groups, Records, Sink};
pub use spec::{JobSpec, JobState, Outcome, Refused, Shipped, Split};
pub(crate) use storage::input_changed;
pub use storage::{FileInfo, OutputFile, Storage};
pub use task::{Cancelled, Phase, Progress, Reporter, Task};
pub(crate) use task::{MAX_TEXT, output_path};
