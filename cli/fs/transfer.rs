//! Moves the bytes of one file between any two trees. The copy appears whole or not at all.

use std::fs::File;
use std::io::{self, IsTerminal, SeekFrom};
use std::ops::Range;
use std::time::Duration;

use client::{Client, CreateOptions, Tree};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use tokio::io::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, AsyncSeekExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::runtime::Handle;
use wire::namenode::DEFAULT_FILE_MODE;
use wire::{FilePath, Result};

use super::failure::{Failure, Outcome};
use super::local_file::{self, NewFile};
use super::operands::Item;
use super::{Shell, sizes};

pub type Reader = Box<dyn AsyncBufRead + Send + Unpin>;

pub enum Source<'a> {
    Local(File),
    Cluster(&'a Client, &'a FilePath),
}

#[derive(Clone, Copy, Default)]
pub struct Writing {
    pub overwrite: bool,
    /// In place of the tree's usual mode.
    pub mode: Option<u16>,
}

impl<'a> Source<'a> {
    pub async fn open(tree: &'a Tree, path: &'a FilePath) -> Result<Self> {
        Ok(match tree {
            Tree::Cluster(client) => Self::Cluster(client, path),
            Tree::Local => Self::Local(local_file::open(path).await?),
        })
    }

    pub fn empty() -> Result<Self> {
        Ok(Self::Local(File::open("/dev/null")?))
    }

    /// Reads `range`, or else everything.
    pub async fn reader(self, range: Option<Range<u64>>) -> Result<Reader> {
        match self {
            Self::Cluster(client, path) => {
                let mut reader = client.open(path).await?;
                reader.set_range(range.unwrap_or(0..reader.length()));
                Ok(Box::new(reader))
            }
            Self::Local(file) => {
                let (mut file, range) = (tokio::fs::File::from_std(file), range.unwrap_or(0..u64::MAX));
                if range.start > 0 {
                    file.seek(SeekFrom::Start(range.start)).await?;
                }
                Ok(Box::new(BufReader::with_capacity(256 << 10, file.take(range.end - range.start))))
            }
        }
    }

    pub async fn copy_to(self, tree: &Tree, path: &FilePath, writing: Writing, bar: &ProgressBar) -> Result<()> {
        match tree {
            Tree::Cluster(client) => self.copy_to_cluster(client, path, writing, bar).await,
            Tree::Local => self.copy_to_disk(path, writing, bar).await,
        }
    }

    async fn copy_to_cluster(
        self,
        client: &Client,
        path: &FilePath,
        writing: Writing,
        bar: &ProgressBar,
    ) -> Result<()> {
        let mode = writing.mode.unwrap_or(DEFAULT_FILE_MODE);
        let options = CreateOptions {
            overwrite: writing.overwrite,
            hidden: true,
            parents: false,
            mode,
            ..CreateOptions::default()
        };
        if let Self::Local(file) = self {
            return client.upload(file, path, &options, advance(bar)).await;
        }
        let reader = self.reader(None).await?;
        let mut writer = client.create(path, &options).await?;
        pump(reader, &mut writer, bar).await?;
        writer.close().await
    }

    async fn copy_to_disk(self, path: &FilePath, writing: Writing, bar: &ProgressBar) -> Result<()> {
        let (new, file) = NewFile::create(path, writing.overwrite, writing.mode.unwrap_or(0o666)).await?;
        match self {
            Self::Cluster(client, source) if new.is_seekable() => client.download(source, &file, advance(bar)).await?,
            _ => {
                let mut file = tokio::fs::File::from_std(file);
                pump(self.reader(None).await?, &mut file, bar).await?;
                file.flush().await?;
            }
        }
        new.finish()
    }
}

fn advance(bar: &ProgressBar) -> impl Fn(u64) {
    |bytes| bar.inc(bytes)
}

pub async fn pump(mut reader: Reader, writer: &mut (impl AsyncWrite + Unpin), bar: &ProgressBar) -> Result<()> {
    while let chunk @ [_, ..] = reader.fill_buf().await? {
        let length = chunk.len();
        writer.write_all(chunk).await?;
        reader.consume(length);
        bar.inc(length as u64);
    }
    Ok(())
}

/// Drops `work` when a signal arrives, which removes the files that it had not finished.
pub async fn interruptible(work: impl Future<Output = Outcome>) -> Outcome {
    let interrupt = crate::interrupt::listen()?;
    // The signal goes first: Ctrl-C also ends the command that feeds a pipe, and that must not pass for the end of it.
    tokio::select! {
        biased;
        signal = interrupt => Err(Failure::Interrupted(signal)),
        outcome = work => outcome,
    }
}

/// Draws the bar while `work` copies `sources`, if there is a terminal. With no sources, the length is unknown.
pub async fn with_progress(shell: &Shell, sources: &[Item], work: impl Future<Output = Outcome>) -> Outcome {
    // Whoever is typing the input needs no bar on top of it.
    if !io::stderr().is_terminal() || sources.is_empty() && io::stdin().is_terminal() {
        return work.await;
    }
    let draw = async {
        // A copy that is over at once needs none either.
        tokio::time::sleep(Duration::from_millis(200)).await;
        shell.bar.set_style(style("{spinner:.cyan} {binary_bytes} {binary_bytes_per_sec}"));
        shell.bar.set_draw_target(ProgressDrawTarget::stderr());
        if let total @ 1.. = total_length(sources).await {
            shell.bar.set_length(total);
            shell.bar.set_style(style(
                "{wide_bar:.cyan/blue} {binary_bytes}/{binary_total_bytes} {binary_bytes_per_sec} {eta}",
            ));
        }
        std::future::pending().await
    };
    tokio::select! {
        outcome = work => outcome,
        never = draw => never,
    }
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("the template is well formed").progress_chars("━╸─")
}

async fn total_length(sources: &[Item]) -> u64 {
    let mut total = 0;
    for source in sources {
        let (tree, root, runtime) = (source.origin.tree.clone(), source.entry.clone(), Handle::current());
        // Walking a local tree blocks, and must hold up neither the copy nor Ctrl-C.
        let summarize = move || runtime.block_on(sizes::summarize(&tree, &root));
        total += wire::blocking(summarize).await.map_or(0, |summary| summary.length);
    }
    total
}
