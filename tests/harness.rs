//! A real local cluster in a temporary home, and the means to hurt it.
//!
//! No process outlives its [`Cluster`], even if the test panics or the test program is killed.

use std::ffi::OsStr;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, PidfdFlags, Signal, kill_process, pidfd_open};
use serde::Deserialize;

pub const SENGI: &str = env!("CARGO_BIN_EXE_sengi");

/// Long enough for a loaded machine. A test that passes never waits it out.
const PATIENCE: Duration = Duration::from_secs(90);

/// Waits until `condition` holds, and panics naming `what` if it never does.
#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    wait_for(what, || condition().then_some(()));
}

/// Waits until `probe` gives a value, and panics naming `what` if it never does.
#[track_caller]
pub fn wait_for<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let (start, mut pause) = (Instant::now(), Duration::from_millis(2));
    loop {
        if let Some(value) = probe() {
            return value;
        }
        assert!(start.elapsed() < PATIENCE, "gave up waiting for {what}");
        std::thread::sleep(pause);
        pause = Duration::from_millis(100).min(pause * 2);
    }
}

/// The stdout of a command that must have succeeded.
#[track_caller]
pub fn stdout_of(output: Output) -> String {
    assert!(output.status.success(), "{}: {}", output.status, String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).expect("stdout is UTF-8")
}

/// What `sengi cluster status --json` prints.
#[derive(Debug, Deserialize)]
pub struct Status {
    pub namenodes: Vec<Node>,
    pub datanodes: Vec<Node>,
    pub web: Option<String>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Node {
    pub id: Option<String>,
    /// The name in its certificate.
    pub name: Option<String>,
    pub address: String,
    pub pid: Option<i32>,
    /// Where it runs on this host, with its data under `data/`. Empty for a node of another host.
    #[serde(deserialize_with = "null_as_empty")]
    pub dir: PathBuf,
    pub rack: Option<String>,
    #[serde(default)]
    pub leader: bool,
    #[serde(default)]
    pub live: bool,
}

fn null_as_empty<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<PathBuf, D::Error> {
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

impl Node {
    /// `kill -9`, returning once the process is gone.
    pub fn kill(&self) {
        self.stop(Signal::KILL);
    }

    /// Sends `signal`, and waits until the process has exited.
    pub fn stop(&self, signal: Signal) {
        let process = pidfd_open(self.process(), PidfdFlags::empty()).expect("the node is running");
        self.signal(signal);
        let has_exited = || poll(&mut [PollFd::new(&process, PollFlags::IN)], Some(&Timespec::default())) == Ok(1);
        wait_until("the node to exit", has_exited);
    }

    pub fn pause(&self) {
        self.signal(Signal::STOP);
    }

    pub fn resume(&self) {
        self.signal(Signal::CONT);
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(self.dir.join("log")).unwrap_or_default()
    }

    fn signal(&self, signal: Signal) {
        kill_process(self.process(), signal).expect("a signal");
    }

    fn process(&self) -> Pid {
        self.pid.and_then(Pid::from_raw).expect("the node is running")
    }
}

/// How to start a [`Cluster`].
#[derive(Default)]
pub struct Builder {
    flags: Vec<String>,
    settings: String,
}

impl Builder {
    pub fn datanodes(self, count: usize) -> Self {
        self.flag(format!("--datanodes={count}"))
    }

    pub fn namenodes(self, count: usize) -> Self {
        self.flag(format!("--namenodes={count}"))
    }

    pub fn racks(self, count: usize) -> Self {
        self.flag(format!("--racks={count}"))
    }

    /// Adds a flag of `sengi cluster up`.
    pub fn flag(mut self, flag: impl Into<String>) -> Self {
        self.flags.push(flag.into());
        self
    }

    /// Adds a line to sengi.toml, such as `namenode.dead_after_ms = 1000`.
    pub fn set(mut self, line: &str) -> Self {
        self.settings.extend([line, "\n"]);
        self
    }

    pub fn start(self) -> Cluster {
        let cluster = Cluster::empty();
        std::fs::write(cluster.home().join("sengi.toml"), self.settings).expect("the settings file");
        stdout_of(cluster.sengi(["cluster", "up"]).args(self.flags).output().expect("sengi runs"));
        cluster
    }
}

/// A `$SENGI_HOME`, whatever runs in it, and a scratch directory in which its commands start.
pub struct Cluster {
    root: PathBuf,
    /// Stops the cluster and removes its files when its stdin closes, as it does however this process ends.
    janitor: Child,
}

impl Cluster {
    /// One namenode and three datanodes, with default settings.
    pub fn start() -> Self {
        Self::builder().start()
    }

    pub fn builder() -> Builder {
        Builder::default()
    }

    /// A home with nothing in it yet.
    pub fn empty() -> Self {
        let root = tempfile::Builder::new().prefix("sengi-test-").tempdir().expect("a temporary directory").keep();
        for dir in ["home", "scratch"] {
            std::fs::create_dir(root.join(dir)).expect("a directory");
        }
        let script = r#"read -r _; "$0" cluster down --kill; chmod -R u+rwX "$1"; rm -rf "$1""#;
        let mut janitor = Command::new("sh");
        janitor.args(["-c", script, SENGI]).arg(&root).env("SENGI_HOME", root.join("home")).process_group(0);
        let janitor = janitor.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().expect("sh");
        Self { root, janitor }
    }

    pub fn home(&self) -> PathBuf {
        self.root.join("home")
    }

    /// A path in the scratch directory.
    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.root.join("scratch").join(name)
    }

    /// Writes a file in the scratch directory.
    pub fn write(&self, name: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().expect("a parent")).expect("a scratch directory");
        std::fs::write(&path, contents).expect("a scratch file");
        path
    }

