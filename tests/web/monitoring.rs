//! Metrics and health checks follow the state of the cluster.

use super::{Web, get};
use crate::harness::{Cluster, Node, wait_until};

fn metric(node: &Node, name: &str) -> Option<u64> {
    let text = get(&format!("http://{}/metrics", node.address)).text();
    assert!(text.ends_with("# EOF\n"));
    text.lines().find_map(|line| line.strip_prefix("sengi_")?.strip_prefix(name)?.strip_prefix(' ')?.parse().ok())
}

fn health(node: &Node) -> u16 {
    get(&format!("http://{}/health", node.address)).status
}

#[test]
fn every_node_tells_its_figures_and_its_health() {
    let timers = "namenode = { heartbeat_ms = 100, stale_after_ms = 2000, dead_after_ms = 2500 }";
    let cluster = Cluster::builder().datanodes(2).set(timers).start();
    let (web, namenode, [first, second]) =
        (Web::admin(&cluster), cluster.leader(), [0, 1].map(|it| cluster.datanode(it)));
    wait_until("every node to be healthy", || [&namenode, &first, &second].map(health) == [200; 3]);
    web.put("/file", &[1; 5000]);
    assert_eq!([metric(&namenode, "namenode_leader"), metric(&namenode, "blocks")], [Some(1); 2]);
    assert_eq!(metric(&namenode, "http_requests_total{code=\"307\"}"), Some(1));
    assert_eq!(metric(&namenode, "jobs{state=\"running\"}"), Some(0));
    assert_eq!([metric(&first, "datanode_written_bytes_total"), metric(&first, "blocks")], [Some(5000), None]);
    assert_eq!([&first, &second].iter().flat_map(|it| metric(it, "http_received_bytes_total")).sum::<u64>(), 5000);

    second.kill();
    wait_until("a dead datanode", || metric(&namenode, "datanodes{state=\"dead\"}") == Some(1));
    namenode.kill();
    assert_eq!((health(&first), metric(&first, "datanode_replicas")), (503, Some(1)));
}
