//! Measures a real namenode process, with its scheduler, that holds many files and runs a large job.
//!
//! Only the datanodes are simulated. Each has a QUIC connection of its own, reports its blocks and pretends to run
//! tasks. Prints JSON.

mod cluster;
mod datanode;
mod probe;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use clap::Parser;
use namenode::synthetic::{self, FILES_PER_DIRECTORY};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde_json::{Value, json};
use tokio::task::JoinSet;
use wire::namenode::{GetCluster, Liveness, ReadBackup};
use wire::{Namenodes, Role};

use self::cluster::Cluster;
use self::probe::Probe;

#[derive(Parser)]
struct Args {
    /// The sengi binary.
    sengi: PathBuf,
    /// Each has one block and three replicas.
    files: u64,
    #[arg(value_parser = clap::builder::RangedU64ValueParser::<usize>::new().range(3..60_000))]
    datanodes: usize,
    /// The job reads this many of the files, in whole thousands.
    maps: u64,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let args = Args::parse();
    wire::process::keep_freed_memory();
    let files = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files })?;
    let empty = {
        let stage = Stage::set(&args, 0).await?;
        stage.wait_for_reports().await;
        stage.cluster.resident()?
    };
    let stage = Stage::set(&args, args.files).await?;
    let (connecting_wait, storing_wait) = (stage.connect().await?, stage.store().await?);
    let resident = stage.cluster.resident()?;
    let (answered, restarted, reporting_wait) = stage.restart().await?;
    let resident = stage.cluster.resident()?.max(resident);
    let (job, job_wait) = stage.run_job(args.maps).await?;
    let figures = json!({
        "bytes_per_file": (resident - empty) / args.files,
        "first_answer_s": answered.as_secs_f64(),
        "restart_s": restarted.as_secs_f64(),
        "wait_in_connections_ms": connecting_wait.as_millis(),
        "wait_in_reports_ms": reporting_wait.as_millis(),
        "wait_in_checkpoint_ms": storing_wait.as_millis(),
        "job_s": job.as_secs_f64(),
        "wait_in_job_ms": job_wait.as_millis(),
    });
    println!("{figures}");
    Ok(())
}

/// A namenode and its datanodes.
struct Stage {
    datanodes: JoinSet<()>,
    admin: Namenodes,
    files: u64,
    cluster: Cluster,
}

impl Stage {
    async fn set(&Args { ref sengi, datanodes: count, .. }: &Args, files: u64) -> Result<Self> {
        let (mut held, mut random) = (vec![Vec::new(); count], fastrand::Rng::with_seed(1));
        let nodes: Vec<_> = (0..count.try_into()?).map(datanode::describe).collect();
        let cluster = Cluster::found(sengi, files, nodes.clone(), |block| {
            datanode::choose(&mut random, count).into_iter().for_each(|node| held[node].push(block));
        })
        .await?;
        let mut datanodes = JoinSet::new();
        for ((name, node), blocks) in nodes.into_iter().zip(held) {
            datanodes.spawn(datanode::simulate(cluster.connect(&name, Role::Datanode)?, node, blocks));
        }
        Ok(Self { datanodes, admin: cluster.connect("admin", Role::Admin)?, files, cluster })
    }

    async fn wait_for_reports(&self) {
        while !self.admin.call(&GetCluster).await.is_ok_and(|report| {
            let live = report.datanodes.iter().filter(|node| node.liveness == Liveness::Live);
            live.clone().count() == self.datanodes.len()
                && live.map(|node| node.replicas).sum::<u64>() == 3 * self.files
        }) {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    }

    fn probe(&self) -> Result<Probe> {
        Probe::start(self.cluster.credentials("probe", Role::Admin)?, self.cluster.address.clone(), self.files)
    }

    /// The longest wait while all the datanodes connect at the same instant, and report.
    async fn connect(&self) -> Result<Duration> {
        let probe = self.probe()?;
        self.wait_for_reports().await;
        probe.longest_wait()
    }

    /// The longest wait during a backup and the first checkpoint, which writes every page.
    async fn store(&self) -> Result<Duration> {
        ensure!(!self.cluster.has_begun_a_checkpoint(), "the first checkpoint came before the reports had ended");
        let (probe, directory) = (self.probe()?, tempfile::tempdir()?);
        namenode::fetch_backup(&self.admin, &ReadBackup { fresh: true, unless: None }, directory.path(), None).await?;
        while !self.cluster.has_begun_a_checkpoint() {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        // More than twice what it takes.
        tokio::time::sleep(Duration::from_secs(1) + Duration::from_micros(self.files)).await;
        probe.longest_wait()
    }

    /// The time from `kill -9` to the first answer and until every replica is known, and the longest wait between.
    async fn restart(&self) -> Result<(Duration, Duration, Duration)> {
        let killed = Instant::now();
        self.cluster.kill_and_start().await?;
        let (answered, probe) = (killed.elapsed(), self.probe()?);
        self.wait_for_reports().await;
        Ok((answered, killed.elapsed(), probe.longest_wait()?))
    }

    /// The time that a word count takes, and the longest wait meanwhile.
    async fn run_job(&self, maps: u64) -> Result<(Duration, Duration)> {
        let directories: Vec<_> = (0..maps / FILES_PER_DIRECTORY).map(synthetic::directory).collect();
        let (probe, began) = (self.probe()?, Instant::now());
        let outcome = self.cluster.sengi(&["run", "wordcount", "--json", &directories.join(","), "/counts"]).await?;
        let (taken, outcome) = (began.elapsed(), serde_json::from_str::<Value>(&outcome)?);
        ensure!(outcome["state"] == "succeeded" && outcome["maps"] == maps, "the job ended as {outcome}");
        // The scheduler stores the job's history after it has answered.
        tokio::time::sleep(Duration::from_secs(3)).await;
        Ok((taken, probe.longest_wait()?))
    }
}
