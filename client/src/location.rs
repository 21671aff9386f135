//! Paths as people type them: relative ones, and those that start with `hdfs:` or `file:`.
//!
//! A URI that names another cluster is refused, or a script meant for that one would change this one.

use wire::{Error, FilePath, Result};

use crate::Client;

/// A typed path, split from its scheme. As in Hadoop, nothing in it is percent-decoded.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Location<'a> {
    /// No scheme, so it is in whichever file system is the default.
    Plain(&'a str),
    Local(&'a str),
    /// `name` is empty in `hdfs:///path`.
    Cluster {
        name: &'a str,
        path: &'a str,
    },
}

impl<'a> Location<'a> {
    pub fn parse(text: &'a str) -> Result<Self> {
        if text.is_empty() {
            return Err(Error::Invalid("a path cannot be empty; check for a variable that is not set".to_owned()));
        }
        let is_scheme = |word: &str| !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_alphanumeric());
        let Some((scheme, rest)) = text.split_once(':').filter(|(word, rest)| is_scheme(word) && rest.starts_with('/'))
        else {
            return Ok(Self::Plain(text));
        };
        let (name, path) = match rest.strip_prefix("//") {
            Some(rest) => rest.find('/').map_or((rest, "/"), |slash| rest.split_at(slash)),
            None => ("", rest),
        };
        match (scheme, name) {
            ("hdfs", _) => Ok(Self::Cluster { name, path }),
            ("file", "" | "localhost") => Ok(Self::Local(path)),
            ("file", _) => Err(Error::Invalid(format!("{text}: a local path starts with file:/// (three slashes)"))),
            _ => Err(Error::Invalid(format!("{text}: there is no {scheme} file system here; use hdfs:// or file://"))),
        }
    }
}

impl Client {
    /// The path in the cluster that `text` names. A relative one starts at [`Client::home`].
    pub async fn resolve(&self, text: &str) -> Result<FilePath> {
        let (base, path) = self.anchor(text).await?;
        base.join(path)
    }

    /// The directory that `text` starts from, and the path or pattern that leads on from there.
    pub async fn anchor<'a>(&self, text: &'a str) -> Result<(FilePath, &'a str)> {
        match Location::parse(text)? {
            Location::Plain(path) if !path.starts_with('/') => Ok((self.home().await?.clone(), path)),
            Location::Plain(path) => Ok((FilePath::root(), path)),
            Location::Cluster { name, path } => self.check_name(name).map(|()| (FilePath::root(), path)),
            Location::Local(_) => Err(Error::Invalid(format!("{text} is a local path; give one in the cluster"))),
        }
    }

    /// Fails unless `hdfs://NAME/` means this cluster.
    pub fn check_name(&self, name: &str) -> Result<()> {
        let known = name.is_empty()
            || self.settings().names.iter().any(|known| known.eq_ignore_ascii_case(name))
            || self.namenodes().addresses().iter().any(|address| address.as_str() == name);
        if known {
            return Ok(());
        }
        Err(Error::Invalid(format!(
            "this cluster is not known as hdfs://{name}; write hdfs:///PATH, or add names = [\"{name}\"] \
             under [client] in sengi.toml"
        )))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn schemes_are_split_off() {
        assert_eq!(Location::parse("logs/10:30.txt"), Ok(Location::Plain("logs/10:30.txt")));
        assert_eq!(Location::parse("hdfs:///a"), Ok(Location::Cluster { name: "", path: "/a" }));
        assert_eq!(Location::parse("hdfs://nn:8020"), Ok(Location::Cluster { name: "nn:8020", path: "/" }));
        assert_eq!(Location::parse("file:/a%20b"), Ok(Location::Local("/a%20b")));
        for refused in ["", "s3a://bucket/key", "file://tmp/a"] {
            assert!(Location::parse(refused).is_err(), "{refused}");
        }
    }
}
