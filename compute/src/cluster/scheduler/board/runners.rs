//! Feeds runners' reports to the planner, and turns its actions into their orders.

use std::collections::BTreeSet;

use tokio::sync::mpsc;
use wire::NodeId;

use super::{Board, Verdict};
use crate::cluster::plan::{self, Action, Cause, Event};
use crate::cluster::protocol::runners::{Assignment, Attach, Ending, Order, Output, Report};
use crate::cluster::scheduler::ledger::Ledger;
use crate::cluster::scheduler::workspace;
use crate::cluster::{AttemptId, AttemptState, JobId};

const ADDRESSES_PER_MESSAGE: usize = 2_000;
/// How much of a failed attempt's log its job's failure quotes.
const QUOTED_LINES: usize = 20;

pub(super) struct Link {
    /// Its place in `addresses`, and how many of those it has been told.
    address: usize,
    introduced: usize,
    orders: mpsc::UnboundedSender<Order>,
    hosted: BTreeSet<JobId>,
}

impl Board {
    /// Replaces any earlier stream from the node. The new one lasts until its orders end.
    pub fn attach(&mut self, Attach { node, address, offer }: Attach, orders: mpsc::UnboundedSender<Order>) {
        // What the planner has decided about the earlier stream must not reach this one.
        self.detach(node);
        if self.planner.has_decided() {
            self.step();
        }
        let address = self.addresses.iter().position(|known| *known == address).unwrap_or_else(|| {
            self.addresses.push(address);
            self.addresses.len() - 1
        });
        self.links.insert(node, Link { address, introduced: 0, orders, hosted: BTreeSet::new() });
        self.observe(Event::Joined(node, offer));
    }

    pub fn detach(&mut self, node: NodeId) {
        self.links.remove(&node);
        self.observe(Event::Left(node));
    }

    pub fn hear(&mut self, node: NodeId, reports: Vec<Report>) {
        self.observe(Event::Heard(node));
        reports.into_iter().for_each(|report| self.report(node, report));
    }

    fn report(&mut self, node: NodeId, report: Report) {
        let event = match report {
            Report::Shuffled(id) => self.running_on(node, id).map(|_| Event::Shuffled(id)),
            Report::Unfetchable(map) => Some(Event::Unfetchable(map)),
            Report::Progress(id, progress, log) => {
                if let Some((_, ledger)) = self.running_on(node, id) {
                    ledger.progressed(id, progress, log);
                }
                None
            }
            Report::Ended { id, ending, progress, log } => self.running_on(node, id).map(|(attempt, ledger)| {
                match ledger.ended(id, attempt.locality, ending, progress, log) {
                    Ending::Succeeded(digest) => Event::Succeeded(id, digest),
                    Ending::Failed(_) => Event::Failed(id),
                    Ending::Interrupted(_) => Event::Interrupted(id),
                }
            }),
        };
        event.into_iter().for_each(|event| self.observe(event));
    }

    fn running_on(&mut self, node: NodeId, id: AttemptId) -> Option<(&plan::Attempt, &mut Ledger)> {
        let attempt = self.planner.job(id.job)?.attempt(id)?;
        let ledger = &mut self.jobs.get_mut(&id.job)?.run.as_mut()?.1;
        (attempt.node == node && attempt.state == AttemptState::Running).then_some((attempt, ledger))
    }

    /// Plans once, and says how many things that gave it to do.
    pub fn step(&mut self) -> usize {
        let actions = self.planner.plan(self.origin.1 + self.origin.0.elapsed());
        let count = actions.len();
        for action in actions {
            self.act(action);
        }
        count
    }

    /// Gives up quietly if the node or the job has gone since the planner decided.
    fn act(&mut self, action: Action) -> Option<()> {
        let (node, order) = match action {
            Action::Launch(node, attempts) => (node, self.launch(node, attempts)?),
            Action::Kill(node, id) => (node, Order::Kill(id)),
            Action::Announce(node, job, outputs) => (node, self.announce(node, job, outputs)?),
            Action::Retract(node, job) => (node, Order::Retract(job)),
            Action::Release(node, job) => {
                self.links.get_mut(&node)?.hosted.take(&job)?;
                (node, Order::Release(job))
            }
            Action::Disconnect(node) => {
                tracing::warn!(%node, "a runner has gone silent; its tasks will run elsewhere");
                return self.links.remove(&node).map(drop);
            }
            Action::Complete(job) => {
                let winners = self.planner.job(job)?.winners().collect();
                self.decide(job, Verdict::Complete(winners));
                return None;
            }
            Action::Abandon(job, cause) => {
                let failure = self.explain(&cause)?;
                self.decide(job, Verdict::Failed(failure));
                return None;
            }
        };
        self.links.get(&node)?.orders.send(order).ok()
    }

    fn announce(&mut self, node: NodeId, job: JobId, outputs: Vec<(AttemptId, NodeId)>) -> Option<Order> {
        let link = self.links.get_mut(&node)?;
        let strangers = &self.addresses[std::mem::replace(&mut link.introduced, self.addresses.len())..];
        for some in strangers.chunks(ADDRESSES_PER_MESSAGE) {
            link.orders.send(Order::Introduce(some.to_vec())).ok()?;
        }
        let locate = |(id, holder): (AttemptId, NodeId)| {
            Some(Output { map: id.task.index, attempt: id.number, address: self.links.get(&holder)?.address })
        };
        Some(Order::Announce(job, outputs.into_iter().filter_map(locate).collect()))
    }

    fn launch(&mut self, node: NodeId, attempts: Vec<AttemptId>) -> Option<Order> {
        let job = attempts.first()?.job;
        let (link, (ticket, ledger)) = (self.links.get_mut(&node)?, self.jobs.get_mut(&job)?.run.as_mut()?);
        if link.hosted.insert(job) {
            link.orders.send(Order::Host(ticket.clone())).ok()?;
        }
        let assign = |id: AttemptId| {
            ledger.launched(id);
            Assignment {
                id,
                maps: ledger.maps(id.task).to_vec(),
                output_dir: workspace::attempt_directory(id).to_string(),
            }
        };
        Some(Order::Launch(job, attempts.into_iter().map(assign).collect()))
    }

    fn explain(&self, cause: &Cause) -> Option<String> {
        let id = match cause {
            Cause::NoNode(shortage) => return Some(shortage.to_string()),
            Cause::Failed(id) | Cause::Lost(id) => *id,
        };
        let (plan, ledger) = self.details(id.job)?;
        let node = plan.attempt(id)?.node;
        let address =
            self.links.get(&node).map(|link| format!(" at {}", self.addresses[link.address])).unwrap_or_default();
        let input = ledger.input(id.task).map(|input| format!("\n  input:   {input}")).unwrap_or_default();
        let place = format!("\n  attempt: {id}\n  node:    {node}{address}{input}");
        if let Cause::Lost(_) = cause {
            return Some(format!(
                "{} keeps losing its node or its map output; check the datanodes' logs and disks{place}",
                id.task
            ));
        }
        let error = ledger.error(id.task);
        let log = ledger.log(id).trim_end().strip_suffix(error.trim_end()).unwrap_or_default();
        // A streaming task's error already quotes its log.
        let mut lines: Vec<&str> = log.lines().rev().take(QUOTED_LINES).collect();
        lines.reverse();
        let quoted = match lines.last() {
            Some(last) if !error.contains(last) => format!("\n  log:     {}", lines.join("\n           ")),
            _ => String::new(),
        };
        Some(format!("{} failed{place}\n  error:   {}{quoted}", id.task, error.trim_end()))
    }
}
