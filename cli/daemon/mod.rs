//! `sengi namenode` and `sengi datanode`: one node in the foreground.
//!
//! A node is several services on one endpoint. If the background work of any of them ends, so does the process: a
//! node that is half alive is worse than one that is plainly dead.

mod backup_copies;
mod datanode;
mod http;
mod namenode;
mod upkeep;

use std::io::{self, IsTerminal};
use std::process::ExitCode;

use anyhow::{Context, Result, anyhow};
use client::Client;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::JoinSet;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;
use wire::{Endpoint, Home, Namenodes, Router, Settings};

use crate::node::renewal::Issuer;
use crate::node::{Kind, NodeDir, Record, Relocation};

/// What is logged unless `$SENGI_LOG` says otherwise.
const DEFAULT_LOG: &str = "info,openraft=off,quinn=error";

#[derive(clap::Args)]
pub struct Args {
    /// Which of this host's nodes of that kind to run
    #[arg(long, default_value_t = 1)]
    number: usize,
    #[command(flatten)]
    relocation: Relocation,
    #[command(flatten)]
    overrides: Overrides,
}

#[derive(clap::Args)]
pub struct Overrides {
    /// Override a setting until the node stops
    #[arg(long = "set", value_name = "SECTION.KEY=VALUE")]
    pub assignments: Vec<String>,
}

impl Overrides {
    pub fn settings(&self, home: &Home) -> Result<Settings> {
        let mut settings = home.settings()?;
        self.assignments.iter().try_for_each(|assignment| settings.set(assignment))?;
        Ok(settings)
    }
}

/// What a node's services are built from.
struct Node {
    home: Home,
    dir: NodeDir,
    record: Record,
    settings: Settings,
    endpoint: Endpoint,
    /// Called as this node.
    namenodes: Namenodes,
}

impl Node {
    /// A file-system client with this node's rights.
    fn client(&self) -> Result<Client> {
        Ok(Client::new(self.namenodes.clone()).with_settings(self.settings.section("client")?))
    }
}

/// What a node answers, and what it does meanwhile.
#[derive(Default)]
struct Services {
    router: Router,
    work: JoinSet<anyhow::Error>,
}

impl Services {
    fn add<E>(&mut self, name: &'static str, router: Router, work: impl Future<Output = Result<(), E>> + Send + 'static)
    where
        anyhow::Error: From<E>,
    {
        self.router = std::mem::take(&mut self.router).merge(router);
        self.work.spawn(async move { work.await.map_or_else(Into::into, |()| anyhow!("the {name} stopped")) });
    }
}

pub fn run(kind: Kind, args: Args) -> Result<ExitCode> {
    let home = Home::locate()?;
    let settings = args.overrides.settings(&home)?;
    let dir = NodeDir::new(&home, kind, args.number);
    let mut record = dir.record()?;
    let _claim = dir.claim()?;
    let location = args.relocation.over(&settings)?.apply(&record.location, &[])?;
    start_logging()?;
    let files = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files })?;

    crate::runtime::shared_by(NodeDir::all(&home)?.len(), async {
        let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
        if kind == Kind::Namenode {
            let issuer = Issuer::Local(dir.authority()?, settings.cluster()?.certificate_lifetime());
            issuer.renew_node(&dir, location.hosts()).await?;
        }
        let endpoint = Endpoint::server(&dir.credentials()?, location.listen)?;
        endpoint.revoke(home.roster()?.revoked);
        if location != record.location {
            record.location = location;
            dir.save(&record)?;
        }
        let namenodes = Namenodes::new(endpoint.clone(), settings.cluster()?.namenodes);
        let outcome = tokio::select! {
            failure = serve(Node { home, dir, record, settings, endpoint: endpoint.clone(), namenodes }) => failure,
            _ = terminate.recv() => Ok(()),
            _ = interrupt.recv() => Ok(()),
        };
        // All that was acknowledged is already on disk, so there is nothing to flush.
        endpoint.close();
        outcome.inspect(|()| tracing::info!("stopped")).map(|()| ExitCode::SUCCESS)
    })
}

/// Runs until something fails.
async fn serve(node: Node) -> Result<()> {
    let Services { router, mut work } = match node.dir.kind {
        Kind::Namenode => namenode::start(&node).await?,
        Kind::Datanode => datanode::start(&node).await?,
    };
    let (name, location) = (&node.endpoint.identity().name, &node.record.location);
    tracing::info!(name, listen = %location.listen, advertise = %location.advertise, "started");
    work.spawn(async move {
        node.endpoint.serve(router).await;
        anyhow!("the socket failed")
    });
    Err(work.join_next().await.context("nothing is running")??)
}

/// Text for a person at a terminal, and otherwise one JSON object a line.
fn start_logging() -> Result<()> {
    let filter = std::env::var("SENGI_LOG").unwrap_or_else(|_| DEFAULT_LOG.into());
    let filter: Targets = filter.parse().context("$SENGI_LOG must be like `info` or `info,namenode=debug`")?;
    let format = tracing_subscriber::fmt::layer().with_writer(io::stderr).log_internal_errors(false);
    let format = if io::stderr().is_terminal() { format.boxed() } else { format.json().flatten_event(true).boxed() };
    Ok(tracing_subscriber::registry().with(format).with(filter).try_init()?)
}
