//! Submitting, placing, seeing and killing jobs.

use compute::cluster::AttemptState;
use compute::runtime::Phase;
use rustix::process::{Pid, Signal, kill_process};

use super::{Job, RECORDS, Site};
use crate::harness::Cluster;

#[test]
fn maps_run_where_their_blocks_are_unless_locality_is_off() {
    let cluster = Cluster::builder().datanodes(6).start();
    cluster.write("text", "one two three 4\n".repeat(64 * 256));
    cluster.run(["fs", "-D", "dfs.blocksize=4k", "put", "text", "/text"]);
    let run = |output: &str, locality: bool| -> serde_json::Value {
        let locality = format!("sengi.scheduler.locality={locality}");
        serde_json::from_str(&cluster.run(["run", "wordcount", "/text", output, "-D", &locality, "--json"])).unwrap()
    };
    let (on, off) = (run("/on", true), run("/off", false));
    assert_eq!(on["maps"], 64);
    assert!(on["local_maps"].as_u64().unwrap() >= 61, "{on}");
    let remote = 64 - off["local_maps"].as_u64().unwrap();
    assert!(remote > 8, "{off}");
    assert_eq!(off["counters"]["Job Counters"]["Input bytes moved"], remote * 4096);
}

#[test]
fn many_small_files_each_get_a_map_and_a_clean_directory() {
    let site = Site::start(Cluster::builder());
    site.cluster.run(["fs", "rm", "/in/*"]);
    for file in 0..RECORDS / 4 {
        site.cluster.write(format!("small/{file}"), (0..4).map(|n| format!("{}\n", 4 * file + n)).collect::<String>());
    }
    site.cluster.run(["fs", "put", "small/*", "/in"]);
    site.cluster.run(["run", "sort", "/in", "/out"]);
    site.assert_exact();
    site.cluster.run(["fs", "rm", "-r", "/out"]);
    let mut job =
        site.submit(&["mapreduce.map.maxattempts=1"], r#"set -Ce; : > litter; : > "$TMPDIR/litter"; exec cat"#, "");
    job.finish().unwrap();
    site.assert_exact();
    assert_eq!(site.status(&job.id)["maps"], RECORDS / 4);
}

#[test]
fn a_failed_job_names_the_task_node_input_and_error_and_leaves_nothing() {
    let site = Site::start(Cluster::builder());
    let mapper =
        r#"cat; if [[ "$mapreduce_map_input_file" = */4 ]]; then printf 'bad \033[2J record\n' >&2; exit 3; fi"#;
    let mut job = site.submit(&[], mapper, "");
    let said = job.finish().unwrap_err();
    let failed: Vec<_> =
        site.attempts(&job.id).into_iter().filter(|attempt| attempt.state == AttemptState::Failed).collect();
    assert_eq!(failed.len(), 4);
    for expected in [&failed[3].id.to_string(), &failed[3].node.to_string(), "/in/4", "bad \\u{1b}[2J record"] {
        assert!(said.contains(expected), "no {expected} in: {said}");
    }
    assert!(site.cluster.run(["job", "logs", &failed[0].id.to_string()]).contains("record"));
    assert!(site.cluster.run(["job", "list"]).lines().any(|line| line.starts_with(&job.id) && line.contains("failed")));
    site.wait_until_clean();
    assert!(!site.exists("/out"));
}

#[test]
fn a_killed_or_interrupted_job_leaves_no_output() {
    let site = Site::start(Cluster::builder());
    let by_command = |job: &Job| drop(site.cluster.run(["job", "kill", &job.id]));
    let by_ctrl_c = |job: &Job| kill_process(Pid::from_child(&job.client), Signal::INT).unwrap();
    for kill in [&by_command as &dyn Fn(&Job), &by_ctrl_c] {
        let mut job = site.submit(&[], r#"cat; [ "$mapreduce_task_partition" != 5 ] || hold"#, "");
        site.held(&job, Phase::Map);
        kill(&job);
        assert!(job.finish().unwrap_err().contains("was killed"));
        assert_eq!(site.status(&job.id)["state"], "killed");
        site.wait_until_clean();
        assert!(!site.exists("/out"));
    }
}

#[test]
fn a_kill_that_races_the_commit_leaves_everything_or_nothing() {
    let site = Site::start(Cluster::builder());
    for delay in 0..8 {
        let mut job = site.submit(&[], "cat", "");
        std::thread::sleep(std::time::Duration::from_millis(delay * delay * 2));
        site.cluster.sengi(["job", "kill", &job.id]).output().unwrap();
        if job.finish().is_ok() {
            site.assert_exact();
            site.cluster.run(["fs", "rm", "-r", "-skipTrash", "/out"]);
        }
        assert!(!site.exists("/out"));
    }
}

#[test]
fn an_output_that_appears_meanwhile_is_left_alone() {
    let site = Site::start(Cluster::builder());
    let mut job = site.submit(&[], "cat; hold", "");
    site.cluster.run(["fs", "mkdir", "/out"]);
    site.open_gate();
    assert!(job.finish().unwrap_err().contains("exists"));
    assert_eq!(site.cluster.run(["fs", "ls", "/out"]), "");
}

#[test]
fn a_job_that_cannot_run_is_refused_before_it_exists() {
    let site = Site::start(Cluster::builder().datanodes(1));
    let refusals = [
        (["/missing", "/out", "a=b"], "/missing"),
        (["/in", "/in", "a=b"], "already exists"),
        (["/in", "/in/0/out", "a=b"], "Not a directory"),
        (["/in", "/out", "sengi.task.memory.mb=4000000000"], "lower sengi.task.memory.mb"),
        (["/in", "/out", "mapreduce.map.maxattempts=0"], "give 1 to"),
    ];
    for ([input, output, setting], expected) in refusals {
        let said = site.cluster.fail(["run", "wordcount", input, output, "-D", setting]);
        assert!(said.contains(expected) && said.lines().count() == 1, "{said}");
    }
    assert_eq!(site.cluster.run(["job", "list", "--json"]), "[]\n");
    assert!(site.cluster.fail(["job", "status", "job_1_0001"]).contains("there is no job"));
}

#[test]
fn large_shipped_files_and_side_files_reach_their_places() {
    let site = Site::start(Cluster::builder());
    let table = site.cluster.write("table", "x".repeat(300_000));
    let mapper = r#"cat; hadoop fs -mkdir -p "$mapreduce_task_output_dir"
        wc -c < table | hadoop fs -put - "$mapreduce_task_output_dir/side-$mapreduce_task_partition""#;
    let mut command = site.command("/out", &[], mapper, "cat");
    command.arg("-file").arg(table);
    Job::start(command).finish().unwrap();
    site.assert_exact();
    assert_eq!(site.cluster.run(["fs", "cat", "/out/side-*"]), "300000\n".repeat(6));
}
