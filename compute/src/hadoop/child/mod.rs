//! Runs a user's program for a task, and explains it when that fails.
//!
//! An attempt succeeds only if feeding the program, reading from it and its exit status all do. Its input, output and
//! stderr are served at once, so neither side can block the other for good, and its process group ends with it.

mod environment;
mod executable;
mod process;
mod script;
mod stderr;
pub mod words;

use std::io::{PipeReader, PipeWriter, pipe};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{ExitStatus, Stdio};

use anyhow::{Context, Result, anyhow};
use tempfile::TempDir;

pub use self::environment::{COMMAND_VARIABLE, task_properties};
use self::executable::Executable;
pub use self::process::{Channel, Process};
use super::conf_file;
use crate::runtime::{Cancelled, Config, Phase, Split, Task};

pub const MAP_DEBUG_SCRIPT: &str = "mapreduce.map.debug.script";
pub const REDUCE_DEBUG_SCRIPT: &str = "mapreduce.reduce.debug.script";

/// Large enough to spare most context switches, small enough to stay in cache.
const PIPE_BYTES: usize = 512 << 10;

/// A command line, and the part that it plays in the job.
#[derive(Clone)]
pub struct Command {
    role: &'static str,
    text: String,
    words: Vec<String>,
}

impl Command {
    pub fn parse(role: &'static str, text: &str) -> Result<Self> {
        Ok(Self { role, text: text.to_owned(), words: words::split(text)? })
    }

    /// A program with no arguments, whatever characters its name has.
    pub fn program(role: &'static str, name: &str) -> Self {
        Self { role, text: name.to_owned(), words: vec![name.to_owned()] }
    }
}

impl std::fmt::Display for Command {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "the {} `{}`", self.role, self.text)
    }
}

/// One run of a command, before it starts.
pub struct Child<'a> {
    task: &'a Task,
    command: &'a Command,
    properties: Config,
    executable: Executable,
    /// The program's `TMPDIR`.
    temporary: TempDir,
}

/// How a run ended.
struct Ending {
    status: ExitStatus,
    conversation: Result<()>,
    stderr: Vec<u8>,
}

impl<'a> Child<'a> {
    /// `split` is what the task maps, if it is a map.
    pub fn new(task: &'a Task, split: Option<&Split>, command: &'a Command) -> Result<Self> {
        Self::with_properties(task, task_properties(task, split)?, command)
    }

    fn with_properties(task: &'a Task, properties: Config, command: &'a Command) -> Result<Self> {
        let temporary = TempDir::with_prefix_in(".tmp", &task.work_dir).context("cannot make the task's TMPDIR")?;
        let variables = environment::variables(task, &properties, temporary.path())?;
        let executable = Executable::find(&command.words, variables, &task.work_dir, temporary.path())
            .with_context(|| format!("cannot start {command}"))?;
        Ok(Self { task, command, properties, executable, temporary })
    }

    /// The job's properties together with the task's own.
    pub fn properties(&self) -> &Config {
        &self.properties
    }

    pub fn temporary_dir(&self) -> &Path {
        self.temporary.path()
    }

    pub fn set_variable(&mut self, name: &str, value: impl AsRef<std::ffi::OsStr>) {
        self.executable.launcher.env(name, value);
    }

    /// Runs the program while `converse` writes its stdin and reads its stdout.
    pub fn filter(mut self, converse: impl FnOnce(&Process, PipeWriter, PipeReader) -> Result<()>) -> Result<()> {
        let must_succeed = self.properties.flag_or("stream.non.zero.exit.is.failure", true)?;
        let ((stdin, input), (output, stdout)) = (pipe()?, pipe()?);
        // A user who is over the kernel's limit keeps small pipes, which only costs time.
        _ = rustix::pipe::fcntl_setpipe_size(&input, PIPE_BYTES);
        _ = rustix::pipe::fcntl_setpipe_size(&output, PIPE_BYTES);
        let ending = self.run(stdin.into(), Some(stdout), |process| converse(process, input, output))?;
        if ending.conversation.is_ok() && (ending.status.success() || !must_succeed) {
            return Ok(());
        }
        Err(self.explain(ending, None))
    }

