//! Streaming and Pipes jobs on a cluster, beyond what the conformance cases record.

mod children;
mod differences;
mod examples;
mod pipes;
mod recovery;
mod safety;
mod stumbles;

use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use crate::harness::{Cluster, stdout_of};
use crate::shell::SHARED;

/// A local directory and one in a cluster, for jobs that read `in` and write `out`.
struct Desk<'a> {
    cluster: &'a Cluster,
    name: String,
}

impl Desk<'static> {
    fn new(input: impl AsRef<[u8]>) -> Self {
        Self::on(&SHARED, input)
    }
}

impl<'a> Desk<'a> {
    fn on(cluster: &'a Cluster, input: impl AsRef<[u8]>) -> Self {
        let desk = Self { cluster, name: format!("job-{:016x}", fastrand::u64(..)) };
        cluster.run(["fs", "mkdir", &desk.remote("")]);
        desk.put("in", input);
        desk
    }

    fn remote(&self, name: &str) -> String {
        format!("/{}/{name}", self.name)
    }

    fn local(&self, name: &str) -> PathBuf {
        self.cluster.path(Path::new(&self.name).join(name))
    }

    /// Writes a local file, with no run bit.
    fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> &Self {
        self.cluster.write(self.local(name), contents);
        self
    }

    fn put(&self, name: &str, contents: impl AsRef<[u8]>) {
        self.write(name, contents);
        self.cluster.run(["fs", "put", "-f", self.local(name).to_str().unwrap(), &self.remote(name)]);
    }

    /// Runs a script in the local directory.
    fn shell(&self, script: &str) {
        stdout_of(self.cluster.command("sh").args(["-ec", script]).current_dir(self.local("")).output().unwrap());
    }

    /// A job that tries each task once, with `words` as a shell would cut them.
    fn job(&self, tool: &str, words: &str) -> Command {
        self.cluster.run(["fs", "rm", "-r", "-f", "-skipTrash", &self.remote("out")]);
        let (input, output) = (self.remote("in"), self.remote("out"));
        let defaults = "-D mapreduce.job.maps=1 -D mapreduce.map.maxattempts=1 -D mapreduce.reduce.maxattempts=1";
        let line = format!("exec \"$0\" {tool} {defaults} -input {input} -output {output} {words}");
        let mut command = self.cluster.command("bash");
        command.args(["-c", &line, crate::harness::SENGI]).current_dir(self.local(""));
        command
    }

    /// The parts that a Streaming job writes.
    #[track_caller]
    fn stream(&self, words: &str) -> String {
        stdout_of(self.job("streaming", words).output().unwrap());
        self.parts()
    }

    fn parts(&self) -> String {
        self.cluster.run(["fs", "cat", &self.remote("out/part-*")])
    }

    /// Checks that a Streaming job fails, says each of `causes` and leaves no output.
    #[track_caller]
    fn refuse(&self, words: &str, causes: &[&str]) {
        self.check_failed(self.job("streaming", words).output().unwrap(), causes);
    }

    #[track_caller]
    fn check_failed(&self, output: Output, causes: &[&str]) {
        let said = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(1), "{said}");
        causes.iter().for_each(|cause| assert!(said.contains(cause), "no {cause:?} in:\n{said}"));
        self.cluster.fail(["fs", "test", "-e", &self.remote("out")]);
    }
}

/// A `sleep` command that no other process has.
struct Sleeper(String);

impl Sleeper {
    fn new() -> Self {
        Self(format!("sleep 300.{}", fastrand::u64(..)))
    }

    fn pid(&self) -> Option<rustix::process::Pid> {
        let words = self.0.replace(' ', "\0") + "\0";
        let mut processes = std::fs::read_dir("/proc").unwrap().flatten();
        let found = processes
            .find(|entry| std::fs::read(entry.path().join("cmdline")).is_ok_and(|line| line == words.as_bytes()))?;
        rustix::process::Pid::from_raw(found.file_name().to_str()?.parse().ok()?)
    }
}