    /// Any program, set to use this cluster.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        // Tests that run in a script's background or under `nohup` inherit these as ignored.
        let signals = [libc::SIGINT, libc::SIGHUP];
        // SAFETY: `signal` is safe after a fork.
        unsafe { command.pre_exec(move || Ok(_ = signals.map(|signal| libc::signal(signal, libc::SIG_DFL)))) };
        command.env("SENGI_HOME", self.home()).current_dir(self.path("")).stdin(Stdio::null());
        command
    }

    pub fn sengi(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Command {
        let mut command = self.command(SENGI);
        command.args(args);
        command
    }

    /// Runs `sengi`, which must succeed, and returns its stdout.
    #[track_caller]
    pub fn run(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> String {
        stdout_of(self.sengi(args).output().expect("sengi runs"))
    }

    /// Runs `sengi`, which must fail, and returns its stderr.
    #[track_caller]
    pub fn fail(&self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> String {
        let output = self.sengi(args).output().expect("sengi runs");
        assert!(!output.status.success(), "it succeeded: {}", String::from_utf8_lossy(&output.stdout));
        String::from_utf8_lossy(&output.stderr).into_owned()
    }

    /// The namenodes, for calls from the test itself as the cluster's admin.
    pub fn connect(&self) -> wire::Namenodes {
        wire::Home::at(self.home()).connect().expect("the home has credentials")
    }

    pub fn status(&self) -> Status {
        serde_json::from_str(&self.run(["cluster", "status", "--json"])).expect("a status")
    }

    /// The datanode at `index`, counted from 0 in an order that never changes.
    pub fn datanode(&self, index: usize) -> Node {
        self.status().datanodes.swap_remove(index)
    }

    /// Waits for a namenode to lead.
    pub fn leader(&self) -> Node {
        wait_for("a leader", || self.status().namenodes.into_iter().find(|node| node.leader))
    }

    /// Starts whichever nodes are down, and waits until they are usable. Resume paused nodes first.
    #[track_caller]
    pub fn restart(&self) {
        self.run(["cluster", "up"]);
    }

    fn print_logs(&self) {
        for entry in std::fs::read_dir(self.home()).into_iter().flatten().flatten() {
            if let Ok(log) = std::fs::read_to_string(entry.path().join("log")) {
                let lines: Vec<_> = log.lines().collect();
                eprintln!("--- {}\n{}", entry.path().display(), lines[lines.len().saturating_sub(25)..].join("\n"));
            }
        }
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.print_logs();
        }
        // Waiting closes the janitor's stdin first.
        self.janitor.wait().ok();
    }
}
