//! The typed job API, built on the task runtime as any other kind of job is.

mod builder;
mod emitter;
mod inputs;
mod outputs;
mod partition;
mod program;
mod sample;
mod stages;
#[cfg(test)]
mod tests;
mod values;

pub use builder::{Job, Mapped, Reduced};
pub use emitter::Emitter;
pub use inputs::{ByteLines, InputFormat, KeyValueLines, LineBlocks, Lines, NLines, SequenceInput};
pub use outputs::{OutputFormat, RecordWriter, SequenceOutput, TextOutput};
pub use stages::{Combiner, Mapper, Reducer};
pub use values::Values;
