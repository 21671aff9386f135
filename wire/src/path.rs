//! Paths in the cluster: absolute, normalised, UTF-8 and of bounded size, checked wherever one is made.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{Error, Result};

#[derive(Clone, Debug, Eq, Hash, Ord, PartialEq, PartialOrd, Deserialize, Serialize)]
#[serde(try_from = "String")]
pub struct FilePath(String);

impl FilePath {
    pub const MAX_BYTES: usize = 8000;
    pub const MAX_DEPTH: usize = 1000;
    pub const MAX_NAME_BYTES: usize = 255;
    /// The directory in the root that holds the cluster's own files. Listings of the root leave it out.
    pub const SYSTEM_NAME: &str = ".sengi";

    /// The directory in a home whose contents are deleted after a day.
    pub const TRASH_NAME: &str = ".Trash";

    pub fn root() -> Self {
        Self("/".to_owned())
    }

    pub fn system() -> Self {
        Self(format!("/{}", Self::SYSTEM_NAME))
    }

    /// Follows `path` from here, or from the root if it is absolute, resolving `.`, `..` and doubled slashes.
    pub fn join(&self, path: &str) -> Result<Self> {
        let mut joined = if path.starts_with('/') || self.is_root() { String::new() } else { self.0.clone() };
        for name in path.split('/') {
            match name {
                "" | "." => {}
                ".." => joined.truncate(joined.rfind('/').unwrap_or(0)),
                _ if name.len() > Self::MAX_NAME_BYTES => {
                    return Err(refuse(name, format!("a name may have {} bytes", Self::MAX_NAME_BYTES)));
                }
                _ if name.contains('\0') => return Err(refuse(name, "a name may not hold a NUL".to_owned())),
                _ => joined.extend(["/", name]),
            }
        }
        if joined.len() > Self::MAX_BYTES {
            return Err(refuse(&joined, format!("a path may have {} bytes", Self::MAX_BYTES)));
        }
        if joined.matches('/').count() > Self::MAX_DEPTH {
            return Err(refuse(&joined, format!("a path may have {} levels", Self::MAX_DEPTH)));
        }
        Ok(if joined.is_empty() { Self::root() } else { Self(joined) })
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn is_root(&self) -> bool {
        self.0.len() == 1
    }

    /// The last component, which is empty for the root.
    pub fn name(&self) -> &str {
        self.0.rsplit('/').next().unwrap_or_default()
    }

    pub fn parent(&self) -> Option<Self> {
        let slash = self.0.rfind('/').filter(|_| !self.is_root())?;
        Some(Self(self.0[..slash.max(1)].to_owned()))
    }

    pub fn components(&self) -> impl DoubleEndedIterator<Item = &str> + Clone {
        self.0.split('/').filter(|name| !name.is_empty())
    }

    /// Whether this is `directory` or lies beneath it.
    pub fn starts_with(&self, directory: &Self) -> bool {
        directory.is_root()
            || self.0.strip_prefix(&directory.0).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    }
}

fn refuse(text: &str, rule: String) -> Error {
    let start: String = text.chars().take(60).collect();
    let cut = if start.len() < text.len() { "..." } else { "" };
    Error::Invalid(format!("{start:?}{cut}: {rule}; choose another"))
}

impl FromStr for FilePath {
    type Err = Error;

    fn from_str(path: &str) -> Result<Self> {
        if !path.starts_with('/') {
            return Err(refuse(path, "this path must start with /".to_owned()));
        }
        Self(String::new()).join(path)
    }
}

impl TryFrom<String> for FilePath {
    type Error = Error;

    fn try_from(path: String) -> Result<Self> {
        path.parse()
    }
}

impl fmt::Display for FilePath {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn path(text: &str) -> FilePath {
        text.parse().unwrap()
    }

    #[test]
    fn paths_are_normalised() {
        assert_eq!(path("//a/./b/../c/").as_str(), "/a/c");
        assert_eq!(path("/../.."), FilePath::root());
        assert_eq!(path("/a").join("b/c").unwrap().as_str(), "/a/b/c");
        assert_eq!(path("/a").join("/b").unwrap().as_str(), "/b");
        assert_eq!(path("/a").parent(), Some(FilePath::root()));
        assert_eq!(FilePath::root().parent(), None);
    }

    #[test]
    fn a_shared_prefix_is_not_ancestry() {
        assert!(path("/a/b").starts_with(&path("/a")));
        assert!(!path("/ab").starts_with(&path("/a")));
    }

    #[test]
    fn limits_are_exact() {
        let accepted = |text: String| text.parse::<FilePath>().is_ok();
        assert!(accepted("/a".repeat(1000)) && !accepted("/a".repeat(1001)));
        assert!(accepted(format!("/{}", "n".repeat(255))) && !accepted(format!("/{}", "n".repeat(256))));
        assert!(accepted("/123456789".repeat(800)) && !accepted("/123456789".repeat(800) + "0"));
        assert!(!accepted("relative".into()) && !accepted("/a\0b".into()));
    }
}
