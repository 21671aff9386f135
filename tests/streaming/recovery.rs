//! A mapper that gives different output each time still has each record counted once.

use std::process::Stdio;

use rustix::process::{Signal, kill_process};
use serde_json::Value;

use super::{Desk, Sleeper};
use crate::harness::{Cluster, stdout_of, wait_for};

#[test]
fn random_keys_stay_exact_when_the_maps_node_is_lost_after_one_reducer_has_finished() {
    let cluster = Cluster::builder().set("namenode.dead_after_ms = 3000").start();
    let (desk, sleeper) = (Desk::on(&cluster, (0..2000).map(|n| format!("{n}\n")).collect::<String>()), Sleeper::new());
    desk.write("map.sh", "#!/bin/bash\nwhile read -r line; do printf '%s\\t%s\\n' $RANDOM $line; done");
    // The second reducer's first attempt waits to be failed, so that a later one needs the lost map output.
    let stall = format!("case $mapreduce_task_attempt_id in *_r_000001_0) {}; exit 1;; esac", sleeper.0);
    desk.write("reduce.sh", format!("{stall}\ncut -f2"));
    let words = "-files map.sh,reduce.sh -mapper map.sh -reducer reduce.sh -numReduceTasks 2 \
                 -D mapreduce.reduce.speculative=false -D mapreduce.map.maxattempts=4 -D mapreduce.reduce.maxattempts=4";
    let job = desk.job("streaming", words).stderr(Stdio::piped()).spawn().unwrap();

    let stalled = wait_for("the second reducer", || sleeper.pid());
    let jobs: Value = serde_json::from_str(&cluster.run(["job", "list", "--json"])).unwrap();
    let attempts = |task: &str| {
        let status = cluster.run(["job", "status", jobs[0]["id"].as_str().unwrap(), "--attempts"]);
        status
            .lines()
            .filter(|line| line.starts_with("attempt_") && line.contains(task))
            .map(String::from)
            .collect::<Vec<_>>()
    };
    wait_for("the first reducer", || attempts("_r_000000_").into_iter().find(|line| line.contains("succeeded")));
    let map = attempts("_m_000000_").remove(0);
    cluster.status().datanodes.iter().find(|node| map.contains(node.id.as_ref().unwrap())).unwrap().kill();
    // It may have gone with the node.
    if sleeper.pid() == Some(stalled) {
        kill_process(stalled, Signal::KILL).ok();
    }

    stdout_of(job.wait_with_output().unwrap());
    let mut records: Vec<u32> = desk.parts().split_whitespace().map(|record| record.parse().unwrap()).collect();
    records.sort();
    assert!(records.into_iter().eq(0..2000));
    assert!(
        attempts("_m_000000_").len() > 1 && attempts("_r_000000_").len() > 1,
        "the map and the first reducer ran again"
    );
}
