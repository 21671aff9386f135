//! The one counter behind block ids and generations, and the record of which numbers it has issued.
//!
//! Each epoch starts from the clock. A namenode started on old metadata therefore never issues a number
//! again, and can tell blocks that it deleted from blocks that it never knew.

use std::cmp::Ordering;
use std::ops::Range;

use imbl::Vector;
use serde::{Deserialize, Serialize};
use wire::Timestamp;

/// Far more than can be issued in that time, so the clock stays ahead of the counter.
const IDS_PER_MILLISECOND: u64 = 1 << 16;

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
pub struct BlockIds {
    earlier: Vector<Range<u64>>,
    current: Range<u64>,
}

impl BlockIds {
    pub fn issue(&mut self) -> u64 {
        self.current.end += 1;
        self.current.end - 1
    }

    pub fn next(&self) -> u64 {
        self.current.end
    }

    pub fn was_issued(&self, id: u64) -> bool {
        let compare = |range: &Range<u64>| {
            if range.contains(&id) { Ordering::Equal } else { range.start.cmp(&id).then(Ordering::Less) }
        };
        self.current.contains(&id) || self.earlier.binary_search_by(compare).is_ok()
    }

    pub fn adopt_all(&mut self) {
        (self.earlier, self.current) = (Vector::new(), 0..self.current.end);
    }

    pub fn skip_to_time(&mut self, now: Timestamp) {
        self.skip_past(now.0.saturating_mul(IDS_PER_MILLISECOND));
    }

    pub fn skip_past(&mut self, seen: u64) {
        // Leaves room to count on, whatever a broken clock or datanode says.
        let start = seen.min(u64::MAX / 2) + 1;
        if start > self.current.end {
            let issued = std::mem::replace(&mut self.current, start..start);
            self.earlier.extend(Some(issued).filter(|range| !range.is_empty()));
        }
    }
}
