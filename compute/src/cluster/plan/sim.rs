//! A model cluster that obeys the planner, with time and faults drawn from a seed.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use wire::NodeId;

use super::{Action, Cause, Demand, Event, Job, MapDemand, Offer, Planner, Time};
use crate::cluster::{AttemptId, JobId};
use crate::runtime::Phase;

const STEP: Duration = Duration::from_millis(20);

struct Running {
    id: AttemptId,
    left: Duration,
    /// For a reducer: the version of each map's output that it has fetched.
    read: BTreeMap<u32, u8>,
}

#[derive(Default)]
struct SimNode {
    slots: Vec<VecDeque<Running>>,
    outputs: BTreeMap<AttemptId, u8>,
    announced: BTreeMap<(JobId, u32), (AttemptId, NodeId)>,
    paused: bool,
    /// The planner has dropped it, which it finds out when it wakes.
    dropped: bool,
}

pub struct Sim {
    pub planner: Planner,
    pub now: Time,
    pub random: fastrand::Rng,
    pub offer: Offer,
    /// How long an attempt takes on a node.
    pub duration: fn(&mut fastrand::Rng, AttemptId, NodeId) -> Duration,
    pub fails: fn(&mut fastrand::Rng, AttemptId, NodeId) -> bool,
    /// Whether each run of a map writes something else.
    pub random_maps: bool,
    pub ended: BTreeMap<JobId, Result<Time, Cause>>,
    pub launches: usize,
    nodes: BTreeMap<NodeId, SimNode>,
    /// Announcements arrive a step after the launches that they follow.
    in_transit: Vec<Action>,
    reads: BTreeMap<AttemptId, BTreeMap<u32, u8>>,
    jobs: u32,
    seed: u64,
}

pub fn offer(slots: u32) -> Offer {
    Offer { rack: String::new(), cores: slots.div_ceil(2), slots, memory: 16 << 30, unconfined: None }
}

pub fn rack(node: NodeId) -> String {
    format!("rack{}", node.0 % 2)
}

impl Sim {
    pub fn new(seed: u64, nodes: u64, offer: Offer) -> Self {
        let mut sim = Self {
            planner: Planner::default(),
            now: Time::ZERO,
            random: fastrand::Rng::with_seed(seed),
            offer,
            duration: |random, _, _| Duration::from_millis(random.u64(200..400)),
            fails: |_, _, _| false,
            random_maps: false,
            ended: BTreeMap::new(),
            launches: 0,
            nodes: BTreeMap::new(),
            in_transit: Vec::new(),
            reads: BTreeMap::new(),
            jobs: 0,
            seed,
        };
        (0..nodes).for_each(|node| sim.start(NodeId(node)));
        sim
    }

    /// A job whose splits each lie on three nodes.
    pub fn demand(&mut self, maps: usize, reducers: u32) -> Demand {
        let nodes = self.nodes.len() as u64;
        let mut split = || {
            let mut holders = std::collections::BTreeSet::new();
            while holders.len() < 3.min(nodes as usize) {
                holders.insert(NodeId(self.random.u64(..nodes)));
            }
            MapDemand { is_small: true, hosts: holders.into_iter().map(|node| (node, rack(node).into())).collect() }
        };
        let maps = (0..maps).map(|_| split()).collect();
        let (max_failures, backups) = ([4, 4], [true, true]);
        Demand {
            maps,
            reducers,
            memory: 1 << 30,
            admin: false,
            locality: true,
            slow_start: 0.05,
            max_failures,
            backups,
        }
    }

    pub fn submit(&mut self, demand: Demand) -> JobId {
        self.jobs += 1;
        let id = JobId { series: 1, number: self.jobs };
        self.planner.observe(self.now, Event::Submitted(Box::new(Job::new(id, demand))));
        id
    }

    /// Starts a node, or restarts it with nothing.
    pub fn start(&mut self, node: NodeId) {
        self.nodes.insert(node, SimNode::default());
        self.in_transit.retain(|action| !matches!(action, Action::Announce(to, ..) if *to == node));
        self.planner.observe(self.now, Event::Joined(node, Offer { rack: rack(node), ..self.offer.clone() }));
    }

    pub fn pause(&mut self, node: NodeId, paused: bool) {
        let state = self.nodes.get_mut(&node).unwrap();
        state.paused = paused;
        if !paused && state.dropped {
            self.start(node);
        }
    }

    pub fn wipe_outputs(&mut self, node: NodeId) {
        self.nodes.get_mut(&node).unwrap().outputs.clear();
    }

    /// Reports a node's outputs as out of reach, although they can still be read.
    pub fn doubt_outputs(&mut self, node: NodeId) {
        self.nodes[&node].outputs.keys().for_each(|&map| self.planner.observe(self.now, Event::Unfetchable(map)));
    }

    pub fn run_until(&mut self, done: impl Fn(&Self) -> bool) {
        let deadline = self.now + Duration::from_secs(600);
        while !done(self) {
            assert!(self.now < deadline, "no progress with seed {}", self.seed);
            self.step();
        }
    }

    pub fn finish(&mut self, job: JobId) -> Result<Time, Cause> {
        self.run_until(|sim| sim.ended.contains_key(&job));
        self.ended[&job].clone()
    }

    pub fn is_idle(&self) -> bool {
        let mut awake = self.nodes.values().filter(|node| !node.dropped);
        awake.all(|node| node.slots.is_empty() && node.outputs.is_empty())
            && self.planner.nodes.values().all(|node| node.slots_used == 0)
    }

