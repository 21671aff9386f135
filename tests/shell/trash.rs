//! Deleted files can be had back until their time is up.

use super::check;
use crate::harness::{Cluster, wait_until};

#[test]
fn every_deletion_of_a_name_is_kept() {
    check(
        "$ echo first | fs put - $D/x && fs rm $D/x && echo second | fs put - $D/x && fs rm $D/x
        Deleted D/x
        Deleted D/x
        $ fs mkdir $D/x && echo third | fs put - $D/x/y && fs rm $D/x/y
        Deleted D/x/y
        $ fs find .Trash/Current$D
        .Trash/CurrentD
        .Trash/CurrentD/x
        .Trash/CurrentD/x…
        .Trash/CurrentD/x…
        .Trash/CurrentD/x…/y
        $ fs mv .Trash/Current$D/x $D/back && fs cat $D/back && fs stat %a .Trash
        first
        700
        $ fs rm -skipTrash $D/back && fs rmr .Trash/Current$D && ! fs test -e .Trash/Current$D
        Deleted D/back
        Deleted .Trash/CurrentD
        $ fs rm -r /user
        rm: /user holds the trash; to delete it for good, add -skipTrash
        [exit 1]
        $ fs rm -r .Trash
        rm: /user/…/.Trash holds the trash; to delete it for good, add -skipTrash
        [exit 1]
        $ touch local && fs rm file://$PWD/local
        rm: `file://PWD/local': local files have no trash; add -skipTrash
        [exit 1]",
    );
}

#[test]
fn expunge_spares_what_is_young_unless_told() {
    let cluster = Cluster::builder().datanodes(1).start();
    cluster.run(["fs", "mkdir", "-p", "/young", ".Trash/200101000000/old", ".Trash/mine"]);
    cluster.run(["fs", "rm", "-r", "/young"]);
    cluster.run(["fs", "expunge"]);
    cluster.run(["fs", "expunge"]);
    let kept = cluster.run(["fs", "stat", "%n", ".Trash/*/*", ".Trash/mine"]);
    assert_eq!(kept, "young\nmine\n");
    cluster.run(["fs", "expunge", "-immediate"]);
    assert_eq!(cluster.run(["fs", "ls"]), "");
}

#[test]
fn the_cluster_empties_the_trash_when_the_time_is_up() {
    let cluster = Cluster::builder().datanodes(1).set("client.trash_ms = 1000").start();
    cluster.run(["fs", "touchz", "/doomed"]);
    let start = std::time::Instant::now();
    cluster.run(["fs", "rm", "/doomed"]);
    wait_until("the trash to empty", || cluster.run(["fs", "ls", ".Trash"]).is_empty());
    assert!(start.elapsed().as_millis() >= 1000);
}
