//! The services of a datanode process.

use std::time::Duration;

use anyhow::Result;
use compute::cluster::{Host, Runner};
use datanode::Datanode;
use wire::Router;
use wire::enrolment::{GetRoster, beckon};

use super::upkeep::Upkeep;
use super::{Node, Services, backup_copies, http};
use crate::node::renewal::Issuer;
use crate::node::{Kind, Location, NodeDir, Record};

pub(super) async fn start(node: &Node) -> Result<Services> {
    let mut services = Services::default();
    let settings: datanode::Settings = node.settings.section("datanode")?;
    let datanode = Datanode::open(settings.clone(), &node.dir.data(), node.namenodes.clone()).await?;
    remember_id(node, datanode.id().to_string())?;
    let Location { advertise, rack, .. } = node.record.location.clone();
    services.add(
        "datanode",
        datanode.router(),
        datanode.clone().run(advertise.clone(), rack.clone(), Some(node.record.location.web_url())),
    );
    let (id, measured) = (datanode.id(), datanode.clone());
    let measure = Box::new(move |metrics: &mut _| http::measure_datanode(measured.stats(), metrics));
    let client = node.client()?.on_node(id).with_local_datanode(id, datanode.local_socket());
    http::add(&mut services, node, web::Node::Datanode { id, measure }, client).await?;

    let host = Host {
        node: datanode.id(),
        address: advertise,
        rack,
        directory: node.dir.path.join("work"),
        guest: node.dir.second_credentials_file(),
        socket: datanode.local_socket().to_owned(),
        commands: node.dir.path.join("commands"),
        secrets: [node.home.dir().to_owned(), node.dir.path.clone()].into_iter().chain(settings.directories).collect(),
    };
    crate::shims::install(&host.commands)?;
    let mut settings = node.settings.clone();
    settings.set_default("runner", "cores", share_of_cores(node)?);
    let (router, work) = Runner::start(settings.section("runner")?, host, node.client()?)?;
    services.add("task runner", router, work);

    let every = Duration::from_millis(node.settings.section::<namenode::Settings>("namenode")?.backup_every_ms);
    let copies = backup_copies::keep(node.namenodes.clone(), datanode.id(), node.dir.backups(), every);
    services.add("backup copier", Router::new(), copies);

    // Upkeep does its own retrying.
    let namenodes = node.namenodes.with_patience(Duration::ZERO);
    let upkeep = Upkeep::new(node, Issuer::Remote(namenodes.clone())).run(move || {
        let namenodes = namenodes.clone();
        async move { Ok(namenodes.call(&GetRoster).await?) }
    });
    services.add("upkeep", beckon::router(node.namenodes.clone()), upkeep);
    Ok(services)
}

fn remember_id(node: &Node, id: String) -> Result<()> {
    if node.record.id.as_ref() == Some(&id) {
        return Ok(());
    }
    node.dir.save(&Record { id: Some(id), ..node.record.clone() })
}

/// The datanodes of one home divide the machine between them.
fn share_of_cores(node: &Node) -> Result<u32> {
    Ok(crate::runtime::cores().div_ceil(NodeDir::all_of(&node.home, Kind::Datanode)?.len().max(1)).try_into()?)
}
