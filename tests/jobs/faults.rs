//! Output is exact whatever dies, pauses or rots while a job runs.

use compute::cluster::AttemptState::{Lost, Succeeded};
use compute::runtime::Phase;

use super::{Job, RECORDS, Site};
use crate::harness::{Cluster, wait_for, wait_until};

const THREE_REDUCERS: &str = "mapreduce.job.reduces=3";
const NO_BACKUPS: [&str; 2] = ["mapreduce.map.speculative=false", "mapreduce.reduce.speculative=false"];
/// Gives each record a key that differs from run to run.
const RANDOM_KEYS: &str = r#"while read -r n; do printf '%s\t%s\n' "$RANDOM" "$n"; done"#;

fn five_nodes() -> Site {
    Site::start(Cluster::builder().datanodes(5))
}

#[test]
fn a_datanode_killed_during_the_maps_costs_no_record() {
    let site = five_nodes();
    let mut job = site.submit(&[THREE_REDUCERS], "cat; hold", "cat");
    site.node_of(&site.held(&job, Phase::Map)).kill();
    site.open_gate();
    job.finish().unwrap();
    site.assert_exact();
    assert_eq!(site.status(&job.id)["counters"]["Map-Reduce Framework"]["Map input records"], RECORDS);
}

#[test]
fn a_datanode_killed_during_the_reduces_costs_no_record() {
    let site = five_nodes();
    let mut job = site.submit(&[THREE_REDUCERS], "cat", "cat; hold");
    site.node_of(&site.held(&job, Phase::Reduce)).kill();
    site.open_gate();
    job.finish().unwrap();
    site.assert_exact();
}

