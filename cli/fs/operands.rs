//! Turns the paths and patterns on the command line into entries, and shows results the way they were asked for:
//! relative, absolute or with a scheme.

use std::rc::Rc;

use client::{Client, Entry, Location, Tree, pattern};
use futures_util::{StreamExt, TryStreamExt};
use wire::FilePath;

use super::failure::{Failure, Outcome, failed, usage};
use super::{Options, Shell, printable};

/// The tree that an operand is in, and how it was spelled.
pub struct Origin {
    pub tree: Tree,
    base: FilePath,
    /// What stood before the path, such as `hdfs://`, or `None` if the path was relative to `base`.
    prefix: Option<String>,
    for_terminal: bool,
}

#[derive(Clone)]
pub struct Item {
    pub origin: Rc<Origin>,
    pub entry: Entry,
}

/// A path that need not exist.
pub struct Target {
    pub origin: Rc<Origin>,
    pub path: FilePath,
    pub existing: Option<Entry>,
}

/// Where a path with no scheme is.
#[derive(Clone, Copy, Eq, PartialEq)]
pub enum Side {
    /// In the cluster, unless `-fs` says otherwise.
    Default,
    /// On this machine, as with the sources of `put`.
    Local,
}

impl Origin {
    /// The path as the user would have typed it.
    pub fn spell(&self, path: &FilePath) -> String {
        if let Some(prefix) = &self.prefix {
            return format!("{prefix}{path}");
        }
        let shared = self.base.components().zip(path.components()).take_while(|(a, b)| a == b).count();
        let steps = self.base.components().skip(shared).map(|_| "..").chain(path.components().skip(shared));
        Some(steps.collect::<Vec<_>>().join("/")).filter(|text| !text.is_empty()).unwrap_or_else(|| ".".into())
    }

    /// As [`Self::spell`], for standard output.
    pub fn show(&self, path: &FilePath) -> String {
        let text = self.spell(path);
        if self.for_terminal { printable(&text).into_owned() } else { text }
    }

    /// The client, for what only the cluster can do.
    pub fn client(&self, path: &FilePath) -> Outcome<&Client> {
        match &self.tree {
            Tree::Cluster(client) => Ok(client),
            Tree::Local => Err(failed!("`{}': this works only on paths in the cluster", self.spell(path))),
        }
    }

    pub fn is_local(&self) -> bool {
        matches!(self.tree, Tree::Local)
    }

    pub fn missing(&self, typed: &str) -> Failure {
        let advice = match self.tree {
            Tree::Local => "check the local path",
            _ if std::path::Path::new(typed).is_file() => "it is a local file, so first copy it in with `sengi fs put`",
            _ => "check the path with `sengi fs ls`",
        };
        failed!("`{typed}': No such file or directory; {advice}")
    }
}

impl Item {
    pub fn show(&self) -> String {
        self.origin.show(&self.entry.path)
    }

    pub fn client(&self) -> Outcome<&Client> {
        self.origin.client(&self.entry.path)
    }

    pub fn is_directory(&self) -> bool {
        self.entry.status.is_directory
    }

    pub fn require_file(&self) -> Outcome {
        if self.is_directory() {
            return Err(failed!("`{0}': Is a directory; name a file, or all of its files as '{0}/*'", self.show()));
        }
        Ok(())
    }

    /// Another entry, reached from this one.
    pub fn with(&self, entry: Entry) -> Self {
        Self { origin: self.origin.clone(), entry }
    }
}

impl Target {
    pub fn is_directory(&self) -> bool {
        self.existing.as_ref().is_some_and(|entry| entry.status.is_directory)
    }

    /// The path that `source` gets when it is copied or moved here.
    pub fn for_source(&self, source: &FilePath) -> Outcome<FilePath> {
        Ok(if self.is_directory() { self.path.join(source.name())? } else { self.path.clone() })
    }

    pub async fn require_parent(&self) -> Outcome {
        let Some(parent) = self.path.parent().filter(|_| self.existing.is_none()) else { return Ok(()) };
        match self.origin.tree.try_entry(&parent).await? {
            Some(entry) if entry.status.is_directory => Ok(()),
            Some(_) => Err(wire::Error::NotADirectory(parent).into()),
            None => Err(self.missing_directory(&parent)),
        }
    }

    fn missing_directory(&self, directory: &FilePath) -> Failure {
        let mkdir = if self.origin.is_local() { "mkdir -p" } else { "sengi fs mkdir -p" };
        failed!("`{}': No such file or directory; make it first with `{mkdir}`", self.origin.spell(directory))
    }
}

fn is_pattern(text: &str) -> bool {
    pattern::escape(text) != text
}

