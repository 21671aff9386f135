//! The processes that run tasks, and the walls around them.
//!
//! A datanode starts a keeper, and the keeper starts a confined worker. All that a task starts stays a descendant of
//! both, so the worker can end it after each attempt, and the keeper when the worker or the datanode is gone.

mod family;
pub(super) mod keeper;
mod private_tmp;
mod sandbox;

pub(super) use family::{adopt_orphans, end_descendants};
pub(super) use sandbox::Sandbox;

/// The first argument that makes a binary a keeper, or a worker.
pub(super) const KEEPER_FLAG: &str = "--sengi-keeper";
pub(super) const WORKER_FLAG: &str = "--sengi-worker";
/// The running binary, even if its file has since been replaced.
pub(super) const THIS_BINARY: &str = "/proc/self/exe";
