//! Carries calls to the namenode and replies back, losing, repeating and reordering them.

use std::collections::BTreeMap;

use wire::namenode::{Heartbeat, Opened, Order, Pipeline, Register, Registration, RenewLeases, RequestId};
use wire::{ClientId, NodeId, Result};

use crate::namespace::Operation;

/// Steps after which a caller gives up on a reply.
pub const TIMEOUT: u64 = 5;
const LONGEST_DELAY: u64 = 12;

#[derive(Clone, Copy)]
pub enum Party {
    Datanode(NodeId),
    Client(ClientId),
}

#[derive(Clone)]
pub enum Request {
    Register(Register),
    Heartbeat(Heartbeat),
    Renew(RenewLeases),
    /// With the bytes that it commits, for the model.
    Change(RequestId, Operation, Vec<u8>),
}

#[derive(Clone, Debug)]
pub enum Reply {
    Registered(Registration),
    Orders(Vec<Order>),
    Opened(Opened),
    Placed(Pipeline),
    Done,
}

/// Messages by the step at which they arrive, then by the order in which they were sent.
type InFlight<T> = BTreeMap<(u64, u64), (Party, u64, T)>;

pub struct Network {
    pub now: u64,
    /// The chance of each of: a loss, a repeat and a delay.
    pub fault_rate: f32,
    random: fastrand::Rng,
    sent: u64,
    requests: InFlight<Request>,
    replies: InFlight<Result<Reply>>,
}

impl Network {
    pub fn new(seed: u64) -> Self {
        let random = fastrand::Rng::with_seed(!seed);
        Self { now: 0, fault_rate: 0.0, random, sent: 0, requests: BTreeMap::new(), replies: BTreeMap::new() }
    }

    pub fn falters(&mut self) -> bool {
        self.random.f32() < self.fault_rate
    }

    fn arrivals(&mut self) -> Vec<(u64, u64)> {
        let copies = 1 + usize::from(self.falters()) - usize::from(self.falters());
        let arrival = |_| {
            self.sent += 1;
            (self.now + if self.falters() { self.random.u64(1..=LONGEST_DELAY) } else { 0 }, self.sent)
        };
        (0..copies).map(arrival).collect()
    }

    /// Returns the number that the reply will carry.
    pub fn call(&mut self, from: Party, request: Request) -> u64 {
        self.sent += 1;
        let call = self.sent;
        for arrival in self.arrivals() {
            self.requests.insert(arrival, (from, call, request.clone()));
        }
        call
    }

    pub fn reply(&mut self, to: Party, call: u64, reply: Result<Reply>) {
        for arrival in self.arrivals() {
            self.replies.insert(arrival, (to, call, reply.clone()));
        }
    }

    /// Requests wait for a namenode that is paused or down, and reach it when it is back.
    pub fn next_request(&mut self, is_listening: bool) -> Option<(Party, u64, Request)> {
        self.requests.first_entry().filter(|next| is_listening && next.key().0 <= self.now).map(|next| next.remove())
    }

    pub fn next_reply(&mut self) -> Option<(Party, u64, Result<Reply>)> {
        self.replies.first_entry().filter(|next| next.key().0 <= self.now).map(|next| next.remove())
    }
}
