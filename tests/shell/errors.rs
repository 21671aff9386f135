//! Each failure is one line that says what to do, and leaves nothing half done.

use serde_json::{Value, json};

use super::check;
use crate::harness::{Cluster, wait_until};

#[track_caller]
fn assert_one_line(error: &str, advice: &str) {
    assert!(error.lines().count() == 1 && error.contains(advice), "{error}");
}

#[test]
fn missing_paths_and_existing_targets_say_what_to_do() {
    check(
        "$ touch f && fs put f $D && fs put f $D
        put: `D/f': File exists; add -f to replace it
        [exit 1]
        $ fs get $D/f
        get: `f': File exists; add -f to replace it
        [exit 1]
        $ fs cat $PWD/f
        cat: `PWD/f': No such file or directory; it is a local file, so first copy it in with `sengi fs put`
        [exit 1]
        $ sengi run wordcount $PWD/f $D/out
        sengi: Input path does not exist: hdfs://PWD/f; …sengi fs put…
        [exit …]
        $ sengi ls
        sengi: ls is a command of the file shell; run `sengi fs ls`
        [exit 2]
        $ fs put absent $D
        put: `absent': No such file or directory; check the local path
        [exit 1]
        $ fs put f $D/new/
        put: `D/new': No such file or directory; make it first with `sengi fs mkdir -p`
        [exit 1]
        $ fs get $D/f no/f
        get: `no': No such file or directory; make it first with `mkdir -p`
        [exit 1]
        $ fs put -D dfs.replication=2 f $D/g
        put: -D goes before the command's name
        [exit 255]
        $ fs setfacl -m user:ann:r $D
        fs: setfacl: Unknown command; sengi has no ACLs; …
        [exit 255]
        $ sengi fsck $D/absent
        sengi: D/absent: No such file or directory; …
        [exit 1]
        $ fs ls -C $D && ls -A
        D/f
        f",
    );
}

#[test]
fn limits_are_refused_by_name() {
    check(
        "$ fs mkdir $D/$(printf %0256d 0)
        mkdir: …a name may have 255 bytes; …
        [exit 1]
        $ fs mkdir -p $D$(printf '/d%.0s' {1..1000})
        mkdir: …a path may have 1000 levels; …
        [exit 1]
        $ fs mkdir -p $D$(printf '/%0200d' {1..40})
        mkdir: …a path may have 8000 bytes; …
        [exit 1]
        $ fs -D dfs.blocksize=3g touchz $D/f
        touchz: \"3g\" is not a block size; give one from 512 to 2g, such as 64m
        [exit 255]
        $ fs ls $(printf '/{a/,b/}%.0s' {1..30})
        ls: the pattern … stands for more than 10000 paths
        [exit 1]
        $ fs ls $D
        $ fs mkdir -p $D$(printf '/d%.0s' {1..999}) && fs ls -R $D | wc -l
        999
        $ fs rm -r $D$(printf '/d%.0s' {1..999})
        rm: D/d… -skipTrash
        [exit 1]
        $ fs rm -r -skipTrash $D/d
        Deleted D/d",
    );
}

#[test]
fn with_no_cluster_a_command_says_how_to_start_one() {
    let nothing = Cluster::empty();
    assert_one_line(&nothing.fail(["fs", "ls", "/a", "/b"]), "sengi cluster up");
    assert_one_line(&nothing.fail(["fsck"]), "sengi cluster up");
    assert!(nothing.run(["fs", "help", "ls"]).contains("-R"));
}

#[test]
fn dead_nodes_are_reported_once_and_fsck_names_the_files() {
    let cluster = Cluster::builder()
        .datanodes(2)
        .set("namenode.heartbeat_ms = 100")
        .set("namenode.stale_after_ms = 1000")
        .start();
    cluster.write("tree/a", "one");
    cluster.write("tree/b", "two");
    cluster.run(["fs", "-D", "dfs.replication=2", "put", "tree/a", "/a"]);
    let affected = || {
        let output = cluster.sengi(["fsck", "--json"]).output().unwrap();
        let report: Value = serde_json::from_slice(&output.stdout).unwrap();
        assert_eq!(report["healthy"], output.status.success());
        report["affected"].clone()
    };

    cluster.datanode(0).kill();
    wait_until("a lost replica", || {
        affected() == json!([{ "path": "/a", "under_replicated": 1, "missing": 0, "corrupt": 0 }])
    });
    assert_one_line(&cluster.fail(["fs", "put", "tree", "/"]), "start more");
    assert_eq!(cluster.run(["fs", "ls", "/tree"]), "");

    cluster.datanode(1).kill();
    wait_until("a lost block", || affected()[0]["missing"] == 1);
    let report = String::from_utf8(cluster.sengi(["fsck"]).output().unwrap().stdout).unwrap();
    assert!(report.starts_with("/a: 1 MISSING block\n") && report.contains("is CORRUPT"), "{report}");

    cluster.leader().kill();
    assert_one_line(&cluster.fail(["fs", "cat", "/a", "/a"]), "sengi cluster");
}
