//! Runs the commands of the deployment guide, each on the host that its prompt names.

use crate::harness::{Node, Status, stdout_of, wait_for, wait_until};
use crate::lan::{Host, Lan};

const GUIDE: &str = include_str!("../../docs/deployment.md");

pub const HOSTS: [&str; 8] = ["nn1", "nn2", "nn3", "nn4", "dn1", "dn2", "dn3", "desk"];

/// Runs one section. Its commands share a directory, which stands in for copying files between hosts.
pub fn follow(lan: &Lan, heading: &str, variables: &[(&str, &str)]) {
    let section = GUIDE.split("\n## ").find(|section| section.starts_with(heading)).expect("the section exists");
    let steps: Vec<_> = section.lines().filter_map(|line| line.split_once("$ ")).collect();
    assert!(!steps.is_empty());
    for (host, script) in steps {
        let mut command = lan.host(host).shell(script);
        stdout_of(command.current_dir(lan.hosts[0].home.path("")).envs(variables.iter().copied()).output().unwrap());
    }
}

pub fn status(host: &Host) -> Status {
    serde_json::from_str(&host.run("sengi cluster status --json")).unwrap()
}

/// The one node that runs on `host`.
pub fn node_on(host: &Host) -> Node {
    let Status { namenodes, datanodes, .. } = status(host);
    namenodes.into_iter().chain(datanodes).find(|node| node.pid.is_some()).expect("a running node")
}

/// The host of the namenode that the user's commands reach as the leader.
pub fn leader(lan: &Lan) -> &Host {
    let leader = wait_for("a leader", || status(lan.host("desk")).namenodes.into_iter().find(|node| node.leader));
    lan.hosts.iter().find(|host| leader.address == format!("{}:7700", lan.address_of(host))).expect("the usual port")
}

#[test]
fn the_guide_replaces_a_namenode_moves_a_datanode_and_revokes_a_user() {
    let lan = Lan::new(&HOSTS, 1500);
    follow(&lan, "Set up a cluster", &[]);
    let first = node_on(lan.host("nn1"));
    first.kill();
    follow(&lan, "Replace a namenode", &[("NAMENODE_ID", first.id.as_ref().unwrap())]);
    node_on(lan.host("nn3")).kill();

    let knows_new_namenode = || lan.host("dn3").run(r#"cat "$SENGI_HOME/roster.toml""#).contains("192.0.2.4:");
    wait_until("the datanode to learn of the new namenode", knows_new_namenode);
    lan.host("dn3").run("ip address flush dev eth0; ip address add 192.0.2.100/24 dev eth0");
    follow(&lan, "Addresses", &[]);
    for name in ["dn1", "dn2"] {
        lan.host(name).run("sengi cluster down");
    }
    let desk = lan.host("desk");
    desk.run("sengi fs cat passwd | cmp - /etc/passwd");

    follow(&lan, "Revoke a user", &[]);
    assert!(desk.run("! sengi fs ls 2>&1").contains("revoked"));
}
