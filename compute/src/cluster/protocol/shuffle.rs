//! What reducers ask of the runners that keep map output.
//!
//! Each request is small enough to be received whole, so a reducer that reads slowly holds up no connection.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use wire::call;

use crate::cluster::{AttemptId, JobId};

/// The most maps in one [`ListSegments`].
pub const MAX_LISTED: usize = 512;
/// The most bytes that one request may ask for.
pub const MAX_READ: u64 = 8 << 20;

/// The capability to read one job's map output. Only the job's runners and workers are told it.
#[derive(Clone, Copy, Deserialize, Serialize)]
pub struct Pass {
    pub job: JobId,
    secret: [u8; 32],
}

impl Pass {
    pub fn issue(job: JobId) -> Self {
        Self { job, secret: wire::random_bytes() }
    }

    pub fn matches(&self, other: &Self) -> bool {
        // `Hash` compares in constant time.
        blake3::Hash::from(self.secret) == other.secret
    }
}

/// A stream. For each map the runner sends an `Option<Vec<Segment>>`, which is `None` if the output is gone. If the
/// segments hold at most `inline` bytes in all, those follow.
#[derive(Deserialize, Serialize)]
pub struct ListSegments {
    pub pass: Pass,
    pub maps: Vec<AttemptId>,
    pub partition: u32,
    pub inline: u64,
}
call!("shuffle.list": ListSegments => ());

/// A stream of the bytes in a range of a map's output file.
#[derive(Deserialize, Serialize)]
pub struct ReadOutput {
    pub pass: Pass,
    pub map: AttemptId,
    pub range: Range<u64>,
}
call!("shuffle.read": ReadOutput => ());

/// Whether a partition's segments are small enough to come with their list.
pub fn come_inline(segments: &[crate::sort::Segment], inline: u64) -> bool {
    segments.iter().fold(0, |total: u64, segment| total.saturating_add(segment.len)) <= inline
}
