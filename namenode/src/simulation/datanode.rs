//! A datanode that keeps to the protocol, with its replicas in memory.

use std::collections::{BTreeMap, BTreeSet};

use wire::namenode::{
    Block, Heartbeat, Mark, NodeLocation, Order, Receipt, Register, Replica, Report, ReportPage, Usage,
};
use wire::{BlockId, Generation, NodeId, Result};

use super::network::{Network, Party, Reply, Request, TIMEOUT};

/// Small, so that a full report takes several pages.
const PAGE: usize = 6;
const HEARTBEAT_STEPS: u64 = 2;
const CAPACITY: u64 = 100_000;

pub type Datanodes = BTreeMap<NodeId, Datanode>;

#[derive(Clone, Debug, PartialEq)]
pub struct Stored {
    pub generation: Generation,
    pub bytes: Vec<u8>,
    /// It would fail verification, whether or not anyone has noticed.
    pub rotten: bool,
    pub damaged: bool,
    /// The step at which the namenode last had it copied here or verified.
    pub vouched: Option<u64>,
}

impl Stored {
    pub fn holds(&self, block: &Block) -> bool {
        self.generation >= block.generation && self.bytes.len() as u64 >= block.length
    }
}

struct Session {
    id: u64,
    sequence: u64,
    next_page: Option<BlockId>,
}

pub struct Datanode {
    pub location: NodeLocation,
    pub replicas: BTreeMap<BlockId, Stored>,
    pub asleep_until: u64,
    /// Copy orders received, and what becomes of them.
    pub copies_ordered: usize,
    pub ignores_tasks: bool,
    pub fails_tasks: bool,
    mark: Mark,
    changed: BTreeSet<BlockId>,
    pub ended: Vec<(BlockId, bool)>,
    tasks: Vec<Order>,
    session: Option<Session>,
    /// The call that it waits for, and when it was made.
    pending: Option<u64>,
    called_at: u64,
    heard: Option<Result<Reply>>,
}

impl Datanode {
    pub fn new(id: NodeId, host: u64, rack: u64) -> Self {
        let address = format!("host-{host}:1").parse().unwrap();
        Self {
            location: NodeLocation { id, address, rack: format!("rack-{rack}"), web: None },
            replicas: BTreeMap::new(),
            asleep_until: 0,
            copies_ordered: 0,
            ignores_tasks: false,
            fails_tasks: false,
            mark: Mark::default(),
            changed: BTreeSet::new(),
            ended: Vec::new(),
            tasks: Vec::new(),
            session: None,
            pending: None,
            called_at: 0,
            heard: None,
        }
    }

    pub fn is_running(&self, step: u64) -> bool {
        step >= self.asleep_until
    }

    pub fn restart(&mut self) {
        self.mark = Mark { boot: self.mark.boot + 1, changes: 0 };
        (self.session, self.pending, self.heard) = (None, None, None);
        self.tasks.clear();
        self.ended.clear();
    }

    pub fn touch(&mut self, block: BlockId) -> Receipt {
        self.mark.changes += 1;
        self.changed.insert(block);
        Receipt { node: self.location.id, mark: self.mark }
    }

    /// The block's bytes, if they verify.
    pub fn read(&mut self, block: &Block) -> Option<Vec<u8>> {
        let stored = self.replicas.get_mut(&block.id).filter(|stored| stored.holds(block))?;
        if !stored.rotten {
            return Some(stored.bytes[..block.length as usize].to_vec());
        }
        if !std::mem::replace(&mut stored.damaged, true) {
            self.touch(block.id);
        }
        None
    }

    pub fn write(&mut self, block: BlockId, generation: Generation, bytes: Vec<u8>) -> Option<Receipt> {
        self.replicas.get(&block).is_none_or(|stored| stored.generation <= generation).then_some(())?;
        self.replicas.insert(block, Stored { generation, bytes, rotten: false, damaged: false, vouched: None });
        Some(self.touch(block))
    }

    pub fn scrub(&mut self) {
        for id in self.replicas.keys().copied().collect::<Vec<_>>() {
            self.read(&Block { id, generation: Generation(0), length: 0 });
        }
    }

