//! `sengi cluster`: makes, starts, shows and stops the nodes of this host, and admits other hosts and users.

mod down;
mod join;
mod members;
mod start;
mod status;
mod up;

use std::fs::{DirBuilder, File};
use std::os::unix::fs::DirBuilderExt;
use std::process::ExitCode;

use anyhow::{Context, Result};
use wire::{Credentials, Endpoint, Home, Namenodes, Settings};

pub use up::ensure_admin;

use crate::node::NodeDir;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Start a cluster on this host, or restart whichever of its nodes are down
    Up(up::Args),
    /// List the cluster's nodes
    Status(status::Args),
    /// Stop this host's nodes and keep their data
    Down(down::Args),
    /// Print an invitation for another host or a user
    Invite(members::InviteArgs),
    /// Join a cluster with an invitation
    Join(join::Args),
    /// Shut a user or a node out of the cluster
    Revoke(members::RevokeArgs),
    /// Print the cluster's root certificate, for HTTPS clients to trust
    Ca,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let home = &Home::locate()?;
    crate::runtime::single(async {
        match args.command {
            Command::Up(args) => up::run(home, args).await,
            Command::Status(args) => status::run(home, args).await,
            Command::Down(args) => down::run(home, args),
            Command::Invite(args) => members::invite(home, args).await,
            Command::Join(args) => join::run(home, args).await,
            Command::Revoke(args) => members::revoke(home, args).await,
            Command::Ca => members::print_root(home),
        }
    })?;
    Ok(ExitCode::SUCCESS)
}

/// Makes the home if need be, and waits until no other command is changing its nodes.
pub fn lock(home: &Home) -> Result<File> {
    let open = DirBuilder::new().recursive(true).mode(0o700).create(home.dir()).and_then(|()| File::open(home.dir()));
    let dir = open.with_context(|| format!("cannot use {} as $SENGI_HOME", home.dir().display()))?;
    dir.lock()?;
    Ok(dir)
}

/// A node's credentials or, on a host with no node, its user's.
fn any_credentials(home: &Home) -> Result<Credentials> {
    NodeDir::all(home)?.first().map_or_else(|| Ok(home.credentials()?), NodeDir::credentials)
}

/// The cluster as this host's nodes see it. Its own namenodes are listed too, since their addresses may be new.
fn connect(home: &Home, settings: &Settings) -> Result<Namenodes> {
    let mut addresses = settings.cluster()?.namenodes;
    for node in NodeDir::all_of(home, crate::node::Kind::Namenode)? {
        let record = node.record()?;
        if !record.joining && !addresses.contains(&record.location.advertise) {
            addresses.push(record.location.advertise);
        }
    }
    Ok(Namenodes::new(Endpoint::client(&any_credentials(home)?)?, addresses))
}

/// The ports of this host's nodes, which must stay free while they are down.
pub fn taken_ports(home: &Home) -> Result<Vec<u16>> {
    NodeDir::all(home)?.iter().map(|node| Ok(node.record()?.location.listen.port())).collect()
}
