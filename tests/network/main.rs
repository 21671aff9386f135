//! Clusters with each host in a network namespace of its own, set up as the deployment guide says.
//!
//! These need root, so plain `cargo test` leaves them out: run `cargo test --test network`.

mod guide;
#[path = "../harness.rs"]
pub mod harness;
mod history;
mod lan;
mod links;
mod partitions;
mod web;