    /// Moves the clock once, and returns how long the planner really took.
    pub fn step(&mut self) -> Duration {
        self.now += STEP;
        let awake: Vec<NodeId> = self.nodes.iter().filter(|(_, node)| !node.paused).map(|(&id, _)| id).collect();
        let events: Vec<Event> = awake.into_iter().flat_map(|node| self.work(node)).collect();
        let began = std::time::Instant::now();
        events.into_iter().for_each(|event| self.planner.observe(self.now, event));
        let actions = self.planner.plan(self.now);
        let took = began.elapsed();
        let (late, prompt): (Vec<_>, Vec<_>) =
            actions.into_iter().partition(|action| matches!(action, Action::Announce(..)));
        std::mem::replace(&mut self.in_transit, late).into_iter().chain(prompt).for_each(|action| self.obey(action));
        for node in self.nodes.values() {
            assert!(node.slots.len() <= self.offer.slots as usize, "a node runs more than it offered");
        }
        took
    }

    fn work(&mut self, node: NodeId) -> Vec<Event> {
        let mut events = vec![Event::Heard(node)];
        let mut slots = std::mem::take(&mut self.nodes.get_mut(&node).unwrap().slots);
        for slot in &mut slots {
            let running = &mut slot[0];
            if running.id.task.phase == Phase::Reduce && !self.fetch(node, running, &mut events) {
                continue;
            }
            running.left = running.left.saturating_sub(STEP);
            if running.left.is_zero() {
                events.push(self.complete(node, slot.pop_front().unwrap()));
            }
        }
        slots.retain(|slot| !slot.is_empty());
        self.nodes.get_mut(&node).unwrap().slots = slots;
        events
    }

    /// Fetches what it can, and says whether the reducer has everything.
    fn fetch(&self, node: NodeId, reducer: &mut Running, events: &mut Vec<Event>) -> bool {
        let job = reducer.id.job;
        let maps = self.planner.jobs[&job].demand.maps.len();
        if reducer.read.len() == maps {
            return true;
        }
        for (&(_, index), &(map, holder)) in self.nodes[&node].announced.range((job, 0)..=(job, u32::MAX)) {
            let holder = &self.nodes[&holder];
            if !reducer.read.contains_key(&index) && !holder.paused {
                match holder.outputs.get(&map) {
                    Some(&version) => drop(reducer.read.insert(index, version)),
                    None => events.push(Event::Unfetchable(map)),
                }
            }
        }
        events.extend((reducer.read.len() == maps).then_some(Event::Shuffled(reducer.id)));
        false
    }

    fn complete(&mut self, node: NodeId, running: Running) -> Event {
        if (self.fails)(&mut self.random, running.id, node) {
            return Event::Failed(running.id);
        }
        let version = if self.random_maps { self.random.u8(..) } else { 0 };
        if running.id.task.phase == Phase::Map {
            self.nodes.get_mut(&node).unwrap().outputs.insert(running.id, version);
        }
        self.reads.insert(running.id, running.read);
        Event::Succeeded(running.id, [version; 32])
    }

    fn obey(&mut self, action: Action) {
        match action {
            Action::Launch(node, attempts) => {
                self.launches += 1;
                let mut begin =
                    |id| Running { id, left: (self.duration)(&mut self.random, id, node), read: BTreeMap::new() };
                let slot = attempts.into_iter().map(&mut begin).collect();
                self.nodes.get_mut(&node).unwrap().slots.push(slot);
            }
            Action::Kill(node, id) => self.stop(node, |other| other == id),
            Action::Announce(node, job, outputs) => {
                let entries = outputs.into_iter().map(|output| ((job, output.0.task.index), output));
                self.nodes.get_mut(&node).unwrap().announced.extend(entries);
            }
            Action::Retract(node, job) => self.nodes.get_mut(&node).unwrap().announced.retain(|key, _| key.0 != job),
            Action::Release(node, job) => {
                self.stop(node, |id| id.job == job);
                self.nodes.get_mut(&node).unwrap().outputs.retain(|id, _| id.job != job);
            }
            Action::Disconnect(node) => self.nodes.get_mut(&node).unwrap().dropped = true,
            Action::Complete(job) => {
                self.check_exact(job);
                assert!(self.ended.insert(job, Ok(self.now)).is_none(), "a job ended twice");
            }
            Action::Abandon(job, cause) => assert!(self.ended.insert(job, Err(cause)).is_none(), "a job ended twice"),
        }
    }

    fn stop(&mut self, node: NodeId, doomed: impl Fn(AttemptId) -> bool) {
        let slots = &mut self.nodes.get_mut(&node).unwrap().slots;
        slots.iter_mut().for_each(|slot| slot.retain(|running| !doomed(running.id)));
        slots.retain(|slot| !slot.is_empty());
    }

    /// Every task has one winner, which really finished, and all reducers read the same outputs.
    fn check_exact(&self, job: JobId) {
        let job = &self.planner.jobs[&job];
        assert_eq!(job.winners().count(), job.demand.maps.len() + job.demand.reducers as usize);
        assert!(job.winners().all(|id| self.reads.contains_key(&id)));
        let reads: Vec<_> =
            job.winners().filter(|id| id.task.phase == Phase::Reduce).map(|id| &self.reads[&id]).collect();
        assert!(
            reads.iter().all(|read| read.len() == job.demand.maps.len() && *read == reads[0]),
            "seed {}: mixed map outputs",
            self.seed
        );
    }
}
