//! A runner that only pretends to run its attempts, for measuring a scheduler with a thousand of them.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::time::Duration;

use tokio::sync::{mpsc, watch};
use wire::namenode::NodeLocation;
use wire::{Namenodes, Receiver, Result};

use super::plan::Offer;
use super::protocol::runners::{Assignment, Attach, Ending, Order, Report, send_reports};
use crate::runtime::{Progress, counter};

const CORES: u32 = 4;
const COUNTERS: [(&str, &str); 5] = [
    counter::BYTES_READ,
    counter::MAP_INPUT_RECORDS,
    counter::MAP_OUTPUT_RECORDS,
    counter::MAP_OUTPUT_BYTES,
    counter::SPILLED_RECORDS,
];

/// Serves the leading scheduler until its stream ends. Each attempt succeeds after half a second or so.
#[doc(hidden)]
pub async fn feign_runner(namenodes: &Namenodes, node: &NodeLocation) -> Result<Infallible> {
    let offer = Offer { rack: node.rack.clone(), cores: CORES, slots: 2 * CORES, memory: 64 << 30, unconfined: None };
    let ((), sender, orders) = namenodes.open(&Attach { node: node.id, address: node.address.clone(), offer }).await?;
    let (reports, queue) = mpsc::channel(2 * CORES as usize);
    tokio::try_join!(take_orders(orders, reports), send_reports(sender, queue)).map(|(never, _)| never)
}

async fn take_orders(mut orders: Receiver, reports: mpsc::Sender<Report>) -> Result<Infallible> {
    // How many of each job's maps have yet to be announced.
    let mut awaited = BTreeMap::new();
    loop {
        match orders.recv().await? {
            Order::Host(ticket) => drop(awaited.insert(ticket.pass.job, watch::Sender::new(ticket.maps as usize))),
            Order::Announce(job, news) => awaited[&job].send_modify(|maps| *maps = maps.saturating_sub(news.len())),
            Order::Launch(job, batch) => drop(tokio::spawn(run(batch, awaited[&job].subscribe(), reports.clone()))),
            Order::Release(job) => drop(awaited.remove(&job)),
            Order::Ping | Order::Introduce(_) | Order::Kill(_) | Order::Retract(_) => {}
        }
    }
}

async fn run(batch: Vec<Assignment>, mut awaited: watch::Receiver<usize>, reports: mpsc::Sender<Report>) -> Option<()> {
    for Assignment { id, maps, .. } in batch {
        awaited.wait_for(|awaited| !maps.is_empty() || *awaited == 0).await.ok()?;
        tokio::time::sleep(Duration::from_millis(fastrand::u64(300..700))).await;
        let mut progress = Progress::default();
        COUNTERS.into_iter().for_each(|counter| progress.counters.add(counter, 1 << 20));
        let ending = Ending::Succeeded([0; 32]);
        reports.send(Report::Ended { id, ending, progress, log: String::new() }).await.ok()?;
    }
    Some(())
}
