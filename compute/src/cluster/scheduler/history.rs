//! A job's attempts and their logs, which can be thinned to fit, keeping what explains a failure longest.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::cluster::{AttemptId, AttemptState, AttemptStatus};

#[derive(Clone, Default, Deserialize, Serialize)]
pub struct History {
    pub attempts: Vec<AttemptStatus>,
    pub logs: BTreeMap<AttemptId, String>,
}

/// The higher, the sooner an attempt is left out.
pub fn dullness(state: AttemptState) -> u8 {
    match state {
        AttemptState::Failed => 0,
        AttemptState::Succeeded => 2,
        _ => 1,
    }
}

impl History {
    /// Drops half of the logs or half of the attempts, whichever take more room.
    pub fn thin(&mut self) {
        const ATTEMPT_BYTES: usize = 100;
        let mut ranked: Vec<&AttemptStatus> = self.attempts.iter().collect();
        ranked.sort_by_key(|attempt| (dullness(attempt.state), attempt.started));
        let logs_weigh_more = self.logs.values().map(String::len).sum::<usize>() > ranked.len() * ATTEMPT_BYTES;
        ranked.retain(|attempt| attempt.has_log || !logs_weigh_more);
        let kept: BTreeSet<AttemptId> = ranked[..ranked.len() / 2].iter().map(|attempt| attempt.id).collect();
        self.logs.retain(|id, _| kept.contains(id));
        self.attempts.retain_mut(|attempt| {
            attempt.has_log &= kept.contains(&attempt.id);
            logs_weigh_more || kept.contains(&attempt.id)
        });
    }
}
