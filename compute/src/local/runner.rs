//! Runs a job's maps, then its reduces, then publishes its output with one rename.

use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use anyhow::{Context, Result, anyhow};
use parking_lot::Mutex;
use rustix::fs::{CWD, RenameFlags, renameat_with};
use tempfile::TempDir;

use super::LocalStorage;
use crate::runtime::run_in_parallel;
use crate::runtime::{
    self, Cancelled, Counters, JobSpec, JobState, Outcome, Phase, Program, Programs, Reporter, Split, Storage, Task,
};
use crate::shipping;
use crate::sort::SegmentSource;

/// Stops a running job from another thread.
#[derive(Debug, Default)]
pub struct Interrupt(Mutex<Running>);

#[derive(Debug, Default)]
struct Running {
    is_stopped: bool,
    tasks: Vec<Arc<Reporter>>,
}

impl Interrupt {
    /// Cancels the tasks that are running and starts no more.
    pub fn stop(&self) {
        let mut running = self.0.lock();
        running.is_stopped = true;
        running.tasks.iter().for_each(|task| task.cancel());
    }

    fn start_task(&self) -> Result<Arc<Reporter>, Cancelled> {
        let (mut running, reporter) = (self.0.lock(), Arc::<Reporter>::default());
        running.tasks.retain(|task| Arc::strong_count(task) > 1);
        running.tasks.push(reporter.clone());
        if running.is_stopped { Err(Cancelled) } else { Ok(reporter) }
    }
}

/// Runs a job to its end. An error means that it never started; a failure after that is in the outcome.
pub fn run(programs: &Programs, mut spec: JobSpec, interrupt: &Interrupt) -> Result<Outcome> {
    let storage: Arc<dyn Storage> = Arc::new(LocalStorage);
    let splits = runtime::plan(programs, &mut spec, &storage)?;
    let job = LocalJob::prepare(programs.build(&spec)?, spec, storage, interrupt)?;
    let result = job.run_tasks(&splits).and_then(|()| job.publish());
    let (state, failure) = match (job.failure.into_inner(), result) {
        (None, Ok(())) => (JobState::Succeeded, None),
        (None, Err(_)) if interrupt.0.lock().is_stopped => (JobState::Killed, None),
        (Some(error), _) | (None, Err(error)) => (JobState::Failed, Some(format!("{error:#}"))),
    };
    let (maps, counters) = (splits.len() as u32, job.counters.into_inner());
    Ok(Outcome { id: job.id, state, maps, local_maps: maps, reduces: job.spec.reducers, counters, failure })
}

struct LocalJob<'a> {
    id: String,
    spec: Arc<JobSpec>,
    program: Box<dyn Program>,
    storage: Arc<dyn Storage>,
    interrupt: &'a Interrupt,
    /// Holds shipped files, working directories and map output.
    scratch: TempDir,
    /// A hidden directory beside the output, which becomes the output.
    staging: TempDir,
    counters: Mutex<Counters>,
    /// The first error of a task, which is the one that cancelled the others.
    failure: Mutex<Option<anyhow::Error>>,
}

impl<'a> LocalJob<'a> {
    fn prepare(
        program: Box<dyn Program>,
        spec: JobSpec,
        storage: Arc<dyn Storage>,
        interrupt: &'a Interrupt,
    ) -> Result<Self> {
        let scratch = TempDir::with_prefix("sengi-job-").context("cannot create a scratch directory; set TMPDIR")?;
        fs::create_dir(scratch.path().join("shipped"))?;
        shipping::lay_out(&spec.shipped, &*storage, &scratch.path().join("shipped"))?;
        let parent = parent_of(&spec.output);
        let mut hidden = tempfile::Builder::new();
        hidden.prefix(".sengi-output-").permissions(fs::Permissions::from_mode(0o777));
        let staging = fs::create_dir_all(parent).and_then(|()| hidden.tempdir_in(parent));
        let staging = staging.with_context(|| format!("cannot create {}", spec.output))?;
        let id = format!("job_local{}_0001", SystemTime::UNIX_EPOCH.elapsed()?.as_millis());
        let (counters, failure) = Default::default();
        Ok(Self { id, spec: Arc::new(spec), program, storage, interrupt, scratch, staging, counters, failure })
    }