    /// Runs a program that takes its records by other means. Only `converse` says whether it succeeded.
    pub fn serve(mut self, converse: impl FnOnce(&Process) -> Result<()>) -> Result<()> {
        let ending = self.run(Stdio::null(), None, converse)?;
        if ending.conversation.is_ok() { Ok(()) } else { Err(self.explain(ending, self.command.words.first())) }
    }

    /// With no `stdout`, what the program prints joins its stderr.
    fn run(
        &mut self,
        stdin: Stdio,
        stdout: Option<PipeWriter>,
        converse: impl FnOnce(&Process) -> Result<()>,
    ) -> Result<Ending> {
        let (log, stderr) = pipe()?;
        let stdout = stdout.map_or_else(|| stderr.try_clone(), Ok)?;
        let launcher = self.executable.launcher.stdin(stdin).stdout(stdout).stderr(stderr);
        let process = Process::start(launcher, self.task.reporter.clone());
        // The launcher holds the program's ends of the pipes, which would keep them from ever closing.
        launcher.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        let process = process.with_context(|| format!("cannot start {}", self.command))?;
        let (conversation, stderr) = std::thread::scope(|scope| {
            let watcher = scope.spawn(|| stderr::watch(self.task, &process, log));
            let conversation = converse(&process).and_then(|()| Ok(process.wait()?));
            process.kill();
            let (stderr, reported) = watcher.join().expect("the stderr watcher panicked");
            (reported.and(conversation), stderr)
        });
        Ok(Ending { status: process.reap()?, conversation, stderr })
    }

    fn explain(&self, ending: Ending, program: Option<&String>) -> anyhow::Error {
        let Ending { status, conversation, stderr } = ending;
        if self.task.reporter.check_cancelled().is_err() {
            return Cancelled.into();
        }
        let ended_by_us = status.signal() == Some(libc::SIGKILL);
        let mut account = match conversation {
            Err(error) if ended_by_us => return error.context(format!("while running {}", self.command)),
            Err(error) if status.success() => format!("{} exited with status 0, but {error:#}", self.command),
            _ => format!("{} {}", self.command, describe(status)),
        };
        let advice = self.executable.advice(&self.command.words, &self.task.work_dir);
        for advice in words::shell_advice(&self.command.text).into_iter().chain(advice) {
            account += &format!("\nhint: {advice}");
        }
        account += &stderr::quote("its stderr", &stderr);
        account += &self.debug(&stderr, program).unwrap_or_else(|error| format!("\n{error:#}"));
        anyhow!(account)
    }

    /// Runs the job's debug script, if it has one, and quotes what that printed.
    fn debug(&self, stderr: &[u8], program: Option<&String>) -> Result<String> {
        let property = if self.task.phase == Phase::Map { MAP_DEBUG_SCRIPT } else { REDUCE_DEBUG_SCRIPT };
        let Some(script) = self.task.spec.config.get(property) else { return Ok(String::new()) };
        let mut script = Command::parse("debug script", script)?;
        let (syslog, jobconf) = (format!("{} failed\n", self.command), conf_file::to_xml(&self.properties));
        // The program's stdout was records, and has gone the way of all records.
        let files =
            [("stdout", &[][..]), ("stderr", stderr), ("syslog", syslog.as_bytes()), ("job.xml", jobconf.as_bytes())];
        for (name, contents) in files {
            let path = self.temporary.path().join(name);
            std::fs::write(&path, contents)?;
            script.words.push(path.to_string_lossy().into());
        }
        script.words.extend(program.cloned());
        let ending = Child::with_properties(self.task, self.properties.clone(), &script)?.run(
            Stdio::null(),
            None,
            |_| Ok(()),
        )?;
        Ok(stderr::quote(&format!("the output of {script}"), &ending.stderr))
    }
}

fn describe(status: ExitStatus) -> String {
    match (status.code(), status.signal()) {
        (Some(code), _) => format!("exited with status {code}"),
        (_, Some(libc::SIGKILL)) => format!("was ended by {status}, which often means that it ran out of memory"),
        _ => format!("was ended by {status}"),
    }
}
