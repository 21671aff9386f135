//! Clusters that earlier builds stored, as `record.sh` archived them, still open and work.

use std::fs;
use std::path::Path;
use std::time::Duration;

use wire::{Authority, Credentials, Identity, Role};

use crate::harness::{Cluster, Node, stdout_of, wait_until};

/// A new cluster's keys and ports, over the archived nodes' data and ids.
fn open(archive: &str) -> Cluster {
    let cluster = Cluster::start();
    let status = cluster.status();
    cluster.run(["cluster", "down"]);
    let archive = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/golden").join(archive);
    stdout_of(cluster.command("tar").arg("-xzf").arg(archive).output().unwrap());
    for node in &status.datanodes {
        take_over(&cluster, node);
    }
    let namenode = &status.namenodes[0];
    let identity = Identity { name: format!("namenode-{}", take_over(&cluster, namenode)), role: Role::Namenode };
    let authority = Authority::from_credentials(Credentials::load(&namenode.dir.join("authority.pem")).unwrap());
    authority.issue(identity, Duration::from_hours(24)).unwrap().save(&namenode.dir.join("node.pem")).unwrap();
    cluster.restart();
    cluster
}

/// Makes `node` the archived node of the same name, and returns its id.
fn take_over(cluster: &Cluster, node: &Node) -> String {
    let archived = cluster.path(node.dir.file_name().unwrap());
    fs::remove_dir_all(node.dir.join("data")).unwrap();
    fs::rename(archived.join("data"), node.dir.join("data")).unwrap();
    let record = fs::read_to_string(archived.join("node.toml")).unwrap();
    let value = |key| record.lines().find_map(|line| line.strip_prefix(key)).unwrap().trim_matches('"');
    fs::write(node.dir.join("node.toml"), record.replace(value("listen = "), &node.address)).unwrap();
    value("id = ").to_owned()
}

#[test]
fn a_cluster_of_the_first_formats_opens_with_its_files_and_jobs() {
    let cluster = open("cluster-1.tar.gz");
    let recorded = |name| fs::read_to_string(cluster.path(name)).unwrap();
    let listing = stdout_of(cluster.sengi(["fs", "ls", "-R", "/kept"]).env("TZ", "UTC").output().unwrap());
    assert_eq!(listing, recorded("listing.txt"));
    let checksums = recorded("checksums.txt");
    let files = checksums.lines().filter_map(|line| line.split_whitespace().next());
    assert_eq!(cluster.run(["fs", "checksum"].into_iter().chain(files)), checksums);
    assert!(cluster.run(["job", "list"]).contains("wordcount"));

    let before = cluster.run(["fs", "cat", "/kept/small"]);
    cluster.write("more", "more\n");
    cluster.run(["fs", "appendToFile", "more", "/kept/small"]);
    assert_eq!(cluster.run(["fs", "cat", "/kept/small"]), before + "more\n");
    wait_until("a healthy fsck", || cluster.sengi(["fsck"]).output().unwrap().status.success());
}
