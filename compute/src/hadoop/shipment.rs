//! Entries of `-files` and its kin: where a file comes from and what tasks call it.
//!
//! A name is always one path component, so a link cannot land outside the task's directory.

use anyhow::{Result, bail};

use crate::runtime::Shipped;

/// How one option reads its entries.
#[derive(Clone, Copy)]
pub struct Shipping {
    /// Where a path without a scheme is.
    in_cluster: bool,
    unpack: bool,
}

impl Shipping {
    pub const FILES: Self = Self { in_cluster: false, unpack: false };
    pub const ARCHIVES: Self = Self { in_cluster: false, unpack: true };
    pub const CACHE_FILES: Self = Self { in_cluster: true, unpack: false };
    pub const CACHE_ARCHIVES: Self = Self { in_cluster: true, unpack: true };

    /// Reads a comma-separated list of entries.
    pub fn list(self, entries: &str) -> Result<Vec<Shipped>> {
        entries.split(',').map(str::trim).filter(|entry| !entry.is_empty()).map(|entry| self.entry(entry)).collect()
    }

    /// Reads `path[#name]`.
    pub fn entry(self, entry: &str) -> Result<Shipped> {
        let (path, link) = entry.split_once('#').unwrap_or((entry, base_name(entry)));
        if matches!(link, "" | "." | "..") || link.contains(['/', '\0']) {
            bail!("cannot ship {entry:?} as {link:?}; end it in #name, with a name that has no \"/\"");
        }
        let (source, in_cluster) = match path.split_once(":/") {
            Some(("file", rest)) => (format!("/{}", rest.trim_start_matches('/')), false),
            Some((scheme, _)) if !scheme.contains('/') => (path.to_owned(), true),
            _ => (path.to_owned(), self.in_cluster),
        };
        Ok(Shipped { source, in_cluster, link: link.to_owned(), unpack: self.unpack })
    }
}

pub fn base_name(path: &str) -> &str {
    path.trim_end_matches('/').rsplit('/').next().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_scheme_overrides_where_a_bare_path_would_be() {
        let mut all = Shipping::FILES.list("a/b/,hdfs:///c#d").unwrap();
        all.extend(Shipping::CACHE_FILES.list("file:///e,f").unwrap());
        let seen: Vec<_> = all.iter().map(|file| (&*file.source, file.in_cluster, &*file.link)).collect();
        assert_eq!(seen, [("a/b/", false, "b"), ("hdfs:///c", true, "d"), ("/e", false, "e"), ("f", true, "f")]);
    }

    #[test]
    fn a_name_cannot_leave_the_task_directory() {
        for entry in ["a#../b", "a#/b", "a#..", "a#", "..", "/"] {
            assert!(Shipping::FILES.entry(entry).is_err(), "{entry}");
        }
    }
}
