//! Everything that is spelled Hadoop's way: options, property and class names, Streaming and Pipes.
//!
//! The rest of the crate knows none of these spellings. This module turns them into an ordinary job
//! description and ordinary programs for the task runtime.

/// Builds an [`Invalid`] from a format string.
macro_rules! invalid {
    ($($message:tt)*) => { $crate::hadoop::Invalid(format!($($message)*)) };
}

mod conf_file;
mod generic;
mod old_names;
mod properties;
mod shipment;

pub use generic::GenericOptions;
pub use properties::Properties;
pub use shipment::{Shipment, Source};

/// An option, property or record that breaks Hadoop's rules. The text names the cause and the next step.
#[derive(Debug, Eq, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct Invalid(String);
