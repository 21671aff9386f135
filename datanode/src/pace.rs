//! Holds background work to a rate, however many tasks share it.

use std::num::NonZeroU64;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

/// Work may run this far ahead, so that small pieces do not each wait for a timer.
const SLACK: Duration = Duration::from_millis(20);

pub struct Pace {
    bytes_per_second: f64,
    paid_until: Mutex<Instant>,
}

impl Pace {
    pub fn new(mib_per_second: NonZeroU64) -> Self {
        Self { bytes_per_second: mib_per_second.get() as f64 * f64::from(1 << 20), paid_until: Instant::now().into() }
    }

    pub async fn spend(&self, bytes: u64) {
        let now = Instant::now();
        let until = {
            let mut paid_until = self.paid_until.lock();
            *paid_until = now.max(*paid_until) + Duration::from_secs_f64(bytes as f64 / self.bytes_per_second);
            *paid_until
        };
        if until > now + SLACK {
            tokio::time::sleep_until(until - SLACK).await;
        }
    }
}
