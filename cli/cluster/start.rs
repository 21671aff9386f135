//! Starts whichever of this host's nodes are down, and waits until the leader has heard from every one.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::os::unix::net::UnixStream;
use std::process::Child;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail};
use wire::data::with_short_path;
use wire::enrolment::Roster;
use wire::namenode::{ClusterReport, GetCluster, Liveness};
use wire::{Address, Error, Home, Namenodes};

use crate::daemon::Overrides;
use crate::node::{Kind, NodeDir};

const PATIENCE: Duration = Duration::from_secs(60);

/// How long to wait for namenodes that all run elsewhere.
const REMOTE_PATIENCE: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
pub struct Start {
    /// Prepare the nodes but do not start them, as when systemd will
    #[arg(long)]
    no_start: bool,
    #[command(flatten)]
    pub overrides: Overrides,
}

pub async fn run(home: &Home, args: &Start) -> Result<()> {
    if args.no_start {
        return Ok(writeln!(io::stderr(), "The nodes in {} are ready to start.", home.dir().display())?);
    }
    let namenodes = super::connect(home, &args.overrides.settings(home)?)?.with_patience(Duration::from_millis(50));
    let nodes = NodeDir::all(home)?;
    let mut launch = Launch { home, args, namenodes, began: Instant::now(), children: BTreeMap::new() };
    let namenodes = NodeDir::all_of(home, Kind::Namenode)?;
    // A node that found no leader would wait before it tried again, so each stage starts once the last is usable.
    let members = namenodes.iter().filter(|node| node.record().is_ok_and(|record| !record.joining));
    let members: Vec<_> = members.cloned().collect();
    if !members.is_empty() {
        launch.bring_up(&members, PATIENCE).await?;
    }
    let patience = if namenodes.is_empty() { REMOTE_PATIENCE } else { PATIENCE };
    let report = launch.bring_up(&nodes, patience).await?;

    let mut addresses: Vec<_> = report.namenodes.iter().map(|namenode| namenode.address.clone()).collect();
    addresses.sort();
    let known = home.roster()?;
    if known.namenodes != addresses {
        home.save_roster(&Roster { namenodes: addresses, ..known })?;
    }
    let live = report.datanodes.iter().filter(|datanode| datanode.liveness == Liveness::Live).count();
    let (namenodes, datanodes) = (count(report.namenodes.len(), Kind::Namenode), count(live, Kind::Datanode));
    writeln!(
        io::stderr(),
        "The cluster is up, with {namenodes} and {datanodes}. Its home is {}.",
        home.dir().display()
    )?;
    if let Some(node) = nodes.first() {
        let url = node.record()?.location.web_url();
        writeln!(io::stderr(), "Its dashboard is at {url}; `sengi token --link` prints a link that signs you in.")?;
    }
    Ok(())
}

fn count(number: usize, kind: Kind) -> String {
    format!("{number} {kind}{}", if number == 1 { "" } else { "s" })
}

struct Launch<'a> {
    home: &'a Home,
    args: &'a Start,
    namenodes: Namenodes,
    began: Instant,
    children: BTreeMap<NodeDir, Child>,
}

impl Launch<'_> {
    async fn bring_up(&mut self, nodes: &[NodeDir], patience: Duration) -> Result<ClusterReport> {
        loop {
            // Looking again each time catches a node that was still dying at the first look.
            nodes.iter().try_for_each(|node| self.keep_running(node))?;
            let asked = self.began.elapsed();
            let obstacle = match self.namenodes.call(&GetCluster).await {
                Ok(report) => match nodes.iter().find(|node| !is_usable(node, &report, asked)) {
                    Some(node) => anyhow!("{node} has not reached the leader; see {}", node.log_file().display()),
                    None => return Ok(report),
                },
                Err(error @ (Error::Unauthenticated(_) | Error::Protocol(_))) => bail!(error),
                Err(error) => {
                    // The nodes may have learned of a leader that this command does not know.
                    let known = self.home.roster()?.namenodes.into_iter().chain(self.namenodes.addresses());
                    self.namenodes.set_addresses(known.collect::<BTreeSet<_>>());
                    error.into()
                }
            };
            if asked > patience {
                return Err(obstacle.context("this host's nodes are running, but the cluster is not usable"));
            }
            tokio::time::sleep((asked / 20).clamp(Duration::from_millis(2), Duration::from_millis(100))).await;
        }
    }

    fn keep_running(&mut self, node: &NodeDir) -> Result<()> {
        if let Some(child) = self.children.get_mut(node) {
            if child.try_wait()?.is_some() {
                bail!("{node} did not start: {} (its log is {})", node.last_words()?, node.log_file().display());
            }
        } else if node.pid()?.is_none() {
            self.children.insert(node.clone(), node.spawn(self.home, &self.args.overrides.assignments)?);
        }
        Ok(())
    }
}

/// Whether the node runs and the leader lists it as it is now, having heard from a datanode `within` that time.
fn is_usable(node: &NodeDir, report: &ClusterReport, within: Duration) -> bool {
    let (Ok(record), Ok(Some(_))) = (node.record(), node.pid()) else { return false };
    let is_it = |id: String, address: &Address| Some(id) == record.id && *address == record.location.advertise;
    match node.kind {
        Kind::Namenode => {
            report.namenodes.iter().any(|listed| listed.voter && is_it(listed.id.to_string(), &listed.address))
        }
        Kind::Datanode => {
            let is_listed = report.datanodes.iter().any(|listed| {
                let is_fresh = listed.liveness == Liveness::Live && listed.silent_for < within;
                is_fresh && is_it(listed.location.id.to_string(), &listed.location.address)
            });
            // The leader may not have missed the last process yet, whose id stands until this one opens its store.
            let is_open = || with_short_path(&datanode::socket_in(&node.data()), |path| UnixStream::connect(path));
            is_listed && is_open().is_ok() && node.record().is_ok_and(|now| now.id == record.id)
        }
    }
}
