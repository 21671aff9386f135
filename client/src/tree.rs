//! One view of two kinds of tree, the cluster's and this machine's, so that each is walked and globbed alike.

use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt, future};
use wire::namenode::{FileStatus, FileVersion, Locate};
use wire::{Error, FilePath, Result};

use crate::files::unless_missing;
use crate::{Client, local};

#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Entry {
    pub path: FilePath,
    pub status: FileStatus,
}

/// An error stands for an entry or a directory that could not be read. More entries may follow it.
pub type Entries = BoxStream<'static, Result<Entry>>;

#[derive(Clone)]
pub enum Tree {
    Cluster(Client),
    /// Follows symbolic links. Its calls block, and so are ready when first polled.
    Local,
}

impl Tree {
    /// Where relative local paths start.
    pub fn working_directory() -> Result<FilePath> {
        let directory = std::env::current_dir()?;
        directory.to_str().ok_or_else(|| local::not_utf8(&directory))?.parse()
    }

    pub async fn entry(&self, path: &FilePath) -> Result<Entry> {
        match self {
            Self::Cluster(client) => Ok(Entry { path: path.clone(), status: client.status(path).await? }),
            Self::Local => local::entry(path),
        }
    }

    /// `None` if nothing has this name.
    pub async fn try_entry(&self, path: &FilePath) -> Result<Option<Entry>> {
        unless_missing(self.entry(path).await)
    }

    /// Whether a file went from `earlier` to `later` by appends alone. A local file that is cut and then grows past
    /// its old length also passes.
    pub async fn has_only_grown(&self, path: &FilePath, earlier: FileVersion, later: FileVersion) -> Result<bool> {
        if later.id != earlier.id || later.length < earlier.length {
            return Ok(false);
        }
        match self {
            Self::Cluster(client) if later.last_block != earlier.last_block => {
                let locate = Locate { path: path.clone(), file: Some(earlier), offset: 0, length: 1, near: None };
                match client.call(&locate).await {
                    Err(Error::Truncated(_) | Error::NotFound(_)) => Ok(false),
                    located => located.map(|_| true),
                }
            }
            _ => Ok(true),
        }
    }

    /// The entries of a directory, in byte order of their names.
    pub fn list(&self, directory: &FilePath) -> Entries {
        self.list_where(directory, |_| true)
    }

    /// Entries whose names are not `wanted` are left out even if they cannot be read.
    pub(crate) fn list_where(&self, directory: &FilePath, wanted: impl Fn(&str) -> bool + Send + 'static) -> Entries {
        match self {
            Self::Cluster(client) => {
                client.list(directory).try_filter(move |entry| future::ready(wanted(&entry.status.name))).boxed()
            }
            Self::Local => match local::names(directory) {
                Ok(mut names) => {
                    names.retain(|name| wanted(&name.to_string_lossy()));
                    let directory = directory.clone();
                    stream::iter(names).map(move |name| local::child(&directory, &name)).boxed()
                }
                Err(error) => stream::iter([Err(error)]).boxed(),
            },
        }
    }

    /// `root` and everything beneath it, each directory before its entries. It holds one page for each level.
    pub fn walk(&self, root: Entry) -> Entries {
        let tree = self.clone();
        Self::walk_with(root, move |directory| tree.list(directory))
    }

    /// As [`Self::walk`], with `list` choosing and ordering each directory's entries.
    pub fn walk_with(root: Entry, list: impl Fn(&FilePath) -> Entries + Send + 'static) -> Entries {
        let first: Entries = stream::once(future::ok(root)).boxed();
        let walk = stream::unfold((list, vec![first]), |(list, mut levels)| async move {
            loop {
                let Some(next) = levels.last_mut()?.next().await else {
                    levels.pop();
                    continue;
                };
                if let Ok(entry) = &next
                    && entry.status.is_directory
                {
                    levels.push(list(&entry.path));
                }
                return Some((next, (list, levels)));
            }
        });
        walk.boxed()
    }
}
