//! The real state machines, in a shell whose log and checkpoint are in memory.

use std::collections::BTreeMap;

use wire::namenode::{Block, List, Locate, LocatedFile, Placement};
use wire::{CapabilityKey, ClientId, ClusterId, FilePath, Result, Timestamp, WriteId};

use super::model::Model;
use super::network::{Reply, Request};
use super::{STEP, admin, settings};
use crate::leader::Leading;
use crate::namespace::{Command, Loader, Namespace, Operation, Outcome, PartKey};
use crate::state::State;

pub type Encoded = Vec<(PartKey, Vec<u8>)>;

pub struct Namenode {
    pub state: State,
    pub model: Model,
    pub asleep_until: u64,
    pub now: Timestamp,
    checkpoint: Encoded,
    log: Vec<(Timestamp, Command)>,
    /// Kept apart from the namespace's own record of retries, which is under test.
    outcomes: BTreeMap<(ClientId, u64), Result<Outcome>>,
    last_tick: u64,
    seed: u64,
}

fn load(encoded: &Encoded) -> State {
    let mut loader = Loader::default();
    encoded.iter().for_each(|(key, bytes)| loader.add(*key, bytes).unwrap());
    State::new(loader.finish())
}

impl Namenode {
    pub fn new(seed: u64) -> Self {
        let now = Timestamp(1_800_000_000_000);
        let state = State::new(Namespace::new(ClusterId(1), CapabilityKey::default(), now));
        let (model, outcomes) = (Model::default(), BTreeMap::new());
        let mut namenode = Self {
            state,
            model,
            asleep_until: 0,
            now,
            checkpoint: Vec::new(),
            log: Vec::new(),
            outcomes,
            last_tick: 0,
            seed,
        };
        namenode.take_checkpoint();
        namenode.take_the_lead();
        namenode
    }

    pub fn encoded(&self) -> Encoded {
        self.state.namespace.image().into_iter().map(|(key, part)| (key, part.encode())).collect()
    }

    pub fn take_checkpoint(&mut self) {
        self.checkpoint = self.encoded();
        self.log.clear();
    }

    /// As a crash and restart, or a failover, would.
    pub fn restart(&mut self) {
        let before = self.encoded();
        self.state = load(&self.checkpoint);
        for (time, command) in &self.log {
            self.state.apply(*time, command.clone()).ok();
        }
        assert!(self.encoded() == before, "replaying the log gave another namespace");
        self.take_the_lead();
    }

    pub fn restore(&mut self, backup: &Encoded, model: Model) {
        (self.state, self.model) = (load(backup), model);
        self.take_checkpoint();
        self.take_the_lead();
    }

    fn take_the_lead(&mut self) {
        self.apply(Command::BeginEpoch).unwrap();
        self.seed = self.seed.wrapping_mul(31).wrapping_add(1);
        self.state.lead(settings(), self.seed);
    }

    pub fn requests_seen(&self) -> u64 {
        self.outcomes.len() as u64
    }

    pub fn is_running(&self, step: u64) -> bool {
        step >= self.asleep_until
    }

    pub fn leading(&mut self) -> Leading<'_> {
        self.state.leading(self.now).unwrap()
    }

    pub fn apply(&mut self, command: Command) -> Result<Outcome> {
        if let Command::ExpireWrite(write) = command {
            self.model.end_write(write);
        }
        self.log.push((self.now, command.clone()));
        self.state.apply(self.now, command)
    }

    pub fn tick(&mut self, step: u64) {
        self.now = self.now + STEP;
        if !self.is_running(step) {
            return;
        }
        let elapsed = STEP * (step - std::mem::replace(&mut self.last_tick, step)) as u32;
        let mut due = self.leading().tick(elapsed);
        due.extend(self.state.namespace.needs_reaping().then_some(Command::Reap));
        due.into_iter().for_each(|command| drop(self.apply(command)));
        while self.leading().repair() {}
    }

    pub fn answer(&mut self, request: Request) -> Result<Reply> {
        match request {
            Request::Register(register) => {
                self.leading().admit("host", &register)?.map(|command| self.apply(command));
                self.leading().register(register.node.id).map(Reply::Registered)
            }
            Request::Heartbeat(heartbeat) => self.leading().heartbeat(heartbeat).map(Reply::Orders),
            Request::Renew(renew) => {
                self.leading().renew(&renew);
                Ok(Reply::Done)
            }
            Request::Change(id, operation, bytes) => {
                for command in self.leading().prepare(&id, &admin(), &operation)? {
                    self.apply(command)?;
                }
                let outcome =
                    self.apply(Command::Request { id, fence: None, user: admin(), operation: operation.clone() });
                self.check_outcome((id.client, id.number), &operation, &bytes, &outcome);
                let Outcome::Writing(writing) = outcome? else { return Ok(Reply::Done) };
                let mut leading = self.leading();
                match operation {
                    Operation::AddBlock(add) => leading.placed(&writing, &[], &add.placement).map(Reply::Placed),
                    Operation::RecoverBlock(again) => {
                        leading.placed(&writing, &again.survivors, &again.placement).map(Reply::Placed)
                    }
                    _ => Ok(Reply::Opened(leading.opened(&writing, &Placement::default()))),
                }
            }
        }
    }

    fn check_outcome(&mut self, id: (ClientId, u64), operation: &Operation, bytes: &[u8], outcome: &Result<Outcome>) {
        let is_settled = self.outcomes.range(id..=(id.0, u64::MAX)).any(|(other, _)| *other != id);
        if is_settled {
            assert!(outcome.is_err(), "{operation:?} was applied after its client had moved on");
        } else if let Some(first) = self.outcomes.get(&id) {
            assert_eq!(outcome, first, "a repeat of {operation:?} had another outcome");
        } else {
            self.outcomes.insert(id, outcome.clone());
            let write = if let Ok(Outcome::Writing(writing)) = outcome { writing.write } else { WriteId(0) };
            // The model knows nothing of nodes.
            if !matches!(outcome, Err(wire::Error::TooFewNodes { .. }))
                && !matches!(operation, Operation::SetService(_))
            {
                let expected = self.model.apply(operation, bytes, write);
                assert_eq!(outcome.is_ok(), expected.is_some(), "{operation:?} gave {outcome:?}");
            }
        }
    }

    fn whole(path: &FilePath) -> Locate {
        Locate { path: path.clone(), file: None, offset: 0, length: u64::MAX, near: None }
    }

    pub fn blocks(&self, path: &FilePath) -> Vec<(u64, Block)> {
        self.state.namespace.blocks_in_range(&admin(), &Self::whole(path)).unwrap().1
    }

    pub fn locate(&mut self, path: &FilePath) -> Result<LocatedFile> {
        self.leading().locate(&admin(), &Self::whole(path))
    }

    pub fn check_against_model(&self) {
        let mut found = BTreeMap::new();
        let mut directories = vec![FilePath::root()];
        while let Some(path) = directories.pop() {
            let listing =
                self.state.namespace.list(&admin(), &List { path: path.clone(), after: String::new() }).unwrap();
            assert_eq!(listing.remaining, 0);
            for entry in listing.entries {
                let child = path.join(&entry.name).unwrap();
                directories.extend(entry.is_directory.then(|| child.clone()));
                found.insert(child, (!entry.is_directory).then_some((entry.length, entry.replication)));
            }
        }
        let describe = |file: &super::model::File| (file.bytes.len() as u64, file.replication);
        let expected: BTreeMap<_, _> =
            self.model.entries.iter().map(|(path, entry)| (path.clone(), entry.as_ref().map(describe))).collect();
        assert_eq!(found, expected);
    }
}