    fn run_tasks(&self, splits: &[Split]) -> Result<()> {
        let threads = std::thread::available_parallelism()?.get();
        let outputs = run_in_parallel(splits.len(), threads, |index| {
            let name = format!("map {index} of {}", splits[index]);
            self.attempt(Phase::Map, index, name, |task| {
                Ok((task.map_output_path(), self.program.map(task, &splits[index])?))
            })
        })?;
        let mut partitions: Vec<Mutex<Vec<_>>> = (0..self.spec.reducers).map(|_| Mutex::default()).collect();
        for (map, (path, segments)) in (0..).zip(outputs) {
            for segment in segments {
                partitions[segment.partition as usize].get_mut().push(SegmentSource::local(map, segment, path.clone()));
            }
        }
        run_in_parallel(partitions.len(), threads, |index| {
            let segments = std::mem::take(&mut *partitions[index].lock());
            self.attempt(Phase::Reduce, index, format!("reduce {index}"), |task| {
                runtime::run_reduce(&*self.program, task, segments)
            })
        })?;
        Ok(self.interrupt.start_task().map(drop)?)
    }

    fn attempt<T>(&self, phase: Phase, index: usize, name: String, work: impl FnOnce(&Task) -> Result<T>) -> Result<T> {
        let task = Task {
            spec: self.spec.clone(),
            job_id: self.id.clone(),
            phase,
            index: index as u32,
            attempt: 0,
            storage: self.storage.clone(),
            work_dir: self.work_dir(phase, index)?,
            scratch_dir: self.scratch.path().into(),
            output_dir: self.staging.path().to_string_lossy().into_owned(),
            reporter: self.interrupt.start_task()?,
        };
        let result = catch_unwind(AssertUnwindSafe(|| work(&task))).unwrap_or_else(|panic| {
            let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
            Err(anyhow!("it panicked: {}", message.unwrap_or("no message")))
        });
        match result {
            Ok(result) => {
                self.counters.lock().merge(&task.reporter.progress().counters);
                Ok(result)
            }
            Err(error) => {
                if task.reporter.check_cancelled().is_ok() {
                    self.failure.lock().get_or_insert(error.context(format!("{name} failed")));
                    self.interrupt.stop();
                }
                Err(Cancelled.into())
            }
        }
    }

    /// A directory of the task's own, with a link to each shipped file.
    fn work_dir(&self, phase: Phase, index: usize) -> Result<PathBuf> {
        let dir = self.scratch.path().join(format!("{phase:?}-{index}"));
        fs::create_dir(&dir)?;
        for item in shipping::distinct(&self.spec.shipped)? {
            std::os::unix::fs::symlink(self.scratch.path().join("shipped").join(&item.link), dir.join(&item.link))?;
        }
        Ok(dir)
    }

    fn publish(&self) -> Result<()> {
        let (staging, output) = (self.staging.path(), &self.spec.output);
        let mark_success = self.spec.config.flag_or(crate::cluster::setting::MARK_SUCCESS, true)?;
        let publish = || {
            if mark_success {
                File::create(staging.join("_SUCCESS"))?;
            }
            File::open(staging)?.sync_all()?;
            renameat_with(CWD, staging, CWD, output, RenameFlags::NOREPLACE)?;
            File::open(parent_of(output))?.sync_all()
        };
        publish().with_context(|| format!("cannot publish {output}"))
    }
}

fn parent_of(path: &str) -> &Path {
    Path::new(path).parent().unwrap_or("/".as_ref())
}
