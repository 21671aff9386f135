//! Settings: a TOML file, overridden by the environment, overridden by flags.
//!
//! Each crate owns a section and its type. The key `dead_after_ms` of `[namenode]` is also the variable
//! `SENGI_NAMENODE_DEAD_AFTER_MS` and the flag `--set namenode.dead_after_ms=VALUE`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use toml::{Table, Value};

use crate::{Address, Error, Result, private_file};

const SECTIONS: [&str; 7] = ["cluster", "node", "namenode", "datanode", "client", "runner", "web"];
const FORMAT_VERSION: i64 = 1;

/// The `[cluster]` section: how to find the cluster.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct ClusterSettings {
    /// If this is not set, it is the list that the home last learned from the cluster.
    pub namenodes: Vec<Address>,
    /// How long the certificates that this host issues are valid.
    pub certificate_lifetime_ms: u64,
}

impl Default for ClusterSettings {
    fn default() -> Self {
        Self { namenodes: Vec::new(), certificate_lifetime_ms: 365 * 24 * 3_600_000 }
    }
}

impl ClusterSettings {
    pub fn certificate_lifetime(&self) -> Duration {
        Duration::from_millis(self.certificate_lifetime_ms)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Settings {
    path: PathBuf,
    sections: Table,
}

impl Settings {
    /// Reads the file at `path`, if there is one, and the environment.
    pub fn load(path: &Path) -> Result<Self> {
        let mut settings = Self::read(path)?;
        let text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
            name.into_string().ok().zip(value.into_string().ok())
        };
        for (name, value) in std::env::vars_os().filter_map(text) {
            let name = name.strip_prefix("SENGI_").unwrap_or_default().to_ascii_lowercase();
            if let Some((section, key)) = name.split_once('_').filter(|(section, _)| SECTIONS.contains(section)) {
                settings.insert(section, key, parse_value(&value));
            }
        }
        Ok(settings)
    }

    /// Reads the file alone.
    fn read(path: &Path) -> Result<Self> {
        let text = private_file::read(path)?.unwrap_or_default();
        let invalid = |problem: String| Error::Invalid(format!("{}: {problem}", path.display()));
        let mut sections: Table = text.parse().map_err(|error: toml::de::Error| {
            let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
            invalid(format!("line {}: {}", before.matches('\n').count() + 1, error.message()))
        })?;
        if sections.remove("version").is_some_and(|version| version != FORMAT_VERSION.into()) {
            return Err(invalid(format!("this release reads only version {FORMAT_VERSION}; upgrade sengi")));
        }
        match sections.iter().find(|(name, section)| !SECTIONS.contains(&name.as_str()) || !section.is_table()) {
            Some((name, _)) => Err(invalid(not_a_section(name))),
            None => Ok(Self { path: path.to_owned(), sections }),
        }
    }

    /// Applies `section.key=value`.
    pub fn set(&mut self, assignment: &str) -> Result<()> {
        let (section, key, value) = split_assignment(assignment)?;
        self.insert(section, key, value);
        Ok(())
    }

    /// The section `name`, in which absent keys take `T`'s defaults.
    pub fn section<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        debug_assert!(SECTIONS.contains(&name), "{name} is missing from the list of sections");
        let section = self.sections.get(name).cloned().unwrap_or_else(|| Table::new().into());
        section.try_into().map_err(|error: toml::de::Error| {
            let (problem, variables) = (error.to_string().replace('\n', " "), name.to_ascii_uppercase());
            let (problem, path) = (problem.trim_end(), self.path.display());
            Error::Invalid(format!("bad setting in [{name}]: {problem}; check {path}, SENGI_{variables}_* and --set"))
        })
    }

    pub fn cluster(&self) -> Result<ClusterSettings> {
        self.section("cluster")
    }

    /// Gives a key a value unless it has one.
    pub fn set_default(&mut self, section: &str, key: &str, value: impl Into<Value>) {
        self.table(section).entry(key).or_insert(value.into());
    }

    fn insert(&mut self, section: &str, key: &str, value: impl Into<Value>) {
        self.table(section).insert(key.to_owned(), value.into());
    }

    fn table(&mut self, section: &str) -> &mut Table {
        let section = self.sections.entry(section).or_insert_with(|| Table::new().into());
        section.as_table_mut().expect("only tables are kept")
    }
}

fn split_assignment(assignment: &str) -> Result<(&str, &str, Value)> {
    let parts = assignment.split_once('=').and_then(|(name, value)| Some((name.split_once('.')?, value)));
    match parts {
        Some(((section, key), value)) if SECTIONS.contains(&section) => Ok((section, key, parse_value(value))),
        Some(((section, _), _)) => Err(Error::Invalid(not_a_section(section))),
        None => Err(Error::Invalid(format!("{assignment:?} is not a setting; write section.key=value"))),
    }
}

/// A TOML value, or else a string that needs no quotes.
fn parse_value(text: &str) -> Value {
    text.parse().unwrap_or_else(|_| text.into())
}

fn not_a_section(name: &str) -> String {
    format!("{name:?} is not a section; the sections are {}", SECTIONS.join(", "))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<Settings> {
        let file = tempfile::NamedTempFile::new()?;
        std::fs::write(&file, text)?;
        Settings::read(file.path())
    }

    #[test]
    fn a_file_saved_on_windows_reads_as_any_other() {
        let settings = read("\u{feff}version = 1\r\n\r\n[cluster]\r\nnamenodes = ['a:1']").unwrap();
        assert_eq!(settings.cluster().unwrap().namenodes, ["a:1".parse().unwrap()]);
    }

    #[test]
    fn a_flag_overrides_the_file_and_a_default_does_not() {
        let mut settings = read("cluster.certificate_lifetime_ms = 1000").unwrap();
        settings.set("cluster.certificate_lifetime_ms=2000").unwrap();
        settings.set_default("cluster", "certificate_lifetime_ms", 3000);
        assert_eq!(settings.cluster().unwrap().certificate_lifetime_ms, 2000);
    }

    #[test]
    fn a_mistake_is_named_in_one_line() {
        for (text, named) in [
            ("[cluster]\nnamenodes = [", "line 2"),
            ("[clutser]", "clutser"),
            ("cluster = 1", "not a section"),
            ("version = 2", "upgrade"),
            ("[cluster]\nnamenode = []", "`namenode`"),
            ("[cluster]\nnamenodes = ['no-port']", "no-port"),
            ("[cluster]\ncertificate_lifetime_ms = -1", "certificate_lifetime_ms"),
        ] {
            let error = read(text).and_then(|settings| settings.cluster()).unwrap_err().to_string();
            assert!(error.contains(named) && !error.contains('\n'), "{text}: {error}");
        }
    }
}
