//! `sengi admin restore`: makes a new namenode from a backup.
//!
//! It gets a new id, so that a namenode which still holds the old log cannot take it for a follower. The old
//! directories are set aside and never deleted.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};
use wire::enrolment::{Invitee, Roster};
use wire::{Authority, Home, Timestamp};

use crate::cluster::{ensure_admin, lock, taken_ports};
use crate::node::{Keys, Kind, Location, NodeDir, Relocation};

pub fn run(home: &Home, backup: &Path) -> Result<()> {
    namenode::verify_backup(backup)?;
    let _lock = lock(home)?;
    for node in NodeDir::all(home)? {
        ensure!(node.pid()?.is_none(), "{node} is running; run `sengi cluster down` on every host first");
    }
    let lifetime = home.settings()?.cluster()?.certificate_lifetime();
    let old = NodeDir::all_of(home, Kind::Namenode)?;
    let survivor = old.iter().find_map(|node| Some((node.authority().ok()?, node.record().ok()?.location)));
    let is_new_root = survivor.is_none();
    let (authority, location) = survivor.map_or_else(|| start_afresh(home), Ok)?;

    let restored = NodeDir::next(home, Kind::Namenode)?;
    restored.found(location.clone(), &authority, lifetime, Some(backup))?;
    let suffix = format!("replaced-{}", Timestamp::now().0);
    for node in &old {
        fs::rename(&node.path, node.path.with_extension(&suffix))?;
    }
    fs::rename(&restored.path, NodeDir::new(home, Kind::Namenode, 1).path)?;
    File::open(home.dir())?.sync_all()?;
    home.save_roster(&Roster { namenodes: vec![location.advertise], ..home.roster()? })?;

    let mut err = io::stderr();
    if is_new_root {
        certify_this_host(home, &authority, lifetime, &suffix)?;
        writeln!(err, "No namenode's keys were left here, so other hosts and users have to join again.")?;
    }
    if !old.is_empty() {
        writeln!(err, "The old namenodes' directories are kept as {}/*.{suffix}.", home.dir().display())?;
    }
    Ok(writeln!(err, "Restored. Start the cluster with `sengi cluster up`, then run `sengi fsck`.")?)
}

fn start_afresh(home: &Home) -> Result<(Authority, Location)> {
    let neighbour = NodeDir::all_of(home, Kind::Datanode)?.first().map(NodeDir::record).transpose()?;
    let beside = neighbour.map_or_else(Location::loopback, |record| record.location.beside());
    Ok((Authority::create()?, Relocation::default().apply(&beside, &taken_ports(home)?)?))
}

fn certify_this_host(home: &Home, authority: &Authority, lifetime: Duration, suffix: &str) -> Result<()> {
    for node in NodeDir::all_of(home, Kind::Datanode)? {
        let keys = Keys::generate()?;
        let admission =
            keys.application(node.record()?.location.hosts())?.admit(&Invitee::Datanode, authority, lifetime)?;
        node.install(keys, admission)?;
    }
    let user = home.credentials_file();
    if user.try_exists()? {
        fs::rename(&user, user.with_extension(suffix))?;
    }
    ensure_admin(home, authority, lifetime)
}
