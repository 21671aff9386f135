//! `sengi run`: the built-in jobs on a cluster, and the local runner.

use std::collections::BTreeMap;
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process, test_kill_process};

use crate::harness::{Cluster, wait_for, wait_until};

/// Lines of short words, with many repeats of both.
fn text(lines: usize) -> String {
    let mut random = fastrand::Rng::with_seed(7);
    let mut word = move || std::iter::repeat_with(|| random.char('a'..='f')).take(3).collect::<String>();
    (0..lines).map(|_| format!("{} {}\n", word(), word())).collect()
}

fn sorted_lines(text: &str) -> Vec<&str> {
    let mut lines: Vec<_> = text.lines().collect();
    lines.sort_unstable();
    lines
}

fn counts<'a>(items: impl Iterator<Item = &'a str>) -> Vec<String> {
    let mut counts = BTreeMap::<_, u64>::new();
    items.for_each(|item| *counts.entry(item).or_default() += 1);
    counts.iter().map(|(item, count)| format!("{item}\t{count}")).collect()
}

fn words(line: &str) -> impl Iterator<Item = &str> {
    line.split(' ')
}

#[test]
fn word_count_grep_and_sort_are_exact_across_splits_and_spills() {
    let (cluster, text) = (Cluster::start(), text(20_000));
    cluster.write("text", &text);
    cluster.run(words("fs put text /text"));
    let small = "-D mapreduce.job.maps=5 -D mapreduce.task.io.sort.mb=0.02 -D mapreduce.task.io.sort.factor=4";
    let run = |job: &str, output: &str| {
        let json = cluster.run(words(&format!("run {job} /text {output} --reducers 3 --json {small}")));
        let outcome: serde_json::Value = serde_json::from_str(&json).unwrap();
        assert_eq!((&outcome["state"], &outcome["maps"]), (&"succeeded".into(), &5.into()));
        cluster.run(["fs", "cat", &format!("{output}/part-*")])
    };
    assert_eq!(sorted_lines(&run("wordcount", "/counts")), counts(text.split_whitespace()));
    let starting_with_a = text.split_whitespace().filter(|word| word.starts_with('a'));
    assert_eq!(sorted_lines(&run(r"grep \ba\w+", "/matches")), counts(starting_with_a));
    assert!(run("sort", "/sorted").lines().eq(sorted_lines(&text)));
}

#[test]
fn terasort_keeps_every_row_and_teravalidate_notices_disorder() {
    let cluster = Cluster::builder().datanodes(1).start();
    let generated = cluster.run(words("run teragen 3000 /rows -D mapreduce.job.maps=3 --json"));
    let checksum = &serde_json::from_str::<serde_json::Value>(&generated).unwrap()["counters"]["TeraGen"]["Checksum"];
    cluster.run(words("run terasort /rows /sorted --reducers 2 -D mapreduce.job.maps=7"));
    cluster.run(words("run teravalidate /sorted /report -D mapreduce.job.maps=7"));
    assert_eq!(cluster.run(words("fs cat /report/part-00000")), format!("rows\t3000\nchecksum\t{checksum}\n"));
    for input in ["/rows", "/sorted/part-00001,/sorted/part-00000"] {
        let once = "-D mapreduce.map.maxattempts=1 -D mapreduce.reduce.maxattempts=1";
        assert!(cluster.fail(words(&format!("run teravalidate {input} /bad {once}"))).contains("out of order"));
    }
}

