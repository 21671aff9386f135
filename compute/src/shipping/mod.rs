//! Turns the files, directories and archives that a job ships into single files, and those back into what tasks see.

mod unpack;

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Seek};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};

pub use self::unpack::Archive;
use crate::runtime::{FileInfo, Shipped, Split, Storage};

/// One shipped thing as a single file.
pub struct Parcel {
    pub file: File,
    /// How to unpack it, unless it is to be copied as it is.
    pub archive: Option<Archive>,
}

/// Puts everything that a job ships in `directory`, under the names that its tasks use.
pub fn lay_out(shipped: &[Shipped], storage: &dyn Storage, directory: &Path) -> Result<()> {
    for item in distinct(shipped)? {
        let parcel = Parcel::pack(item, storage)?;
        parcel.unpack(&directory.join(&item.link)).with_context(|| format!("cannot unpack {}", item.source))?;
    }
    Ok(())
}

/// Drops exact repeats, and refuses names that clash or that would lead out of a task's directory.
pub fn distinct(shipped: &[Shipped]) -> Result<Vec<&Shipped>> {
    let (mut seen, mut names) = (BTreeSet::new(), BTreeSet::new());
    let items: Vec<_> = shipped.iter().filter(|item| seen.insert((&item.source, &item.link))).collect();
    for Shipped { link, .. } in &items {
        check_name(link)?;
        ensure!(names.insert(link), "two shipped files are both named {link}; rename one with PATH#NAME");
    }
    Ok(items)
}

pub fn check_name(name: &str) -> Result<()> {
    let plain = !matches!(name, "" | "." | "..") && !name.contains(['/', '\0']) && name.len() <= 255;
    ensure!(plain, "{name:?} cannot name a shipped file; put a plain file name after the #");
    Ok(())
}

impl Parcel {
    pub fn pack(item: &Shipped, storage: &dyn Storage) -> Result<Self> {
        let packed =
            if item.in_cluster { pack_stored(&item.source, storage) } else { pack_local(item.source.as_ref()) };
        let mut parcel = packed.with_context(|| format!("cannot ship {}", item.source))?;
        parcel.archive = parcel.archive.or(Archive::of(&item.source).filter(|_| item.unpack));
        parcel.file.rewind()?;
        Ok(parcel)
    }

    /// Creates `target`. A plain file may be run, whatever its mode was.
    pub fn unpack(mut self, target: &Path) -> Result<()> {
        match self.archive {
            Some(archive) => archive.unpack(self.file, target),
            None => {
                let mut copy = File::options().write(true).create_new(true).mode(0o755).open(target)?;
                Ok(io::copy(&mut self.file, &mut copy).map(drop)?)
            }
        }
    }
}

fn pack_local(source: &Path) -> Result<Parcel> {
    let metadata = fs::metadata(source)?;
    if metadata.is_dir() {
        return pack_tree(|tar| Ok(tar.append_dir_all(".", source)?));
    }
    ensure!(metadata.is_file(), "it is neither a file nor a directory");
    Ok(Parcel { file: File::open(source)?, archive: None })
}

fn pack_stored(source: &str, storage: &dyn Storage) -> Result<Parcel> {
    let root = storage.stat(&storage.resolve(source)?)?.context("No such file or directory")?;
    if root.is_dir {
        return pack_tree(|tar| append_stored(tar, &root, storage));
    }
    let mut file = tempfile::tempfile()?;
    io::copy(&mut storage.open(&root.path, 0..root.len)?, &mut file)?;
    Ok(Parcel { file, archive: None })
}

type Tar = tar::Builder<BufWriter<File>>;

fn pack_tree(fill: impl FnOnce(&mut Tar) -> Result<()>) -> Result<Parcel> {
    let mut tar = tar::Builder::new(BufWriter::new(tempfile::tempfile()?));
    fill(&mut tar)?;
    Ok(Parcel { file: tar.into_inner()?.into_inner()?, archive: Some(Archive::Tar) })
}

fn append_stored(tar: &mut Tar, root: &FileInfo, storage: &dyn Storage) -> Result<()> {
    let mut waiting = storage.list(&root.path)?;
    while let Some(entry) = waiting.pop() {
        let name = Path::new(&entry.path).strip_prefix(&root.path)?;
        let mut header = tar::Header::new_gnu();
        header.set_mode(0o755);
        if entry.is_dir {
            waiting.extend(storage.list(&entry.path)?);
            header.set_entry_type(tar::EntryType::Directory);
            header.set_size(0);
            tar.append_data(&mut header, name, io::empty())?;
        } else {
            header.set_size(entry.len);
            tar.append_data(&mut header, name, open_as_listed(&entry, storage)?)?;
        }
    }
    Ok(())
}

/// A tar header states the length first, so another file's bytes would be cut or padded to fit.
fn open_as_listed(file: &FileInfo, storage: &dyn Storage) -> Result<impl Read> {
    let whole = Split { path: file.path.clone(), file: Some(file.version), len: file.len, ..Split::default() };
    Ok(storage.open_split(&whole)?.take(file.len))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::local::LocalStorage;

    #[test]
    fn a_file_is_packed_as_it_was_listed_or_not_at_all() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("words");
        fs::write(&path, "one").unwrap();
        let listed = LocalStorage.stat(path.to_str().unwrap()).unwrap().unwrap();
        fs::write(&path, "one two").unwrap();
        assert_eq!(io::read_to_string(open_as_listed(&listed, &LocalStorage).unwrap()).unwrap(), "one");
        fs::rename(&path, dir.path().join("old")).unwrap();
        fs::write(&path, "another").unwrap();
        assert!(open_as_listed(&listed, &LocalStorage).is_err());
    }
}
