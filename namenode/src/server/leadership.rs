//! Takes up and lays down the leader's duties as Raft elects, and proves that the lead is still ours.

use std::sync::Arc;
use std::time::{Duration, Instant};

use openraft::async_runtime::WatchReceiver;
use openraft::{ChangeMembers, ReadPolicy, ServerState};
use wire::{Epoch, Error, Result};

use super::{Server, raft_failed};
use crate::namespace::{Command, Outcome};

const TICK: Duration = Duration::from_millis(100);

impl Server {
    pub(super) async fn follow_elections(self: Arc<Self>) -> Result<()> {
        if self.is_sole_voter() {
            self.raft.trigger().elect(false).await.map_err(raft_failed)?;
        }
        let mut metrics = self.raft.server_metrics();
        loop {
            let (state, vote) = {
                let current = metrics.borrow_watched();
                (current.state, current.vote)
            };
            let changed = metrics.wait_until(|current| (current.state, current.vote) != (state, vote));
            let ended = if state == ServerState::Leader {
                let ended = tokio::select! {
                    changed = changed => changed.is_err(),
                    () = self.lead() => false,
                };
                self.step_down();
                ended
            } else {
                state == ServerState::Shutdown || changed.await.is_err()
            };
            if ended {
                let cause = self.raft.metrics().borrow_watched().running_state.clone().err();
                return Err(cause.map_or_else(|| Error::Io("the namenode's log stopped".to_owned()), raft_failed));
            }
        }
    }

    /// Returns when most namenodes stop answering.
    async fn lead(&self) {
        // Once this is applied, so is everything that any earlier leader acknowledged.
        let Ok(Outcome::Count(epoch)) = self.propose(Command::BeginEpoch).await else {
            return tokio::time::sleep(TICK).await;
        };
        self.machine.replica.lock().state.lead(self.settings.clone(), fastrand::u64(..));
        self.leadership.send_replace(Some(Epoch(epoch)));
        tracing::info!(epoch, "leading");
        let duties = async { tokio::join!(self.tick_forever(), self.reap_forever(), self.announce_address()) };
        tokio::select! {
            _ = duties => {}
            () = self.cut_off() => tracing::warn!("most namenodes do not answer; no longer leading"),
        }
    }

    fn step_down(&self) {
        let view = self.machine.replica.lock().state.step_down();
        self.leadership.send_if_modified(|epoch| epoch.take().is_some());
        drop(view);
    }

    async fn tick_forever(&self) {
        let mut last = Instant::now();
        loop {
            let elapsed = std::mem::replace(&mut last, Instant::now()).elapsed();
            let due = self.leading(|leading| Ok(leading.tick(elapsed))).unwrap_or_default();
            // What fails here is due again at the next tick.
            futures_util::future::join_all(due.into_iter().map(|command| self.propose(command))).await;
            while let began = Instant::now()
                && began - last < TICK
                && self.leading(|leading| Ok(leading.repair())).unwrap_or(false)
            {
                // Merely yielding would leave the network a few microseconds a slice, and healthy nodes would go stale.
                tokio::time::sleep(began.elapsed()).await;
            }
            tokio::time::sleep_until((last + TICK).into()).await;
        }
    }

    async fn reap_forever(&self) {
        loop {
            while self.namespace(|namespace| namespace.needs_reaping()) {
                if self.propose(Command::Reap).await.is_err() {
                    tokio::time::sleep(TICK).await;
                }
            }
            self.reap.notified().await;
        }
    }

    /// Followers pass the leader's address on to clients, so it must be the one that it has now.
    async fn announce_address(&self) {
        if self.address_of(self.id.0).is_some_and(|listed| listed != self.address) {
            let node = [(self.id.0, openraft::BasicNode::new(&self.address))].into();
            if let Err(error) = self.raft.change_membership(ChangeMembers::SetNodes(node), true).await {
                tracing::warn!(%error, "cannot record this namenode's new address");
            }
        }
    }

    fn is_sole_voter(&self) -> bool {
        self.raft.server_metrics().borrow_watched().membership_config.voter_ids().eq([self.id.0])
    }

    /// Resolves once most namenodes have been silent for long enough to have elected another.
    pub(super) async fn cut_off(&self) {
        let limit = self.settings.election() * 3;
        tokio::time::sleep(limit).await;
        while self.is_sole_voter()
            || self
                .raft
                .metrics()
                .borrow_watched()
                .last_quorum_acked
                .is_some_and(|acked| openraft::Instant::elapsed(&acked.into_inner()) < limit)
        {
            tokio::time::sleep(TICK).await;
        }
    }

    /// Succeeds only if no other namenode had taken the lead when it was called.
    pub(super) async fn confirm_leadership(&self) -> Result<()> {
        if self.leadership.borrow().is_none() {
            return Err(self.not_leader());
        }
        if self.is_sole_voter() {
            return Ok(());
        }
        tokio::select! {
            biased;
            confirmed = self.raft.ensure_linearizable(ReadPolicy::ReadIndex) => confirmed.map(drop).map_err(|_| self.not_leader()),
            () = self.cut_off() => Err(self.not_leader()),
        }
    }

    fn address_of(&self, id: u64) -> Option<wire::Address> {
        self.raft.server_metrics().borrow_watched().membership_config.get_node(&id)?.addr.parse().ok()
    }

    pub(super) fn not_leader(&self) -> Error {
        let leader = self.raft.server_metrics().borrow_watched().current_leader;
        Error::NotLeader(leader.filter(|leader| *leader != self.id.0).and_then(|leader| self.address_of(leader)))
    }
}
