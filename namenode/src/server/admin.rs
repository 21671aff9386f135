//! Answers the calls that describe and steer the cluster, its namenodes and their backups.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use openraft::async_runtime::WatchReceiver;
use openraft::errors::{ClientWriteError, RaftError};
use openraft::{BasicNode, ChangeMembers};
use wire::namenode::{
    AddNamenode, BackupHeader, Balance, ClusterReport, DiscardUnknownBlocks, GetCluster, NamenodeReport, ReadBackup,
    RemoveNamenode,
};
use wire::{Caller, Error, NamenodeId, Receiver, Result, Router, Sender};

use super::reads::route;
use super::{Server, authenticate, is_datanode};
use crate::namespace::{Command, require_admin};
use crate::raft::Types;
use crate::transfer;

impl Server {
    async fn require_admin(&self, caller: &Caller, action: &str) -> Result<()> {
        self.read(caller, |_, user| require_admin(user, action)).await
    }

    fn namenodes(&self) -> Vec<NamenodeReport> {
        let members = self.raft.server_metrics().borrow_watched().membership_config.clone();
        let acknowledged = self.raft.metrics().borrow_watched().heartbeat.clone().unwrap_or_default();
        let describe = |(id, node): (&u64, &BasicNode)| {
            let voter = members.voter_ids().any(|voter| voter == *id);
            let silence =
                acknowledged.get(id).copied().flatten().map(|at| openraft::Instant::elapsed(&at.into_inner()));
            Some(NamenodeReport {
                id: NamenodeId(*id),
                address: node.addr.parse().ok()?,
                leader: *id == self.id.0,
                voter,
                live: *id == self.id.0 || silence.is_some_and(|silence| silence < self.settings.stale_after()),
            })
        };
        members.nodes().filter_map(describe).collect()
    }

    async fn report(self: Arc<Self>, caller: Caller, _: GetCluster) -> Result<ClusterReport> {
        self.confirm_leadership().await?;
        let namenodes = self.namenodes();
        self.leading(|leading| {
            if !is_datanode(&caller) {
                authenticate(leading.namespace, &caller)?;
            }
            Ok(leading.report(namenodes))
        })
    }

    fn membership_failed(&self, error: RaftError<Types, ClientWriteError<Types>>) -> Error {
        match error {
            RaftError::APIError(ClientWriteError::ForwardToLeader(_)) => self.not_leader(),
            other => Error::NotReady(format!("the namenodes cannot be changed now ({other})")),
        }
    }

    async fn change_members(&self, change: ChangeMembers<u64, BasicNode>) -> Result<()> {
        self.raft.change_membership(change, false).await.map(drop).map_err(|error| self.membership_failed(error))
    }

    async fn add_namenode(self: Arc<Self>, caller: Caller, AddNamenode { id, address }: AddNamenode) -> Result<()> {
        self.require_admin(&caller, "add namenodes").await?;
        let node = BasicNode::new(&address);
        match self.namenodes().into_iter().find(|member| member.id == id) {
            Some(member) if member.voter && member.address == address => return Ok(()),
            Some(member) if member.address != address => {
                self.change_members(ChangeMembers::SetNodes(BTreeMap::from([(id.0, node)]))).await?;
                if member.voter {
                    return Ok(());
                }
            }
            Some(_) => {}
            None => {
                drop(self.raft.add_learner(id.0, node, false).await.map_err(|error| self.membership_failed(error))?)
            }
        }
        // A voter that cannot keep up would stop every write, so it proves itself first.
        let target = self.raft.metrics().borrow_watched().last_applied;
        let caught_up = |metrics: &openraft::RaftMetrics<Types>| {
            metrics
                .replication
                .as_ref()
                .and_then(|progress| progress.get(&id.0))
                .is_some_and(|matched| *matched >= target)
        };
        let wait = self.raft.wait(Some(self.settings.election() * 10));
        let behind = |_| Error::NotReady(format!("the namenode at {address} has not caught up"));
        wait.metrics(caught_up, "a new namenode catches up").await.map_err(behind)?;
        self.change_members(ChangeMembers::AddVoterIds(BTreeSet::from([id.0]))).await
    }

    async fn remove_namenode(self: Arc<Self>, caller: Caller, RemoveNamenode { id }: RemoveNamenode) -> Result<()> {
        self.require_admin(&caller, "remove namenodes").await?;
        let (members, ids) = (self.namenodes(), BTreeSet::from([id.0]));
        match members.iter().find(|member| member.id == id) {
            None => Ok(()),
            Some(member) if !member.voter => self.change_members(ChangeMembers::RemoveNodes(ids)).await,
            Some(_) if members.iter().filter(|member| member.voter).count() == 1 => {
                Err(Error::Invalid(format!("{id} is the only namenode; add another first")))
            }
            Some(_) => self.change_members(ChangeMembers::RemoveVoters(ids)).await,
        }
    }

    async fn send_backup(
        self: Arc<Self>,
        caller: Caller,
        request: ReadBackup,
        mut sender: Sender,
        _: Receiver,
    ) -> Result<()> {
        if is_datanode(&caller) && !request.fresh {
            self.confirm_leadership().await?;
        } else {
            self.require_admin(&caller, "read backups").await?;
        }
        let backup = match self.machine.backups.latest() {
            Some(latest) if !request.fresh => latest,
            _ => self.machine.back_up().await?,
        };
        let file = tokio::fs::File::open(&backup.path).await?;
        let name = backup.path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let wanted = request.unless.as_ref() != Some(&name);
        sender.send(&BackupHeader { name, length: backup.length }).await?;
        if wanted { transfer::send_file(file, &mut sender).await } else { Ok(()) }
    }
}

pub(super) fn routes(server: &Arc<Server>) -> Router {
    route::<Balance>(server, |leading, user, balance| {
        require_admin(user, "balance the cluster")?;
        leading.set_balance(balance.threshold_percent)
    })
    .on_with(server.clone(), |server, caller, DiscardUnknownBlocks| async move {
        server.require_admin(&caller, "discard blocks").await?;
        server.propose(Command::AdoptUnknownIds).await.map(drop)
    })
    .on_with(server.clone(), Server::report)
    .on_with(server.clone(), Server::add_namenode)
    .on_with(server.clone(), Server::remove_namenode)
    .on_stream_with(server.clone(), Server::send_backup)
}
