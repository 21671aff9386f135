//! Commands that make, move, remove and cut: `mkdir`, `mv`, `rm`, `rmdir`, `expunge`, `truncate` and `concat`.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fs;

use client::{Tree, local_error};
use rustix::fs::{CWD, RenameFlags, renameat_with};
use wire::{Error, FilePath};

use super::failure::{Outcome, failed, usage};
use super::operands::{Item, Side};
use super::overlap::Reach;
use super::{Options, Shell};

pub async fn make_directories(tree: &Tree, path: &FilePath) -> wire::Result<()> {
    match tree {
        Tree::Cluster(client) => client.mkdirs(path).await,
        Tree::Local => fs::create_dir_all(path.as_str()).map_err(|error| local_error(path, error)),
    }
}

pub async fn mkdir(shell: &Shell, options: &Options) -> Outcome {
    let make = async |typed: &str| {
        let target = shell.literal(typed, Side::Default).await?;
        match (&target.origin.tree, options.has("-p")) {
            (_, false) if target.existing.is_some() => return Err(Error::AlreadyExists(target.path).into()),
            (tree, true) => return Outcome::Ok(make_directories(tree, &target.path).await?),
            _ => target.require_parent().await?,
        }
        // Scripts take a directory as a lock, so of two that race for it one must fail.
        Ok(match &target.origin.tree {
            Tree::Cluster(client) => client.mkdir(&target.path).await,
            Tree::Local => fs::create_dir(target.path.as_str()).map_err(|error| local_error(&target.path, error)),
        }?)
    };
    for typed in &options.operands {
        shell.tolerate(make(typed).await)?;
    }
    Ok(())
}

pub async fn mv(shell: &Shell, options: &Options) -> Outcome {
    let Some((sources, target)) = shell.sources_and_target(options, [Side::Default; 2]).await? else { return Ok(()) };
    let move_item = async |source: Item| {
        let (from, to) = (&source.entry.path, &target.for_source(&source.entry.path)?);
        match (&source.origin.tree, &target.origin.tree) {
            (Tree::Cluster(client), Tree::Cluster(_)) => Ok(client.rename(from, to).await.map(|()| None)?),
            (Tree::Local, Tree::Local) => renameat_with(CWD, from.as_str(), CWD, to.as_str(), RenameFlags::NOREPLACE)
                .map(|()| None)
                .map_err(|error| local_error(to, error.into()).into()),
            _ => Err(failed!("`{}': Does not match target filesystem; use cp, then rm", source.show())),
        }
    };
    let (mut overlap, mut names) = (shell.changes(move_item), BTreeSet::new());
    for source in sources {
        // Of two with one name, the first must win.
        if !names.insert(source.entry.path.name().to_owned()) {
            overlap.flush().await?;
        }
        overlap.push(source).await?;
    }
    overlap.flush().await
}

pub async fn rm(shell: &Shell, options: &Options) -> Outcome {
    remove(shell, options, options.has("-r") || options.has("-R")).await
}

pub async fn rmr(shell: &Shell, options: &Options) -> Outcome {
    remove(shell, options, true).await
}

async fn remove(shell: &Shell, options: &Options, recursive: bool) -> Outcome {
    let trashed = RefCell::new(Vec::new());
    let remove_item = async |item: Item| {
        let path = &item.entry.path;
        if item.is_directory() && !recursive {
            return Err(failed!("`{}': Is a directory; add -r to remove it with all that it holds", item.show()));
        }
        match (&item.origin.tree, options.has("-skipTrash")) {
            _ if path.is_root() => return Err(failed!("the root cannot be removed; name what is in it")),
            (Tree::Cluster(client), true) => client.delete(path, recursive).await?,
            (Tree::Cluster(client), false) => {
                let kept = client.trash().await?.discard(path).await?;
                let mut trashed = trashed.borrow_mut();
                trashed.extend(kept);
                trashed.truncate(2);
            }
            (Tree::Local, true) => {
                let remove = if item.is_directory() { fs::remove_dir_all } else { fs::remove_file };
                remove(path.as_str()).map_err(|error| local_error(path, error))?;
            }
            (Tree::Local, false) => {
                return Err(failed!("`{}': local files have no trash; add -skipTrash", item.show()));
            }
        }
        Ok(Some(format!("Deleted {}", item.show())))
    };
    let reach = if options.has("-f") { Reach::MatchesIfAny } else { Reach::Matches };
    shell.overlap_each(&options.operands, reach, shell.changes(remove_item)).await?;
    match trashed.into_inner().as_slice() {
        _ if !shell.output.is_terminal => {}
        [] => {}
        [only] => shell.note(&format!("kept for now as {only}")),
        _ => shell.note("kept for now under .Trash/Current"),
    }
    Ok(())
}

pub async fn rmdir(shell: &Shell, options: &Options) -> Outcome {
    let remove = async |item: Item| {
        let path = &item.entry.path;
        if !item.is_directory() {
            return Err(failed!("`{}': Is not a directory; remove it with `sengi fs rm`", item.show()));
        }
        let removed = match &item.origin.tree {
            Tree::Cluster(client) => client.delete(path, false).await,
            Tree::Local => fs::remove_dir(path.as_str()).map_err(|error| local_error(path, error)),
        };
        match removed {
            Err(Error::NotEmpty(_)) if options.has("--ignore-fail-on-non-empty") => Ok(()),
            other => Ok(other?),
        }
    };
    shell.each(&options.operands, remove).await
}

pub async fn expunge(shell: &Shell, options: &Options) -> Outcome {
    let trash = shell.client()?.trash().await?;
    Ok(if options.has("-immediate") { trash.empty().await } else { trash.expunge().await }?)
}

pub async fn truncate(shell: &Shell, options: &Options) -> Outcome {
    let (length, paths) = options.first_and_rest();
    let length: u64 = length.parse().map_err(|_| usage!("{length:?} is not a length; give a number of bytes"))?;
    let shorten = async |item: Item| {
        item.require_file()?;
        let now = item.entry.status.length;
        if length > now {
            return Err(usage!("`{}' has only {now} bytes; truncate cannot lengthen a file", item.show()));
        }
        item.client()?.truncate(&item.entry.path, length).await?;
        shell.output.announce(format_args!("Truncated {} to length: {length}", item.show()));
        Ok(())
    };
    shell.each(paths, shorten).await
}

pub async fn concat(shell: &Shell, options: &Options) -> Outcome {
    let files = shell.collect(Side::Default, &options.operands).await?;
    let Some((target, sources)) = files.split_first().filter(|_| !shell.has_failed()) else { return Ok(()) };
    let sources = sources.iter().map(|source| source.client().map(|_| source.entry.path.clone()));
    Ok(target.client()?.concat(&target.entry.path, sources.collect::<Outcome<_>>()?).await?)
}
