//! The files of one block directory, by name.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::names::Name;
use crate::disk::{Disk, DiskFile, Open};

#[derive(Clone)]
pub struct Directory {
    pub disk: Arc<dyn Disk>,
    pub path: PathBuf,
}

impl Directory {
    pub fn open(&self, name: Name, mode: Open) -> io::Result<Box<dyn DiskFile>> {
        self.disk.open(&self.file(name), mode)
    }

    pub fn rename(&self, from: Name, to: Name) -> io::Result<()> {
        self.disk.rename(&self.file(from), &self.file(to))
    }

    /// A failure is only logged: the file then turns up again at the next start.
    pub fn remove(&self, name: Name) {
        if let Err(error) = self.disk.remove(&self.file(name))
            && error.kind() != io::ErrorKind::NotFound
        {
            tracing::warn!(%error, file = %self.file(name).display(), "could not remove a file");
        }
    }

    /// Leaves out whatever the store did not make.
    pub fn list(&self) -> io::Result<Vec<Name>> {
        Ok(self.disk.list(&self.path)?.iter().filter_map(|name| Name::parse(name)).collect())
    }

    pub fn sync(&self) -> io::Result<()> {
        self.disk.sync_dir(&self.path)
    }

    /// Gives `to` these contents or leaves it alone. The name is durable once its directory is synced.
    pub fn publish(&self, bytes: &[u8], temporary: Name, to: &Path) -> io::Result<()> {
        let file = self.open(temporary, Open::Create)?;
        let outcome = file.write_at(bytes, 0).and_then(|()| file.sync());
        outcome.and_then(|()| self.disk.rename(&self.file(temporary), to)).inspect_err(|_| self.remove(temporary))
    }

    pub fn file(&self, name: Name) -> PathBuf {
        self.path.join(name.to_string())
    }
}
