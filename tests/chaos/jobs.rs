//! Jobs that run one after another. Each leaves exactly the right output, or fails and leaves none.

use std::collections::BTreeMap;
use std::process::Command;

use fastrand::Rng;
use wire::Result;

use super::{Run, Worker};
use crate::faults::rig::{KIB, path};
use crate::harness::{Cluster, wait_for};

const INPUT: &str = "/job-input";

/// Gives each line a new random key on every run, so that mixing two runs of a map loses and doubles lines.
const SCATTER: &str = r#"awk -v seed=$$ 'BEGIN { srand(seed) } { print rand() "\t" $0 }'"#;

pub struct Jobs {
    /// Each job, and its output's lines in byte order.
    expected: [(&'static str, Vec<String>); 3],
    started: u64,
}

impl Jobs {
    pub fn new(run: &Run, rng: &mut Rng) -> Self {
        let mut lines: Vec<_> = (0..6000).map(|_| format!("{} {}", rng.u32(..500), rng.u32(..5000))).collect();
        let text = lines.join("\n") + "\n";
        wait_for("the input to be stored", || run.rig.try_store(&path(INPUT), text.as_bytes(), 12 * KIB).ok());
        run.ledger.promise(&path(INPUT), text.as_bytes(), true);
        let mut counts = BTreeMap::<_, u32>::new();
        text.split_whitespace().for_each(|word| *counts.entry(word).or_default() += 1);
        let counts = counts.iter().map(|(word, count)| format!("{word}\t{count}")).collect();
        lines.sort();
        Self { expected: [("wordcount", counts), ("sort", lines.clone()), ("scatter", lines)], started: 0 }
    }
}

fn command(cluster: &Cluster, job: &str, output: &str) -> Command {
    if job != "scatter" {
        return cluster.sengi(["run", job, INPUT, output, "--reducers", "3"]);
    }
    cluster.write("scatter.sh", SCATTER);
    let mut command = cluster.sengi(["streaming", "-files", "scatter.sh", "-input", INPUT, "-output", output]);
    command.args(["-mapper", "sh scatter.sh", "-reducer", "cut -f 2", "-numReduceTasks", "3"]);
    command
}

impl Worker for Jobs {
    fn step(&mut self, Run { rig, .. }: &Run, rng: &mut Rng) -> Result<&'static str> {
        self.started += 1;
        let ((job, expected), output) = (&self.expected[rng.usize(..3)], format!("/output-{}", self.started));
        let outcome = command(rig, job, &output).output().unwrap();
        if !outcome.status.success() {
            let complaint = String::from_utf8_lossy(&outcome.stderr);
            eprintln!("{} {job} failed: {complaint}", wire::Timestamp::now().0);
            assert_eq!(rig.wait(rig.client.try_status(&path(&output))), Ok(None), "a failed job left output");
            return Ok("failed: a job");
        }
        let listing = rig.wait(rig.client.list_page(&path(&output), "")).unwrap();
        let (marker, parts) = listing.entries.split_first().unwrap();
        assert_eq!((marker.name.as_str(), parts.len()), ("_SUCCESS", 3), "{listing:?}");
        let mut bytes = Vec::new();
        for part in parts {
            let file = path(&output).join(&part.name)?;
            bytes.extend(wait_for("a part to be readable", || rig.read(&file).ok()));
        }
        let mut lines: Vec<_> =
            str::from_utf8(&bytes).unwrap().lines().map(|line| line.trim_end_matches('\t')).collect();
        if *job != "sort" {
            lines.sort();
        }
        assert!(lines == *expected, "{output} is not the {job} of its input");
        rig.wait(rig.client.delete(&path(&output), true)).unwrap();
        Ok("job")
    }
}
