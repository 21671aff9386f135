//! What differs between kinds of job: how one plans, maps and reduces.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};

use super::{JobSpec, Refused, Split, Storage, Task, setting};
use crate::sort::{Merge, Segment, SegmentSource};

const MAX_MAPS: u64 = 1_000_000;
const MAX_REDUCERS: u32 = 100_000;
/// A large job pays for a large sort buffer only once, and its reducers get fewer and longer runs to merge.
const LARGE_JOB_BYTES: u128 = 4 << 30;
const LARGE_JOB_SORT_MB: u32 = 80;

/// The maps that one attempt runs, each with its number.
pub(crate) type Bundle = Vec<(u32, Split)>;

/// A job's code. Typed Rust jobs, Streaming and Pipes each implement it.
pub trait Program: Send + Sync {
    /// Runs once, in the submitter: cuts the input into splits, and may add to the description.
    fn plan(&self, spec: &mut JobSpec, storage: &Arc<dyn Storage>) -> Result<Vec<Split>>;

    /// Maps one split and returns what its [`Sorter`](crate::sort::Sorter) wrote. With no reducers it writes a part
    /// file instead and returns no segments.
    fn map(&self, task: &Task, split: &Split) -> Result<Vec<Segment>>;

    /// Runs several maps into one output. A program is asked to only if its plan turned [`setting::BUNDLE`] on.
    fn map_bundle(&self, task: &Task, bundle: &[(u32, Split)]) -> Result<Vec<Segment>> {
        let [(_, split)] = bundle else { bail!("this job's maps cannot share an attempt; unset {}", setting::BUNDLE) };
        self.map(task, split)
    }

    /// Reduces one partition to a part file.
    fn reduce(&self, task: &Task, records: &mut Merge) -> Result<()>;
}

type Build = Arc<dyn Fn(&JobSpec) -> Result<Box<dyn Program>> + Send + Sync>;

/// The programs that a binary can run, by name.
#[derive(Clone, Default)]
pub struct Programs(BTreeMap<String, Build>);

impl Programs {
    /// Adds a program, given how to build it from a job's description.
    pub fn with(
        mut self,
        name: &str,
        build: impl Fn(&JobSpec) -> Result<Box<dyn Program>> + Send + Sync + 'static,
    ) -> Self {
        self.0.insert(name.to_owned(), Arc::new(build));
        self
    }

    /// Builds the program that `spec` names.
    pub fn build(&self, spec: &JobSpec) -> Result<Box<dyn Program>> {
        self.0.get(&spec.program).with_context(|| format!("this binary has no job named {}", spec.program))?(spec)
    }
}

/// Readies a job for submission: resolves and checks its output, and has its program plan the splits.
///
/// Planning changes `spec`, so tasks need the program built afresh from it.
pub fn plan(programs: &Programs, spec: &mut JobSpec, storage: &Arc<dyn Storage>) -> Result<Vec<Split>> {
    let program = programs.build(spec)?;
    ensure!(!spec.output.is_empty(), "the output path is empty; name a directory that does not exist yet");
    spec.output = storage.resolve(&spec.output)?;
    if storage.stat(&spec.output)?.is_some() {
        let output = storage.uri(&spec.output);
        return Err(Refused(format!("Output directory {output} already exists; remove it or name another")).into());
    }
    check_reducers(spec.reducers)?;
    let splits = program.plan(spec, storage)?;
    check_maps(splits.len() as u64)?;
    if splits.iter().map(|split| u128::from(split.len)).sum::<u128>() > LARGE_JOB_BYTES {
        spec.config.set_default(setting::SORT_MB, LARGE_JOB_SORT_MB);
    }
    Ok(splits)
}

pub(crate) fn check_maps(count: u64) -> Result<()> {
    ensure!(count <= MAX_MAPS, "the job would have over {MAX_MAPS} maps; give each map more of the input");
    Ok(())
}

pub(crate) fn check_reducers(count: u32) -> Result<()> {
    ensure!(count <= MAX_REDUCERS, "{count} reducers are too many; the limit is {MAX_REDUCERS}");
    Ok(())
}

/// Merges a partition's segments and reduces them.
///
/// Fails with [`LostSegment`](crate::sort::LostSegment) as its cause if one cannot be read or is damaged.
pub fn run_reduce(program: &dyn Program, task: &Task, segments: Vec<SegmentSource>) -> Result<()> {
    let mut records = Merge::for_reduce(task, segments)?;
    program.reduce(task, &mut records)?;
    records.report();
    Ok(())
}
