//! Finds the files that a [pattern](crate::pattern) names, listing only directories that a wildcard ranges over.

use std::path::PathBuf;
use std::sync::Arc;

use futures_util::{FutureExt, StreamExt, TryStreamExt, future, stream};
use wire::{Error, FilePath, Result};

use crate::pattern::{NamePattern, flatten};
use crate::{Client, Entries, Entry, Location, Tree};

impl Client {
    /// Whatever a typed path or pattern names, in name order. No match is an empty list.
    pub async fn glob(&self, text: &str) -> Result<Vec<Entry>> {
        let (base, pattern) = self.anchor(text).await?;
        Tree::Cluster(self.clone()).glob(&base, pattern)?.try_collect().await
    }
}

/// As [`Client::glob`], on this machine's files.
pub fn local(text: &str) -> Result<Vec<PathBuf>> {
    let (Location::Plain(pattern) | Location::Local(pattern)) = Location::parse(text)? else {
        return Err(Error::Invalid(format!("{text} is a path in the cluster; give a local one")));
    };
    let paths = Tree::Local.glob(&Tree::working_directory()?, pattern)?.map_ok(|entry| entry.path.as_str().into());
    paths.try_collect().now_or_never().expect("the local tree never waits")
}

impl Tree {
    /// The matches of `pattern`, which starts at `base` unless it is absolute.
    pub fn glob(&self, base: &FilePath, pattern: &str) -> Result<Entries> {
        let mut alternatives = flatten(pattern)?;
        alternatives.sort();
        alternatives.dedup();
        let searches = alternatives.iter().map(|pattern| {
            let start = if pattern.starts_with('/') { FilePath::root() } else { base.clone() };
            let names = pattern.split('/').filter(|name| !name.is_empty()).map(NamePattern::parse);
            Arc::new(Search { tree: self.clone(), names: names.collect::<Result<_>>()? }).beneath(start, 0)
        });
        Ok(stream::iter(searches.collect::<Result<Vec<_>>>()?).flatten().boxed())
    }
}

struct Search {
    tree: Tree,
    names: Vec<NamePattern>,
}

impl Search {
    /// The matches, beneath `path`, of the names from `level` on.
    fn beneath(self: Arc<Self>, mut path: FilePath, mut level: usize) -> Result<Entries> {
        while let Some(NamePattern::Literal(name)) = self.names.get(level) {
            path = path.join(name)?;
            level += 1;
        }
        if level == self.names.len() {
            let found = stream::once(async move { self.tree.try_entry(&path).await });
            return Ok(found.try_filter_map(future::ok).boxed());
        }
        let search = self.clone();
        let listing = self.tree.list_where(&path, move |name| search.names[level].matches(name));
        Ok(listing.flat_map(move |child| self.clone().through(child, level)).boxed())
    }

    /// The matches that lead through one entry of a directory.
    fn through(self: Arc<Self>, child: Result<Entry>, level: usize) -> Entries {
        let only = |item: Option<Result<Entry>>| stream::iter(item).boxed();
        match child {
            Err(Error::NotFound(_) | Error::NotADirectory(_)) => only(None),
            Ok(entry) if level + 1 < self.names.len() => match entry.status.is_directory {
                true => self.beneath(entry.path, level + 1).unwrap_or_else(|error| only(Some(Err(error)))),
                false => only(None),
            },
            last => only(Some(last)),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn patterns_span_directories() {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path();
        for file in ["a/x.log", "a/y.txt", "b/old/z.log", "b/x.log", "c"] {
            fs::create_dir_all(root.join(file).parent().unwrap()).unwrap();
            fs::write(root.join(file), "").unwrap();
        }
        std::os::unix::fs::symlink("nowhere", root.join("a/broken")).unwrap();
        let check = |pattern: &str, expected: &[&str]| {
            let expected: Vec<_> = expected.iter().map(|file| root.join(file)).collect();
            assert_eq!(local(&format!("file://{}/{pattern}", root.display())).unwrap(), expected, "{pattern}");
        };
        check("*/*.log", &["a/x.log", "b/x.log"]);
        check("{b/old,a}/?.log", &["a/x.log", "b/old/z.log"]);
        check("*/old", &["b/old"]);
        check("a/../c", &["c"]);
        check("c/*", &[]);
        check("absent/*", &[]);
    }
}
