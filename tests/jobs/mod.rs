//! Jobs on a real cluster. Their tasks are shell scripts that a test can hold at a gate while it does harm.

mod confinement;
mod control;
mod faults;
mod processes;

use std::io::{BufRead, BufReader, Read};
use std::path::PathBuf;
use std::process::{Child, ChildStderr, Command, Stdio};

use compute::cluster::{AttemptState, AttemptStatus};
use compute::runtime::Phase;
use tempfile::TempDir;

use crate::harness::{Builder, Cluster, Node, wait_for, wait_until};

const RECORDS: usize = 600;

/// Defines `hold`, which says that the attempt has arrived and waits for the test to open the gate.
const PRELUDE: &str = r#"#!/bin/bash
hold() { touch "$GATE/$mapreduce_task_attempt_id"; until [ -e "$GATE/open" ]; do sleep 0.05; done; }
"#;

/// A cluster with the numbers below [`RECORDS`] in `/in`, and a directory that its tasks may write.
struct Site {
    cluster: Cluster,
    gate: TempDir,
}

struct Job {
    id: String,
    client: Child,
    stderr: BufReader<ChildStderr>,
}

impl Site {
    fn start(builder: Builder) -> Self {
        let gate = tempfile::tempdir().unwrap();
        let cluster = builder.set(&format!("runner.writable = [{:?}]", gate.path())).start();
        for file in 0..6 {
            let numbers: String = (file..RECORDS).step_by(6).map(|number| format!("{number}\n")).collect();
            cluster.write(format!("in/{file}"), numbers);
        }
        cluster.run(["fs", "put", "in", "/in"]);
        Self { cluster, gate }
    }

    /// A job from `/in` to `output`. `settings` are `name=value`, and an empty reducer makes it map-only.
    fn command(&self, output: &str, settings: &[&str], mapper: &str, reducer: &str) -> Command {
        let mut command = self.cluster.sengi(["streaming"]);
        command.args(settings.iter().map(|setting| format!("-D{setting}")));
        command.args(["-input", "/in", "-output", output, "-cmdenv", &format!("GATE={}", self.gate.path().display())]);
        for (option, name, script) in [("-mapper", "map.sh", mapper), ("-reducer", "reduce.sh", reducer)] {
            let path = self.cluster.write(format!("scripts{output}/{name}"), format!("{PRELUDE}{script}\n"));
            command.arg("-file").arg(path).args([option, if script.is_empty() { "NONE" } else { name }]);
        }
        command
    }

    fn submit(&self, settings: &[&str], mapper: &str, reducer: &str) -> Job {
        Job::start(self.command("/out", settings, mapper, reducer))
    }

    fn open_gate(&self) {
        std::fs::write(self.gate.path().join("open"), "").unwrap();
    }

    fn status(&self, job: &str) -> serde_json::Value {
        serde_json::from_str(&self.cluster.run(["job", "status", job, "--attempts", "--json"])).unwrap()
    }

    fn attempts(&self, job: &str) -> Vec<AttemptStatus> {
        serde_json::from_value(self.status(job)["attempts"].take()).unwrap()
    }

    fn wait_for_attempt(&self, job: &Job, wanted: impl Fn(&AttemptStatus) -> bool) -> AttemptStatus {
        wait_for("an attempt", || self.attempts(&job.id).into_iter().find(&wanted))
    }

    /// An attempt that is waiting at the gate.
    fn held(&self, job: &Job, phase: Phase) -> AttemptStatus {
        self.wait_for_attempt(job, |attempt| {
            let arrived = self.gate.path().join(attempt.id.to_string()).exists();
            arrived && attempt.id.task.phase == phase && attempt.state == AttemptState::Running
        })
    }

    fn node_of(&self, attempt: &AttemptStatus) -> Node {
        self.cluster.status().datanodes.into_iter().find(|node| node.id == Some(attempt.node.to_string())).unwrap()
    }

    fn exists(&self, path: &str) -> bool {
        self.cluster.sengi(["fs", "test", "-e", path]).status().unwrap().success()
    }

    /// The output holds each input number exactly once, as the last field of a line.
    #[track_caller]
    fn assert_exact(&self) {
        let output = self.cluster.run(["fs", "cat", "/out/part-*"]);
        let last_field = |line: &str| line.split_whitespace().last().unwrap().parse().unwrap();
        let mut numbers: Vec<usize> = output.lines().map(last_field).collect();
        numbers.sort();
        assert_eq!(numbers, Vec::from_iter(0..RECORDS));
        assert!(self.exists("/out/_SUCCESS"));
    }

    /// Every file and directory that the datanodes keep for jobs.
    fn task_files(&self) -> Vec<PathBuf> {
        let roots = self.cluster.status().datanodes.into_iter().map(|node| node.dir.join("work/jobs"));
        roots
            .flat_map(|root| walkdir::WalkDir::new(root).min_depth(1))
            .flatten()
            .map(|entry| entry.into_path())
            .collect()
    }

    fn wait_until_clean(&self) {
        wait_until("tasks' files to go", || self.task_files().is_empty());
        wait_until("jobs' directories to go", || self.cluster.run(["fs", "ls", "/.sengi/jobs"]).is_empty());
    }
}

impl Job {
    fn start(mut command: Command) -> Self {
        let mut client = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        let (mut stderr, mut said) = (BufReader::new(client.stderr.take().unwrap()), String::new());
        while !said.contains("Running job: ") {
            assert_ne!(stderr.read_line(&mut said).unwrap(), 0, "no job was started: {said}");
        }
        Self { id: said.split_whitespace().last().unwrap().to_owned(), client, stderr }
    }

    /// Waits for the client, and returns its stderr as an error if it failed.
    fn finish(&mut self) -> Result<String, String> {
        let status = wait_for("the job to end", || self.client.try_wait().unwrap());
        let mut said = String::new();
        self.stderr.read_to_string(&mut said).unwrap();
        if status.success() { Ok(said) } else { Err(said) }
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        self.client.kill().ok();
        self.client.wait().ok();
    }
}
