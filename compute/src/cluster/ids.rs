//! The names of jobs, tasks and attempts, spelled as Hadoop spells them.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::runtime::Phase;

/// Such as `job_1767225600_0001`. Later jobs sort later.
#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub struct JobId {
    /// When the scheduler that accepted the job started, in Unix seconds.
    pub(super) series: u64,
    pub(super) number: u32,
}

#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub struct TaskId {
    pub phase: Phase,
    pub index: u32,
}

/// Such as `attempt_1767225600_0001_m_000002_0`.
#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd)]
pub struct AttemptId {
    pub job: JobId,
    pub task: TaskId,
    /// Counted from zero.
    pub number: u32,
}

#[derive(Debug, thiserror::Error)]
#[error("{text:?} is not an id like {example}; see `sengi job list`")]
pub struct BadId {
    text: String,
    example: &'static str,
}

impl fmt::Display for JobId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "job_{}_{:04}", self.series, self.number)
    }
}

impl fmt::Display for TaskId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} {}", if self.phase == Phase::Map { "map" } else { "reduce" }, self.index)
    }
}

impl fmt::Display for AttemptId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { job: JobId { series, number: job }, task: TaskId { phase, index }, number } = self;
        write!(f, "attempt_{series}_{job:04}_{}_{index:06}_{number}", if *phase == Phase::Map { 'm' } else { 'r' })
    }
}

impl JobId {
    fn from_parts(series: &str, number: &str) -> Option<Self> {
        Some(Self { series: series.parse().ok()?, number: number.parse().ok()? })
    }
}

impl FromStr for JobId {
    type Err = BadId;

    fn from_str(text: &str) -> Result<Self, BadId> {
        let parts = text.strip_prefix("job_").and_then(|rest| rest.split_once('_'));
        let id = parts.and_then(|(series, number)| Self::from_parts(series, number));
        id.ok_or_else(|| BadId { text: text.to_owned(), example: "job_1767225600_0001" })
    }
}

impl FromStr for AttemptId {
    type Err = BadId;

    fn from_str(text: &str) -> Result<Self, BadId> {
        let parse = || match text.splitn(7, '_').collect::<Vec<_>>()[..] {
            ["attempt", series, job, phase @ ("m" | "r"), index, number] => {
                let phase = if phase == "m" { Phase::Map } else { Phase::Reduce };
                let task = TaskId { phase, index: index.parse().ok()? };
                Some(Self { job: JobId::from_parts(series, job)?, task, number: number.parse().ok()? })
            }
            _ => None,
        };
        parse().ok_or_else(|| BadId { text: text.to_owned(), example: "attempt_1767225600_0001_m_000002_0" })
    }
}

/// Ids travel as the text that people see, in JSON and between nodes alike.
pub(super) mod as_text {
    use super::*;

    pub fn serialize<S: Serializer>(id: &impl fmt::Display, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(id)
    }

    pub fn deserialize<'de, T: FromStr<Err: fmt::Display>, D: Deserializer<'de>>(from: D) -> Result<T, D::Error> {
        String::deserialize(from)?.parse().map_err(serde::de::Error::custom)
    }
}

macro_rules! serialize_as_text {
    ($($id:ty),*) => {$(
        impl Serialize for $id {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                as_text::serialize(self, serializer)
            }
        }

        impl<'de> Deserialize<'de> for $id {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                as_text::deserialize(deserializer)
            }
        }
    )*};
}
serialize_as_text!(JobId, AttemptId);
