//! Small files that only their owner can read, written whole or not at all, and durably.

use std::fs::{DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

const FORMAT_VERSION: u32 = 1;

#[derive(Deserialize, Serialize)]
struct Versioned<T> {
    version: u32,
    #[serde(flatten)]
    value: T,
}

/// Replaces the file at `path`, making its directory if need be.
pub fn write(path: &Path, contents: &[u8]) -> Result<()> {
    let replace = || {
        let dir = path.parent().filter(|dir| !dir.as_os_str().is_empty()).unwrap_or(Path::new("."));
        DirBuilder::new().recursive(true).mode(0o700).create(dir)?;
        let mut file = tempfile::NamedTempFile::new_in(dir)?;
        file.write_all(contents)?;
        file.as_file().sync_all()?;
        file.persist(path)?;
        File::open(dir)?.sync_all()
    };
    replace().map_err(|error| failed("write", path, error))
}

/// The text of the file at `path`, if there is one.
pub fn read(path: &Path) -> Result<Option<String>> {
    match std::fs::read_to_string(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        text => text.map(Some).map_err(|error| failed("read", path, error)),
    }
}

/// The value in the TOML file at `path`, if there is one. The file must be one that [`store`] wrote.
pub fn load<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let Some(text) = read(path)? else { return Ok(None) };
    let problem = match toml::from_str(&text) {
        Ok(Versioned { version: FORMAT_VERSION, value }) => return Ok(Some(value)),
        Ok(Versioned { version, .. }) => format!("its version is {version}; upgrade sengi"),
        Err(error) => format!("{}; restore it from a copy", error.message()),
    };
    Err(Error::Invalid(format!("cannot use {}: {problem}", path.display())))
}

/// Writes `value` as TOML, with a format version.
pub fn store(path: &Path, value: &impl Serialize) -> Result<()> {
    let text = toml::to_string(&Versioned { version: FORMAT_VERSION, value });
    write(path, text.map_err(|error| Error::Invalid(error.to_string()))?.as_bytes())
}

pub(crate) fn failed(verb: &str, path: &Path, error: io::Error) -> Error {
    Error::Io(format!("cannot {verb} {}: {error}", path.display()))
}
