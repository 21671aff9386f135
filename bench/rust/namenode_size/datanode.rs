//! A datanode that holds nothing but a list of blocks.

use std::time::Duration;

use wire::namenode::{Block, Heartbeat, NodeLocation, REPORT_PAGE, Register, Replica, Report, ReportPage, Usage};
use wire::{BlockId, Namenodes, NodeId};

const RACKS: u16 = 25;
const RETRY_AFTER: Duration = Duration::from_millis(250);

/// Its name, and a loopback address at which nothing listens.
pub fn describe(number: u16) -> (String, NodeLocation) {
    let [high, low] = number.to_be_bytes();
    let address = std::net::SocketAddr::from(([127, 1, high, low], 1)).into();
    let rack = format!("/rack-{}", number % RACKS);
    (format!("datanode-{number}"), NodeLocation { id: NodeId(number.into()), address, rack, web: None })
}

/// Three of `count` nodes, on at least two racks.
pub fn choose(random: &mut fastrand::Rng, count: usize) -> [usize; 3] {
    loop {
        let [a, b, c] = [(); 3].map(|()| random.usize(..count));
        if a % usize::from(RACKS) != b % usize::from(RACKS) && c != a && c != b {
            return [a, b, c];
        }
    }
}

pub async fn simulate(namenodes: Namenodes, node: NodeLocation, blocks: Vec<Block>) {
    tokio::join!(
        keep_up(|| report(&namenodes, &node, &blocks)),
        keep_up(|| compute::cluster::feign_runner(&namenodes, &node))
    );
}

async fn keep_up<T, F: Future<Output = wire::Result<T>>>(session: impl Fn() -> F) {
    loop {
        session().await.ok();
        tokio::time::sleep(RETRY_AFTER).await;
    }
}

async fn report(namenodes: &Namenodes, node: &NodeLocation, blocks: &[Block]) -> wire::Result<()> {
    let registration = namenodes.call(&Register { node: node.clone(), cluster: None }).await?;
    let (node, session) = (node.id, registration.session);
    let usage = Usage { capacity: 1 << 44, used: 1 << 43, available: 1 << 43, failed_directories: 0 };
    for sequence in 0.. {
        let first = sequence as usize * REPORT_PAGE;
        let page = (first == 0 || first < blocks.len()).then(|| {
            let start = if first == 0 { BlockId(0) } else { blocks[first].id };
            let end = blocks.get(first + REPORT_PAGE).map_or(u64::MAX, |next| next.id.0 - 1);
            let replicas = blocks[first..].iter().take(REPORT_PAGE).map(|&block| Replica { block, damaged: false });
            ReportPage { range: start..=BlockId(end), replicas: replicas.collect() }
        });
        if page.is_none() {
            tokio::time::sleep(registration.heartbeat_every).await;
        }
        let report = Report { page, ..Report::default() };
        namenodes.call(&Heartbeat { node, session, sequence, usage, report }).await?;
    }
    Ok(())
}
