//! The process in which a job's code runs, one attempt at a time.
//!
//! Each attempt starts in a fresh directory, and all the processes that it started are gone before it is reported.

mod fetch;
mod gather;

use std::collections::BTreeSet;
use std::fs;
use std::io::Write;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use client::Client;
use parking_lot::Mutex;
use tokio::runtime::Runtime;
use tokio::sync::mpsc;

use self::gather::Gatherer;
use super::process::keeper::{self, remove_tree};
use super::process::{KEEPER_FLAG, WORKER_FLAG, adopt_orphans, end_descendants};
use super::protocol::runners::Assignment;
use super::protocol::workers::{Briefing, Command, Fault, Inbox, Notice, Outbox, channel};
use super::settings::JobSettings;
use super::storage::{ClusterStorage, io_runtime};
use crate::runtime::{JobSpec, Phase, Program, Programs, Reporter, Task, run_reduce};
use crate::sort::{LostSegment, Segment};

const REPORT_EVERY: Duration = Duration::from_millis(200);

/// Serves tasks and exits, if a datanode started this process to. Call it first in `main`, before any thread starts.
pub fn serve_if_worker(programs: &Programs) {
    let mut args = std::env::args_os().skip(1);
    let account = match args.next() {
        Some(flag) if flag == KEEPER_FLAG => {
            rustix::thread::set_name(c"sengi-keeper").ok();
            let account = keeper::keep(&args.next().unwrap_or_default().to_string_lossy());
            write!(std::io::stdout(), "{}", account.unwrap_or_else(|error| format!("{error:#}")))
        }
        Some(flag) if flag == WORKER_FLAG => {
            rustix::thread::set_name(c"sengi-worker").ok();
            serve(programs).or_else(|error| writeln!(std::io::stderr(), "the worker cannot go on: {error:#}"))
        }
        _ => return,
    };
    std::process::exit(i32::from(account.is_err()));
}

/// What the running attempt shares with the tasks that talk to the runner.
struct Shared {
    notices: mpsc::UnboundedSender<Notice>,
    reporter: Mutex<Option<Arc<Reporter>>>,
}

/// An attempt, and for a reducer the news of its maps.
type Job = (Assignment, mpsc::UnboundedReceiver<gather::News>);

struct Worker {
    runtime: Runtime,
    briefing: Arc<Briefing>,
    spec: Arc<JobSpec>,
    directory: PathBuf,
    client: Client,
    storage: Arc<ClusterStorage>,
    shared: Arc<Shared>,
}

fn serve(programs: &Programs) -> Result<()> {
    adopt_orphans()?;
    wire::process::keep_freed_memory();
    // The job's code and its children must not find the control socket on their input.
    let socket = UnixStream::from(std::io::stdin().as_fd().try_clone_to_owned()?);
    rustix::stdio::dup2_stdin(fs::File::open("/dev/null")?)?;
    let runtime = io_runtime()?;
    let (outbox, mut inbox) = runtime.block_on(async { channel(socket) })?;
    let Command::Brief(briefing) = runtime.block_on(inbox.recv())? else { bail!("it was not told its job") };
    let ((notices, unsent), (attempts, mut queue)) = (mpsc::unbounded_channel(), mpsc::unbounded_channel());
    let shared = Arc::new(Shared { notices, reporter: Mutex::default() });
    runtime.spawn(send_notices(outbox, unsent, shared.clone()));
    let (worker, mut program) = (Worker::new(runtime, *briefing, shared)?, None);
    worker.runtime.spawn(take_commands(inbox, worker.storage.clone(), attempts));
    while let Some(attempt) = queue.blocking_recv() {
        let reporter = worker.shared.reporter.lock().insert(Arc::default()).clone();
        let run = AssertUnwindSafe(|| worker.run(programs, &mut program, attempt, reporter.clone()));
        let result = catch_unwind(run).unwrap_or_else(|_| Err(anyhow!("the task panicked")));
        end_descendants();
        std::io::stdout().flush().ok();
        *worker.shared.reporter.lock() = None;
        let fault =
            |error: anyhow::Error| Fault { input_lost: error.is::<LostSegment>(), message: format!("{error:#}") };
        worker.shared.notices.send(Notice::Done(result.map_err(fault), reporter.progress())).ok();
    }
    Ok(())
}

