//! `put`, `moveFromLocal`, `get` and `cp`: one way of copying trees, with many small files in flight.
//!
//! Directories are made in the order of the walk, so each exists before its files start.

use std::cell::RefCell;
use std::collections::HashSet;
use std::fs;

use client::{Entry, Tree, local_error};
use futures_util::{StreamExt, TryStreamExt, future};
use tokio::sync::Semaphore;
use wire::namenode::{Attributes, FileStatus};
use wire::{Error, FilePath};

use super::attributes::set_attributes;
use super::failure::{Failure, Outcome, failed, usage};
use super::operands::{Item, Side, Target};
use super::progress::{interruptible, with_progress};
use super::rearrange::make_directories;
use super::transfer::{Source, Writing};
use super::{Options, Shell, local_file};

const FILES_IN_FLIGHT: usize = 128;
/// A file counts once more for each of these that it holds, so that large files go one at a time.
const BYTES_PER_SLOT: u64 = 256 << 10;

pub async fn put(shell: &Shell, options: &Options) -> Outcome {
    match options.sources_and_target() {
        ([only], target) if only == "-" => {
            interruptible(with_progress(shell, &[], put_stdin(shell, options, target))).await
        }
        _ => copy(shell, options, [Side::Local, Side::Default], false).await,
    }
}

pub async fn move_from_local(shell: &Shell, options: &Options) -> Outcome {
    copy(shell, options, [Side::Local, Side::Default], true).await
}

pub async fn get(shell: &Shell, options: &Options) -> Outcome {
    copy(shell, options, [Side::Default, Side::Local], false).await
}

pub async fn cp(shell: &Shell, options: &Options) -> Outcome {
    copy(shell, options, [Side::Default, Side::Default], false).await
}

async fn put_stdin(shell: &Shell, options: &Options, typed: &str) -> Outcome {
    let target = shell.target(typed, Side::Default, false).await?;
    if target.is_directory() {
        return Err(failed!("`{typed}': Is a directory; name a file for standard input to go to"));
    }
    let writing = Writing { overwrite: options.has("-f"), mode: None };
    let source = Source::Local(local_file::stdin()?);
    let copied = source.copy_to(&target.origin.tree, &target.path, writing, &shell.bar).await;
    copied.map_err(|error| explain(&target, error))
}

async fn copy(shell: &Shell, options: &Options, sides: [Side; 2], removes_sources: bool) -> Outcome {
    let in_flight = options.number::<std::num::NonZeroUsize>("-t")?.map_or(FILES_IN_FLIGHT, |count| count.get());
    let Some((sources, target)) = shell.sources_and_target(options, sides).await? else { return Ok(()) };
    if removes_sources && (target.origin.is_local() || sources.iter().any(|source| !source.origin.is_local())) {
        return Err(usage!("the sources must be local and the target in the cluster"));
    }
    let copier = Copier {
        shell,
        target,
        overwrite: options.has("-f"),
        preserve: options.has("-p"),
        removes_sources,
        slots: Semaphore::new(FILES_IN_FLIGHT),
        directories: RefCell::default(),
        skipped: RefCell::default(),
    };
    interruptible(with_progress(shell, &sources, copier.copy_all(&sources, in_flight.min(FILES_IN_FLIGHT)))).await
}

fn explain(target: &Target, error: Error) -> Failure {
    match error {
        Error::AlreadyExists(path) => failed!("`{}': File exists; add -f to replace it", target.origin.spell(&path)),
        other => other.into(),
    }
}

struct Copier<'a> {
    shell: &'a Shell,
    target: Target,
    overwrite: bool,
    preserve: bool,
    removes_sources: bool,
    slots: Semaphore,
    /// Those with work left for when their files are done, parents first.
    directories: RefCell<Vec<Step<'a>>>,
    /// The last directory that could not be copied. What is in it is passed over, with no further errors.
    skipped: RefCell<Option<FilePath>>,
}

/// One file or directory to copy.
struct Step<'a> {
    /// The operand that it is, or lies beneath.
    root: &'a Item,
    source: Entry,
    to: FilePath,
}

impl<'a> Copier<'a> {
    /// Sources of one name would race for one target, so each waits for the one before it.
    async fn copy_all(&self, mut sources: &'a [Item], in_flight: usize) -> Outcome {
        while !sources.is_empty() {
            let mut names = HashSet::new();
            let distinct = sources.iter().take_while(|source| names.insert(source.entry.path.name())).count();
            if let Some(twin) = sources.get(distinct).filter(|_| self.removes_sources && self.overwrite) {
                return Err(failed!(
                    "`{}' would replace another source of its name, which moving would lose; rename it",
                    twin.show()
                ));
            }
            self.copy_together(&sources[..distinct], in_flight).await?;
            sources = &sources[distinct..];
        }
        Ok(())
    }

