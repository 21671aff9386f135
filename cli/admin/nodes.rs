//! Takes datanodes in and out of service, and balances them.

use std::io::{self, Write};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use client::Client;
use indicatif::ProgressBar;
use jiff::SignedDuration;
use wire::namenode::{Balance, ClusterReport, Service, SetService};
use wire::{Home, NodeId, Timestamp};

use crate::node::{Kind, NodeDir};

const POLL: Duration = Duration::from_millis(100);
/// With nothing being copied for this long, waiting longer will not help.
const STUCK_AFTER: Duration = Duration::from_secs(10);

pub fn maintenance(length: SignedDuration) -> Result<Service> {
    Ok(Service::Maintenance { until: Timestamp::now() + length.try_into().context("--for cannot be negative")? })
}

pub fn find(home: &Home, report: &ClusterReport, name: &str) -> Result<NodeId> {
    let local = NodeDir::all_of(home, Kind::Datanode)?.into_iter().find(|dir| dir.to_string() == name);
    let id = local.map(|dir| dir.record()).transpose()?.and_then(|record| record.id).unwrap_or_else(|| name.to_owned());
    let locations = report.datanodes.iter().map(|node| &node.location);
    let matches = locations
        .filter(|node| node.address.as_str() == name || (id.len() >= 4 && node.id.to_string().starts_with(&id)));
    match matches.collect::<Vec<_>>()[..] {
        [node] => Ok(node.id),
        [] => bail!("there is no datanode {name:?}; `sengi admin report` lists them"),
        _ => bail!("several datanodes match {name:?}; give the whole id from `sengi admin report`"),
    }
}

pub async fn set_service(home: &Home, name: &str, service: Service, wait: bool) -> Result<()> {
    let client = Client::from_home(home)?;
    let node = find(home, &client.cluster().await?, name)?;
    client.change(SetService { node, service }).await?;
    if !wait {
        return Ok(());
    }
    let mut last_busy = Instant::now();
    watch(&client, |report| {
        let it = report.datanodes.iter().find(|it| it.location.id == node && it.service == service);
        if report.copies_in_progress > 0 || report.safe_mode.is_some() {
            last_busy = Instant::now();
        }
        if last_busy.elapsed() > STUCK_AFTER {
            bail!(
                "no other datanode can take the blocks of {node}, so keep it running; add a datanode, lower the files' \
                 replication, or undo this with `sengi admin recommission {node}`"
            );
        }
        Ok(it.context("the datanode was put back in service meanwhile")?.drained)
    })
    .await?;
    Ok(writeln!(io::stderr(), "Datanode {node} can be stopped.")?)
}

pub async fn balance(client: &Client, threshold_percent: Option<f64>, wait: bool) -> Result<()> {
    let epoch = client.cluster().await?.epoch;
    client.call(&Balance { threshold_percent }).await?;
    if !wait || threshold_percent.is_none() {
        return Ok(());
    }
    watch(client, |report| match report.epoch == epoch {
        true => Ok(!report.balancing),
        false => bail!("another namenode took the lead, which ends a balance; run it again"),
    })
    .await?;
    Ok(writeln!(io::stderr(), "No block is left whose move would bring the datanodes closer to the threshold.")?)
}

async fn watch(client: &Client, mut is_done: impl FnMut(&ClusterReport) -> Result<bool>) -> Result<()> {
    let spinner = ProgressBar::new_spinner().with_finish(indicatif::ProgressFinish::AndClear);
    loop {
        let report = client.cluster().await?;
        if is_done(&report)? {
            return Ok(());
        }
        spinner
            .set_message(format!("copying {} blocks, {} waiting", report.copies_in_progress, report.under_replicated));
        tokio::time::sleep(POLL).await;
    }
}
