//! Stores replicas of blocks, serves them, and does what the namenode orders. Start with [`Datanode`].

mod claims;
mod copy;
mod disk;
mod heartbeat;
mod local;
mod node;
mod pace;
mod read;
mod scrub;
mod settings;
mod store;
#[cfg(test)]
mod tests;
mod write;
mod writing;

pub use local::socket_in;
pub use node::{Datanode, Stats};
pub use settings::Settings;
