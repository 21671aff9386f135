//! The settings of a job that the cluster acts on, checked once when it is submitted.

use std::time::Duration;

use anyhow::{Context, Result, ensure};

use crate::runtime::Config;

/// The names of the settings that the cluster reads.
pub mod setting {
    /// The memory of each task and all its processes, in MiB.
    pub const MEMORY_MB: &str = "sengi.task.memory.mb";
    /// Hadoop's names for that, for maps and for reducers. They can raise the default.
    pub const CONTAINER_MB: [&str; 2] = ["mapreduce.map.memory.mb", "mapreduce.reduce.memory.mb"];
    /// Whether tasks can write to `/tmp`, which is then their own.
    pub const PRIVATE_TMP: &str = "sengi.task.private.tmp";
    /// Whether maps go to the nodes that hold their input.
    pub const LOCALITY: &str = "sengi.scheduler.locality";
    /// How long an attempt may show no sign of life, in milliseconds. Zero is for ever.
    pub const TIMEOUT: &str = "mapreduce.task.timeout";
    /// How often a map, and a reducer, may fail before the job does.
    pub const MAX_ATTEMPTS: [&str; 2] = ["mapreduce.map.maxattempts", "mapreduce.reduce.maxattempts"];
    /// Whether slow maps, and slow reducers, get a backup attempt.
    pub const BACKUPS: [&str; 2] = ["mapreduce.map.speculative", "mapreduce.reduce.speculative"];
    /// The share of maps that finish before reducers start.
    pub const SLOW_START: &str = "mapreduce.job.reduce.slowstart.completedmaps";
    /// Whether the output gets a `_SUCCESS` file.
    pub const MARK_SUCCESS: &str = "mapreduce.fileoutputcommitter.marksuccessfuljobs";
    /// The replicas of each output file.
    pub const REPLICATION: &str = "dfs.replication";
    /// The block size of each output file.
    pub const BLOCK_SIZE: &str = "dfs.blocksize";
}

const DEFAULT_MEMORY_MB: u32 = 1024;
const MIN_MEMORY_MB: u32 = 16;
const MAX_ATTEMPTS: u32 = 100;

#[derive(Clone, Debug)]
pub(super) struct JobSettings {
    pub memory: u64,
    pub private_tmp: bool,
    pub locality: bool,
    pub timeout: Option<Duration>,
    pub max_failures: [u32; 2],
    pub backups: [bool; 2],
    pub slow_start: f64,
    pub mark_success: bool,
    replication: Option<u8>,
    block_size: Option<u64>,
}

impl JobSettings {
    pub fn read(config: &Config) -> Result<Self> {
        let on_unless_set = |name| config.flag_or(name, true);
        let attempts = |name| -> Result<u32> {
            let count = config.parse(name)?.unwrap_or(4);
            ensure!((1..=MAX_ATTEMPTS).contains(&count), "{name}={count} is not valid: give 1 to {MAX_ATTEMPTS}");
            Ok(count)
        };
        let slow_start = config.parse(setting::SLOW_START)?.unwrap_or(0.05);
        ensure!((0.0..=1.0).contains(&slow_start), "{}={slow_start} is not valid: give 0 to 1", setting::SLOW_START);
        let timeout = Duration::from_millis(config.parse::<u32>(setting::TIMEOUT)?.unwrap_or(600_000).into());
        let replication = config.get(setting::REPLICATION).map(client::parse_replication).transpose();
        let block_size = config.get(setting::BLOCK_SIZE).map(client::parse_block_size).transpose();
        Ok(Self {
            memory: u64::from(memory_mb(config)?) << 20,
            private_tmp: config.flag(setting::PRIVATE_TMP)?,
            locality: on_unless_set(setting::LOCALITY)?,
            timeout: Some(timeout).filter(|timeout| !timeout.is_zero()),
            max_failures: [attempts(setting::MAX_ATTEMPTS[0])?, attempts(setting::MAX_ATTEMPTS[1])?],
            backups: [on_unless_set(setting::BACKUPS[0])?, on_unless_set(setting::BACKUPS[1])?],
            slow_start,
            mark_success: on_unless_set(setting::MARK_SUCCESS)?,
            replication: replication.context(setting::REPLICATION)?,
            block_size: block_size.context(setting::BLOCK_SIZE)?,
        })
    }

    /// A client that writes files as the job asks.
    pub fn apply(&self, client: &client::Client) -> client::Client {
        let mut settings = client.settings().clone();
        settings.replication = self.replication.unwrap_or(settings.replication);
        settings.block_size = self.block_size.unwrap_or(settings.block_size);
        client.with_settings(settings)
    }
}

fn memory_mb(config: &Config) -> Result<u32> {
    // Hadoop takes -1 for its default, and a JVM's size says little about ours, so these never lower the limit.
    let containers = setting::CONTAINER_MB.iter().filter_map(|name| config.get(name)?.trim().parse().ok());
    let memory = config.parse(setting::MEMORY_MB)?.unwrap_or(containers.fold(DEFAULT_MEMORY_MB, u32::max));
    ensure!(memory >= MIN_MEMORY_MB, "{}={memory} is not valid: give at least {MIN_MEMORY_MB}", setting::MEMORY_MB);
    Ok(memory)
}
