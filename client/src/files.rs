//! HDFS's verbs for looking at and rearranging files. Reading and writing their bytes is elsewhere.

use futures_util::{StreamExt, TryStreamExt, stream};
use wire::namenode::{
    Attributes, CheckAccess, ClusterReport, Concat, DEFAULT_DIRECTORY_MODE, Delete, FileStatus, GetCluster, GetStatus,
    List, Listing, Locate, LocatedFile, MakeDirectory, Rename, SetAttributes, Summarize, Summary, Truncate,
};
use wire::{Error, FilePath, Result};

use crate::{Client, Entries, Entry, Tree};

impl Client {
    pub async fn status(&self, path: &FilePath) -> Result<FileStatus> {
        self.call(&GetStatus { path: path.clone() }).await
    }

    /// `None` if nothing has this name.
    pub async fn try_status(&self, path: &FilePath) -> Result<Option<FileStatus>> {
        unless_missing(self.status(path).await)
    }

    /// The entries of a directory whose names come after `after`, as many as fit one reply.
    pub async fn list_page(&self, directory: &FilePath, after: &str) -> Result<Listing> {
        self.call(&List { path: directory.clone(), after: after.to_owned() }).await
    }

    /// The entries of a directory in byte order of their names, fetched a page at a time.
    pub fn list(&self, directory: &FilePath) -> Entries {
        let start = (self.clone(), directory.clone(), Some(String::new()));
        let pages = stream::try_unfold(start, |(client, directory, after)| async move {
            let Some(after) = after else { return Ok::<_, Error>(None) };
            let listing = client.list_page(&directory, &after).await?;
            let (after, entries) = (listing.next_after(), listing.entries);
            let parent = directory.clone();
            let page = entries.into_iter().map(move |status| Ok(Entry { path: parent.join(&status.name)?, status }));
            Ok(Some((stream::iter(page), (client, directory, after))))
        });
        pages.try_flatten().boxed()
    }

    /// `path` and everything beneath it: see [`Tree::walk`].
    pub fn walk(&self, path: &FilePath) -> Entries {
        let (tree, path) = (Tree::Cluster(self.clone()), path.clone());
        stream::once(async move { tree.entry(&path).await.map(|root| tree.walk(root)) }).try_flatten().boxed()
    }

    pub async fn summary(&self, path: &FilePath) -> Result<Summary> {
        self.call(&Summarize { path: path.clone() }).await
    }

    /// Fails unless the caller has these `rwx` bits (4, 2, 1) on the path.
    pub async fn check_access(&self, path: &FilePath, bits: u16) -> Result<()> {
        self.call(&CheckAccess { path: path.clone(), bits }).await
    }

    /// Every block that holds any of `length` bytes from `offset`, and where it is.
    pub async fn locate(&self, path: &FilePath, offset: u64, length: u64) -> Result<LocatedFile> {
        let mut request = Locate { path: path.clone(), file: None, offset, length, near: self.near() };
        let mut located = self.call(&request).await?;
        let end = offset.saturating_add(length).min(located.status.length);
        request.file = Some(located.status.version());
        while let Some(next) = located.blocks.last().map(|last| last.offset + last.block.length)
            && request.offset < next
            && next < end
        {
            (request.offset, request.length) = (next, end - next);
            located.blocks.extend(self.call(&request).await?.blocks);
        }
        Ok(located)
    }

    /// Makes a directory whose parent exists.
    pub async fn mkdir(&self, path: &FilePath) -> Result<()> {
        self.change(MakeDirectory { path: path.clone(), parents: false, mode: DEFAULT_DIRECTORY_MODE }).await
    }

    /// Makes a directory and its parents, unless it exists.
    pub async fn mkdirs(&self, path: &FilePath) -> Result<()> {
        self.change(MakeDirectory { path: path.clone(), parents: true, mode: DEFAULT_DIRECTORY_MODE }).await
    }

    /// Gives `from` exactly the name `to`, which must be free.
    pub async fn rename(&self, from: &FilePath, to: &FilePath) -> Result<()> {
        self.change(Rename { from: from.clone(), to: to.clone(), overwrite: false, record: None, on_behalf_of: None })
            .await
    }

    /// Deletes for good. [`Client::trash`] keeps files for a while.
    pub async fn delete(&self, path: &FilePath, recursive: bool) -> Result<()> {
        self.change(Delete { path: path.clone(), recursive }).await
    }

    pub async fn set_attributes(&self, path: &FilePath, attributes: Attributes) -> Result<()> {
        self.change(SetAttributes { path: path.clone(), attributes }).await
    }

    pub async fn truncate(&self, path: &FilePath, length: u64) -> Result<()> {
        self.change(Truncate { path: path.clone(), length }).await
    }

    /// Moves the blocks of `sources` to the end of `target`, and deletes the sources.
    pub async fn concat(&self, target: &FilePath, sources: Vec<FilePath>) -> Result<()> {
        self.change(Concat { target: target.clone(), sources }).await
    }

    pub async fn cluster(&self) -> Result<ClusterReport> {
        self.call(&GetCluster).await
    }
}

/// A path that leads through a file names nothing, like one that leads through a missing directory.
pub(crate) fn unless_missing<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(Error::NotFound(_) | Error::NotADirectory(_)) => Ok(None),
        other => other.map(Some),
    }
}
