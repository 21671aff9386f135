//! `sengi cluster status`: this host's nodes first, in a fixed order, and then the others that the leader lists.

use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use serde::Serialize;
use wire::namenode::{ClusterReport, GetCluster, Liveness};
use wire::{Address, Home};

use crate::node::{Kind, NodeDir, web_url};

/// How long to wait for an election.
const PATIENCE: Duration = Duration::from_millis(1500);

/// How long to wait for a namenode that says nothing.
const DEADLINE: Duration = Duration::from_secs(6);

#[derive(clap::Args)]
pub struct Args {
    #[arg(long)]
    json: bool,
}

#[derive(Default, Serialize)]
struct Status {
    namenodes: Vec<Node>,
    datanodes: Vec<Node>,
    web: Option<String>,
}

#[derive(Serialize)]
struct Node {
    id: Option<String>,
    /// The name in its certificate.
    name: Option<String>,
    address: Address,
    rack: Option<String>,
    pid: Option<i32>,
    dir: Option<PathBuf>,
    #[serde(flatten)]
    state: State,
}

#[derive(Clone, Copy, Serialize)]
#[serde(untagged)]
enum State {
    Namenode { leader: bool, live: bool },
    Datanode { live: bool },
}

pub async fn run(home: &Home, args: Args) -> Result<()> {
    let namenodes = super::connect(home, &home.settings()?)?.with_patience(PATIENCE);
    let report = tokio::time::timeout(DEADLINE, namenodes.call(&GetCluster)).await;
    let mut status = Status::of_this_host(home)?;
    match report.unwrap_or_else(|_| Err(wire::Error::TimedOut("the leader".into()))) {
        Ok(report) => status.add(report),
        Err(error) => writeln!(io::stderr(), "sengi: {error}")?,
    }
    let mut out = io::stdout().lock();
    if args.json {
        return Ok(writeln!(out, "{}", serde_json::to_string(&status)?)?);
    }
    Ok(status.print(&mut out)?)
}

impl Status {
    fn of_this_host(home: &Home) -> Result<Self> {
        let mut status = Self::default();
        for dir in NodeDir::all(home)? {
            let (record, pid) = (dir.record()?, dir.pid()?.map(|pid| pid.as_raw_pid()));
            if dir.kind == Kind::Namenode && pid.is_some() {
                status.web.get_or_insert(record.location.web_url());
            }
            let (nodes, state) = match dir.kind {
                Kind::Namenode => (&mut status.namenodes, State::Namenode { leader: false, live: false }),
                Kind::Datanode => (&mut status.datanodes, State::Datanode { live: false }),
            };
            let name = Some(dir.credentials()?.certificate()?.identity.name);
            let (address, rack) = (record.location.advertise, Some(record.location.rack));
            nodes.push(Node { id: record.id, name, address, rack, pid, dir: Some(dir.path), state });
        }
        Ok(status)
    }

    fn add(&mut self, report: ClusterReport) {
        for listed in report.namenodes {
            if listed.leader {
                self.web.get_or_insert_with(|| web_url(&listed.address));
            }
            entry(
                &mut self.namenodes,
                listed.id.to_string(),
                listed.address,
                State::Namenode { leader: listed.leader, live: listed.live },
            );
        }
        for listed in report.datanodes {
            let (location, state) = (listed.location, State::Datanode { live: listed.liveness == Liveness::Live });
            let node = entry(&mut self.datanodes, location.id.to_string(), location.address, state);
            (node.name, node.rack) = (Some(listed.name), Some(location.rack));
        }
    }

    fn print(&self, out: &mut impl Write) -> io::Result<()> {
        let nodes = || self.namenodes.iter().chain(&self.datanodes);
        let width = nodes().map(|node| node.address.as_str().len()).max().unwrap_or(0);
        writeln!(out, "KIND      ID                STATE     {:width$}  PID      RACK", "ADDRESS")?;
        for node in nodes() {
            let (kind, state) = node.describe();
            let (id, rack) = (node.id.as_deref().unwrap_or("-"), node.rack.as_deref().unwrap_or("-"));
            let pid = node.pid.map_or_else(|| "-".into(), |pid| pid.to_string());
            writeln!(out, "{kind}  {id:16}  {state:8}  {:width$}  {pid:7}  {}", node.address, rack.escape_debug())?;
        }
        self.web.iter().try_for_each(|web| writeln!(out, "Web: {web}"))
    }
}

impl Node {
    fn describe(&self) -> (Kind, &'static str) {
        let (kind, state) = match self.state {
            State::Namenode { leader: true, .. } => (Kind::Namenode, "leader"),
            State::Namenode { live, .. } => (Kind::Namenode, if live { "member" } else { "silent" }),
            State::Datanode { live } => (Kind::Datanode, if live { "live" } else { "silent" }),
        };
        (kind, if self.dir.is_some() && self.pid.is_none() { "stopped" } else { state })
    }
}

/// The node with this id, added if it runs on another host, and now in this state.
fn entry(nodes: &mut Vec<Node>, id: String, address: Address, state: State) -> &mut Node {
    let index = nodes.iter().position(|node| node.id.as_ref() == Some(&id)).unwrap_or_else(|| {
        nodes.push(Node { id: Some(id), name: None, address, rack: None, pid: None, dir: None, state });
        nodes.len() - 1
    });
    nodes[index].state = state;
    &mut nodes[index]
}
