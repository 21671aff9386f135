//! Answers the calls that change the namespace: check, log, apply, reply.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use wire::namenode::{
    Abandon, AddBlock, Append, Change, Close, Commit, Concat, Create, Delete, ForgetNode, Grant, MakeDirectory,
    Mutation, Placement, PutRecord, RecoverBlock, Rename, RequestId, RevokeTokens, SetAttributes, SetGroups,
    SetService, Truncate, User,
};
use wire::{Caller, Epoch, Error, FilePath, Result, Router};

use super::{Server, authenticate};
use crate::namespace::{Command, Operation, Outcome, Writing};

impl Server {
    async fn change<M: Into<Operation>>(&self, caller: &Caller, change: Change<M>) -> Result<Outcome> {
        self.perform(caller, change.id, change.fence, change.mutation.into()).await
    }

    async fn perform(
        &self,
        caller: &Caller,
        id: RequestId,
        fence: Option<Epoch>,
        operation: Operation,
    ) -> Result<Outcome> {
        let prepared = self.leading(|leading| {
            let user = authenticate(leading.namespace, caller)?;
            Ok((leading.prepare(&id, &user, &operation)?, leading.namespace.recall(&id).is_some(), user))
        });
        let (first, repeated, user) = match prepared {
            Ok(prepared) => prepared,
            // A deposed leader's refusal is as stale as its other answers.
            Err(error) => return self.confirm_leadership().await.and(Err(error)),
        };
        if !repeated {
            self.screen(caller, &user, &operation).await?;
        }
        for command in first {
            self.propose(command).await?;
        }
        let deletes = matches!(operation, Operation::Delete(Delete { recursive: true, .. }));
        let outcome = self.propose(Command::Request { id, fence, user, operation }).await;
        if deletes {
            self.reap.notify_one();
        }
        outcome
    }

    /// The checks that need more than the state machine knows, or more time than it may take.
    async fn screen(&self, caller: &Caller, user: &User, operation: &Operation) -> Result<()> {
        match operation {
            Operation::Create(_) | Operation::Append(_) | Operation::MakeDirectory(_) | Operation::AddBlock(_)
                if self.disk_is_full.load(Ordering::Relaxed) =>
            {
                Err(Error::Io(
                    "the namenode's disk is full; free some space on it (reads and `rm -skipTrash` still work)"
                        .to_owned(),
                ))
            }
            Operation::Grant(_) if caller.token.is_some() => {
                Err(Error::PermissionDenied { user: user.name.clone(), action: "make a token with a token".to_owned() })
            }
            Operation::Delete(Delete { path, recursive: true }) => self.require_removable(user, path).await,
            // The trash is emptied with the system's rights, so what goes in must be the user's to delete.
            Operation::Rename(Rename { from, to, .. }) if to.components().any(|name| name == FilePath::TRASH_NAME) => {
                self.require_removable(user, from).await
            }
            _ => Ok(()),
        }
    }

    async fn require_removable(&self, user: &User, top: &FilePath) -> Result<()> {
        if user.admin {
            return Ok(());
        }
        self.confirm_leadership().await?;
        self.walk(|namespace, after| namespace.check_removable(user, top, after)).await
    }

    async fn write<M: Into<Operation>>(&self, caller: &Caller, change: Change<M>) -> Result<Writing> {
        match self.change(caller, change).await? {
            Outcome::Writing(writing) => Ok(writing),
            _ => Err(reused()),
        }
    }
}

fn reused() -> Error {
    Error::Invalid("this request's number was used for another kind of request".to_owned())
}

fn route<M: Mutation<Reply = ()> + Into<Operation>>(server: &Arc<Server>) -> Router {
    Router::new().on_with(server.clone(), |server, caller, change: Change<M>| async move {
        server.change(&caller, change).await.map(drop)
    })
}

pub(super) fn routes(server: &Arc<Server>) -> Router {
    [
        route::<MakeDirectory>,
        route::<Delete>,
        route::<Rename>,
        route::<SetAttributes>,
        route::<Truncate>,
        route::<Concat>,
        route::<Commit>,
        route::<Close>,
        route::<Abandon>,
        route::<PutRecord>,
        route::<SetGroups>,
        route::<Grant>,
        route::<SetService>,
        route::<ForgetNode>,
    ]
    .into_iter()
    .fold(Router::new(), |router, route| router.merge(route(server)))
    .on_with(server.clone(), |server, caller, change: Change<Create>| async move {
        let placement = change.mutation.first_block.clone().unwrap_or_default();
        let writing = server.write(&caller, change).await?;
        server.leading(|leading| Ok(leading.opened(&writing, &placement)))
    })
    .on_with(server.clone(), |server, caller, change: Change<Append>| async move {
        let writing = server.write(&caller, change).await?;
        server.leading(|leading| Ok(leading.opened(&writing, &Placement::default())))
    })
    .on_with(server.clone(), |server, caller, change: Change<AddBlock>| async move {
        let placement = change.mutation.placement.clone();
        let writing = server.write(&caller, change).await?;
        server.leading(|leading| leading.placed(&writing, &[], &placement))
    })
    .on_with(server.clone(), |server, caller, change: Change<RecoverBlock>| async move {
        let RecoverBlock { survivors, placement, .. } = change.mutation.clone();
        let writing = server.write(&caller, change).await?;
        server.leading(|leading| leading.placed(&writing, &survivors, &placement))
    })
    .on_with(server.clone(), |server, caller, change: Change<RevokeTokens>| async move {
        match server.change(&caller, change).await? {
            Outcome::Count(count) => Ok(count),
            _ => Err(reused()),
        }
    })
}
