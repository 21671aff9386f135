//! `sengi cluster up`: makes whichever of the asked-for nodes are missing, then starts those that are down.
//!
//! It founds a cluster only in a home that shows no sign of one. Each step can be repeated after a crash.

use std::ffi::CStr;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use clap::builder::RangedU64ValueParser;
use wire::enrolment::{Invitee, Roster, is_user_name};
use wire::{Authority, Home, Identity, Role, Settings};

use super::start::{self, Start};
use crate::node::renewal::Issuer;
use crate::node::{Keys, Kind, Location, NodeDir, Record, Relocation};

const DEFAULT_DATANODES: usize = 3;

#[derive(clap::Args)]
pub struct Args {
    /// How many datanodes this host runs [default: 3]
    #[arg(long, value_parser = RangedU64ValueParser::<usize>::new().range(0..=64))]
    datanodes: Option<usize>,
    /// How many namenodes this host runs; 3 survive the loss of one [default: 1]
    #[arg(long, value_parser = RangedU64ValueParser::<usize>::new().range(1..=7))]
    namenodes: Option<usize>,
    /// How many racks to pretend that new datanodes are spread over [default: 1]
    #[arg(long, conflicts_with = "rack", value_parser = RangedU64ValueParser::<usize>::new().range(1..=64))]
    racks: Option<usize>,
    #[command(flatten)]
    relocation: Relocation,
    #[command(flatten)]
    start: Start,
}

pub async fn run(home: &Home, mut args: Args) -> Result<()> {
    let _lock = super::lock(home)?;
    let settings = args.start.overrides.settings(home)?;
    let relocation = args.relocation.clone().over(&settings)?;
    if NodeDir::all(home)?.is_empty() {
        found(home, &settings, &relocation)?;
        args.datanodes.get_or_insert(DEFAULT_DATANODES);
    }
    relocate(home, &relocation)?;
    if let Some(namenode) = NodeDir::all_of(home, Kind::Namenode)?.first() {
        let host =
            Host { home, authority: namenode.authority()?, lifetime: settings.cluster()?.certificate_lifetime() };
        host.grow(Kind::Namenode, args.namenodes, None)?;
        host.grow(Kind::Datanode, args.datanodes, args.racks)?;
        host.refresh_credentials().await?;
    } else {
        let grows = args.namenodes.is_some() || args.datanodes > Some(NodeDir::all(home)?.len());
        ensure!(
            !grows,
            "{} has no namenode to admit new nodes; add one with `sengi cluster join`",
            home.dir().display()
        );
    }
    start::run(home, &args.start).await
}

fn found(home: &Home, settings: &Settings, relocation: &Relocation) -> Result<()> {
    let cluster = settings.cluster()?;
    if home.credentials_file().try_exists()? || !cluster.namenodes.is_empty() {
        bail!(
            "{} belongs to a cluster but holds none of its nodes; start them on their own hosts, or set SENGI_HOME to \
             a new directory for a new cluster",
            home.dir().display()
        );
    }
    let location = relocation.apply(&Location::loopback(), &[])?;
    NodeDir::new(home, Kind::Namenode, 1).found(location, &Authority::create()?, cluster.certificate_lifetime(), None)
}

/// Gives the nodes their new address, of which the port is the first node's alone.
fn relocate(home: &Home, relocation: &Relocation) -> Result<()> {
    let mut moves = Vec::new();
    for (index, node) in NodeDir::all(home)?.into_iter().enumerate() {
        let record = node.record()?;
        let relocation = if index == 0 { relocation.clone() } else { relocation.without_ports() };
        let location = relocation.apply(&record.location, &[])?;
        if location != record.location {
            ensure!(node.pid()?.is_none(), "{node} cannot move while it runs; run `sengi cluster down` first");
            let is_new_namenode_address =
                node.kind == Kind::Namenode && location.advertise != record.location.advertise;
            moves.push((node, Record { location, ..record }, is_new_namenode_address));
        }
    }
    ensure!(
        moves.iter().filter(|(.., is_new_namenode_address)| *is_new_namenode_address).count() <= 1,
        "namenodes that move together cannot find each other; move one at a time with `sengi namenode --listen`"
    );
    for (node, record, is_new_namenode_address) in moves {
        node.save(&record)?;
        if is_new_namenode_address {
            let mut roster = home.roster()?;
            roster.namenodes.push(record.location.advertise);
            home.save_roster(&roster)?;
        }
    }
    Ok(())
}

/// A host with a namenode, which needs no invitation for its own nodes and user.
struct Host<'a> {
    home: &'a Home,
    authority: Authority,
    lifetime: Duration,
}

impl Host<'_> {
    fn grow(&self, kind: Kind, wanted: Option<usize>, racks: Option<usize>) -> Result<()> {
        let first = NodeDir::all(self.home)?[0].record()?.location;
        let invitee = if kind == Kind::Namenode { Invitee::Namenode } else { Invitee::Datanode };
        let mut taken = super::taken_ports(self.home)?;
        for index in NodeDir::all_of(self.home, kind)?.len()..wanted.unwrap_or(0) {
            let mut location = Relocation::default().apply(&first.beside(), &taken)?;
            taken.push(location.listen.port());
            if let Some(racks) = racks.filter(|&racks| racks > 1) {
                location.rack = format!("/rack-{}", index % racks + 1);
            }
            let keys = Keys::generate()?;
            let admission = keys.application(location.hosts())?.admit(&invitee, &self.authority, self.lifetime)?;
            NodeDir::next(self.home, kind)?.create(location, keys, admission)?;
        }
        Ok(())
    }

    /// Sees to it that the user can call the cluster, and that nothing has expired while it was down.
    async fn refresh_credentials(self) -> Result<()> {
        let nodes = NodeDir::all(self.home)?;
        if !self.home.roster_file().try_exists()? {
            let namenodes = vec![nodes[0].record()?.location.advertise];
            self.home.save_roster(&Roster { namenodes, ..Roster::default() })?;
        }
        ensure_admin(self.home, &self.authority, self.lifetime)?;
        let issuer = Issuer::Local(self.authority, self.lifetime);
        issuer.renew_file(&self.home.credentials_file(), Vec::new()).await?;
        for node in nodes {
            if node.pid()?.is_none() {
                issuer.renew_node(&node, node.record()?.location.hosts()).await?;
            }
        }
        Ok(())
    }
}

/// Makes whoever runs a namenode an admin, unless the home has a user. They hold an authority's key in any case.
pub fn ensure_admin(home: &Home, authority: &Authority, lifetime: Duration) -> Result<()> {
    if !home.credentials_file().try_exists()? {
        let name = login_name().filter(|name| is_user_name(name)).unwrap_or_else(|| "admin".into());
        authority.issue(Identity { name, role: Role::Admin }, lifetime)?.save(&home.credentials_file())?;
    }
    Ok(())
}

fn login_name() -> Option<String> {
    // SAFETY: the entry is null or valid until the next such call, and no other thread makes one.
    let name = unsafe { CStr::from_ptr(libc::getpwuid(libc::geteuid()).as_ref()?.pw_name) };
    name.to_str().ok().map(str::to_owned)
}
