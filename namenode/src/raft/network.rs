//! Raft's messages between namenodes, as typed calls.
//!
//! Each names the namenode that it is meant for, so that a new one at an old address cannot vote as the old.

use std::time::Duration;

use openraft::errors::{RPCError, ReplicationClosed, StreamingError, Unreachable};
use openraft::network::{Backoff, RPCOption};
use openraft::raft::{
    AppendEntriesRequest, AppendError, AppendResult, ConflictHint, SnapshotResponse, VoteRequest, VoteResponse,
};
use openraft::type_config::alias;
use openraft::{BasicNode, RaftNetworkFactory, RaftNetworkV2, Snapshot};
use serde::{Deserialize, Serialize};
use wire::{Call, Caller, Endpoint, Error, Peer, Receiver, Result, Role, Router, Sender, call};

use super::{LogId, Machine, Position, Raft, Transfer, Types, Vote};
use crate::transfer;

const RETRY_AFTER: Duration = Duration::from_millis(100);

#[derive(Deserialize, Serialize)]
struct Append(u64, AppendEntriesRequest<Types>);
call!("raft.append": Append => Result<Option<LogId>, Refusal>, max_frame = 64 << 20);

/// openraft's [`AppendError`], which serde cannot encode.
#[derive(Deserialize, Serialize)]
enum Refusal {
    Conflict(LogId, Option<Vec<LogId>>),
    HigherVote(Vote),
}

impl From<AppendError<Types>> for Refusal {
    fn from(error: AppendError<Types>) -> Self {
        match error {
            AppendError::Conflict { log_id, hint } => Self::Conflict(log_id, hint.map(|hint| hint.log_ids)),
            AppendError::HigherVote(vote) => Self::HigherVote(vote),
        }
    }
}

impl From<Refusal> for AppendError<Types> {
    fn from(refusal: Refusal) -> Self {
        match refusal {
            Refusal::Conflict(log_id, hint) => Self::Conflict { log_id, hint: hint.map(ConflictHint::new) },
            Refusal::HigherVote(vote) => Self::HigherVote(vote),
        }
    }
}

#[derive(Deserialize, Serialize)]
struct AskVote {
    to: u64,
    trial: bool,
    request: VoteRequest<Types>,
}
call!("raft.vote": AskVote => VoteResponse<Types>);

/// A stream: `length` bytes of backup follow.
#[derive(Deserialize, Serialize)]
struct Install {
    to: u64,
    vote: Vote,
    position: Position,
    length: u64,
}
call!("raft.install": Install => SnapshotResponse<Types>, deadline = Duration::from_secs(300));

pub struct Network(pub Endpoint);

pub struct Link {
    to: u64,
    peer: Result<Peer>,
}

impl RaftNetworkFactory<Types> for Network {
    type Network = Link;

    async fn new_client(&mut self, to: u64, node: &BasicNode) -> Link {
        Link { to, peer: node.addr.parse().map(|address| self.0.peer(&address, Role::Namenode)) }
    }
}

impl Link {
    async fn call<C: Call>(&self, request: C) -> Result<C::Reply, RPCError<Types>> {
        let attempt = async {
            let peer = self.peer.as_ref().map_err(Error::clone)?;
            tokio::select! {
                reply = peer.call(&request) => reply,
                () = peer.silence(Duration::from_secs(2)) => Err(Error::TimedOut(peer.address().to_string())),
            }
        };
        attempt.await.map_err(|error| Unreachable::new(&error).into())
    }

    async fn install(
        &self,
        vote: Vote,
        snapshot: alias::SnapshotOf<Types, Transfer>,
    ) -> Result<SnapshotResponse<Types>> {
        let file = tokio::fs::File::open(snapshot.snapshot.path()).await?;
        let install = Install { to: self.to, vote, position: snapshot.meta, length: file.metadata().await?.len() };
        let (mut sender, mut receiver) = self.peer.clone()?.open(&install).await?;
        transfer::send_file(file, &mut sender).await?;
        receiver.recv().await
    }
}

impl RaftNetworkV2<Types> for Link {
    type SnapshotData = Transfer;

    async fn append_entries(
        &mut self,
        request: AppendEntriesRequest<Types>,
        _: RPCOption,
    ) -> Result<AppendResult<Types>, RPCError<Types>> {
        Ok(self.call(Append(self.to, request)).await?.map_err(Into::into))
    }

    async fn vote(
        &mut self,
        request: VoteRequest<Types>,
        _: RPCOption,
    ) -> Result<VoteResponse<Types>, RPCError<Types>> {
        self.call(AskVote { to: self.to, trial: false, request }).await
    }

    async fn pre_vote(
        &mut self,
        request: VoteRequest<Types>,
        _: RPCOption,
    ) -> Result<VoteResponse<Types>, RPCError<Types>> {
        self.call(AskVote { to: self.to, trial: true, request }).await
    }

    async fn full_snapshot(
        &mut self,
        vote: Vote,
        snapshot: alias::SnapshotOf<Types, Transfer>,
        cancel: impl Future<Output = ReplicationClosed> + Send + 'static,
        _: RPCOption,
    ) -> Result<SnapshotResponse<Types>, StreamingError<Types>> {
        tokio::select! {
            reply = self.install(vote, snapshot) => reply.map_err(|error| Unreachable::new(&error).into()),
            closed = cancel => Err(closed.into()),
        }
    }

    fn backoff(&self) -> Option<Backoff> {
        Some(Backoff::new(std::iter::repeat(RETRY_AFTER)))
    }
}

fn admit(raft: &Raft, caller: &Caller, to: u64) -> Result<()> {
    if caller.identity.role != Role::Namenode {
        let user = caller.identity.name.clone();
        return Err(Error::PermissionDenied { user, action: "act as a namenode".to_owned() });
    }
    if to != *raft.node_id() {
        return Err(Error::Invalid(format!(
            "namenode {to:016x} is no longer at this address; remove it from the cluster"
        )));
    }
    Ok(())
}

fn failed(error: impl std::error::Error) -> Error {
    Error::Io(error.to_string())
}

async fn install(
    (raft, machine): (Raft, Machine),
    caller: Caller,
    Install { to, vote, position, length }: Install,
    mut sender: Sender,
    mut receiver: Receiver,
) -> Result<()> {
    admit(&raft, &caller, to)?;
    let (file, path) = machine.backups.incoming()?.into_parts();
    transfer::receive_file(&mut receiver, length, file.into()).await?;
    // Raft would stop for good on finding it damaged.
    let path = wire::blocking(|| crate::verify_backup(&path).map(|_| path)).await?;
    let snapshot = Snapshot { meta: position, snapshot: Transfer::Received(path) };
    sender.send(&raft.install_full_snapshot(vote, snapshot).await.map_err(failed)?).await
}

pub fn routes(raft: &Raft, machine: &Machine) -> Router {
    Router::new()
        .on_with(raft.clone(), |raft, caller, Append(to, request)| async move {
            admit(&raft, &caller, to)?;
            Ok(raft.append_entries(request).await.map_err(failed)?.map_err(Refusal::from))
        })
        .on_with(raft.clone(), |raft, caller, AskVote { to, trial, request }| async move {
            admit(&raft, &caller, to)?;
            if trial { raft.pre_vote(request).await } else { raft.vote(request).await }.map_err(failed)
        })
        .on_stream_with((raft.clone(), machine.clone()), install)
}
