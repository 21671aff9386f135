//! Deals out the faults, in rounds.
//!
//! A round takes down at most two of the five datanodes and one of the three namenodes, and no block is damaged
//! twice. The next round starts as soon as the nodes are back, without waiting for repair.

use std::collections::HashSet;
use std::time::Duration;

use fastrand::Rng;
use wire::BlockId;

use super::Run;
use crate::faults::disk;
use crate::harness::{Node, Status};

/// Enough bytes of a block to find it on disk by.
const NEEDLE: usize = 48;

struct Nemesis<'a> {
    run: &'a Run,
    rng: Rng,
    dealt: u64,
    paused: Vec<Node>,
    damaged: HashSet<BlockId>,
}

pub fn strike(run: &Run, faults: u64, rng: Rng) {
    let mut nemesis = Nemesis { run, rng, dealt: 0, paused: Vec::new(), damaged: HashSet::new() };
    while nemesis.dealt < faults && !run.is_over() {
        nemesis.round();
    }
}

impl Nemesis<'_> {
    fn round(&mut self) {
        let mut status = self.run.rig.status();
        for node in status.namenodes.iter().chain(&status.datanodes) {
            assert!(node.pid.is_some(), "{} died by itself", node.dir.display());
        }
        if self.rng.bool() {
            self.damage(&status);
        }
        self.rng.shuffle(&mut status.datanodes);
        self.rng.shuffle(&mut status.namenodes);
        let mut victims: Vec<_> =
            status.datanodes[..self.rng.usize(1..=2)].iter().map(|node| ("datanode", node)).collect();
        match self.rng.u8(..4) {
            0 => victims.extend(status.namenodes.iter().find(|node| node.leader).map(|node| ("leader", node))),
            1 => victims.push(("namenode", &status.namenodes[0])),
            _ => {}
        }
        self.rng.shuffle(&mut victims);
        for (role, node) in victims {
            self.take_down(role, node);
            self.linger(100);
        }
        // One round in six outlasts the timer after which a node counts as dead.
        let longest = if self.rng.u8(..6) == 0 { 3000 } else { 300 };
        self.linger(longest);
        self.paused.drain(..).for_each(|node| node.resume());
        self.run.rig.restart();
        self.linger(300);
    }

    fn take_down(&mut self, role: &str, node: &Node) {
        if self.rng.u8(..3) == 0 {
            node.pause();
            self.paused.push(node.clone());
            self.record(&format!("pause a {role}"), node);
        } else {
            node.kill();
            self.record(&format!("kill a {role}"), node);
        }
    }

    /// Does nothing if the block that it draws is short of replicas, or changes meanwhile.
    fn damage(&mut self, status: &Status) -> Option<()> {
        let (promise, rig) = (self.run.ledger.any(&mut self.rng)?, &self.run.rig);
        let start = self.rng.usize(..=promise.bytes.len().checked_sub(NEEDLE)?);
        let located = rig.wait(rig.client.locate(&promise.file, start as u64, 1)).ok()?.blocks.into_iter().next()?;
        let block = located.block.id;
        (located.nodes.len() >= 3 && self.run.ledger.stands(&promise) && self.damaged.insert(block)).then_some(())?;
        let address = self.rng.choice(&located.nodes)?.address.to_string();
        let node = status.datanodes.iter().find(|node| node.address == address)?;
        let own_file = self.rng.choice(disk::own_files(node, block));
        let fault = match (own_file, self.rng.u8(..3)) {
            (Some(file), 0) => std::fs::remove_file(file).ok().map(|()| "remove a replica's file"),
            (Some(file), 1) => std::fs::write(file, "").ok().map(|()| "empty a replica's file"),
            _ => disk::flip_bit(node, block, &promise.bytes[start..][..NEEDLE]).then_some("flip a bit"),
        }?;
        eprintln!("damaging {block} of {}", promise.file);
        self.record(fault, node);
        Some(())
    }

    fn record(&mut self, fault: &str, node: &Node) {
        self.dealt += 1;
        eprintln!("{} fault {}: {fault}: {}", wire::Timestamp::now().0, self.dealt, node.dir.display());
        self.run.count(&format!("fault: {fault}"));
    }

    fn linger(&mut self, longest_ms: u64) {
        std::thread::sleep(Duration::from_millis(self.rng.u64(..longest_ms)));
    }
}
