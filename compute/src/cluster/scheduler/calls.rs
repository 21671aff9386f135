//! Answers users and runners. Any user may list jobs; only a job's owner or an admin may see more, or kill it.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc::UnboundedReceiver;
use wire::namenode::User;
use wire::{Caller, Error, FilePath, NodeId, Receiver, Result, Role, Router, Sender};

use super::board::Verdict;
use super::history::History;
use super::{Scheduler, Term, lifecycle, store, workspace};
use crate::cluster::protocol::jobs::{GetJob, GetLog, KillJob, ListAttempts, ListJobs, OpenShelf, Submit};
use crate::cluster::protocol::runners::{Attach, Order, PING_EVERY, Report};
use crate::cluster::protocol::{encode, receive_large, send_large};
use crate::cluster::{JobId, JobStatus, JobSummary};

/// How long a caller that follows a job goes without news.
const WATCH_PERIOD: Duration = Duration::from_millis(200);

pub fn router(scheduler: &Scheduler) -> Router {
    Router::new()
        .on_stream_with(scheduler.clone(), submit)
        .on_with(scheduler.clone(), open_shelf)
        .on_with(scheduler.clone(), list_jobs)
        .on_with(scheduler.clone(), get_job)
        .on_stream_with(scheduler.clone(), list_attempts)
        .on_with(scheduler.clone(), get_log)
        .on_with(scheduler.clone(), kill_job)
        .on_stream_with(scheduler.clone(), attach)
}

fn denied(user: &str, action: impl Into<String>) -> Error {
    Error::PermissionDenied { user: user.to_owned(), action: action.into() }
}

impl Term {
    async fn user(&self, Caller { identity, token, .. }: &Caller) -> Result<User> {
        match (token, identity.role) {
            (Some(token), _) => self.client.with_token(token.clone()).user().await.cloned(),
            (None, Role::Admin | Role::Namenode) => Ok(User { name: identity.name.clone(), admin: true }),
            (None, Role::User) => Ok(User { name: identity.name.clone(), admin: false }),
            (None, Role::Datanode | Role::Guest) => Err(denied(&identity.name, "use jobs")),
        }
    }

    async fn authorize(&self, caller: &Caller, job: JobId, action: &str) -> Result<User> {
        let user = self.user(caller).await?;
        let owns = self.board.lock().entry(job)?.stored.status.summary.user == user.name;
        if owns || user.admin { Ok(user) } else { Err(denied(&user.name, format!("{action} {job}"))) }
    }

    async fn recall(&self, job: JobId) -> Result<Arc<History>> {
        if let Some((_, history)) = self.recalled.lock().clone().filter(|(id, _)| *id == job) {
            return Ok(history);
        }
        let history = Arc::new(store::load_history(&self.client, job).await?);
        // A job that has not started has no history yet, and will have one.
        *self.recalled.lock() = (!history.attempts.is_empty()).then(|| (job, history.clone()));
        Ok(history)
    }

    /// The job's status once it has ended, or after `patience`.
    async fn status_after(&self, job: JobId, patience: Duration, with_counters: bool) -> Result<JobStatus> {
        let mut ended = self.board.lock().entry(job)?.ended.subscribe();
        let wait = tokio::time::timeout(patience, async { ended.wait_for(|ended| *ended).await.map(drop) });
        self.over.run_until_cancelled(wait).await.ok_or(Error::NotLeader(None))?.ok();
        let board = self.board.lock();
        Ok(board.status(board.entry(job)?, with_counters))
    }
}

async fn submit(
    scheduler: Scheduler,
    caller: Caller,
    call: Submit,
    mut sender: Sender,
    mut receiver: Receiver,
) -> Result<()> {
    let term = scheduler.term().await?;
    let user = term.user(&caller).await?;
    // A job gets a token of its own, with which a token's bearer would outlive its revocation.
    if caller.token.is_some() {
        return Err(denied(&user.name, "submit a job with a token, or from inside a task"));
    }
    sender.send(&()).await?;
    let encoded = receive_large(&mut receiver).await?.into();
    // Spawned, so that a caller who hangs up leaves no job half stored.
    let submitted = term.spawn(lifecycle::submit(term.clone(), user, call.nonce, encoded)).await;
    sender.send(&submitted.ok().flatten().ok_or(Error::NotLeader(None))??).await
}