fn names(machine: &Cluster, dir: &str) -> Vec<String> {
    let entries = machine.path(dir).read_dir().unwrap();
    let mut names: Vec<_> = entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

#[test]
fn local_jobs_chain_through_compressed_output() {
    let machine = Cluster::empty();
    for (name, contents) in [("a", "y\nx"), ("b", "\u{feff}x\r\n"), ("_log", "no"), (".crc", "no")] {
        machine.write(format!("odd[1]/in/{name}"), contents);
    }
    let compress = "mapreduce.output.fileoutputformat.compress";
    for line in
        [format!("sort in/* sorted -D {compress}=true -D {compress}.codec=zstd"), "wordcount sorted counts".into()]
    {
        let mut run = machine.sengi(words(&format!("run {line} -fs local")));
        crate::harness::stdout_of(run.current_dir(machine.path("odd[1]")).output().unwrap());
    }
    assert_eq!(names(&machine, "odd[1]/sorted"), ["_SUCCESS", "part-00000.zst"]);
    assert_eq!(std::fs::read(machine.path("odd[1]/counts/part-00000")).unwrap(), b"x\t2\ny\t1\n");
}

#[test]
fn a_local_job_that_is_refused_or_fails_leaves_nothing() {
    let machine = Cluster::empty();
    machine.write("in/good", "a\n");
    machine.write("in/sub/cut.gz", b"\x1f\x8b\x08");
    for (line, cause) in [
        ("wordcount missing out", "Input path does not exist"),
        ("wordcount in/good in", "already exists"),
        ("wordcount in out", "input.dir.recursive=true"),
        ("wordcount in/good --reducers 0 out", "at least one reducer"),
        ("grep ( in/good out", "pattern is not valid"),
        ("terasort in/good out", "not whole rows"),
        ("wordcount in out -D mapreduce.input.fileinputformat.input.dir.recursive=true", "cut.gz"),
    ] {
        let message = machine.fail(words(&format!("run {line} -fs local")));
        assert!(message.contains(cause), "{line}: {message}");
        assert_eq!(names(&machine, ""), ["in"]);
    }
}

#[test]
fn ctrl_c_stops_a_local_job_and_removes_its_files() {
    let machine = Cluster::empty();
    let mut run = machine.sengi(words("run teragen 100000000 out -fs local --json"));
    let run = run.env("TMPDIR", machine.path("")).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let is_writing = |name: &String| name.starts_with(".sengi-output") && !names(&machine, name).is_empty();
    wait_until("the job to write", || names(&machine, "").iter().any(is_writing));
    kill_process(Pid::from_child(&run), Signal::INT).unwrap();
    assert!(String::from_utf8(run.wait_with_output().unwrap().stdout).unwrap().contains(r#""state":"killed""#));
    assert_eq!(names(&machine, ""), [""; 0]);
}

#[test]
fn small_files_share_a_combiner_and_still_count_as_local_maps() {
    let (cluster, text) = (Cluster::builder().datanodes(4).start(), text(900));
    for (number, lines) in text.lines().collect::<Vec<_>>().chunks(3).enumerate() {
        cluster.write(format!("in/{number}"), lines.join("\n"));
    }
    cluster.run(words("fs -D dfs.replication=1 put in /in"));
    let outcome: serde_json::Value =
        serde_json::from_str(&cluster.run(words("run wordcount /in /out --json"))).unwrap();
    assert_eq!(sorted_lines(&cluster.run(words("fs cat /out/part-*"))), counts(text.split_whitespace()));
    let records = &outcome["counters"]["Map-Reduce Framework"];
    assert_eq!((&outcome["maps"], &records["Map input records"]), (&300.into(), &900.into()));
    assert!(outcome["local_maps"].as_u64() > Some(150), "{outcome}");
    let status = cluster.run(["job", "status", outcome["id"].as_str().unwrap(), "--attempts", "--json"]);
    assert!(status.contains("more files"), "{status}");

    cluster.write("cut.gz", b"\x1f\x8b\x08");
    cluster.run(words("fs put cut.gz /in/150.gz"));
    assert!(cluster.fail(words("run wordcount /in /bad")).contains("/in/150.gz"));
}

#[test]
fn a_local_job_can_leave_out_its_success_marker() {
    let machine = Cluster::empty();
    machine.write("in", "a\n");
    machine.run(words("run sort in out -fs local -D mapreduce.fileoutputcommitter.marksuccessfuljobs=false"));
    assert_eq!(names(&machine, "out"), ["part-00000"]);
}

#[test]
fn a_signal_that_ends_a_local_job_ends_its_programs_too() {
    for signal in [Signal::INT, Signal::TERM, Signal::HUP] {
        let machine = Cluster::empty();
        machine.write("in", "a");
        let mapper = format!("sh -c 'echo $$ > {}; exec sleep 100'", machine.path("pid").display());
        let mut run = machine.sengi(words("streaming -fs local -input in -output out -mapper"));
        let mut run = run.arg(mapper).env("TMPDIR", machine.path("")).stderr(Stdio::null()).spawn().unwrap();
        let pid = wait_for("the mapper", || std::fs::read_to_string(machine.path("pid")).ok()?.trim().parse().ok());
        // `timeout` sends it twice: to the command, and then to its group.
        (0..2).for_each(|_| kill_process(Pid::from_child(&run), signal).unwrap());
        assert!(!run.wait().unwrap().success());
        assert!(test_kill_process(Pid::from_raw(pid).unwrap()).is_err(), "{signal:?}");
        assert_eq!(names(&machine, ""), ["in", "pid"], "{signal:?}");
    }
}
