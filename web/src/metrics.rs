//! The figures of one scrape, in Prometheus's text form, and the server's own counters.

use std::sync::atomic::AtomicI64;
use std::time::Duration;

use axum::http::StatusCode;
use prometheus_client::encoding::text;
use prometheus_client::metrics::counter::{ConstCounter, Counter};
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

/// Every name gets the prefix `sengi_`.
pub struct Metrics(Registry);

impl Metrics {
    pub(crate) fn new() -> Self {
        Self(Registry::with_prefix("sengi"))
    }

    pub fn gauge(&mut self, name: &str, help: &str, value: u64) {
        self.0.register(name, help, ConstGauge::new(value as i64));
    }

    /// The name gets the suffix `_total`.
    pub fn counter(&mut self, name: &str, help: &str, value: u64) {
        self.0.register(name, help, ConstCounter::new(value));
    }

    /// A gauge for each state.
    pub(crate) fn by_state<const N: usize>(&mut self, name: &str, help: &str, counts: [(&'static str, usize); N]) {
        let family = Family::<[(&str, &str); 1], Gauge<i64, AtomicI64>>::default();
        for (state, count) in counts {
            family.get_or_create(&[("state", state)]).set(count as i64);
        }
        self.0.register(name, help, family);
    }

    pub(crate) fn encode(&self) -> String {
        let mut out = String::new();
        text::encode(&mut out, &self.0).expect("a string takes any text");
        out
    }
}

/// What this server has done since it started.
pub(crate) struct Traffic {
    replies: Family<[(&'static str, u16); 1], Counter>,
    delays: Histogram,
    pub sent: Counter,
    pub received: Counter,
}

impl Default for Traffic {
    fn default() -> Self {
        let delays = Histogram::new(exponential_buckets(0.00025, 4.0, 10));
        Self { replies: Family::default(), delays, sent: Counter::default(), received: Counter::default() }
    }
}

impl Traffic {
    pub fn count_reply(&self, status: StatusCode, delay: Duration) {
        self.replies.get_or_create(&[("code", status.as_u16())]).inc();
        self.delays.observe(delay.as_secs_f64());
    }

    pub fn measure(&self, Metrics(registry): &mut Metrics) {
        registry.register("http_requests", "Requests answered, by status", self.replies.clone());
        registry.register("http_reply_delay_seconds", "Time until a reply began", self.delays.clone());
        registry.register("http_sent_bytes", "File contents sent over HTTP", self.sent.clone());
        registry.register("http_received_bytes", "File contents received over HTTP", self.received.clone());
    }
}
