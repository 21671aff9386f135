//! A local cluster of one namenode, whose namespace is made for it.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;
use wire::namenode::{Block, NodeLocation};
use wire::{Address, Authority, Credentials, Endpoint, Home, Identity, Namenodes, Role};

pub struct Cluster {
    binary: PathBuf,
    home: TempDir,
    pub address: Address,
}

impl Cluster {
    /// Starts a namenode that holds this many files, and tells `each` of their blocks.
    pub async fn found(
        binary: &Path,
        files: u64,
        datanodes: Vec<(String, NodeLocation)>,
        each: impl FnMut(Block),
    ) -> Result<Self> {
        let mut cluster = Self { binary: binary.to_owned(), home: tempfile::tempdir()?, address: "[::1]:1".parse()? };
        cluster.sengi(&["cluster", "up", "--datanodes", "0"]).await?;
        cluster.sengi(&["cluster", "down"]).await?;
        cluster.address = Home::at(cluster.home.path()).settings()?.cluster()?.namenodes.remove(0);
        let name = Credentials::load(&cluster.file("node.pem"))?.certificate()?.identity.name;
        let (data, id) = (cluster.file("data"), name.trim_start_matches("namenode-").parse()?);
        std::fs::remove_dir_all(&data)?;
        namenode::synthetic::format(&data, id, cluster.address.clone(), files, datanodes, each)?;
        cluster.start().await.map(|()| cluster)
    }

    fn file(&self, name: &str) -> PathBuf {
        self.home.path().join("namenode-1").join(name)
    }

    fn command(&self, arguments: &[&str]) -> std::process::Command {
        let mut command = std::process::Command::new(&self.binary);
        command.args(arguments).env("SENGI_HOME", self.home.path());
        command
    }

    /// Runs a command and returns what it printed.
    pub async fn sengi(&self, arguments: &[&str]) -> Result<String> {
        let output = tokio::process::Command::from(self.command(arguments)).output().await?;
        ensure!(output.status.success(), "sengi {} failed: {}", arguments[0], String::from_utf8_lossy(&output.stderr));
        Ok(String::from_utf8(output.stdout)?)
    }

    async fn start(&self) -> Result<()> {
        self.sengi(&["cluster", "up", "--datanodes", "0"]).await.map(drop)
    }

    fn pid(&self) -> Result<Pid> {
        let status: serde_json::Value =
            serde_json::from_slice(&self.command(&["cluster", "status", "--json"]).output()?.stdout)?;
        status["namenodes"][0]["pid"].as_i64().and_then(|pid| Pid::from_raw(pid as i32)).context("it is not running")
    }

    pub async fn kill_and_start(&self) -> Result<()> {
        kill_process(self.pid()?, Signal::KILL)?;
        // This waits for the process to be gone.
        self.sengi(&["cluster", "down"]).await?;
        self.start().await
    }

    pub fn has_begun_a_checkpoint(&self) -> bool {
        self.file("data/checkpoint").exists()
    }

    pub fn resident(&self) -> Result<u64> {
        let pages = std::fs::read_to_string(format!("/proc/{}/statm", self.pid()?.as_raw_pid()))?;
        Ok(pages.split(' ').nth(1).context("no statm")?.parse::<u64>()? * rustix::param::page_size() as u64)
    }

    pub fn credentials(&self, name: &str, role: Role) -> Result<Credentials> {
        let authority = Authority::from_credentials(Credentials::load(&self.file("authority.pem"))?);
        Ok(authority.issue(Identity { name: name.to_owned(), role }, Duration::from_hours(1))?)
    }

    pub fn connect(&self, name: &str, role: Role) -> Result<Namenodes> {
        Ok(Namenodes::new(Endpoint::client(&self.credentials(name, role)?)?, [self.address.clone()]))
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        self.command(&["cluster", "down"]).output().ok();
    }
}