async fn take_commands(mut inbox: Inbox<Command>, storage: Arc<ClusterStorage>, attempts: mpsc::UnboundedSender<Job>) {
    let mut reducer = None;
    while let Ok(command) = inbox.recv().await {
        match command {
            Command::Brief(_) => break,
            Command::Prefetch(splits) => storage.prefetch(splits),
            Command::Run(assignment) => {
                let (sender, news) = mpsc::unbounded_channel();
                reducer = Some(sender);
                attempts.send((assignment, news)).ok();
            }
            Command::Outputs(outputs) => drop(reducer.as_ref().map(|reducer| reducer.send(outputs))),
        }
    }
    // The keeper sees to this as well, unless it too has been killed.
    end_descendants();
    std::process::exit(0);
}

async fn send_notices(mut outbox: Outbox<Notice>, mut notices: mpsc::UnboundedReceiver<Notice>, shared: Arc<Shared>) {
    loop {
        let progress = || shared.reporter.lock().as_ref().map(|reporter| Notice::Progress(reporter.progress()));
        let notice = tokio::time::timeout(REPORT_EVERY, notices.recv()).await.unwrap_or_else(|_| progress());
        if let Some(notice) = notice {
            outbox.send(&notice).await.ok();
        }
    }
}

impl Worker {
    fn new(runtime: Runtime, mut briefing: Briefing, shared: Arc<Shared>) -> Result<Self> {
        let spec = Arc::new(std::mem::take(&mut briefing.spec));
        let client = runtime
            .block_on(async { Client::connect() })?
            .on_node(briefing.node)
            .with_local_datanode(briefing.node, &briefing.socket);
        let client = JobSettings::read(&spec.config)?.apply(&client);
        let storage = Arc::new(ClusterStorage::new(client.clone(), runtime.handle().clone()));
        Ok(Self {
            runtime,
            briefing: Arc::new(briefing),
            spec,
            directory: std::env::current_dir()?,
            client,
            storage,
            shared,
        })
    }

    fn run(
        &self,
        programs: &Programs,
        program: &mut Option<Box<dyn Program>>,
        (Assignment { id, maps, output_dir }, news): Job,
        reporter: Arc<Reporter>,
    ) -> Result<Vec<Segment>> {
        let task = Task {
            spec: self.spec.clone(),
            job_id: id.job.to_string(),
            phase: id.task.phase,
            index: id.task.index,
            attempt: id.number,
            storage: self.storage.clone(),
            work_dir: self.enter_fresh_directory().context("cannot set up the task's directory")?,
            scratch_dir: self.briefing.scratch.clone(),
            output_dir,
            reporter,
        };
        let program = match program {
            Some(program) => program,
            unbuilt => unbuilt.insert(programs.build(&self.spec)?),
        };
        if task.phase == Phase::Map {
            return program.map_bundle(&task, &maps);
        }
        let gatherer = self.runtime.block_on(async { Gatherer::start(self, &task, news) });
        let sources = self.runtime.block_on(gatherer.gather());
        run_reduce(&**program, &task, sources).inspect_err(|error| {
            error.downcast_ref().into_iter().for_each(|LostSegment { map }| gatherer.report_damaged(*map));
        })?;
        Ok(Vec::new())
    }

    fn enter_fresh_directory(&self) -> Result<PathBuf> {
        let work = self.directory.join("work");
        let shipped = fs::read_dir(&self.briefing.files)?.map(|entry| Ok(entry?.path())).collect::<Result<_>>()?;
        reset(&work, &shipped)?;
        reset(&self.directory.join("tmp"), &BTreeSet::new())?;
        std::env::set_current_dir(&work)?;
        Ok(work)
    }
}

/// Leaves only links to `targets` in the directory. Looking is far cheaper than making it again, and usually enough.
fn reset(directory: &Path, targets: &BTreeSet<PathBuf>) -> Result<()> {
    let link = |target: &PathBuf| directory.join(target.file_name().unwrap_or_default());
    let is_intact = |target: &PathBuf| fs::read_link(link(target)).is_ok_and(|found| found == *target);
    if fs::read_dir(directory).is_ok_and(|entries| entries.count() == targets.len()) && targets.iter().all(is_intact) {
        return Ok(());
    }
    remove_tree(directory);
    fs::create_dir(directory)?;
    Ok(targets.iter().try_for_each(|target| std::os::unix::fs::symlink(target, link(target)))?)
}
