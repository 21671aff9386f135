//! `sengi fsck`: whether every block of a tree has all of its replicas on live nodes, and which files suffer if not.

use std::future::ready;
use std::io::{self, BufWriter, Write};
use std::process::ExitCode;

use anyhow::Result;
use client::{Client, Entry};
use futures_util::TryStreamExt;
use serde::Serialize;
use serde_json::json;
use wire::FilePath;
use wire::namenode::{AffectedFile, CheckFiles, LocatedBlock, NodeLocation};

use crate::fs::printable;
use crate::runtime;

const LOCATED_AT_ONCE: usize = 64;

#[derive(clap::Args)]
pub struct Args {
    /// The file or directory to check
    #[arg(default_value = "/")]
    path: String,
    /// List every file, with its blocks and the datanodes that hold them
    #[arg(long)]
    locations: bool,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

#[derive(Default, Serialize)]
pub struct Health {
    pub healthy: bool,
    pub files: u64,
    pub blocks: u64,
    pub under_replicated: u64,
    pub missing: u64,
    pub corrupt: u64,
}

pub fn run(args: Args) -> Result<ExitCode> {
    runtime::single(async {
        let client = Client::connect()?;
        let path = client.resolve(&args.path).await?;
        client.status(&path).await?;
        let mut report = Report { out: BufWriter::new(io::stdout().lock()), json: args.json, lists: 0, elements: 0 };
        if args.locations {
            report.start_list("locations")?;
            report_locations(&client, &path, &mut report).await?;
        }
        report.start_list("affected")?;
        let health = check(&client, &path, |file| report.affected(file)).await?;
        report.finish(&path, &health)?;
        Ok(ExitCode::from(u8::from(!health.healthy)))
    })
}

/// Checks a tree a page at a time, passing on each file that lacks replicas.
pub async fn check(
    client: &Client,
    path: &FilePath,
    mut on_affected: impl FnMut(&AffectedFile) -> io::Result<()>,
) -> Result<Health> {
    let (mut health, mut next) = (Health::default(), Some(Vec::new()));
    while let Some(after) = next {
        let page = client.call(&CheckFiles { path: path.clone(), after }).await?;
        health.files += page.files;
        health.blocks += page.blocks;
        for file in &page.affected {
            health.under_replicated += file.under_replicated;
            health.missing += file.missing;
            health.corrupt += file.corrupt;
            on_affected(file)?;
        }
        next = page.next;
    }
    health.healthy = health.under_replicated + health.missing + health.corrupt == 0;
    Ok(health)
}

async fn report_locations(client: &Client, root: &FilePath, report: &mut Report<impl Write>) -> Result<()> {
    let files = client.walk(root).try_filter(|entry| ready(!entry.status.is_directory));
    let locate = async |Entry { path, .. }| Ok((client.locate(&path, 0, u64::MAX).await, path));
    let mut answers = files.map_ok(locate).try_buffered(LOCATED_AT_ONCE);
    while let Some((located, path)) = answers.try_next().await? {
        match located {
            Err(wire::Error::NotFound(_) | wire::Error::Truncated(_)) => {}
            located => report.located(&path, &located?.blocks)?,
        }
    }
    Ok(())
}

/// Prints files as they are found, since there may be millions.
struct Report<W> {
    out: W,
    json: bool,
    lists: usize,
    /// In the current list.
    elements: u64,
}

impl<W: Write> Report<W> {
    fn start_list(&mut self, name: &str) -> io::Result<()> {
        let before = if self.lists == 0 { "{" } else { "]," };
        (self.lists, self.elements) = (self.lists + 1, 0);
        if self.json { write!(self.out, "{before}\"{name}\":[") } else { Ok(()) }
    }

    fn element(&mut self, value: serde_json::Value) -> io::Result<()> {
        self.elements += 1;
        write!(self.out, "{}{value}", if self.elements == 1 { "" } else { "," })
    }

    fn located(&mut self, path: &FilePath, blocks: &[LocatedBlock]) -> io::Result<()> {
        if self.json {
            let nodes = |nodes: &[NodeLocation]| -> Vec<_> {
                nodes
                    .iter()
                    .map(|node| json!({ "id": node.id.to_string(), "address": node.address, "rack": node.rack }))
                    .collect()
            };
            let blocks = blocks.iter().map(|LocatedBlock { block, offset, nodes: good, damaged, .. }| {
                json!({ "id": block.id, "offset": offset, "length": block.length, "nodes": nodes(good), "damaged": nodes(damaged) })
            });
            return self.element(json!({ "path": path, "blocks": blocks.collect::<Vec<_>>() }));
        }
        writeln!(self.out, "{}", printable(path.as_str()))?;
        for located in blocks {
            write!(self.out, "  {} len={}", located.block.id, located.block.length)?;
            let good = located.nodes.iter().map(|node| (node, ""));
            for (node, state) in good.chain(located.damaged.iter().map(|node| (node, " damaged"))) {
                write!(self.out, " [{} {}{state}]", node.address, printable(&node.rack))?;
            }
            writeln!(self.out)?;
        }
        Ok(())
    }

    fn affected(&mut self, file: &AffectedFile) -> io::Result<()> {
        if self.json {
            return self.element(json!(file));
        }
        let counts =
            [(file.missing, "MISSING"), (file.corrupt, "CORRUPT"), (file.under_replicated, "under-replicated")];
        let problems = counts.iter().filter(|(count, _)| *count > 0);
        let problems =
            problems.map(|(count, kind)| format!("{count} {kind} block{}", if *count == 1 { "" } else { "s" }));
        writeln!(self.out, "{}: {}", printable(&file.path), problems.collect::<Vec<_>>().join(", "))
    }

    fn finish(mut self, path: &FilePath, health: &Health) -> io::Result<()> {
        if self.json {
            // The totals join the object that is already open.
            writeln!(self.out, "],{}", &serde_json::to_string(health)?[1..])?;
            return self.out.flush();
        }
        let Health { files, blocks, under_replicated, missing, corrupt, .. } = *health;
        let totals = [
            ("Total files:", files),
            ("Total blocks:", blocks),
            ("Under-replicated blocks:", under_replicated),
            ("Missing blocks:", missing),
            ("Corrupt blocks:", corrupt),
        ];
        totals.iter().try_for_each(|(label, count)| writeln!(self.out, "{label:25}{count}"))?;
        let verdict = match (missing + corrupt, under_replicated) {
            (0, 0) => "HEALTHY",
            (0, _) => "UNDER-REPLICATED: it is all readable, and is repaired when there are enough live datanodes",
            _ => "CORRUPT: restart dead datanodes (see `sengi cluster status`), or write the files named above again",
        };
        writeln!(self.out, "The filesystem under path '{}' is {verdict}", printable(path.as_str()))?;
        self.out.flush()
    }
}
