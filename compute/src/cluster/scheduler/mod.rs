//! Accepts jobs and sees them through, for as long as its namenode leads.
//!
//! A job is stored before it is acknowledged and its outcome before it is reported. Every change is fenced by the
//! leader's epoch, so a deposed scheduler alters nothing, and its successor starts the unfinished jobs again.

mod board;
mod bundles;
mod calls;
mod history;
mod ledger;
mod lifecycle;
mod store;
#[cfg(test)]
mod tests;
mod workspace;

use std::sync::Arc;
use std::time::{Duration, Instant};

use client::Client;
use futures_util::TryFutureExt;
use futures_util::future::BoxFuture;
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use tokio_util::sync::CancellationToken;
use wire::{Epoch, Error, Result, Router};

use self::board::{Board, Verdict};
use self::history::History;
use super::JobId;

const TICK: Duration = Duration::from_millis(50);
const QUICK_STEP: Duration = Duration::from_micros(500);
/// About what it takes to send one and have it acknowledged.
const COST_OF_AN_ORDER: Duration = Duration::from_micros(30);
const IDLE_TICK: Duration = Duration::from_millis(500);
const RETRY_AFTER: Duration = Duration::from_millis(200);
const SWEEP_EVERY: Duration = Duration::from_hours(1);

/// The job scheduler of one namenode.
#[derive(Clone)]
pub struct Scheduler {
    leadership: watch::Receiver<Option<Epoch>>,
    term: watch::Sender<Option<Arc<Term>>>,
}

/// All that the scheduler knows and does while one epoch lasts.
struct Term {
    /// A superuser, fenced by the epoch.
    client: Client,
    board: Mutex<Board>,
    /// Tells the planning loop that something has happened.
    changed: Notify,
    over: CancellationToken,
    /// Held while a job is stored, so that a repeated submission is not acknowledged before the first is safe.
    admitting: tokio::sync::Mutex<()>,
    /// The finished job that was last looked at, since its logs are asked for one by one.
    recalled: Mutex<Option<(JobId, Arc<History>)>>,
}

impl Scheduler {
    /// Returns the scheduler's calls and its background work. `client` must be a superuser.
    pub fn start(
        client: Client,
        leadership: watch::Receiver<Option<Epoch>>,
    ) -> (Router, BoxFuture<'static, Result<()>>) {
        let scheduler = Self { leadership, term: watch::Sender::new(None) };
        (calls::router(&scheduler), Box::pin(scheduler.follow_leadership(client)))
    }

    async fn follow_leadership(mut self, client: Client) -> Result<()> {
        loop {
            let epoch = *self.leadership.borrow_and_update();
            let (over, term) = (CancellationToken::new(), self.term.clone());
            let _end_of_term = over.clone().drop_guard();
            let lead = async {
                let Some(epoch) = epoch else { return std::future::pending().await };
                let error = Term::lead(client.fenced(epoch), over, &term).await;
                tracing::warn!(%error, "the scheduler could not start, and will try again");
                tokio::time::sleep(RETRY_AFTER).await;
            };
            tokio::select! {
                () = lead => {}
                changed = self.leadership.wait_for(|now| *now != epoch) => if changed.is_err() { return Ok(()) },
            }
            self.term.send_replace(None);
        }
    }

    /// The current term. A new leader's callers wait for a moment while it reads its jobs.
    async fn term(&self) -> Result<Arc<Term>> {
        if self.leadership.borrow().is_none() {
            return Err(Error::NotLeader(None));
        }
        let mut terms = self.term.subscribe();
        let ready = tokio::time::timeout(RETRY_AFTER, terms.wait_for(Option::is_some)).await;
        let term = ready.ok().and_then(|term| term.ok()?.clone());
        term.ok_or_else(|| Error::NotReady("the job scheduler is starting".to_owned()))
    }
}

impl Term {
    /// Returns only if the stored jobs cannot be taken up.
    async fn lead(client: Client, over: CancellationToken, current: &watch::Sender<Option<Arc<Term>>>) -> Error {
        let (board, unfinished) = match workspace::reset(&client).and_then(|()| store::load_jobs(&client)).await {
            Ok(jobs) => Board::new(jobs),
            Err(error) => return error,
        };
        let term = Arc::new(Self {
            client,
            board: Mutex::new(board),
            changed: Notify::new(),
            over,
            admitting: Default::default(),
            recalled: Mutex::default(),
        });
        for job in unfinished {
            term.spawn(lifecycle::resume(term.clone(), job));
        }
        term.spawn(term.clone().sweep_shelves());
        current.send_replace(Some(term.clone()));
        loop {
            let (began, orders) = (Instant::now(), term.step());
            // On a large cluster news never stops, and steps would take the time that callers need.
            let cost = began.elapsed() + COST_OF_AN_ORDER * orders as u32;
            if cost > QUICK_STEP {
                tokio::time::sleep((2 * cost).min(TICK)).await;
            }
            let pause = match orders {
                0 if term.board.lock().unfinished().next().is_none() => IDLE_TICK,
                0 => TICK,
                // One step does bounded work, so there may be more.
                _ => Duration::ZERO,
            };
            tokio::time::timeout(pause, term.changed.notified()).await.ok();
        }
    }

    /// Plans once, and says how many orders that gave.
    fn step(&self) -> usize {
        let mut board = self.board.lock();
        let running = board.unfinished().map(|entry| &entry.stored);
        let orphans: Vec<JobId> = running.filter(|job| job.is_disowned(&self.client)).map(|job| job.id()).collect();
        for job in orphans {
            board.decide(job, Verdict::Killed("the revocation of its user".to_owned()));
        }
        board.step()
    }

    /// Changes the board, and has the planner look at it again.
    fn update<T>(&self, change: impl FnOnce(&mut Board) -> T) -> T {
        let result = change(&mut self.board.lock());
        self.changed.notify_one();
        result
    }

    /// Runs `work` until the term is over.
    fn spawn<T: Send + 'static>(
        &self,
        work: impl Future<Output = T> + Send + 'static,
    ) -> tokio::task::JoinHandle<Option<T>> {
        tokio::spawn(self.over.clone().run_until_cancelled_owned(work))
    }

    async fn sweep_shelves(self: Arc<Self>) {
        loop {
            tokio::time::sleep(SWEEP_EVERY).await;
            let oldest_job = self.board.lock().oldest_unfinished();
            if let Err(error) = workspace::sweep_shelves(&self.client, oldest_job).await {
                tracing::warn!(%error, "cannot remove old shipped files");
            }
        }
    }
}
