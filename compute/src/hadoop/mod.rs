//! Everything that is spelled Hadoop's way: options, old property names, class names, Streaming and Pipes.
//!
//! This module turns those spellings into an ordinary job description and ordinary programs for the task runtime.

mod conf_file;
mod generic;
mod old_names;
mod properties;
mod shipment;

pub use generic::GenericOptions;
