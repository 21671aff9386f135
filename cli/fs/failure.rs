//! The ways in which a command stops, and the exit status of each.

use std::process::ExitCode;

use super::complain;

pub type Outcome<T = ()> = Result<T, Failure>;

#[derive(Debug)]
pub enum Failure {
    /// The command line is wrong.
    Usage(String),
    /// One operand failed. The others can go on.
    Failed(String),
    /// Every other operand would fail in the same way.
    Fatal(String),
    /// Nobody is reading the output any more, as after `| head`.
    ClosedPipe,
    /// The signal with this number arrived.
    Interrupted(u8),
}

macro_rules! usage {
    ($($message:tt)*) => { $crate::fs::failure::Failure::Usage(format!($($message)*)) };
}
macro_rules! failed {
    ($($message:tt)*) => { $crate::fs::failure::Failure::Failed(format!($($message)*)) };
}
pub(super) use {failed, usage};

impl From<wire::Error> for Failure {
    fn from(error: wire::Error) -> Self {
        use wire::Error::*;
        match error {
            NoNamenode { .. } | NotLeader(_) | NotReady(_) | Unauthenticated(_) | TooFewNodes { .. } => {
                Self::Fatal(error.to_string())
            }
            _ => Self::Failed(error.to_string()),
        }
    }
}

impl From<std::io::Error> for Failure {
    fn from(error: std::io::Error) -> Self {
        wire::Error::from(error).into()
    }
}

impl Failure {
    /// Says what went wrong, under the command's name.
    pub fn report(self, command: &str) -> ExitCode {
        let (message, status) = match self {
            Self::Usage(message) => (message, 255),
            Self::Failed(message) | Self::Fatal(message) => (message, 1),
            Self::Interrupted(signal) => crate::interrupt::die_of(signal),
            Self::ClosedPipe => return ExitCode::SUCCESS,
        };
        complain(command, &message);
        ExitCode::from(status)
    }
}
