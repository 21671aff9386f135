//! The services of a namenode process.

use anyhow::Result;
use client::Client;
use compute::cluster::Scheduler;
use namenode::Namenode;
use tokio::sync::watch;
use wire::enrolment::{Registrar, Roster, beckon};
use wire::namenode::{AddNamenode, GetCluster};
use wire::{Address, Epoch, Namenodes, Router};

use super::upkeep::Upkeep;
use super::{Node, Services, http};
use crate::node::renewal::Issuer;
use crate::node::{NodeDir, Record};

pub(super) async fn start(node: &Node) -> Result<Services> {
    let mut services = Services::default();
    let address = node.record.location.advertise.clone();
    if !node.record.joining && !node.namenodes.addresses().contains(&address) {
        node.namenodes.set_addresses(node.namenodes.addresses().into_iter().chain([address.clone()]));
    }

    let settings = node.settings.section("namenode")?;
    let (namenode, router, work) =
        Namenode::start(settings, &node.dir.data(), node.endpoint.clone(), address.clone()).await?;
    services.add("namenode", router, work);
    let (router, work) = Scheduler::start(node.client()?, namenode.leadership());
    services.add("scheduler", router, work);
    services.add("leader's chores", Router::new(), do_chores(node.client()?, address, namenode.leadership()));
    http::add(&mut services, node, web::Node::Namenode { leadership: namenode.leadership() }, node.client()?).await?;

    let (authority, lifetime) = (node.dir.authority()?, node.settings.cluster()?.certificate_lifetime());
    let registrar = Registrar::new(authority.clone(), node.namenodes.clone(), lifetime);
    let router = registrar.router();
    let member = Member { dir: node.dir.clone(), namenodes: node.namenodes.clone(), registrar };
    let upkeep = Upkeep::new(node, Issuer::Local(authority, lifetime));
    services.add("upkeep", router, upkeep.run(move || member.clone().roster()));
    Ok(services)
}

/// Empties old trash and calls stray datanodes, whenever this namenode leads.
async fn do_chores(client: Client, address: Address, mut leadership: watch::Receiver<Option<Epoch>>) -> Result<()> {
    loop {
        let leads = leadership.borrow_and_update().is_some();
        tokio::select! {
            () = client.expire_trash(), if leads => {}
            () = beckon::call_strays(client.namenodes(), &address), if leads => {}
            changed = leadership.changed() => changed?,
        }
    }
}

#[derive(Clone)]
struct Member {
    dir: NodeDir,
    namenodes: Namenodes,
    registrar: Registrar,
}

impl Member {
    /// Fetches the roster, having first seen to it that the others know this namenode by its present address.
    async fn roster(self) -> Result<Roster> {
        let (roster, record) = (self.registrar.roster().await?, self.dir.record()?);
        let address = record.location.advertise.clone();
        if !record.joining && roster.namenodes.contains(&address) {
            return Ok(roster);
        }
        let id = self.dir.namenode_id()?;
        let is_member = self.namenodes.call(&GetCluster).await?.namenodes.iter().any(|member| member.id == id);
        anyhow::ensure!(record.joining || is_member, "this namenode was removed from the cluster; stop it");
        self.namenodes.call(&AddNamenode { id, address }).await?;
        self.dir.save(&Record { joining: false, ..record })?;
        Ok(self.registrar.roster().await?)
    }
}