async fn open_shelf(scheduler: Scheduler, caller: Caller, _: OpenShelf) -> Result<FilePath> {
    let term = scheduler.term().await?;
    workspace::open_shelf(&term.client, &term.user(&caller).await?.name).await
}

async fn list_jobs(scheduler: Scheduler, caller: Caller, _: ListJobs) -> Result<Vec<JobSummary>> {
    let term = scheduler.term().await?;
    term.user(&caller).await?;
    let board = term.board.lock();
    Ok(board.entries().rev().map(|entry| board.status(entry, false).summary).collect())
}

async fn get_job(scheduler: Scheduler, caller: Caller, GetJob { job, wait }: GetJob) -> Result<JobStatus> {
    let term = scheduler.term().await?;
    term.authorize(&caller, job, "look at").await?;
    term.status_after(job, if wait { WATCH_PERIOD } else { Duration::ZERO }, !wait).await
}

async fn list_attempts(
    scheduler: Scheduler,
    caller: Caller,
    call: ListAttempts,
    mut sender: Sender,
    _: Receiver,
) -> Result<()> {
    let (term, job) = (scheduler.term().await?, call.0);
    term.authorize(&caller, job, "look at").await?;
    let in_memory = term.board.lock().details(job).map(|(plan, ledger)| ledger.attempts(plan));
    let attempts = match in_memory {
        Some(attempts) => attempts,
        None => term.recall(job).await?.attempts.clone(),
    };
    sender.send(&()).await?;
    send_large(&mut sender, encode(&attempts)).await
}

async fn get_log(scheduler: Scheduler, caller: Caller, GetLog(id): GetLog) -> Result<String> {
    let term = scheduler.term().await?;
    term.authorize(&caller, id.job, "read the logs of").await?;
    let in_memory = term.board.lock().details(id.job).map(|(_, ledger)| ledger.log(id).to_owned());
    match in_memory {
        Some(log) => Ok(log),
        None => Ok(term.recall(id.job).await?.logs.get(&id).cloned().unwrap_or_default()),
    }
}

async fn kill_job(scheduler: Scheduler, caller: Caller, KillJob(job): KillJob) -> Result<JobStatus> {
    let term = scheduler.term().await?;
    let user = term.authorize(&caller, job, "kill").await?;
    term.update(|board| board.decide(job, Verdict::Killed(user.name)));
    term.status_after(job, Duration::MAX, true).await
}

/// A runner's place on the board, which it keeps for as long as its orders have a sender there.
struct Attached {
    term: Arc<Term>,
    node: NodeId,
    orders: UnboundedReceiver<Order>,
}

impl Drop for Attached {
    fn drop(&mut self) {
        self.term.update(|board| (!self.orders.is_closed()).then(|| board.detach(self.node)));
    }
}

async fn attach(
    scheduler: Scheduler,
    caller: Caller,
    call: Attach,
    mut sender: Sender,
    mut receiver: Receiver,
) -> Result<()> {
    if caller.identity.role != Role::Datanode {
        return Err(denied(&caller.identity.name, "run tasks"));
    }
    let (term, node) = (scheduler.term().await?, call.node);
    sender.send(&()).await?;
    let (link, orders) = tokio::sync::mpsc::unbounded_channel();
    let current = link.downgrade();
    term.update(|board| board.attach(call, link));
    let mut attached = Attached { term: term.clone(), node, orders };
    let give_orders = async {
        while let Some(order) =
            tokio::time::timeout(PING_EVERY, attached.orders.recv()).await.unwrap_or(Some(Order::Ping))
        {
            sender.send(&order).await?;
        }
        Ok(())
    };
    let take_reports = async {
        loop {
            let reports: Vec<Report> = receiver.recv().await?;
            let urgent = reports.iter().any(|report| !matches!(report, Report::Progress(..)));
            let mut board = term.board.lock();
            if current.strong_count() == 0 {
                return Ok(());
            }
            board.hear(node, reports);
            urgent.then(|| term.changed.notify_one());
        }
    };
    tokio::select! {
        result = give_orders => result,
        result = take_reports => result,
        () = term.over.cancelled() => Err(Error::NotLeader(None)),
    }
}
