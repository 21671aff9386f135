//! Registers with the leading namenode, reports to it, and takes its orders.
//!
//! Touches only the index, so no disk can delay a heartbeat. Any failure starts a new session with a full report,
//! so the namenode never has to guess what it missed.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use wire::namenode::{Heartbeat, NodeLocation, Order, Register, Registration};
use wire::{BlockId, Epoch, Error, Result};

use crate::copy;
use crate::node::Node;

const FIRST_RETRY: Duration = Duration::from_millis(10);
const LONGEST_RETRY: Duration = Duration::from_millis(250);

/// Ends only if the namenode serves another cluster.
pub(crate) async fn run(node: &Arc<Node>, location: NodeLocation) -> Result<()> {
    let (mut newest, mut last_failure, mut retry) = (Epoch(0), None, FIRST_RETRY);
    loop {
        let Err(error) = session(node, &location, &mut newest).await;
        if let Error::WrongCluster { .. } = error {
            return Err(error);
        }
        if last_failure.as_ref() != Some(&error) {
            tracing::info!(%error, "registering again");
            retry = FIRST_RETRY;
        }
        last_failure = Some(error);
        tokio::time::sleep(retry).await;
        retry = LONGEST_RETRY.min(retry * 2);
    }
}

async fn session(node: &Arc<Node>, location: &NodeLocation, newest: &mut Epoch) -> Result<Infallible> {
    let Registration { session, heartbeat_every, .. } = register(node, location, newest).await?;
    node.store.index().start_full_report();
    let (mut page, mut sequence) = (Some(BlockId(0)), 0);
    loop {
        // Taken first, so that an order is never reported before what it did to the index.
        let ended_orders = std::mem::take(&mut *node.ended_orders.lock());
        let mut report = node.store.index().report(page);
        report.ended_orders = ended_orders;
        page = report.page.as_ref().and_then(|page| page.range.end().0.checked_add(1)).map(BlockId);

        let heartbeat = Heartbeat { node: location.id, session, sequence, usage: node.store.usage(), report };
        let orders = node.namenodes.call(&heartbeat).await?;
        sequence += 1;
        let is_idle = orders.is_empty() && page.is_none() && !node.store.index().has_backlog();
        orders.into_iter().for_each(|order| obey(node, order));
        if is_idle {
            tokio::time::timeout(heartbeat_every, node.news.notified()).await.ok();
        }
    }
}

async fn register(node: &Node, location: &NodeLocation, newest: &mut Epoch) -> Result<Registration> {
    let registration = node.namenodes.call(&Register { node: location.clone(), cluster: node.store.cluster() }).await?;
    let Registration { cluster, epoch, key, .. } = registration;
    if node.store.cluster() != Some(cluster) {
        node.on_disk(move |store| store.join(cluster)).await?;
    }
    if epoch < *newest {
        return Err(Error::NotReady(format!(
            "the namenode leads epoch {epoch}, but epoch {newest} has begun; if it was restored, restart this datanode"
        )));
    }
    *newest = epoch;
    node.key.send_replace(Some(key));
    tracing::info!(node = %location.id, %cluster, %epoch, "registered");
    Ok(registration)
}

fn obey(node: &Arc<Node>, order: Order) {
    match order {
        Order::Delete { block, generation } => node.store.delete(block, generation),
        Order::Verify(block) => drop(tokio::spawn(copy::vouch(node.clone(), block))),
        Order::Copy { block, from, capability } => {
            drop(tokio::spawn(copy::obey(node.clone(), block, from, capability)))
        }
    }
}
