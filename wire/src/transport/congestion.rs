//! How much may be in flight on a path.
//!
//! Plain Cubic takes every lost datagram for congestion, so a link that drops 1% at random slows it to a crawl. This
//! is Cubic with an allowance for such loss. Congestion soon overdraws the allowance, and then counts as usual.

use std::any::Any;
use std::sync::Arc;
use std::time::Instant;

use quinn::congestion::{Controller, ControllerFactory, CubicConfig};
use quinn_proto::RttEstimator;

/// One byte in this many may be lost without slowing down.
const TOLERATED_LOSS: u64 = 32;

/// The most allowance that can be saved up. Loss comes in runs, since datagrams travel in batches.
const MAX_ALLOWANCE: u64 = 256 << 10;

/// The bounds of the window, in bytes.
#[derive(Clone, Copy)]
pub(super) struct Window {
    pub initial: u64,
    pub max: u64,
}

impl ControllerFactory for Window {
    fn build(self: Arc<Self>, now: Instant, mtu: u16) -> Box<dyn Controller> {
        let mut cubic = CubicConfig::default();
        cubic.initial_window(self.initial);
        Box::new(Tolerant { cubic: Arc::new(cubic).build(now, mtu), max: self.max, allowance: MAX_ALLOWANCE })
    }
}

struct Tolerant {
    cubic: Box<dyn Controller>,
    max: u64,
    allowance: u64,
}

impl Controller for Tolerant {
    fn on_ack(&mut self, now: Instant, sent: Instant, bytes: u64, app_limited: bool, rtt: &RttEstimator) {
        self.allowance = MAX_ALLOWANCE.min(self.allowance + bytes / TOLERATED_LOSS);
        // Growth past the bound would only delay the response to congestion.
        if self.cubic.window() < self.max {
            self.cubic.on_ack(now, sent, bytes, app_limited, rtt);
        }
    }

    fn on_congestion_event(&mut self, now: Instant, sent: Instant, is_persistent: bool, lost_bytes: u64) {
        // An event with nothing lost is a router's explicit notice of congestion.
        if is_persistent || lost_bytes == 0 || lost_bytes > self.allowance {
            self.cubic.on_congestion_event(now, sent, is_persistent, lost_bytes);
        }
        self.allowance = self.allowance.saturating_sub(lost_bytes);
    }

    fn on_mtu_update(&mut self, mtu: u16) {
        self.cubic.on_mtu_update(mtu);
    }

    fn window(&self) -> u64 {
        self.cubic.window().min(self.max)
    }

    fn initial_window(&self) -> u64 {
        self.cubic.initial_window()
    }

    fn clone_box(&self) -> Box<dyn Controller> {
        Box::new(Self { cubic: self.cubic.clone_box(), ..*self })
    }

    fn into_any(self: Box<Self>) -> Box<dyn Any> {
        self
    }
}
