//! What the recordings of Hadoop leave out.

use std::io::Read;
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use super::{SHARED, check};

#[test]
fn columns_stand_where_hadoop_puts_them() {
    check(
        "$ printf 12345 | fs put - $D/f && fs chown ann:staff $D/f && TZ=UTC fs touch -t 20240229:134501 $D/f
        $ TZ=Etc/GMT-2 fs ls $D
        Found 1 items
        -rw-r--r--   3 ann staff          5 2024-02-29 15:45 D/f
        $ fs chgrp -R ops $D && fs stat '%u %g %y %X 100%%' $D/f
        ann ops 2024-02-29 13:45:01 1709214301000 100%
        $ fs count -q $D
        none             inf            none             inf            1            1                  5 D
        $ fs du -v $D
        SIZE  DISK_SPACE_CONSUMED_WITH_ALL_REPLICAS  FULL_PATH_NAME
        5     15                                     D/f
        $ fs df -h
        Filesystem …Size …Used …Available  Use%
        hdfs:/// …%",
    );
}

#[test]
fn paths_are_shown_as_they_were_typed() {
    check(
        "$ fs mkdir -p .$D/sub && fs touchz hdfs://$D/a && touch b
        $ fs ls -C hdfs://$D file://$PWD
        hdfs://D/a
        file://PWD/b
        $ fs ls -C ${D#/} && fs test -d /user/*$D/sub
        case-…/sub
        $ fs cp file://$PWD/b $D && fs -fs local cp b c && fs -fs local ls -C
        b
        c
        $ fs ls hdfs://production:8020/data
        ls: this cluster is not known as hdfs://production:8020; …add names = [\"production:8020\"]…
        [exit 1]
        $ fs -fs hdfs://production:8020 rm $D/a
        rm: this cluster is not known as …
        [exit 1]
        $ SENGI_CLIENT_NAMES='[\"production:8020\"]' fs ls -C hdfs://production:8020$D/a
        hdfs://production:8020D/a
        $ fs rm -r ''
        rm: a path cannot be empty; …
        [exit 255]",
    );
}

#[test]
fn generic_options_set_block_size_and_replication() {
    check(
        "$ echo '<configuration><property><name>dfs.replication</name><value>2</value></property></configuration>' > c.xml
        $ head -c 3000 /dev/urandom > f && fs -conf c.xml -Ddfs.blocksize=1k put f $D && fs stat '%r %o' $D/f
        2 1024
        $ hdfs fsck $D -files -blocks -locations
        D/f
        blk_… len=1024 [127.0.0.1:…] [127.0.0.1:…]
        blk_… len=1024 […] […]
        blk_… len=952 […] […]
        Total files:             1
        Total blocks:            3
        Under-replicated blocks: 0
        Missing blocks:          0
        Corrupt blocks:          0
        The filesystem under path 'D' is HEALTHY
        $ fs setrep -w 4 $D/f
        Replication 4 set: D/f
        setrep: 4 replicas need 4 datanodes, found 3; start more
        [exit 1]
        $ fs rm -skipTrash $D/f
        Deleted D/f",
    );
}

#[test]
fn files_are_joined_hashed_and_decoded() {
    check(
        "$ printf a | fs put - $D/1 && printf b | fs put - $D/2 && printf c | fs put - $D/3
        $ fs concat $D/1 $D/2 $D/absent
        concat: `D/absent': No such file or directory; …
        [exit 1]
        $ fs concat $D/1 \"$D/[23]\" && fs checksum \"$D/*\"
        D/1\tBLAKE3\t6437b3ac38465133ffb63b75273a8db548c558465d79db03fd359c6cd5bd9d85
        $ fs getmerge -nl $D /dev/stdout
        abc
        $ seq 100000 | gzip > n.gz && head -c 9000 n.gz | fs put - $D/cut.gz && fs put n.gz $D
        $ fs text $D/n.gz | head -n 1
        1
        $ fs text $D/cut.gz > /dev/null
        text: `D/cut.gz': …
        [exit 1]
        $ fs cat $D/n.gz > /dev/full
        cat: cannot write to standard output: No space left on device…
        [exit 1]",
    );
}

#[test]
fn listings_come_as_json() {
    SHARED.write("json/a\nb", "12345");
    SHARED.run(["fs", "put", "json", "/json"]);
    let parse = |words: &[&str]| serde_json::from_str::<Value>(&SHARED.run(words)).unwrap();
    let listing = parse(&["fs", "ls", "/json", "--json"]);
    let fields = ["path", "type", "length", "mode"].map(|field| &listing[0][field]);
    assert_eq!(json!(fields), json!(["/json/a\nb", "file", 5, "644"]));
    assert_eq!(parse(&["fs", "du", "-s", "--json", "/json"])[0]["replicated_length"], 15);
    assert_eq!(parse(&["fs", "find", "--json", "/json", "-name", "none"]), json!([]));
    let health = parse(&["fsck", "/json", "--locations", "--json"]);
    assert_eq!(json!([health["healthy"], health["blocks"], health["affected"]]), json!([true, 1, []]));
    assert_eq!(health["locations"][0]["blocks"][0]["nodes"].as_array().unwrap().len(), 3);
}

#[test]
fn a_directory_of_several_pages_is_listed_whole_and_in_order() {
    check(
        "$ mkdir many && (cd many && seq -w 2100 | xargs touch) && echo big > many/1500 && fs put many $D
        $ fs ls -C $D/many | sed 's|.*/||' | cmp - <(seq -w 2100)
        $ fs ls -C -r $D/many | sed 's|.*/||' | cmp - <(seq -w 2100 -1 1)
        $ fs ls -S $D/many | head -n 3
        Found 2100 items
        … D/many/1500
        … D/many/0001
        $ fs ls -C \"$D/many/*00\" | wc -l
        21",
    );
}

#[test]
fn tail_follows_appends_and_starts_a_rewritten_file_again() {
    let append =
        |text: &str| SHARED.run(["fs", "appendToFile", SHARED.write("followed", text).to_str().unwrap(), "/followed"]);
    append("one\n");
    let mut tail = SHARED
        .sengi(["fs", "tail", "-f", "-s", "5", "/followed"])
        .stderr(Stdio::null())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut printed = [0; 8];
    tail.stdout.as_mut().unwrap().read_exact(&mut printed[..4]).unwrap();
    append("two\n");
    tail.stdout.as_mut().unwrap().read_exact(&mut printed[4..]).unwrap();
    assert_eq!(&printed, b"one\ntwo\n");
    // Paused, it never sees the file while that is short.
    kill_process(Pid::from_child(&tail), Signal::STOP).unwrap();
    SHARED.run(["fs", "truncate", "0", "/followed"]);
    append("new text, and longer\n");
    kill_process(Pid::from_child(&tail), Signal::CONT).unwrap();
    tail.stdout.as_mut().unwrap().read_exact(&mut printed).unwrap();
    assert_eq!(&printed, b"new text");
    SHARED.run(["fs", "rm", "-skipTrash", "/followed"]);
    assert_eq!(tail.wait().unwrap().code(), Some(1));
}

#[test]
fn shims_answer_as_tools_expect() {
    check(
        "$ hadoop version
        Hadoop 3.5.0
        …sengi…
        $ hadoop --config /etc/hadoop fs -ls $D/absent
        ls: `D/absent': No such file…
        [exit 1]
        $ hdfs dfs -mkdir $D
        mkdir: …File exists…
        [exit 1]
        $ hadoop fs -usage -mv
        Usage: sengi fs mv PATH... PATH
        $ hadoop fs -help | grep -c getmerge
        1
        $ hadoop jar mine.jar Main
        hadoop: there is no JVM to run mine.jar; …
        [exit 1]
        $ mkdir real && echo java > real/hdfs && sengi shims real
        sengi: PWD/real/hdfs exists and is not a shim; choose another directory
        [exit 1]
        $ ls real
        hdfs
        $ sengi shims \"it's\" 2> /dev/null && sengi shims \"it's\" 2> /dev/null && \"it's/hdfs\" dfs -test -d $D",
    );
}