    async fn copy_together(&self, sources: &'a [Item], in_flight: usize) -> Outcome {
        let walk = |root: &'a Item| root.origin.tree.walk(root.entry.clone()).map(move |entry| (root, entry));
        let entries = futures_util::stream::iter(sources).flat_map(walk);
        let files =
            entries.then(async |(root, entry)| Ok(self.shell.tolerate(self.prepare(root, entry).await)?.flatten()));
        let copy = async |step| self.shell.tolerate(self.copy_file(step).await).map(drop);
        files.try_filter_map(future::ok).try_for_each_concurrent(in_flight, copy).await?;
        for directory in self.directories.take().into_iter().rev() {
            self.shell.tolerate(self.finish_directory(directory).await)?;
        }
        Ok(())
    }

    /// Makes a directory, or returns the step that copies a file.
    async fn prepare(&self, root: &'a Item, source: wire::Result<Entry>) -> Outcome<Option<Step<'a>>> {
        let source = source?;
        if self.skipped.borrow().as_ref().is_some_and(|skipped| source.path.starts_with(skipped)) {
            return Ok(None);
        }
        if !source.status.is_directory {
            return self.step(root, source).map(Some);
        }
        // It counts as skipped until it has been made.
        self.skipped.replace(Some(source.path.clone()));
        self.make_directory(self.step(root, source)?).await?;
        self.skipped.take();
        Ok(None)
    }

    fn step(&self, root: &'a Item, source: Entry) -> Outcome<Step<'a>> {
        let beneath = source.path.as_str()[root.entry.path.as_str().len()..].trim_start_matches('/');
        let to = self.target.for_source(&root.entry.path)?.join(beneath)?;
        if root.origin.is_local() == self.target.origin.is_local() && to.starts_with(&source.path) {
            return Err(failed!("`{}' cannot be copied onto or into itself; choose another target", root.show()));
        }
        Ok(Step { root, source, to })
    }

    async fn make_directory(&self, step: Step<'a>) -> Outcome {
        if self.removes_sources && std::path::Path::new(step.source.path.as_str()).is_symlink() {
            return Err(failed!("{} links to a directory, which moving would empty; use put", step.source.path));
        }
        make_directories(&self.target.origin.tree, &step.to).await?;
        if self.preserve || self.removes_sources {
            self.directories.borrow_mut().push(step);
        }
        Ok(())
    }

    async fn copy_file(&self, step: Step<'a>) -> Outcome {
        let Step { root, source: Entry { path, status }, to } = &step;
        let is_special = root.origin.is_local() && status.length == 0 && !local_file::is_regular(path);
        if is_special && (root.is_directory() || self.removes_sources) {
            return Err(failed!("{path} is a pipe, socket or device; to store what it yields, put it on its own"));
        }
        let weight = (1 + status.length / BYTES_PER_SLOT).min(FILES_IN_FLIGHT as u64);
        let _slots = self.slots.acquire_many(weight as u32).await;
        let writing = Writing { overwrite: self.overwrite, mode: self.preserve.then_some(status.mode) };
        let source = Source::open(&root.origin.tree, path).await?;
        let copied = source.copy_to(&self.target.origin.tree, to, writing, &self.shell.bar).await;
        copied.map_err(|error| explain(&self.target, error))?;
        self.preserve_attributes(&step).await?;
        if self.removes_sources { remove_if_unchanged(&step.source).await } else { Ok(()) }
    }

    async fn preserve_attributes(&self, step: &Step<'a>) -> Outcome {
        if !self.preserve {
            return Ok(());
        }
        let FileStatus { mode, modified, accessed, owner, group, .. } = step.source.status.clone();
        let mut attributes = Attributes {
            mode: Some(mode),
            modified: Some(modified),
            accessed: Some(accessed),
            ..Attributes::default()
        };
        if let (Tree::Cluster(client), Tree::Cluster(_)) = (&step.root.origin.tree, &self.target.origin.tree)
            && client.user().await?.admin
        {
            (attributes.owner, attributes.group) = (Some(owner), Some(group));
        }
        set_attributes(&self.target.origin.tree, &step.to, attributes).await
    }

    async fn finish_directory(&self, step: Step<'a>) -> Outcome {
        self.preserve_attributes(&step).await?;
        if !self.removes_sources {
            return Ok(());
        }
        let path = &step.source.path;
        match fs::remove_dir(path.as_str()).map_err(|error| local_error(path, error)) {
            Err(Error::NotEmpty(_)) if self.shell.has_failed() => Ok(()),
            Err(Error::NotEmpty(_)) => {
                Err(failed!("{path} gained files while it was being moved; they are still there"))
            }
            removed => Ok(removed?),
        }
    }
}

/// A file that has grown since it was listed holds bytes that its copy may lack.
async fn remove_if_unchanged(Entry { path, status: before }: &Entry) -> Outcome {
    let now = Tree::Local.entry(path).await?.status;
    if (now.id, now.length, now.modified) != (before.id, before.length, before.modified) {
        return Err(failed!("{path} changed while it was being copied, so it is kept; move it again with -f"));
    }
    Ok(fs::remove_file(path.as_str()).map_err(|error| local_error(path, error))?)
}
