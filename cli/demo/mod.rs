//! `sengi demo`: the whole story on a throwaway cluster. Store, count words, kill a datanode, heal, read back.

mod sample;
mod screen;
mod throwaway;

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use client::{Client, CreateOptions};
use serde::Deserialize;
use tokio::io::AsyncBufReadExt;
use wire::FilePath;
use wire::namenode::{DEFAULT_BLOCK_SIZE, LocatedBlock};

use self::screen::Screen;
use self::throwaway::{DEAD_AFTER, Datanode, Throwaway};
use crate::fs::printable;
use crate::{fsck, interrupt, runtime};

/// Enough to spread over the nodes, and few enough to draw.
const BLOCKS: u64 = 12;
const TOP_WORDS: usize = 8;
const HEALING_PATIENCE: Duration = Duration::from_secs(600);
const COUNTS: &str = "/demo/counts";

#[derive(clap::Args)]
pub struct Args {
    /// A text file to store and count, in place of the built-in sample. It is only read
    file: Option<PathBuf>,
    /// Keep the cluster at the end, to look around in, until Enter is pressed
    #[arg(long)]
    wait: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    if let Some(file) = &args.file {
        let metadata = file.metadata().with_context(|| format!("cannot read {}", file.display()))?;
        ensure!(
            metadata.is_file() && metadata.len() > 0,
            "{} is empty or not a file; name a text file",
            file.display()
        );
    }
    // Such variables are meant for the user's own cluster, and could point the demo at it.
    for (name, _) in std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"SENGI_")) {
        // SAFETY: no other thread has started yet.
        unsafe { std::env::remove_var(name) };
    }
    runtime::multi(async {
        let interrupt = interrupt::listen()?;
        let cluster = Throwaway::new()?;
        let signal = tokio::select! {
            biased;
            signal = interrupt => Some(signal),
            told = tell(&cluster, &args) => told.map(|()| None)?,
        };
        drop(cluster);
        Screen::new().ending(signal.is_none())?;
        signal.map_or(Ok(ExitCode::SUCCESS), |signal| interrupt::die_of(signal))
    })
}

async fn tell(cluster: &Throwaway, args: &Args) -> Result<()> {
    let mut screen = Screen::new();
    screen.step("Start a cluster")?;
    let datanodes = cluster.start().await?;
    screen.done(format!("a namenode and {} datanodes, each a process, talking QUIC with TLS", datanodes.len()))?;
    let local = match &args.file {
        Some(file) => file.clone(),
        None => sample::write(&cluster.path("sample.txt"))?,
    };
    let path = FilePath::root().join("demo")?.join(&stored_name(&local))?;
    let mut story = Story { cluster, client: cluster.client()?, screen, datanodes, path };
    let stored = story.store(&local).await?;
    story.count_words().await?;
    story.kill_and_heal(&stored).await?;
    story.read_back(local).await?;
    if args.wait {
        story.screen.invitation(&cluster.home(), cluster.dashboard().await?)?;
        tokio::task::spawn_blocking(|| std::io::stdin().read_line(&mut String::new())).await??;
    }
    Ok(())
}

/// Keeps the suffix, which tells a job how the file is compressed, and nothing that a job would read as a pattern.
fn stored_name(local: &Path) -> String {
    let suffix =
        local.extension().and_then(|suffix| suffix.to_str()).filter(|it| it.chars().all(char::is_alphanumeric));
    format!("input.{}", suffix.unwrap_or("txt"))
}

struct Story<'a> {
    cluster: &'a Throwaway,
    client: Client,
    screen: Screen,
    datanodes: Vec<Datanode>,
    path: FilePath,
}

#[derive(Deserialize)]
struct JobOutcome {
    maps: u64,
    local_maps: u64,
}

