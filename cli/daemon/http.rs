//! The HTTP server of either kind of node.

use anyhow::Result;
use client::Client;
use datanode::Stats;
use web::{Host, Metrics, Server};
use wire::Router;

use super::{Node, Services};

pub(super) async fn add(services: &mut Services, node: &Node, kind: web::Node, client: Client) -> Result<()> {
    let location = &node.record.location;
    let certificate = location.has_tls().then(|| node.dir.credentials_file());
    let host = Host { listen: location.listen, advertise: location.advertise.clone(), certificate, node: kind };
    services.add("web server", Router::new(), Server::bind(node.settings.section("web")?, host, client).await?.run());
    Ok(())
}

pub(super) fn measure_datanode(stats: Stats, metrics: &mut Metrics) {
    for (name, help, value) in [
        ("datanode_capacity_bytes", "Size of this node's disks", stats.usage.capacity),
        ("datanode_used_bytes", "Replicas on this node", stats.usage.used),
        ("datanode_available_bytes", "Room for more replicas", stats.usage.available),
        ("datanode_failed_directories", "Data directories out of use", stats.usage.failed_directories.into()),
        ("datanode_replicas", "Replicas", stats.replicas),
        ("datanode_damaged_replicas", "Replicas that failed their checksums", stats.damaged_replicas),
        ("datanode_open_writes", "Writes and copies under way", stats.open_writes),
    ] {
        metrics.gauge(name, help, value);
    }
    for (name, help, value) in [
        ("datanode_written_bytes", "Written to replicas", stats.bytes_written),
        ("datanode_read_bytes", "Sent to readers on the network", stats.bytes_read),
        ("datanode_copied_bytes", "Copied for repair and balance", stats.bytes_copied),
        ("datanode_scrubbed_bytes", "Checked in the background", stats.bytes_scrubbed),
        ("datanode_local_opens", "Replicas opened by readers on this host", stats.local_opens),
        ("datanode_failed_writes", "Writes that failed", stats.failed_writes),
    ] {
        metrics.counter(name, help, value);
    }
}
