//! A local cluster in a temporary directory, of which nothing is left however this process ends.
//!
//! A janitor process waits on a pipe, and clears up when the pipe closes. That covers even `kill -9`.

use std::io::{self, PipeWriter};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use client::Client;
use rustix::process::{Pid, Signal, kill_process};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use wire::namenode::LocatedBlock;
use wire::{Address, Home};

pub const DEAD_AFTER: Duration = Duration::from_secs(1);
const JANITOR: &str = r#"read -r _; "$0" cluster down --kill; rm -rf "$1""#;

pub struct Throwaway {
    root: PathBuf,
    /// Declared before the janitor, so that it is closed before that is waited for.
    lifeline: PipeWriter,
    _janitor: Janitor,
}

struct Janitor(Child);

impl Drop for Janitor {
    fn drop(&mut self) {
        let _ = self.0.wait();
    }
}

#[derive(Deserialize)]
struct Status {
    datanodes: Vec<Datanode>,
}

#[derive(Deserialize, Eq, PartialEq)]
pub struct Datanode {
    address: Address,
    dir: PathBuf,
    pid: Option<i32>,
}

impl Datanode {
    pub fn name(&self) -> String {
        self.dir.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    pub fn holds(&self, block: &LocatedBlock) -> bool {
        block.nodes.iter().any(|node| node.address == self.address)
    }

    pub fn kill(&self) -> Result<()> {
        Ok(kill_process(self.pid.and_then(Pid::from_raw).context("the datanode is not running")?, Signal::KILL)?)
    }
}

impl Throwaway {
    pub fn new() -> Result<Self> {
        let root =
            tempfile::Builder::new().prefix("sengi-demo-").tempdir().context("cannot make a directory; set TMPDIR")?;
        let (awaited, lifeline) = io::pipe()?;
        let mut janitor = Command::new("/bin/sh");
        janitor.args(["-c", JANITOR]).arg(std::env::current_exe()?).arg(root.path());
        janitor.env(Home::VARIABLE, root.path().join("home")).process_group(0);
        let janitor = janitor.stdin(awaited).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
        Ok(Self { root: root.keep(), lifeline, _janitor: Janitor(janitor) })
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.join(name)
    }

    pub fn home(&self) -> PathBuf {
        self.path("home")
    }

    pub fn client(&self) -> Result<Client> {
        Ok(Client::from_home(&Home::at(self.home()))?)
    }

    pub async fn start(&self) -> Result<Vec<Datanode>> {
        let [heartbeat, stale, dead] = [10, 2, 1].map(|share| DEAD_AFTER.as_millis() / share);
        let settings =
            format!("[namenode]\nheartbeat_ms = {heartbeat}\nstale_after_ms = {stale}\ndead_after_ms = {dead}\n");
        std::fs::create_dir(self.home())?;
        std::fs::write(Home::at(self.home()).settings_file(), settings)?;
        // It holds the lifeline and is deaf to Ctrl-C, so that the janitor never misses a node that is half started.
        let mut up = self.command(&["cluster", "up", "--datanodes", "4"])?;
        up.stdin(self.lifeline.try_clone()?).process_group(0);
        output_of(up).await?;
        Ok(self.json::<Status>(&["cluster", "status", "--json"]).await?.datanodes)
    }

    /// A link that signs in to the dashboard.
    pub async fn dashboard(&self) -> Result<String> {
        Ok(String::from_utf8(output_of(self.command(&["token", "--link"])?).await?)?.trim_end().to_owned())
    }

    pub async fn json<T: DeserializeOwned>(&self, args: &[&str]) -> Result<T> {
        let mut command = self.command(args)?;
        command.stdin(Stdio::null()).kill_on_drop(true);
        Ok(serde_json::from_slice(&output_of(command).await?)?)
    }

    fn command(&self, args: &[&str]) -> Result<tokio::process::Command> {
        let mut command = tokio::process::Command::new(std::env::current_exe()?);
        command.args(args).env(Home::VARIABLE, self.home());
        Ok(command)
    }
}

async fn output_of(mut command: tokio::process::Command) -> Result<Vec<u8>> {
    let output = command.output().await?;
    ensure!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr).trim().trim_start_matches("sengi: ")
    );
    Ok(output.stdout)
}
