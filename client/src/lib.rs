//! Reads and writes files in a sengi cluster. Start with [`Client`].

mod client;
mod files;
pub mod glob;
mod local;
mod location;
pub mod pattern;
mod read;
mod records;
mod requests;
mod settings;
mod suspects;
mod trash;
mod tree;
mod users;
mod write;

pub use client::Client;
pub use local::local_error;
pub use location::Location;
pub use read::{BlockingReader, FileReader};
pub use settings::{Settings, parse_block_size, parse_replication};
pub use trash::Trash;
pub use tree::{Entries, Entry, Tree};
pub use write::{CreateOptions, FileWriter};