impl Story<'_> {
    async fn blocks(&self) -> Result<Vec<LocatedBlock>> {
        Ok(self.client.locate(&self.path, 0, u64::MAX).await?.blocks)
    }

    async fn store(&mut self, local: &Path) -> Result<Vec<LocatedBlock>> {
        let name = local.file_name().unwrap_or_default().to_string_lossy();
        self.screen.step(&format!("Store {}", printable(&name)))?;
        let file = File::open(local).with_context(|| format!("cannot read {}", local.display()))?;
        let length = file.metadata()?.len();
        let block_size = length.div_ceil(BLOCKS).next_multiple_of(4096).min(DEFAULT_BLOCK_SIZE);
        let options = CreateOptions { block_size: Some(block_size), ..CreateOptions::default() };
        self.client.upload(file, &self.path, &options, |_| ()).await?;
        let blocks = self.blocks().await?;
        let (size, count) = (indicatif::BinaryBytes(length), screen::counted(blocks.len() as u64, "block"));
        self.screen.done(format!("{size} in {count}, each checksummed and fsynced on three nodes"))?;
        self.screen.replicas(&self.datanodes, &blocks, &blocks, None)?;
        Ok(blocks)
    }

    async fn count_words(&mut self) -> Result<()> {
        self.screen.step("Count its words with MapReduce")?;
        let job: JobOutcome = self.cluster.json(&["run", "wordcount", self.path.as_str(), COUNTS, "--json"]).await?;
        self.screen.done(format!(
            "{} of {} ran on a node that holds its block",
            job.local_maps,
            screen::counted(job.maps, "map")
        ))?;
        let (mut top, mut words, mut distinct) = (BinaryHeap::new(), 0, 0);
        for part in self.client.glob(&format!("{COUNTS}/part-*")).await? {
            let mut lines = self.client.open(&part.path).await?.split(b'\n');
            while let Some(line) = lines.next_segment().await? {
                let line = String::from_utf8_lossy(&line);
                let (word, count) = line.rsplit_once('\t').context("the job wrote a line with no count")?;
                let count: u64 = count.parse()?;
                (words, distinct) = (words + count, distinct + 1);
                top.push((Reverse(count), word.to_owned()));
                if top.len() > TOP_WORDS {
                    top.pop();
                }
            }
        }
        let top: Vec<_> = top.into_sorted_vec().into_iter().map(|(Reverse(count), word)| (word, count)).collect();
        Ok(self.screen.chart(&top, words, distinct)?)
    }

    async fn kill_and_heal(&mut self, before: &[LocatedBlock]) -> Result<()> {
        let held = |node: &Datanode| before.iter().filter(|block| node.holds(block)).count() as u64;
        let victim = self.datanodes.iter().max_by_key(|node| held(node)).context("the cluster has no datanode")?;
        self.screen.step(&format!("kill -9 {}", victim.name()))?;
        victim.kill()?;
        self.screen.done(format!("{} lost a replica", screen::counted(held(victim), "block")))?;
        self.screen.replicas(&self.datanodes, before, before, Some(victim))?;

        self.screen.step("Watch the cluster heal itself")?;
        let start = Instant::now();
        let is_healed = |block: &LocatedBlock| block.nodes.len() >= 3 && !victim.holds(block);
        while !self.blocks().await?.iter().all(is_healed) {
            ensure!(start.elapsed() < HEALING_PATIENCE, "the cluster did not heal; check that its disk has room");
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        let health = fsck::check(&self.client, &self.path, |_| Ok(())).await?;
        ensure!(health.healthy, "fsck finds replicas lacking after the repair");
        self.screen
            .done(format!("three replicas of every block again (here a node is given up after {DEAD_AFTER:?})"))?;
        Ok(self.screen.replicas(&self.datanodes, before, &self.blocks().await?, Some(victim))?)
    }

    async fn read_back(&mut self, local: PathBuf) -> Result<()> {
        self.screen.step("Read it back")?;
        let hash_original = move || blake3::Hasher::new().update_reader(File::open(local)?).map(|it| it.finalize());
        let original = tokio::task::spawn_blocking(hash_original);
        let stored = self.client.checksum(&self.path).await?;
        ensure!(stored == original.await??, "what was read back differs from the file, unless that has changed since");
        Ok(self.screen.done(format!("every byte matches the original (BLAKE3 {:.16}…)", stored.to_hex()))?)
    }
}
