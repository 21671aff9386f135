//! `sengi cluster join`: turns an invitation into a node of this host, or into its user's credentials.
//!
//! Joining again keeps a node's keys and data and only gives it new certificates.

use std::io::{self, Write};
use std::net::IpAddr;

use anyhow::{Context, Result, ensure};
use wire::enrolment::{Invitation, Invitee, Roster};
use wire::{Credentials, Home};

use super::start::{self, Start};
use crate::node::{Keys, Kind, Location, NodeDir, Record, Relocation};

#[derive(clap::Args)]
pub struct Args {
    /// What `sengi cluster invite` printed
    #[arg(env = "SENGI_INVITATION", hide_env_values = true)]
    invitation: String,
    #[command(flatten)]
    relocation: Relocation,
    #[command(flatten)]
    start: Start,
}

pub async fn run(home: &Home, args: Args) -> Result<()> {
    let invitation: Invitation = args.invitation.parse()?;
    let _lock = super::lock(home)?;
    if home.credentials_file().try_exists()? || !NodeDir::all(home)?.is_empty() {
        ensure!(
            super::any_credentials(home)?.fingerprint() == invitation.fingerprint,
            "{} belongs to another cluster; set SENGI_HOME to a new directory",
            home.dir().display()
        );
    }
    let kind = match &invitation.invitee {
        Invitee::Namenode => Kind::Namenode,
        Invitee::Datanode => Kind::Datanode,
        Invitee::Admin(name) | Invitee::User(name) => return join_as_user(home, &invitation, name).await,
    };
    let settings = args.start.overrides.settings(home)?;
    let node = NodeDir::new(home, kind, 1);
    join_as_node(home, &invitation, &node, &args.relocation.over(&settings)?).await?;
    if kind == Kind::Namenode {
        super::up::ensure_admin(home, &node.authority()?, settings.cluster()?.certificate_lifetime())?;
    }
    start::run(home, &args.start).await
}

async fn join_as_user(home: &Home, invitation: &Invitation, name: &str) -> Result<()> {
    if home.credentials_file().try_exists()? {
        let (current, dir) = (home.credentials()?.certificate()?.identity.name, home.dir().display());
        ensure!(
            current == name,
            "{dir} holds the credentials of {current}; set SENGI_HOME to a new directory for {name}"
        );
    }
    let keys = Keys::generate()?;
    let admission = invitation.redeem(keys.application(Vec::new())?).await?;
    remember_namenodes(home, invitation)?;
    Credentials::new(keys.own, admission.chain)?.save(&home.credentials_file())?;
    Ok(writeln!(io::stderr(), "Joined the cluster as {name}. The credentials are in {}.", home.dir().display())?)
}

async fn join_as_node(home: &Home, invitation: &Invitation, node: &NodeDir, relocation: &Relocation) -> Result<()> {
    let (record, keys) = match node.path.try_exists()? {
        true => (Some(node.record()?), Keys::of(node)?),
        false => (None, Keys::generate()?),
    };
    ensure!(
        node.pid()?.is_none(),
        "{node} has already joined and is running; to join again, run `sengi cluster down` first"
    );
    let old = match (&record, NodeDir::all(home)?.first()) {
        (Some(record), _) => record.location.clone(),
        (None, Some(sibling)) => sibling.record()?.location.beside(),
        (None, None) => Location::on(address_facing(invitation).await?),
    };
    let location = relocation.apply(&old, &super::taken_ports(home)?)?;
    let admission = invitation.redeem(keys.application(location.hosts())?).await?;
    remember_namenodes(home, invitation)?;
    match record {
        Some(record) => node.install(keys, admission).and_then(|()| node.save(&Record { location, ..record })),
        None => node.create(location, keys, admission),
    }
}

/// This host's address on the route to the cluster.
async fn address_facing(invitation: &Invitation) -> Result<IpAddr> {
    for namenode in &invitation.namenodes {
        let mut routes = namenode.resolve().await.into_iter().flatten().flat_map(wire::connected_socket);
        if let Some(socket) = routes.next() {
            return Ok(socket.local_addr()?.ip());
        }
    }
    let first = invitation.namenodes.first().context("the invitation names no namenode; ask for a new one")?;
    anyhow::bail!("this host has no route to the namenode at {first}; check its network and the name")
}

fn remember_namenodes(home: &Home, invitation: &Invitation) -> Result<()> {
    Ok(home.save_roster(&Roster { namenodes: invitation.namenodes.clone(), ..home.roster()? })?)
}
