//! Answers the calls that change nothing. Each first proves that this namenode still leads.

use std::sync::Arc;

use wire::namenode::{
    CheckAccess, CheckFiles, GetRecord, GetStatus, List, ListGroups, ListRecords, ListTokens, Locate, RenewLeases,
    SHARED_RECORDS, Summarize, Summary, User, WhoAmI,
};
use wire::{Call, Caller, Result, Router};

use super::{Server, authenticate, is_datanode};
use crate::leader::Leading;
use crate::namespace::{Namespace, require_admin};

type Answer<C> = fn(&mut Leading, &User, C) -> Result<<C as Call>::Reply>;

impl Server {
    pub(super) async fn read<T>(
        &self,
        caller: &Caller,
        answer: impl FnOnce(&mut Leading, &User) -> Result<T>,
    ) -> Result<T> {
        self.confirm_leadership().await?;
        self.leading(|leading| answer(leading, &authenticate(leading.namespace, caller)?))
    }

    /// Runs `slice` until it reaches the end of its tree, letting other callers go in between.
    pub(super) async fn walk(
        &self,
        mut slice: impl FnMut(&Namespace, &[String]) -> Result<Option<Vec<String>>>,
    ) -> Result<()> {
        let mut after = Vec::new();
        while let Some(next) = self.namespace(|namespace| slice(namespace, &after))? {
            after = next;
            tokio::task::yield_now().await;
        }
        Ok(())
    }

    async fn summarize(self: Arc<Self>, caller: Caller, Summarize { path }: Summarize) -> Result<Summary> {
        let user = self.read(&caller, |_, user| Ok(user.clone())).await?;
        let mut total = Summary::default();
        self.walk(|namespace, after| namespace.summarize(&user, &path, after, &mut total)).await?;
        Ok(total)
    }

    async fn read_records<T>(&self, caller: &Caller, key: &str, read: impl FnOnce(&Namespace) -> T) -> Result<T> {
        self.confirm_leadership().await?;
        self.namespace(|namespace| {
            if !(is_datanode(caller) && key.starts_with(SHARED_RECORDS)) {
                require_admin(&authenticate(namespace, caller)?, "read the cluster's records")?;
            }
            Ok(read(namespace))
        })
    }
}

pub(super) fn route<C: Call>(server: &Arc<Server>, answer: Answer<C>) -> Router {
    Router::new().on_with(server.clone(), move |server, caller, request: C| async move {
        server.read(&caller, |leading, user| answer(leading, user, request)).await
    })
}

pub(super) fn routes(server: &Arc<Server>) -> Router {
    [
        route::<GetStatus>(server, |leading, user, get| leading.namespace.status(user, &get.path)),
        route::<List>(server, |leading, user, list| leading.namespace.list(user, &list)),
        route::<Locate>(server, |leading, user, locate| leading.locate(user, &locate)),
        route::<CheckAccess>(server, |leading, user, check| {
            leading.namespace.find(user, &check.path, check.bits).map(drop)
        }),
        route::<CheckFiles>(server, |leading, user, check| leading.check_files(user, &check)),
        route::<WhoAmI>(server, |_, user, _| Ok(user.clone())),
        route::<ListGroups>(server, |leading, _, _| Ok(leading.namespace.groups())),
        route::<ListTokens>(server, |leading, user, _| Ok(leading.namespace.tokens_of(user).cloned().collect())),
        route::<RenewLeases>(server, |leading, _, renew| {
            leading.renew(&renew);
            Ok(())
        }),
    ]
    .into_iter()
    .fold(Router::new(), Router::merge)
    .on_with(server.clone(), Server::summarize)
    .on_with(server.clone(), |server, caller, GetRecord { key }| async move {
        server.read_records(&caller, &key, |namespace| namespace.record_at(&key)).await
    })
    .on_with(server.clone(), |server, caller, list: ListRecords| async move {
        server.read_records(&caller, &list.prefix, |namespace| namespace.list_records(&list)).await
    })
}
