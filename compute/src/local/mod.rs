//! Runs a job on this machine's files, with a thread for each task and no cluster.
//!
//! The output appears whole or not at all, as on a cluster. There is nowhere else to try, so nothing is retried.

mod runner;
mod storage;

pub use runner::{Interrupt, run};
pub use storage::LocalStorage;
