//! What the file system should hold, written as plainly as possible: a map from paths to bytes.

use std::collections::BTreeMap;

use wire::namenode::Create;
use wire::{FilePath, WriteId};

use crate::namespace::Operation;

#[derive(Clone, Default)]
pub struct File {
    pub bytes: Vec<u8>,
    pub replication: u8,
    pub writer: Option<WriteId>,
}

#[derive(Clone, Default)]
pub struct Model {
    /// `None` is a directory. The root is left out.
    pub entries: BTreeMap<FilePath, Option<File>>,
    hidden: BTreeMap<WriteId, (Create, File)>,
}

impl Model {
    /// Returns `None` if the operation must be refused. `write` is the id that a new write is to have.
    pub fn apply(&mut self, operation: &Operation, bytes: &[u8], write: WriteId) -> Option<()> {
        match operation {
            Operation::MakeDirectory(make) if make.parents && self.is_directory(&make.path) => {}
            Operation::MakeDirectory(make) => self.add(&make.path, None, make.parents, false)?,
            Operation::Delete(delete) => {
                self.entries.get(&delete.path).filter(|_| delete.recursive || self.tree(&delete.path).len() == 1)?;
                self.entries.retain(|path, _| !path.starts_with(&delete.path));
            }
            Operation::Rename(rename) => self.rename(&rename.from, &rename.to, rename.overwrite)?,
            Operation::SetAttributes(set) => self.file(&set.path)?.replication = set.attributes.replication?,
            Operation::Truncate(cut) => {
                let file = self.closed_file(&cut.path).filter(|file| file.bytes.len() as u64 >= cut.length)?;
                file.bytes.truncate(cut.length as usize);
            }
            Operation::Concat(concat) => {
                let source = concat.sources.first().filter(|source| **source != concat.target)?;
                let tail = self.closed_file(source)?.bytes.clone();
                self.closed_file(&concat.target)?.bytes.extend(tail);
                self.entries.remove(source);
            }
            Operation::Create(create) => {
                let file = File { bytes: Vec::new(), replication: create.replication, writer: Some(write) };
                if create.hidden {
                    self.clone().add(&create.path, Some(File::default()), create.parents, create.overwrite)?;
                    self.hidden.insert(write, (create.clone(), file));
                } else {
                    self.add(&create.path, Some(file), create.parents, create.overwrite)?;
                }
            }
            Operation::Append(append) => self.closed_file(&append.path)?.writer = Some(write),
            Operation::AddBlock(add) => _ = self.written_by(add.write)?,
            Operation::RecoverBlock(recover) => _ = self.written_by(recover.write)?,
            Operation::Commit(commit) => self.written_by(commit.write)?.bytes.extend(bytes),
            Operation::Close(close) => {
                let file = self.written_by(close.0.write)?;
                file.bytes.extend(bytes);
                file.writer = None;
                if let Some((create, file)) = self.hidden.remove(&close.0.write) {
                    self.add(&create.path, Some(file), create.parents, create.overwrite)?;
                }
            }
            Operation::Abandon(abandon) => self.end_write(abandon.write),
            _ => {}
        }
        Some(())
    }

    pub fn end_write(&mut self, write: WriteId) {
        self.hidden.remove(&write);
        self.written_by(write).into_iter().for_each(|file| file.writer = None);
    }

    pub fn files(&self) -> impl Iterator<Item = (&FilePath, &File)> {
        self.entries.iter().filter_map(|(path, entry)| Some((path, entry.as_ref()?)))
    }

    fn is_directory(&self, path: &FilePath) -> bool {
        path.is_root() || matches!(self.entries.get(path), Some(None))
    }

    fn file(&mut self, path: &FilePath) -> Option<&mut File> {
        self.entries.get_mut(path)?.as_mut()
    }

    fn closed_file(&mut self, path: &FilePath) -> Option<&mut File> {
        self.file(path).filter(|file| file.writer.is_none())
    }

    fn written_by(&mut self, write: WriteId) -> Option<&mut File> {
        let hidden = self.hidden.values_mut().map(|(_, file)| file);
        self.entries.values_mut().flatten().chain(hidden).find(|file| file.writer == Some(write))
    }

    fn tree(&self, top: &FilePath) -> Vec<FilePath> {
        self.entries.keys().filter(|path| path.starts_with(top)).cloned().collect()
    }

    fn add(&mut self, path: &FilePath, entry: Option<File>, parents: bool, overwrite: bool) -> Option<()> {
        let above: Vec<_> =
            std::iter::successors(path.parent(), FilePath::parent).filter(|path| !path.is_root()).collect();
        let passable = |path| self.is_directory(path) || (parents && !self.entries.contains_key(path));
        let free = self.entries.get(path).is_none_or(|existing| overwrite && existing.is_some());
        (free && above.iter().all(passable)).then_some(())?;
        self.entries.extend(above.into_iter().map(|path| (path, None)).chain([(path.clone(), entry)]));
        Some(())
    }

    fn rename(&mut self, from: &FilePath, to: &FilePath, overwrite: bool) -> Option<()> {
        let is_file = self.entries.get(from)?.is_some();
        let replaceable = |old: &Option<File>| overwrite && old.is_some() == is_file && self.tree(to).len() == 1;
        (!to.starts_with(from) && self.is_directory(&to.parent()?) && self.entries.get(to).is_none_or(replaceable))
            .then_some(())?;
        for path in self.tree(from) {
            let entry = self.entries.remove(&path)?;
            self.entries.insert(super::path(&format!("{to}{}", &path.as_str()[from.as_str().len()..])), entry);
        }
        Some(())
    }
}
