//! Datanodes that have just failed this client, so that each block does not wait for them again.

use std::time::{Duration, Instant};

use parking_lot::Mutex;
use wire::NodeId;

/// Long enough for the namenode to notice a dead node by itself.
const MEMORY: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(crate) struct Suspects(Mutex<Vec<(NodeId, Instant)>>);

impl Suspects {
    pub fn add(&self, node: NodeId) {
        let mut suspects = self.0.lock();
        suspects.retain(|(other, _)| *other != node);
        suspects.push((node, Instant::now()));
    }

    pub fn current(&self) -> Vec<NodeId> {
        let mut suspects = self.0.lock();
        suspects.retain(|(_, since)| since.elapsed() < MEMORY);
        suspects.iter().map(|(node, _)| *node).collect()
    }
}

/// How long to wait before the given round of retries, counted from zero.
pub(crate) fn backoff(round: u32) -> Duration {
    Duration::from_millis(100 << round.min(4))
}
