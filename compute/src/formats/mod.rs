//! Files as records and records as files, on the level of bytes.
//!
//! However an input is cut into splits, each record is read by exactly one. Damaged or truncated input is an error,
//! never an early end. Readers and writers keep the task's progress and its standard counters.

mod bzip2_blocks;
mod codec;
mod delimiter;
mod input;
mod java_float;
mod lines;
mod not_text;
mod output;
mod print;
pub mod sequence;
mod splits;
#[cfg(test)]
mod tests;
pub(crate) mod typed_bytes;
mod writable;

pub use codec::Codec;
pub(crate) use input::max_record;
pub use input::{Input, RecordReader, open_split};
pub(crate) use java_float::show_float;
pub use lines::{TextBlock, read_text};
pub use output::{Output, PartFile, PartWriter};
pub use print::print_as_text;
pub use splits::{file_splits, input_files};
pub use writable::{Writable, read_vint, write_vint};
