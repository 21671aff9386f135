//! Each Rust example, as the binary that `cargo test` builds, shipping itself to a cluster.

use std::path::Path;

use crate::harness::{Cluster, stdout_of};

struct Example {
    name: &'static str,
    /// Comes before the paths.
    args: &'static [&'static str],
    inputs: &'static [&'static str],
    /// In any order, since they are spread over the parts.
    lines: &'static [&'static str],
    /// Part of the summary on stderr.
    summary: &'static str,
}

const THREE_REDUCERS: &[&str] = &["-D", "mapreduce.job.reduces=3"];

const EXAMPLES: &[Example] = &[
    Example {
        name: "word_count",
        args: THREE_REDUCERS,
        inputs: &["to be or\r\nnot to be"],
        lines: &["be\t2", "not\t1", "or\t1", "to\t2"],
        summary: "3 reduces",
    },
    Example {
        name: "departures",
        args: THREE_REDUCERS,
        inputs: &["SFO,JFK\nLHR,SFO\nSFO,LAX\n\nSFO,JFK\n"],
        lines: &["LHR\t*\t1", "LHR\tSFO\t1", "SFO\t*\t3", "SFO\tJFK\t2", "SFO\tLAX\t1"],
        summary: "3 reduces",
    },
    Example {
        name: "average",
        args: &["-D", "mapreduce.job.maps=2"],
        inputs: &["a\t1\na\t2\nb\t-0.5\na\t9\n"],
        lines: &["a\t4.0", "b\t-0.5"],
        summary: "3 maps",
    },
    Example {
        name: "time_url",
        args: &[],
        inputs: &["17:16:18 /a\n9:00:01 /a\n25:00:00 /a\n12:00:00 /b\n"],
        lines: &["/a\t09:00:01\t17:16:18", "/b\t12:00:00\t12:00:00"],
        summary: "Malformed lines=1",
    },
    Example {
        name: "top_k",
        args: &["2"],
        inputs: &["c a b c\nd b c a\n"],
        lines: &["a\t2", "c\t3"],
        summary: "1 reduce",
    },
    Example {
        name: "inner_product",
        args: &[],
        inputs: &["1\t2\n7\t0.5\n900\t3\n", "7\t4\n8\t100\n900\t-2\n"],
        lines: &["-4.0"],
        summary: "2 maps",
    },
    Example {
        name: "moving_average",
        args: &["-D", "window=2", "-D", "mapreduce.job.reduces=3"],
        inputs: &["A,2020-01-03,7\nB,2020-01-01,5\nA,2020-01-01,1\nA,2020-01-02,2\n"],
        lines: &["A\t2020-01-01\t1.0", "A\t2020-01-02\t1.5", "A\t2020-01-03\t4.5", "B\t2020-01-01\t5.0"],
        summary: "3 reduces",
    },
    Example {
        name: "join",
        args: THREE_REDUCERS,
        inputs: &["1\tAda\n2\tBo\n3\tCy\n", "2\tink\n1\tpen\n9\tcup\n2\tpad\n"],
        lines: &["1\tAda\tpen", "2\tBo\tink", "2\tBo\tpad"],
        summary: "Orders without a customer=1",
    },
];

fn built(cluster: &Cluster, name: &str) -> std::process::Command {
    let binary = Path::new(env!("CARGO_BIN_EXE_sengi")).with_file_name("examples").join(name);
    assert!(binary.exists(), "{} is missing; run cargo build --examples", binary.display());
    cluster.command(binary)
}

fn run(cluster: &Cluster, example: &Example) {
    let mut command = built(cluster, example.name);
    command.args(example.args);
    for (number, input) in example.inputs.iter().enumerate() {
        let name = format!("{}-{number}", example.name);
        cluster.write(&name, input);
        cluster.run(["fs", "put", &name, "/in"]);
        command.arg(format!("/in/{name}"));
    }
    let output = command.arg(format!("/out/{}", example.name)).output().unwrap();
    let summary = String::from_utf8_lossy(&output.stderr).into_owned();
    stdout_of(output);
    let text = cluster.run(["fs", "cat", &format!("/out/{}/part-*", example.name)]);
    let mut lines: Vec<_> = text.lines().collect();
    lines.sort_unstable();
    assert_eq!(lines, example.lines, "{}", example.name);
    assert!(summary.contains(example.summary), "{}: {summary}", example.name);
}

#[test]
fn every_example_gives_its_answer_and_leaves_nothing_else() {
    let cluster = Cluster::builder().datanodes(1).start();
    cluster.run(["fs", "mkdir", "/in", "/out"]);
    EXAMPLES.iter().for_each(|example| run(&cluster, example));
    assert_eq!(cluster.run(["fs", "ls", "-C", "/out"]).lines().count(), EXAMPLES.len());
}

#[test]
fn an_unknown_option_is_not_taken_for_an_input() {
    let machine = Cluster::empty();
    assert!(stdout_of(built(&machine, "word_count").arg("--help").output().unwrap()).contains("INPUT... OUTPUT"));
    let refused = built(&machine, "word_count").args(["--reducers", "2", "in", "out"]).output().unwrap();
    assert!(!refused.status.success() && refused.stderr.starts_with(b"--reducers is not an option"));
}
