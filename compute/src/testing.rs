//! Runs a job inside a unit test, with the real sort and formats but no cluster.

use std::fs;

use anyhow::{Context, Result, bail};

use crate::Job;
use crate::formats::print_as_text;
use crate::local::{self, Interrupt, LocalStorage};
use crate::runtime::{Config, Counters, JobSpec, Programs, Shipped, Storage};

/// A job with its inputs given as bytes.
#[must_use]
pub struct TestJob {
    define: fn(&Config) -> Result<Job>,
    config: Config,
    inputs: Vec<Vec<u8>>,
    shipped: Vec<(String, Vec<u8>)>,
}

/// What a test job wrote.
#[derive(Clone, Debug)]
pub struct TestOutput {
    /// Each part file as text, in order. Compressed files and SequenceFiles are decoded.
    pub parts: Vec<String>,
    /// The totals of all its tasks.
    pub counters: Counters,
}

impl TestOutput {
    /// The lines of all the parts.
    pub fn lines(&self) -> Vec<&str> {
        self.parts.iter().flat_map(|part| part.lines()).collect()
    }
}

impl TestJob {
    /// Takes the function that defines the job.
    pub fn new(define: fn(&Config) -> Result<Job>) -> Self {
        Self { define, config: Config::default(), inputs: Vec::new(), shipped: Vec::new() }
    }

    /// Adds an input file with these contents.
    pub fn input(mut self, contents: impl Into<Vec<u8>>) -> Self {
        self.inputs.push(contents.into());
        self
    }

    /// As `-D name=value`.
    pub fn set(mut self, name: &str, value: impl ToString) -> Self {
        self.config.set(name, value);
        self
    }

    /// As `-files`, for a file with this name and these contents.
    pub fn ship(mut self, name: &str, contents: impl Into<Vec<u8>>) -> Self {
        self.shipped.push((name.to_owned(), contents.into()));
        self
    }

    /// Runs the job in a temporary directory. Fails with a task's own error if the job does.
    pub fn run(self) -> Result<TestOutput> {
        let dir = tempfile::tempdir()?;
        let root = dir.path().to_str().context("the temporary directory's name is not UTF-8")?;
        let write = |name: String, contents| fs::write(&name, contents).map(|()| name);
        let output = format!("{root}/output");
        let mut spec = JobSpec { config: self.config, ..JobSpec::new("test", Vec::new(), &output) };
        for (number, contents) in self.inputs.into_iter().enumerate() {
            spec.inputs.push(write(format!("{root}/input-{number}"), contents)?);
        }
        for (number, (link, contents)) in self.shipped.into_iter().enumerate() {
            let source = write(format!("{root}/shipped-{number}"), contents)?;
            spec.shipped.push(Shipped { source, in_cluster: false, link, unpack: false });
        }
        let outcome = local::run(&Programs::default().with_job("test", self.define), spec, &Interrupt::default())?;
        if let Some(failure) = outcome.failure {
            bail!(failure);
        }
        let mut parts = Vec::new();
        for file in LocalStorage.list(&output)?.iter().filter(|file| file.path[output.len()..].starts_with("/part-")) {
            let mut text = Vec::new();
            print_as_text(&file.path, LocalStorage.open(&file.path, 0..file.len)?, &mut text)?;
            parts.push(String::from_utf8_lossy(&text).into_owned());
        }
        Ok(TestOutput { parts, counters: outcome.counters })
    }
}
