//! Entries of `-files` and its kin: where a file comes from and what tasks call it.
//!
//! A name is always one path component, so a link cannot land outside the task's directory.

use std::path::PathBuf;

use super::Invalid;

#[derive(Clone, Debug, Eq, PartialEq)]
pub enum Source {
    /// A path on the submitter's machine.
    Local(PathBuf),
    /// A path or `hdfs://` address in the job's file system.
    Cluster(String),
}

/// A file or directory that every task finds in its working directory.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Shipment {
    pub source: Source,
    pub name: String,
}

impl Shipment {
    /// Reads `path[#name]`, where a path without a scheme is on this machine.
    pub fn local(entry: &str) -> Result<Self, Invalid> {
        Self::parse(entry, |path| Source::Local(path.into()))
    }

    /// Reads `path[#name]`, where a path without a scheme is in the cluster.
    pub fn in_cluster(entry: &str) -> Result<Self, Invalid> {
        Self::parse(entry, |path| Source::Cluster(path.into()))
    }

    /// Reads a comma-separated list of entries with `parse`.
    pub fn list(entries: &str, parse: fn(&str) -> Result<Self, Invalid>) -> Result<Vec<Self>, Invalid> {
        entries.split(',').map(str::trim).filter(|entry| !entry.is_empty()).map(parse).collect()
    }

    fn parse(entry: &str, bare: fn(&str) -> Source) -> Result<Self, Invalid> {
        let (path, alias) = entry.split_once('#').map_or((entry, None), |(path, alias)| (path, Some(alias)));
        let name = alias.unwrap_or_else(|| base_name(path));
        if matches!(name, "" | "." | "..") || name.contains(['/', '\0']) {
            return Err(invalid!("cannot ship {entry:?} as {name:?}; end it in #name, with a name that has no \"/\""));
        }
        let source = match path.split_once(":/") {
            Some(("file", rest)) => Source::Local(format!("/{}", rest.trim_start_matches('/')).into()),
            Some((scheme, _)) if !scheme.contains('/') => Source::Cluster(path.into()),
            _ => bare(path),
        };
        Ok(Self { source, name: name.to_owned() })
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
        let parsed = Shipment::list("a/b/,hdfs:///c#d", Shipment::local).unwrap();
        assert_eq!(parsed[0], Shipment { source: Source::Local("a/b/".into()), name: "b".into() });
        assert_eq!(parsed[1], Shipment { source: Source::Cluster("hdfs:///c".into()), name: "d".into() });
        assert_eq!(Shipment::in_cluster("file:///e").unwrap().source, Source::Local("/e".into()));
    }

    #[test]
    fn a_name_cannot_leave_the_task_directory() {
        for entry in ["a#../b", "a#/b", "a#..", "a#", "..", "/"] {
            assert!(Shipment::local(entry).is_err(), "{entry}");
        }
    }
}
