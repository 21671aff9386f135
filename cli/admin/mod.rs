//! `sengi admin`: the operator's commands.

mod backups;
mod nodes;
mod report;
mod restore;

pub use nodes::find as find_datanode;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use client::Client;
use jiff::SignedDuration;
use wire::Home;
use wire::namenode::{DiscardUnknownBlocks, ForgetNode, ListGroups, Service, SetGroups};

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

/// A datanode.
#[derive(clap::Args)]
struct Node {
    /// Its id or the start of it, its address, or its directory's name on this host
    node: String,
}

#[derive(clap::Args)]
struct Wait {
    /// Return at once, and leave the work to go on in the cluster
    #[arg(long)]
    no_wait: bool,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Show the cluster's health, capacity and datanodes
    Report {
        #[arg(long)]
        json: bool,
    },
    /// Copy a datanode's blocks to the others, so that it can be removed for good
    Decommission {
        #[command(flatten)]
        node: Node,
        #[command(flatten)]
        wait: Wait,
    },
    /// Let a datanode be down for a while without its blocks being copied
    Maintenance {
        #[command(flatten)]
        node: Node,
        /// For how long, such as 30m or 4h
        #[arg(long = "for", default_value = "1h", value_name = "TIME")]
        length: SignedDuration,
        #[command(flatten)]
        wait: Wait,
    },
    /// Put a datanode back in service after either of those
    Recommission(Node),
    /// Remove a stopped datanode from the list
    Forget(Node),
    /// Move blocks from the fuller datanodes to the emptier
    Balance {
        /// Stop when each node's share in use is within this many percentage points of the mean
        #[arg(long, default_value_t = 5.0, value_name = "POINTS")]
        threshold: f64,
        /// Stop a balance that is under way
        #[arg(long, conflicts_with = "threshold")]
        stop: bool,
        #[command(flatten)]
        wait: Wait,
    },
    /// Write a backup of the namespace as it is now
    Backup {
        /// A new file, or a directory to put it in
        #[arg(default_value = ".")]
        target: PathBuf,
    },
    /// List the scheduled backups, and copies of them, that this host's nodes hold
    Backups,
    /// Replace this host's namenodes with one that holds a backup's namespace
    Restore { backup: PathBuf },
    /// After a restore, delete the blocks of files that are newer than the backup
    DiscardUnknownBlocks,
    /// List users' groups, or set one user's
    Groups { user: Option<String>, groups: Vec<String> },
}

pub fn run(args: Args) -> Result<ExitCode> {
    let home = &Home::locate()?;
    crate::runtime::single(async {
        let connect = || Client::from_home(home);
        match args.command {
            Command::Report { json } => report::print(&connect()?.cluster().await?, json),
            Command::Decommission { node, wait } => {
                nodes::set_service(home, &node.node, Service::Decommissioned, !wait.no_wait).await
            }
            Command::Maintenance { node, length, wait } => {
                nodes::set_service(home, &node.node, nodes::maintenance(length)?, !wait.no_wait).await
            }
            Command::Recommission(node) => nodes::set_service(home, &node.node, Service::Active, false).await,
            Command::Forget(node) => {
                let client = connect()?;
                let node = nodes::find(home, &client.cluster().await?, &node.node)?;
                Ok(client.change(ForgetNode { node }).await?)
            }
            Command::Balance { threshold, stop, wait } => {
                nodes::balance(&connect()?, (!stop).then_some(threshold), !wait.no_wait).await
            }
            Command::Backup { target } => backups::take(home, &target).await,
            Command::Backups => backups::list(home),
            Command::Restore { backup } => restore::run(home, &backup),
            Command::DiscardUnknownBlocks => Ok(connect()?.call(&DiscardUnknownBlocks).await?),
            Command::Groups { user: Some(user), groups } => Ok(connect()?.change(SetGroups { user, groups }).await?),
            Command::Groups { user: None, .. } => list_groups(&connect()?).await,
        }
    })?;
    Ok(ExitCode::SUCCESS)
}

async fn list_groups(client: &Client) -> Result<()> {
    for SetGroups { user, groups } in client.call(&ListGroups).await? {
        writeln!(io::stdout(), "{user}: {}", groups.join(" "))?;
    }
    Ok(())
}
