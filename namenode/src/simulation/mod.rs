//! Drives the real namespace and leader with simulated datanodes, clients and network, all from one seed.
//!
//! Every change is checked against a reference model, and every acknowledged byte against the datanodes.

mod checks;
mod datanode;
mod faults;
mod model;
mod namenode;
mod network;
mod scenarios;
mod writer;

use std::collections::BTreeMap;
use std::time::Duration;

use wire::namenode::User;
use wire::{ClientId, FilePath, NodeId};

use crate::Settings;
use datanode::Datanode;
use namenode::Namenode;
use network::{Network, Party};
use writer::Client;

const STEP: Duration = Duration::from_millis(100);

fn admin() -> User {
    User { name: "admin".to_owned(), admin: true }
}

fn path(text: &str) -> FilePath {
    text.parse().unwrap()
}

fn settings() -> Settings {
    Settings { heartbeat_ms: 200, stale_after_ms: 700, dead_after_ms: 2_000, lease_ms: 1_000, ..Settings::default() }
}

struct World {
    random: fastrand::Rng,
    step: u64,
    network: Network,
    namenode: Namenode,
    datanodes: BTreeMap<NodeId, Datanode>,
    clients: Vec<Client>,
}

impl World {
    /// Datanodes are numbered from 1, and dealt out to the racks in turn.
    fn new(seed: u64, datanodes: u64, racks: u64) -> Self {
        Self {
            random: fastrand::Rng::with_seed(seed),
            step: 0,
            network: Network::new(seed),
            namenode: Namenode::new(seed),
            datanodes: (1..=datanodes).map(|n| (NodeId(n), Datanode::new(NodeId(n), n, n % racks))).collect(),
            clients: Vec::new(),
        }
    }

    fn add_client(&mut self) {
        self.clients.push(Client::new(ClientId(self.random.u64(..)), self.random.u64(..)));
    }

    fn advance(&mut self) {
        self.step += 1;
        self.network.now = self.step;
        self.namenode.tick(self.step);
        for id in self.datanodes.keys().copied().collect::<Vec<_>>() {
            let mut node = self.datanodes.remove(&id).unwrap();
            node.act(&mut self.network, &mut self.datanodes);
            self.datanodes.insert(id, node);
        }
        for client in &mut self.clients {
            client.act(&mut self.network, &mut self.datanodes);
        }
        while let Some((from, call, request)) = self.network.next_request(self.namenode.is_running(self.step)) {
            let reply = self.namenode.answer(request);
            self.network.reply(from, call, reply);
        }
        while let Some((to, call, reply)) = self.network.next_reply() {
            match to {
                Party::Datanode(id) => self.datanodes.get_mut(&id).into_iter().for_each(|node| node.hear(call, &reply)),
                Party::Client(id) => {
                    self.clients
                        .iter_mut()
                        .filter(|client| client.id == id)
                        .for_each(|client| client.hear(call, &reply));
                }
            }
        }
    }

    fn run_for(&mut self, steps: u64) {
        (0..steps).for_each(|_| self.advance());
    }

    /// Panics with the last complaint if there still is one after that long.
    fn run_until(&mut self, steps: u64, mut complaint: impl FnMut(&mut Self) -> Option<String>) {
        let deadline = self.step + steps;
        while let Some(complaint) = complaint(self) {
            assert!(self.step < deadline, "at step {}: {complaint}", self.step);
            self.run_for(5);
            self.check_nothing_is_lost();
        }
    }

    fn settle(&mut self) {
        self.run_until(1_500, Self::unsettled);
    }
}

fn run_seed(seed: u64) {
    let mut world = World::new(seed, 4 + seed % 3, 1 + seed / 3 % 3);
    (0..3).for_each(|_| world.add_client());
    world.network.fault_rate = world.random.f32() * 0.15;
    for _ in 0..50 {
        world.inject_fault();
        world.run_for(4);
        world.check_nothing_is_lost();
    }
    world.stop_faults();
    world.settle();
    world.namenode.check_against_model();
}

/// `SENGI_SEEDS=7..8` replays one seed, and `SENGI_SEEDS=0..100000` is the long run.
#[test]
fn random_faults_lose_nothing_and_leak_nothing() {
    let seeds = std::env::var("SENGI_SEEDS").unwrap_or_else(|_| "0..300".to_owned());
    let (first, end) = seeds.split_once("..").expect("SENGI_SEEDS is FIRST..END");
    let fails = |seed: &u64| std::panic::catch_unwind(|| run_seed(*seed)).is_err();
    let failed = (first.parse::<u64>().unwrap()..end.parse().unwrap()).filter(fails).take(10);
    let replays: Vec<_> = failed.map(|seed| format!("SENGI_SEEDS={seed}..{}", seed + 1)).collect();
    assert!(replays.is_empty(), "replay with {}", replays.join(" or "));
}

#[test]
fn a_seed_replays_exactly() {
    let run = || {
        let mut world = World::new(7, 5, 2);
        world.add_client();
        world.network.fault_rate = 0.1;
        for _ in 0..40 {
            world.inject_fault();
            world.run_for(4);
        }
        (world.namenode.encoded(), world.datanodes.into_values().map(|node| node.replicas).collect::<Vec<_>>())
    };
    assert_eq!(run(), run());
}
