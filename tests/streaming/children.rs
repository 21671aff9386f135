//! A command may do anything with its pipes and its own children, and the job is still exact or fails.

use std::process::Stdio;

use rustix::process::{Signal, kill_process};

use super::{Desk, Sleeper};
use crate::faults::disk::block_files;
use crate::harness::{Cluster, wait_for, wait_until};

fn lines(count: usize) -> String {
    format!("{}\n", "x".repeat(999)).repeat(count)
}

#[test]
fn a_block_that_fails_half_way_is_not_taken_for_the_end_of_the_input() {
    let cluster = Cluster::builder().datanodes(1).start();
    let desk = Desk::on(&cluster, lines(4000));
    let mut files = block_files(&cluster.datanode(0)).into_iter();
    let block = files.find(|path| path.extension().is_some_and(|suffix| suffix == "data")).unwrap();
    let block = std::fs::File::options().write(true).open(block).unwrap();
    std::os::unix::fs::FileExt::write_all_at(&block, b"damage", 3_000_000).unwrap();
    desk.refuse("-mapper 'wc -l' -reducer NONE", &["cannot read", &desk.remote("in")]);
}

#[test]
fn a_command_may_stop_reading_or_never_start() {
    let desk = Desk::new(lines(20_000));
    assert_eq!(desk.stream("-mapper 'head -1' -reducer 'wc -c'"), "1001\t\n");
    assert_eq!(desk.stream("-mapper 'seq 100000' -reducer 'wc -l'"), "100000\t\n");
    assert_eq!(desk.stream("-mapper cat -reducer 'head -c 3'"), "xxx\t\n");
}

#[test]
fn a_command_may_fill_both_outputs_before_it_reads() {
    let desk = Desk::new(lines(2000));
    desk.write("flood.sh", "line=$(printf %0999d 0); yes $line | head -10000 >&2; yes $line | head -10000; cat");
    assert_eq!(desk.stream("-file flood.sh -mapper flood.sh -reducer 'wc -l'"), "12000\t\n");
}

#[test]
fn a_flood_of_stderr_is_shown_by_its_end() {
    let desk = Desk::new("a\n");
    let words = r#"-mapper 'sh -c "head -c 10000000 /dev/zero >&2; echo >&2; echo last words >&2; exit 1"'"#;
    let output = desk.job("streaming", words).output().unwrap();
    assert!(output.stderr.len() < 20_000, "{}", output.stderr.len());
    desk.check_failed(output, &["\n    last words"]);
}

#[test]
fn what_a_command_leaves_in_the_background_neither_holds_up_nor_outlives_its_task() {
    let (desk, grouped, detached) = (Desk::new("a\n"), Sleeper::new(), Sleeper::new());
    assert_eq!(
        desk.stream(&format!("-mapper \"sh -c '{} & setsid {} >/dev/null 2>&1 & cat'\"", grouped.0, detached.0)),
        "a\t\n"
    );
    wait_until("the sleepers to end", || grouped.pid().or(detached.pid()).is_none());
}

#[test]
fn output_that_a_background_process_writes_just_after_the_exit_is_kept() {
    assert_eq!(Desk::new("b\na\n").stream("-mapper \"bash -c 'cat > >(sort -r)'\" -reducer NONE"), "b\t\na\t\n");
}

#[test]
fn nothing_survives_a_timeout() {
    let (desk, sleeper) = (Desk::new("a\n"), Sleeper::new());
    desk.refuse(
        &format!("-D mapreduce.task.timeout=1000 -mapper \"sh -c '{} & wait'\"", sleeper.0),
        &["mapreduce.task.timeout"],
    );
    wait_until("the sleeper to end", || sleeper.pid().is_none());
}

#[test]
fn nothing_survives_the_death_of_the_worker() {
    let (desk, sleeper) = (Desk::new("a\n"), Sleeper::new());
    let mut job = desk.job("streaming", &format!("-mapper \"sh -c '{} & wait'\"", sleeper.0));
    let job = job.stderr(Stdio::piped()).spawn().unwrap();
    let parent = |pid: rustix::process::Pid| {
        let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
        let parent = status.lines().find_map(|line| line.strip_prefix("PPid:")).unwrap();
        rustix::process::Pid::from_raw(parent.trim().parse().unwrap()).unwrap()
    };
    let shell = parent(wait_for("the sleeper", || sleeper.pid()));
    kill_process(parent(shell), Signal::KILL).unwrap();
    desk.check_failed(job.wait_with_output().unwrap(), &["worker"]);
    wait_until("the sleeper to end", || sleeper.pid().is_none());
}

#[test]
fn a_command_runs_even_with_no_records() {
    let desk = Desk::new("");
    assert_eq!(desk.stream("-mapper 'wc -l' -reducer NONE"), "0\t\n");
    assert_eq!(desk.stream("-mapper cat -reducer 'wc -l' -numReduceTasks 2"), "0\t\n0\t\n");
}

#[test]
fn a_thousand_long_input_paths_do_not_keep_a_command_from_starting() {
    let desk = Desk::new("a\n");
    let empty = desk.remote(&"e".repeat(200));
    desk.cluster.run(["fs", "mkdir", &empty]);
    assert_eq!(desk.stream(&format!("-mapper cat -input $(yes {empty} | head -1000)")), "a\t\n");
}

#[test]
fn every_repeat_of_a_record_reaches_its_reducer_and_is_counted() {
    let desk = Desk::new("a b a\n".repeat(30_000));
    let mapper = r#"-mapper 'tr " " \n'"#;
    let output = desk.job("streaming", &format!("{mapper} -reducer 'uniq -c' -numReduceTasks 2")).output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr).into_owned();
    assert_eq!(desk.parts().split_whitespace().collect::<Vec<_>>(), ["60000", "a", "30000", "b"], "{said}");
    for counter in ["Map output records=90000", "Reduce input records=90000", "Reduce input groups=2"] {
        assert!(said.contains(counter), "{said}");
    }
    assert_eq!(desk.stream(&format!("{mapper} -combiner cat")).lines().count(), 90_000);
    let sums = "-mapper org.apache.hadoop.mapred.lib.TokenCountMapper -reducer org.apache.hadoop.mapred.lib.LongSumReducer \
                -D mapred.output.key.class=org.apache.hadoop.io.Text -D mapred.output.value.class=org.apache.hadoop.io.LongWritable";
    assert_eq!(desk.stream(sums), "a\t60000\nb\t30000\n");
}
