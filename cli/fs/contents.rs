//! Commands that print, join or extend what is in files.

use std::io::{self, Write};
use std::ops::Range;
use std::time::Duration;

use client::CreateOptions;
use futures_util::TryStreamExt;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt};
use tokio_util::io::SyncIoBridge;

use super::failure::{Failure, Outcome, failed};
use super::local_file::{self, NewFile};
use super::operands::{Item, Side};
use super::output::Output;
use super::overlap::{Overlap, Reach};
use super::progress::{interruptible, with_progress};
use super::transfer::{self, Reader, Source};
use super::{Options, Shell};

/// What `head` and `tail` print.
const EXCERPT: u64 = 1024;
const OPEN_AT_ONCE: usize = 64;
const SMALL_FILE: u64 = 256 << 10;

async fn open(item: &Item, range: Option<Range<u64>>) -> Outcome<Reader> {
    item.require_file()?;
    Ok(Source::open(&item.origin.tree, &item.entry.path).await?.reader(range).await?)
}

/// Opens many files at once and reads the cluster's small ones, whose cost is in round trips.
///
/// A local file is opened alone, since it may be a pipe that is fed only once the one before has been read.
fn read_ahead<F: AsyncFnMut(Outcome<Reader>) -> Outcome>(
    consume: F,
) -> Overlap<impl AsyncFn(Item) -> Outcome<Reader>, F> {
    let start = async |item: Item| {
        let mut reader = open(&item, None).await?;
        if !item.origin.is_local() && item.entry.status.length <= SMALL_FILE {
            reader.fill_buf().await?;
        }
        Ok(reader)
    };
    Overlap::new(OPEN_AT_ONCE, |item| item.origin.is_local(), start, consume)
}

async fn print(shell: &Shell, item: &Item, range: Range<u64>) -> Outcome {
    print_all(shell, open(item, Some(range)).await?).await
}

async fn print_all(shell: &Shell, mut reader: Reader) -> Outcome {
    while let chunk @ [_, ..] = reader.fill_buf().await? {
        let length = chunk.len();
        shell.output.write(chunk)?;
        reader.consume(length);
    }
    Ok(())
}

pub async fn cat(shell: &Shell, options: &Options) -> Outcome {
    let print = async |reader| shell.tolerate(async { print_all(shell, reader?).await }.await).map(drop);
    shell.overlap_each(&options.operands, Reach::Matches, read_ahead(print)).await
}

pub async fn head(shell: &Shell, options: &Options) -> Outcome {
    shell
        .each(&options.operands, async |item| print(shell, &item, 0..item.entry.status.length.min(EXCERPT)).await)
        .await
}

pub async fn tail(shell: &Shell, options: &Options) -> Outcome {
    let pause = Duration::from_millis(options.number("-s")?.unwrap_or(200));
    let follow = async |mut item: Item| {
        let mut offset = item.entry.status.length.saturating_sub(EXCERPT);
        item.require_file()?;
        loop {
            let seen = item.entry.status.version();
            if offset < seen.length {
                print(shell, &item, offset..seen.length).await?;
            }
            if !options.has("-f") {
                return Ok(());
            }
            shell.output.flush()?;
            tokio::time::sleep(pause).await;
            item.entry = item.origin.tree.entry(&item.entry.path).await?;
            offset = seen.length;
            if !item.origin.tree.has_only_grown(&item.entry.path, seen, item.entry.status.version()).await? {
                shell.note(&format!("`{}' was replaced or truncated; following it from its start", item.show()));
                offset = 0;
            }
        }
    };
    shell.each(&options.operands, follow).await
}

pub async fn text(shell: &Shell, options: &Options) -> Outcome {
    let decode = async |item: Item| {
        let source = SyncIoBridge::new(open(&item, None).await?);
        let mut out = Printed { output: &shell.output, failure: None };
        let path = item.entry.path.as_str();
        let decoded = tokio::task::block_in_place(|| compute::formats::print_as_text(path, source, &mut out));
        decoded.map_err(|error| out.failure.unwrap_or_else(|| failed!("`{}': {error:#}", item.show())))
    };
    shell.each(&options.operands, decode).await
}

/// Keeps a failure of the output apart from those of the file.
struct Printed<'a> {
    output: &'a Output,
    failure: Option<Failure>,
}

impl Write for Printed<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.failure = self.output.write(bytes).err();
        if self.failure.is_some() { Err(io::ErrorKind::Other.into()) } else { Ok(bytes.len()) }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub async fn checksum(shell: &Shell, options: &Options) -> Outcome {
    let print = async |item: Item| {
        item.require_file()?;
        let hash = item.client()?.checksum(&item.entry.path).await?;
        let block_size = options.has("-v").then(|| format!("\tBlockSize={}", item.entry.status.block_size));
        shell.output.line(format_args!("{}\tBLAKE3\t{hash}{}", item.show(), block_size.unwrap_or_default()))
    };
    shell.each(&options.operands, print).await
}

pub async fn getmerge(shell: &Shell, options: &Options) -> Outcome {
    let (sources, target) = options.sources_and_target();
    let sources = shell.collect(Side::Default, sources).await?;
    let target = shell.target(target, Side::Local, false).await?;
    if !target.origin.is_local() {
        return Err(failed!("the merged file is local; to join files in the cluster, use concat"));
    }
    let merge = async {
        let mode = target.existing.as_ref().map_or(0o666, |replaced| replaced.status.mode);
        let (new, file) = NewFile::create(&target.path, true, mode).await?;
        let mut file = tokio::io::BufWriter::with_capacity(1 << 20, tokio::fs::File::from_std(file));
        let mut merger = read_ahead(async |reader| {
            transfer::pump(reader?, &mut file, &shell.bar).await?;
            Ok(file.write_all(if options.has("-nl") { b"\n" } else { b"" }).await?)
        });
        for source in &sources {
            let mut parts = match source.is_directory() {
                true => source.origin.tree.list(&source.entry.path),
                false => source.origin.tree.walk(source.entry.clone()),
            };
            while let Some(part) = parts.try_next().await? {
                if !part.status.is_directory && (part.status.length > 0 || !options.has("-skip-empty-file")) {
                    merger.push(source.with(part)).await?;
                }
            }
        }
        merger.flush().await?;
        drop(merger);
        file.flush().await?;
        Ok(new.finish()?)
    };
    if shell.has_failed() { Ok(()) } else { interruptible(with_progress(shell, &sources, merge)).await }
}

pub async fn append_to_file(shell: &Shell, options: &Options) -> Outcome {
    let (sources, typed) = options.sources_and_target();
    let from_stdin = sources == ["-"];
    let sources = if from_stdin { Vec::new() } else { shell.collect(Side::Local, sources).await? };
    if shell.has_failed() {
        return Ok(());
    }
    sources.iter().try_for_each(Item::require_file)?;
    let target = shell.target(typed, Side::Default, false).await?;
    let client = target.origin.client(&target.path)?;
    let mut writer = match target.existing {
        Some(_) => client.append(&target.path).await?,
        None => client.create(&target.path, &CreateOptions { hidden: true, ..CreateOptions::default() }).await?,
    };
    let feed = async {
        if from_stdin {
            return Ok(writer.copy_from(local_file::stdin()?, |_| ()).await?);
        }
        for source in &sources {
            transfer::pump(open(source, None).await?, &mut writer, &shell.bar).await?;
        }
        Ok(())
    };
    let written = interruptible(with_progress(shell, &sources, feed)).await;
    writer.finish(written).await
}
