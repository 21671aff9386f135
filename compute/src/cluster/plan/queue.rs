//! The tasks of one phase that wait to run, indexed by where their input is.

use std::collections::{BTreeMap, BTreeSet};

use wire::NodeId;

use super::MapDemand;

/// How many of a node's local tasks are compared when choosing its next one.
const LOOKAHEAD: usize = 16;

#[derive(Default)]
pub(super) struct Queue {
    all: BTreeSet<u32>,
    by_node: BTreeMap<NodeId, BTreeSet<u32>>,
    by_rack: BTreeMap<String, BTreeSet<u32>>,
    /// Tasks that gain nothing by waiting for a particular node.
    footloose: BTreeSet<u32>,
}

impl Queue {
    pub fn len(&self) -> usize {
        self.all.len()
    }

    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    /// Adds a task that prefers the nodes of `input`, or any node if it has none.
    pub fn insert(&mut self, task: u32, input: Option<&MapDemand>) {
        self.all.insert(task);
        let hosts = input.map_or(&[][..], |input| &input.hosts);
        if hosts.is_empty() {
            self.footloose.insert(task);
        }
        for (node, rack) in hosts {
            self.by_node.entry(*node).or_default().insert(task);
            match self.by_rack.get_mut(&**rack) {
                Some(tasks) => drop(tasks.insert(task)),
                None => drop(self.by_rack.insert(rack.to_string(), BTreeSet::from([task]))),
            }
        }
    }

    pub fn remove(&mut self, task: u32, input: Option<&MapDemand>) {
        self.all.remove(&task);
        self.footloose.remove(&task);
        for (node, rack) in input.iter().flat_map(|input| &input.hosts) {
            self.by_node.get_mut(node).map(|tasks| tasks.remove(&task));
            self.by_rack.get_mut(&**rack).map(|tasks| tasks.remove(&task));
        }
    }

    /// A task whose input is on `node`, chosen so that its other holders are left with the most local work.
    /// Queues then run dry together, and few nodes end a job with only remote tasks to take.
    pub fn on_node(&self, node: NodeId, inputs: &[MapDemand]) -> Option<u32> {
        let backlog = |holder: &NodeId| self.by_node.get(holder).map_or(0, BTreeSet::len);
        let poorest_other = |task: u32| {
            let others = inputs[task as usize].hosts.iter().map(|(holder, _)| holder).filter(|holder| **holder != node);
            others.map(backlog).min().unwrap_or(usize::MAX)
        };
        let candidates = self.by_node.get(&node)?.iter().take(LOOKAHEAD).copied();
        candidates.min_by_key(|&task| std::cmp::Reverse(poorest_other(task)))
    }

    pub fn on_rack(&self, rack: &str) -> impl Iterator<Item = u32> {
        self.by_rack.get(rack).into_iter().flatten().copied()
    }

    pub fn footloose(&self) -> impl Iterator<Item = u32> {
        self.footloose.iter().copied()
    }

    pub fn all(&self) -> impl Iterator<Item = u32> {
        self.all.iter().copied()
    }
}
