//! Copies of odd files, and copies that are cut short.

use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Stdio};

use rustix::process::{Pid, Signal, kill_process};

use super::{SHARED, check};
use crate::harness::{Cluster, wait_until};

#[test]
fn names_with_pattern_and_control_characters_survive() {
    check(
        r#"$ mkdir odd && for name in 'a[1].txt' 'b{' 'c\d' '*' -f $'e\e[2J' 'f:g' '%20'; do echo "$name" > "odd/$name"; done
        $ fs put odd $D && fs cp $D/odd $D/copy && fs get $D/copy back && diff -r odd back
        $ fs put 'odd/a[1].txt' $D && fs cat $D/'a[1].txt' $D/'odd/b{' $D/'odd/c\d'
        a[1].txt
        b{
        c\d
        $ fs ls -C -q $D/'odd/e*'
        D/odd/e?[2J
        $ fs cat $D/$'two\nlines'
        cat: `D/two?lines': No such file or directory; …
        [exit 1]
        $ fs rm -skipTrash $D/'odd/\*'
        Deleted D/odd/*"#,
    );
}

#[test]
fn what_cannot_be_stored_is_named_and_the_rest_is_copied() {
    check(
        r"$ mkdir t && cd t && echo kept > file && touch $'bad\xff' && mkfifo pipe && cd ..
        $ ln -s file t/link && ln -s nowhere t/dangling && ln -s .. t/loop
        $ fs put t $D 2>&1 | sort
        put: …bad\xFF…: the name is not UTF-8; rename it
        put: PWD/t/dangling: cannot follow this symbolic link …
        put: PWD/t/loop: this symbolic link leads to a directory above it; remove it
        put: PWD/t/pipe is a pipe, socket or device; …
        [exit 1]
        $ fs put <(echo piped) $D/t/piped && fs cat $D/'t/*'
        kept
        kept
        piped",
    );
}

#[test]
fn a_tree_is_never_copied_into_itself() {
    check(
        "$ echo data | fs put - $D/f && fs cp $D $D/inner
        cp: `D' cannot be copied onto or into itself; …
        [exit 1]
        $ fs cp -f $D/f $D
        cp: `D/f' cannot be copied onto or into itself; …
        [exit 1]
        $ fs ls -C $D
        D/f",
    );
}

#[test]
fn sources_of_one_name_are_copied_in_order() {
    check(
        "$ mkdir a b && seq 100000 > a/x && echo last > b/x && fs put a/x b/x $D
        put: `D/x': File exists; add -f to replace it
        [exit 1]
        $ fs cat $D/x | cmp - a/x && fs put -f a/x b/x $D && fs cat $D/x
        last
        $ fs mv $D/x $D/absent $D/y 2> /dev/null || fs ls -C $D
        D/x",
    );
}

#[test]
fn times_and_modes_are_kept_on_request() {
    check(
        "$ mkdir -m 750 t && echo x > t/f && chmod 600 t/f && touch -d @1000000000 t/f t
        $ fs copyFromLocal -p -t 2 t $D && fs cp -p $D/t $D/u && fs copyToLocal -p $D/u && stat -c '%n %a %Y' u u/f
        u 750 1000000000
        u/f 600 1000000000",
    );
}

#[test]
fn get_writes_through_links_and_devices() {
    check(
        "$ echo new | fs put - $D/f && echo old > real && ln -s real link && mkfifo pipe
        $ fs get -f $D/f link && test -L link && cat real
        new
        $ fs get -f $D/f pipe & cat pipe && wait && test -p pipe
        new",
    );
}

#[test]
fn a_move_removes_only_what_it_stored() {
    check(
        "$ mkdir -p t/sub other && echo 1 > t/sub/a && echo 2 > t/taken && echo 3 > other/b && ln -s ../other t/link
        $ fs mkdir $D/t && fs touchz $D/t/taken && fs moveFromLocal t $D 2>&1 | sort
        moveFromLocal: PWD/t/link links to a directory, which moving would empty; use put
        moveFromLocal: `D/t/taken': File exists; add -f to replace it
        [exit 1]
        $ find t other | sort
        other
        other/b
        t
        t/link
        t/taken
        $ rm t/link && fs moveFromLocal -f t $D && ls && fs cat $D/t/sub/a $D/t/taken
        other
        1
        2
        $ mkdir again && echo 4 > again/b && fs moveFromLocal -f other/b again/b $D
        moveFromLocal: `…again/b' would replace another source of its name, which moving would lose; rename it
        [exit 1]
        $ cat other/b again/b
        3
        4",
    );
}

fn interrupt(mut child: Child) {
    kill_process(Pid::from_child(&child), Signal::TERM).unwrap();
    assert_eq!(child.wait().unwrap().signal(), Some(Signal::TERM.as_raw()));
}

#[test]
fn an_interrupted_write_leaves_the_old_file_free_and_as_it_was() {
    SHARED.write("interrupted", "old");
    SHARED.run(["fs", "put", "interrupted", "/"]);
    for command in [&["fs", "put", "-f"][..], &["fs", "appendToFile"]] {
        let mut writer = SHARED
            .sengi(command)
            .args(["-", "/interrupted"])
            .stdin(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        // More than a pipe holds, so the write is under way once this returns.
        writer.stdin.as_mut().unwrap().write_all(&vec![b'x'; 2 << 20]).unwrap();
        interrupt(writer);
        assert_eq!(SHARED.run(["fs", "cat", "/interrupted"]), "old");
    }
    SHARED.run(["fs", "appendToFile", "interrupted", "/interrupted"]);
}

#[test]
fn a_get_that_is_interrupted_or_fails_leaves_no_local_file() {
    let cluster = Cluster::builder().datanodes(1).start();
    cluster.write("file", "contents");
    cluster.run(["fs", "put", "file", "/"]);
    std::fs::create_dir(cluster.path("into")).unwrap();
    let files = || std::fs::read_dir(cluster.path("into")).unwrap().count();
    let datanode = cluster.datanode(0);

    datanode.pause();
    let get = cluster.sengi(["fs", "get", "/file", "into"]).stderr(Stdio::null()).spawn().unwrap();
    wait_until("the download to start", || files() == 1);
    interrupt(get);
    assert_eq!(files(), 0);

    datanode.kill();
    let error = cluster.fail(["fs", "get", "/file", "into"]);
    assert!(error.contains("/file") && error.contains("sengi fsck") && error.lines().count() == 1, "{error}");
    assert_eq!(files(), 0);
}

#[test]
fn replacing_a_private_file_keeps_it_private() {
    check(
        "$ echo new > new; echo old > local; chmod 600 local; fs put -p local $D/file
        $ fs put -f new $D/file; fs stat %a $D/file
        600
        $ fs get -f $D/file local; stat -c %a local; cat local
        600
        new
        $ fs getmerge $D/file local; stat -c %a local
        600",
    );
}

#[test]
fn a_file_of_more_blocks_than_one_reply_holds_is_copied_whole() {
    check(
        "$ seq 250000 > many; fs -D dfs.blocksize=512 put many $D/many
        $ fs get $D/many copy; cmp many copy
        $ fs truncate 700001 $D/many > /dev/null; fs appendToFile many $D/many
        $ fs get -f $D/many copy; cat <(head -c 700001 many) many | cmp - copy",
    );
}
