//! The namenode: the namespace, where its blocks are, and their repair.
//!
//! [`Namenode`] is a thin shell of Raft, disk and network around two state machines that do no I/O: the
//! replicated `namespace`, and the `leader`'s view of the datanodes.

mod leader;
mod namespace;
mod paged;
mod raft;
mod server;
mod settings;
#[cfg(test)]
mod simulation;
mod state;
mod store;
pub mod synthetic;
mod transfer;

pub use server::Namenode;
pub use settings::Settings;
pub use store::{BACKUPS, backups_in, format, prepare_to_join, verify_backup};
pub use transfer::fetch_backup;
