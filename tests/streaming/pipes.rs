//! C++ programs, built against the library that `sengi pipes --sdk` writes.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use super::Desk;
use crate::harness::stdout_of;
use crate::shell::SHARED;

pub const PIPED: &str = "-D hadoop.pipes.java.recordreader=true -D hadoop.pipes.java.recordwriter=true";

static SDK: LazyLock<PathBuf> = LazyLock::new(|| {
    SHARED.run(["pipes", "--sdk", "sdk"]);
    SHARED.path("sdk")
});

/// Builds a program as its Hadoop makefile would, and returns its path in the cluster.
pub fn compile(desk: &Desk, source: &Path) -> String {
    let (source, sdk) = (source.display(), SDK.display());
    desk.shell(&format!(
        "c++ -Wall -Werror '{source}' -I'{sdk}/include' -L'{sdk}/lib' -lhadooppipes -lhadooputils -o program"
    ));
    desk.cluster.run(["fs", "put", desk.local("program").to_str().unwrap(), &desk.remote("program")]);
    desk.remote("program")
}

#[test]
fn a_program_may_bring_any_of_its_parts_and_its_failures_are_explained() {
    let desk = Desk::new("bb a ccc\na bb a\n");
    let program = compile(&desk, &Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/streaming/words.cc"));
    let job = |words: &str| desk.job("pipes", &format!("-program {program} {words}")).output().unwrap();
    let parts = |words: &str| stdout_of(job(words)) + &desk.parts();

    assert_eq!(parts(&format!("{PIPED} -reduces 3")), "ccc\t1\na\t3\nbb\t2\n", "partitioned by length");
    assert_eq!(parts("-inputformat TextInputFormat -reduces 0").lines().count(), 6);
    assert_eq!(parts("-writer TextOutputFormat -D own.reader=1"), format!("hdfs://{}\t1\n", desk.remote("in")));
    let identity = "-inputformat TextInputFormat -reduce org.apache.hadoop.mapred.lib.IdentityReducer";
    assert_eq!(parts(identity), "a\t1\na\t1\na\t1\nbb\t1\nbb\t1\nccc\t1\n");

    desk.check_failed(job(""), &["no RecordReader", "isjavarecordreader=true"]);
    desk.check_failed(job("-inputformat TextInputFormat"), &["no RecordWriter", "isjavarecordwriter=true"]);
    desk.check_failed(
        job(&format!("{PIPED} -D fail.by=throwing")),
        &["before its task was done", "\"a\" is not a 32-bit"],
    );
    desk.check_failed(job(&format!("{PIPED} -D fail.by=aborting")), &["SIGABRT"]);
}

#[test]
fn a_program_that_is_not_in_the_cluster_or_never_connects_is_explained() {
    let desk = Desk::new("a\n");
    desk.write("local-only", "echo wrong program");
    desk.check_failed(desk.job("pipes", "-program local-only").output().unwrap(), &["not in the cluster", "file://"]);
    let output = desk.job("pipes", "-program file://$PWD/local-only").output().unwrap();
    desk.check_failed(output, &["never connected", "wrong program"]);
}

#[test]
fn a_combiner_gets_every_value_of_a_key_in_order() {
    let (mut random, mut input, mut expected) = (fastrand::Rng::with_seed(3), String::new(), BTreeMap::new());
    for _ in 0..30_000 {
        let key = random.u32(..3000).to_string().repeat(random.usize(..3));
        let value = *random.choice(&["1", "1", "1", "", "2", "a longer value"]).unwrap();
        input += &format!("{key}={value}\n");
        expected.entry(key).or_insert_with(Vec::new).push(value);
    }
    let desk = Desk::new(&input);
    let program = compile(&desk, &Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/streaming/joiner.cc"));
    stdout_of(desk.job("pipes", &format!("-program {program} {PIPED}")).output().unwrap());
    let lines = expected.iter().map(|(key, values)| format!("{key}\t{}\n", values.join(",")));
    assert!(desk.parts() == lines.collect::<String>());
}