impl Shell {
    /// Where `typed` starts from, and the rest of it.
    async fn origin<'a>(&self, typed: &'a str, side: Side) -> Outcome<(Rc<Origin>, &'a str)> {
        let location = Location::parse(typed).map_err(|error| usage!("{error}"))?;
        let (tree, (base, path)) = match location {
            Location::Local(path) => (Tree::Local, (FilePath::root(), path)),
            Location::Plain(path) if side == Side::Local || self.is_local => {
                (Tree::Local, (if path.starts_with('/') { FilePath::root() } else { Tree::working_directory()? }, path))
            }
            _ => (Tree::Cluster(self.client()?.clone()), self.client()?.anchor(typed).await?),
        };
        let prefix = path.starts_with('/').then(|| typed.strip_suffix(path).unwrap_or(typed).to_owned());
        Ok((Rc::new(Origin { tree, base, prefix, for_terminal: self.output.is_terminal }), path))
    }

    /// `typed` taken as a name, whatever characters it has.
    pub async fn literal(&self, typed: &str, side: Side) -> Outcome<Target> {
        let (origin, path) = self.origin(typed, side).await?;
        let path = origin.base.join(path)?;
        Ok(Target { existing: origin.tree.try_entry(&path).await?, origin, path })
    }

    /// Visits whatever `typed` matches, and says whether there was anything.
    ///
    /// A pattern that matches nothing is tried as a name, so `a[1].txt` needs no quoting. A local name is tried
    /// first, since the user's shell has already expanded it.
    pub async fn each_match(
        &self,
        typed: &str,
        side: Side,
        mut visit: impl AsyncFnMut(Item) -> Outcome,
    ) -> Outcome<bool> {
        let mut exact = None;
        if side == Side::Local || !is_pattern(typed) {
            exact = self.existing(typed, side).await?;
        }
        if exact.is_none() && is_pattern(typed) {
            let matched = self.each_glob_match(typed, side, &mut visit).await;
            if let Ok(false) | Err(Failure::Failed(_)) = matched {
                exact = self.existing(typed, side).await.unwrap_or_default();
            }
            if exact.is_none() {
                return matched;
            }
        }
        let Some(item) = exact else { return Ok(false) };
        self.tolerate(visit(item).await).map(|_| true)
    }

    async fn existing(&self, typed: &str, side: Side) -> Outcome<Option<Item>> {
        let Target { origin, existing, .. } = self.literal(typed, side).await?;
        Ok(existing.map(|entry| Item { origin, entry }))
    }

    async fn each_glob_match(
        &self,
        typed: &str,
        side: Side,
        visit: &mut impl AsyncFnMut(Item) -> Outcome,
    ) -> Outcome<bool> {
        let (origin, pattern) = self.origin(typed, side).await?;
        let mut matches = origin.tree.glob(&origin.base, pattern)?;
        let mut any = false;
        while let Some(found) = matches.next().await {
            any = true;
            if let Some(entry) = self.tolerate(found)? {
                self.tolerate(visit(Item { origin: origin.clone(), entry }).await)?;
            }
        }
        Ok(any)
    }

    /// Visits the matches of each operand, or the working directory if there is none, reporting those that fail.
    pub async fn each_on(
        &self,
        side: Side,
        operands: &[String],
        mut visit: impl AsyncFnMut(Item) -> Outcome,
    ) -> Outcome {
        for typed in operands.iter().map(String::as_str).chain(operands.is_empty().then_some(".")) {
            if self.tolerate(self.each_match(typed, side, &mut visit).await)? == Some(false) {
                let (origin, _) = self.origin(typed, side).await?;
                self.tolerate(Err::<(), _>(origin.missing(typed)))?;
            }
        }
        Ok(())
    }

    pub async fn each(&self, operands: &[String], visit: impl AsyncFnMut(Item) -> Outcome) -> Outcome {
        self.each_on(Side::Default, operands, visit).await
    }

    /// Visits `root` and everything beneath it, reporting those that fail.
    pub async fn each_beneath(&self, root: Item, mut visit: impl AsyncFnMut(Item) -> Outcome) -> Outcome {
        let mut entries = root.origin.tree.walk(root.entry.clone());
        while let Some(entry) = entries.next().await {
            if let Some(entry) = self.tolerate(entry)? {
                self.tolerate(visit(root.with(entry)).await)?;
            }
        }
        Ok(())
    }

    pub async fn collect(&self, side: Side, operands: &[String]) -> Outcome<Vec<Item>> {
        let mut items = Vec::new();
        let keep = async |item| {
            items.push(item);
            Ok(())
        };
        self.each_on(side, operands, keep).await?;
        Ok(items)
    }

    /// The operands of a copy or move, or `None` if no source was found.
    pub async fn sources_and_target(
        &self,
        options: &Options,
        [from, to]: [Side; 2],
    ) -> Outcome<Option<(Vec<Item>, Target)>> {
        let (typed, target) = options.sources_and_target();
        let sources = self.collect(from, typed).await?;
        if sources.is_empty() {
            return Ok(None);
        }
        let target = self.target(target, to, typed.len() > 1 || sources.len() > 1).await?;
        Ok(Some((sources, target)))
    }

    /// The last operand of a copy or move. It is a name, unless it is a pattern for exactly one directory.
    pub async fn target(&self, typed: &str, side: Side, several_sources: bool) -> Outcome<Target> {
        let mut target = self.literal(typed, side).await?;
        if target.existing.is_none() && is_pattern(typed) {
            let (origin, pattern) = self.origin(typed, side).await?;
            if let Ok(matches) = origin.tree.glob(&origin.base, pattern)
                && let [only] = matches.take(2).try_collect::<Vec<_>>().await?.as_slice()
                && only.status.is_directory
            {
                target = Target { origin, path: only.path.clone(), existing: Some(only.clone()) };
            }
        }
        match &target.existing {
            _ if target.is_directory() => {}
            _ if !several_sources && !typed.ends_with('/') => target.require_parent().await?,
            Some(_) => return Err(failed!("`{typed}': Is not a directory; name a directory as the target")),
            None => return Err(target.missing_directory(&target.path)),
        }
        Ok(target)
    }
}
