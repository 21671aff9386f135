//! Everything that is spelled Hadoop's way: options, old property names, class names, Streaming and Pipes.
//!
//! This module turns those spellings into an ordinary job description and ordinary programs for the task runtime.
//! Read `command_line` for the first and `job` for the second.

mod aggregate;
mod child;
mod chunks;
mod classes;
mod collector;
mod command_line;
mod conf_file;
#[cfg(test)]
mod fuzz;
mod generic;
mod input;
mod java;
mod job;
mod keys;
mod old_names;
mod pipes;
mod properties;
mod repeats;
mod separator;
mod shipment;
mod stages;
mod stock;
mod streaming;
mod unsupported;
mod warnings;
mod xml;

pub use command_line::Submission;
pub(crate) use generic::FILE_SYSTEM;
pub use generic::GenericOptions;
pub use pipes::write_sdk;

use self::job::Job;
use self::pipes::PipesProgram;
use crate::runtime::Programs;

/// The two ways to run a program that is not in Rust.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Tool {
    Streaming,
    Pipes,
}

impl Tool {
    /// The name of its command and of its program.
    pub fn name(self) -> &'static str {
        match self {
            Self::Streaming => "streaming",
            Self::Pipes => "pipes",
        }
    }
}

/// Adds the programs that run Streaming and Pipes jobs.
pub fn programs(programs: Programs) -> Programs {
    programs
        .with(Tool::Streaming.name(), |spec| Ok(Box::new(Job::new(spec, None)?)))
        .with(Tool::Pipes.name(), |spec| Ok(Box::new(Job::new(spec, Some(PipesProgram::new(&spec.config)?))?)))
}