#[test]
fn a_map_that_reruns_with_other_keys_makes_finished_reducers_run_again() {
    let site = Site::start(Cluster::builder().datanodes(4).set("runner.cores = 1"));
    // More reducers than can run at once, so some have yet to fetch when the node dies.
    let settings = ["mapreduce.job.reduces=12", NO_BACKUPS[0], NO_BACKUPS[1]];
    let mut job = site.submit(&settings, RANDOM_KEYS, r#"cat; [ "$mapreduce_task_partition" = 0 ] || hold"#);
    let finished =
        site.wait_for_attempt(&job, |attempt| attempt.id.task.phase == Phase::Reduce && attempt.state == Succeeded);
    site.node_of(&site.wait_for_attempt(&job, |attempt| attempt.state == Succeeded)).kill();
    site.wait_for_attempt(&job, |attempt| attempt.state == Lost);
    site.open_gate();
    job.finish().unwrap();
    site.assert_exact();
    assert!(site.attempts(&job.id).iter().any(|attempt| attempt.id == finished.id && attempt.state == Lost));
}

#[test]
fn a_reducer_reads_on_from_the_rerun_when_a_node_dies_under_its_stream() {
    let site = Site::start(Cluster::builder().datanodes(4).set("runner.cores = 1"));
    let mapper = r#"while read -r n; do printf '%s\t%80000s\n' "$n" "$n"; done"#;
    let mut job = site.submit(&NO_BACKUPS, mapper, "hold; cut -f1");
    let reducer = site.held(&job, Phase::Reduce);
    site.node_of(&site.wait_for_attempt(&job, |map| map.state == Succeeded && map.node != reducer.node)).kill();
    site.open_gate();
    job.finish().unwrap();
    site.assert_exact();
    assert!(site.attempts(&job.id).iter().any(|attempt| attempt.id == reducer.id && attempt.state == Succeeded));
}

#[test]
fn a_paused_node_holds_nothing_up_and_commits_nothing_when_it_wakes() {
    let site = five_nodes();
    let mut job = site.submit(&[], "cat; hold", "");
    let node = site.node_of(&site.held(&job, Phase::Map));
    node.pause();
    site.open_gate();
    job.finish().unwrap();
    node.resume();
    site.wait_until_clean();
    site.assert_exact();
}

#[test]
fn missing_and_damaged_map_output_is_made_again_with_one_slot_a_node() {
    let site = Site::start(Cluster::builder().set("runner.slots = 1"));
    let settings = [THREE_REDUCERS, "mapreduce.job.reduce.slowstart.completedmaps=1", NO_BACKUPS[0]];
    let mut job = site.submit(&settings, r#"cat; [ "$mapreduce_task_partition" != 5 ] || hold"#, "cat");
    let maps = wait_for("five maps", || {
        let done: Vec<_> = site.attempts(&job.id).into_iter().filter(|attempt| attempt.state == Succeeded).collect();
        (done.len() == 5).then_some(done)
    });
    let output_of =
        |map: usize| site.task_files().into_iter().find(|path| path.ends_with(format!("{}.out", maps[map].id)));
    std::fs::remove_file(output_of(0).unwrap()).unwrap();
    let mut bytes = std::fs::read(output_of(1).unwrap()).unwrap();
    bytes[40] ^= 1;
    std::fs::write(output_of(1).unwrap(), bytes).unwrap();
    site.open_gate();
    job.finish().unwrap();
    site.assert_exact();
    let attempts = site.attempts(&job.id);
    assert!(maps[..2].iter().all(|map| attempts.iter().any(|attempt| attempt.id == map.id && attempt.state == Lost)));
}

/// Runs the `fs` commands between the first and second attempts of a job's maps.
fn change_input_during_job(site: &Site, commands: &[&str]) -> Job {
    let first_tries_fail = r#"cat; [[ "$mapreduce_task_attempt_id" != *_0 ]] || { hold; exit 1; }"#;
    let job = site.submit(&[NO_BACKUPS[0]], first_tries_fail, "");
    wait_for("a map has started", || std::fs::read_dir(site.gate.path()).unwrap().next()).unwrap();
    for command in commands {
        site.cluster.run(["fs"].into_iter().chain(command.split(' ')));
    }
    site.open_gate();
    job
}

#[test]
fn an_input_that_is_replaced_or_rewritten_fails_the_job() {
    let rewrites: [&[&str]; 3] = [
        &["put -f in /"],
        &["truncate 0 /in/0", "appendToFile in/5 /in/0"],
        &["truncate 100 /in/0", "appendToFile in/5 /in/0"],
    ];
    for commands in rewrites {
        let site = Site::start(Cluster::builder());
        let error = change_input_during_job(&site, commands).finish().unwrap_err();
        assert!(error.contains("was replaced or truncated since the job was submitted"), "{error}");
    }
}

#[test]
fn an_input_that_only_grows_is_read_as_it_was() {
    let site = Site::start(Cluster::builder());
    let commands = ["appendToFile in/5 /in/0", "put in/5 /more", "concat /in/1 /more"];
    change_input_during_job(&site, &commands).finish().unwrap();
    site.assert_exact();
}

#[test]
fn a_backup_overtakes_an_attempt_that_hangs() {
    let site = Site::start(Cluster::builder());
    let mut job = site.submit(&[], r#"cat; [[ "$mapreduce_task_attempt_id" != *_000000_0 ]] || hold"#, "");
    job.finish().unwrap();
    site.assert_exact();
    assert!(site.attempts(&job.id).iter().any(|attempt| attempt.backup && attempt.state == Succeeded));
}

#[test]
fn a_job_outlives_its_client_and_its_namenode_and_is_never_run_twice() {
    let site = Site::start(Cluster::builder());
    let job = site.submit(&[THREE_REDUCERS], "echo a note >&2; cat", "cat; hold");
    site.held(&job, Phase::Reduce);
    let id = job.id.clone();
    drop(job);
    site.cluster.leader().kill();
    site.cluster.restart();
    site.open_gate();
    wait_until("the job to succeed", || site.status(&id)["state"] == "succeeded");
    site.assert_exact();
    site.wait_until_clean();

    let before = site.status(&id);
    site.cluster.run(["fs", "rm", "-r", "-skipTrash", "/out"]);
    site.cluster.leader().kill();
    site.cluster.restart();
    assert_eq!(site.status(&id), before);
    assert!(site.cluster.run(["job", "logs", &id]).contains("a note"));
    assert!(!site.exists("/out"));
}

#[test]
fn a_job_finishes_under_a_new_leader_and_the_old_one_changes_nothing() {
    let site = Site::start(Cluster::builder().namenodes(3));
    let mut job = site.submit(&[THREE_REDUCERS], RANDOM_KEYS, "cat; hold");
    site.held(&job, Phase::Reduce);
    let leader = site.cluster.leader();
    // The reducers finish, and their reports wait for the old leader to wake.
    leader.pause();
    site.open_gate();
    job.finish().unwrap();
    let outcome = site.status(&job.id)["finished"].clone();
    leader.resume();
    site.wait_until_clean();
    site.assert_exact();
    assert_eq!(site.status(&job.id)["finished"], outcome);
}