    /// A paused node finds the reply waiting when it wakes, and obeys it then.
    pub fn hear(&mut self, call: u64, reply: &Result<Reply>) {
        if self.pending.take_if(|pending| *pending == call).is_some() {
            self.heard = Some(reply.clone());
        }
    }

    pub fn act(&mut self, network: &mut Network, others: &mut Datanodes) {
        if !self.is_running(network.now) {
            return;
        }
        for task in std::mem::take(&mut self.tasks) {
            if network.falters() { self.tasks.push(task) } else { self.perform(task, others, network.now) }
        }
        match self.heard.take() {
            Some(Ok(Reply::Registered(registration))) => {
                self.session = Some(Session { id: registration.session, sequence: 0, next_page: Some(BlockId(0)) });
            }
            Some(Ok(Reply::Orders(orders))) => orders.into_iter().for_each(|order| self.obey(order)),
            Some(_) => self.session = None,
            None => {}
        }
        if self.pending.take_if(|_| network.now >= self.called_at + TIMEOUT).is_some() {
            self.session = None;
        }
        let is_idle = self.session.as_ref().is_some_and(|session| session.next_page.is_none());
        if self.pending.is_none() && (!is_idle || network.now >= self.called_at + HEARTBEAT_STEPS) {
            let register = Register { node: self.location.clone(), cluster: None };
            let request = self.heartbeat().map_or(Request::Register(register), Request::Heartbeat);
            (self.pending, self.called_at) =
                (Some(network.call(Party::Datanode(self.location.id), request)), network.now);
        }
    }

    fn obey(&mut self, order: Order) {
        match order {
            Order::Delete { block, generation } => {
                self.replicas.retain(|id, stored| *id != block || stored.generation > generation);
                self.touch(block);
            }
            task => {
                self.copies_ordered += usize::from(matches!(task, Order::Copy { .. }));
                self.tasks.extend((!self.ignores_tasks).then_some(task));
            }
        }
    }

    fn perform(&mut self, task: Order, others: &mut Datanodes, step: u64) {
        let id = match task {
            Order::Copy { block, from, .. } if self.read(&block).is_none() => {
                let fetch = |source: &NodeLocation| {
                    others.get_mut(&source.id).filter(|node| node.is_running(step))?.read(&block)
                };
                let Some(bytes) = from.iter().find_map(fetch).filter(|_| !self.fails_tasks) else {
                    return self.ended.push((block.id, false));
                };
                self.replicas.remove(&block.id);
                self.write(block.id, block.generation, bytes);
                block.id
            }
            Order::Copy { block: Block { id, .. }, .. } | Order::Verify(id) | Order::Delete { block: id, .. } => id,
        };
        if let Some(stored) = self.replicas.get_mut(&id) {
            (stored.damaged, stored.vouched) = (stored.rotten, Some(step));
        }
        self.touch(id);
        self.ended.push((id, true));
    }

    pub fn heartbeat(&mut self) -> Option<Heartbeat> {
        let session = self.session.as_mut()?;
        let describe = |(id, stored): (&BlockId, &Stored)| Replica {
            block: Block { id: *id, generation: stored.generation, length: stored.bytes.len() as u64 },
            damaged: stored.damaged,
        };
        let page = session.next_page.map(|first| {
            session.next_page = self.replicas.range(first..).nth(PAGE).map(|(id, _)| *id);
            let range = first..=session.next_page.map_or(BlockId(u64::MAX), |next| BlockId(next.0 - 1));
            ReportPage { replicas: self.replicas.range(range.clone()).map(describe).collect(), range }
        });
        let changed = std::mem::take(&mut self.changed);
        let report = Report {
            mark: self.mark,
            changed: changed.iter().filter_map(|id| self.replicas.get_key_value(id)).map(describe).collect(),
            gone: changed.into_iter().filter(|id| !self.replicas.contains_key(id)).collect(),
            ended_orders: std::mem::take(&mut self.ended),
            page,
        };
        let used = self.replicas.values().map(|stored| stored.bytes.len() as u64).sum();
        let usage = Usage { capacity: CAPACITY, used, available: CAPACITY * 100, failed_directories: 0 };
        session.sequence += 1;
        Some(Heartbeat { node: self.location.id, session: session.id, sequence: session.sequence - 1, usage, report })
    }
}
