//! Storage under faults, with real processes: nodes and writers are killed and paused, and disks are damaged.

pub mod disk;
mod healing;
pub mod rig;
mod transfers;
mod writers;
