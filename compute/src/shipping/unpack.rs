//! Unpacks the archives that jobs ship.
//!
//! Nothing is written outside the target, and no link in it leads outside: an entry that would is an error. Links are
//! made last, so no entry is ever written through one.

use std::fs::{self, File};
use std::io::{self, BufReader, Read};
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

const MAX_ENTRIES: u64 = 1_000_000;
const MAX_BYTES: u64 = 32 << 30;
const MAX_LINK_BYTES: u64 = 4096;

#[derive(Clone, Copy, Debug, Deserialize, Eq, Hash, PartialEq, Serialize)]
pub enum Archive {
    Zip,
    Tar,
    TarGz,
}

impl Archive {
    /// The kind of archive that a file's name announces, if any.
    pub fn of(name: &str) -> Option<Self> {
        let suffixes = [
            (".zip", Self::Zip),
            (".jar", Self::Zip),
            (".tar", Self::Tar),
            (".tgz", Self::TarGz),
            (".tar.gz", Self::TarGz),
        ];
        let name = name.to_ascii_lowercase();
        suffixes.into_iter().find_map(|(suffix, kind)| name.ends_with(suffix).then_some(kind))
    }

    /// Unpacks `archive` into the new directory `target`.
    pub fn unpack(self, archive: File, target: &Path) -> Result<()> {
        fs::create_dir(target).with_context(|| format!("cannot create {}", target.display()))?;
        let mut tree = Tree { root: target, links: Vec::new(), entries: 0, bytes: 0 };
        let archive = BufReader::new(archive);
        match self {
            Self::Zip => tree.read_zip(archive)?,
            Self::Tar => tree.read_tar(archive)?,
            Self::TarGz => {
                let mut decoder = flate2::bufread::MultiGzDecoder::new(archive);
                tree.read_tar(&mut decoder)?;
                // The checksum comes after the end of the tar.
                io::copy(&mut decoder.take(MAX_BYTES), &mut io::sink())?;
            }
        }
        for (path, target) in &tree.links {
            symlink(target, path).with_context(|| format!("cannot make the link to {target:?}"))?;
        }
        Ok(())
    }
}

struct Tree<'a> {
    root: &'a Path,
    links: Vec<(PathBuf, PathBuf)>,
    entries: u64,
    bytes: u64,
}

impl Tree<'_> {
    fn read_tar(&mut self, archive: impl Read) -> Result<()> {
        for entry in tar::Archive::new(archive).entries()? {
            let mut entry = entry?;
            let (name, target) = (entry.path()?.into_owned(), entry.link_name()?.unwrap_or_default().into_owned());
            match entry.header().entry_type() {
                kind if kind.is_pax_global_extensions() => {}
                kind if kind.is_dir() => self.add_directory(&name)?,
                kind if kind.is_symlink() => self.add_link(&name, target)?,
                kind if kind.is_hard_link() => fs::hard_link(self.place(&target)?, self.place(&name)?)?,
                kind if kind.is_file() || kind.is_gnu_sparse() => {
                    let (mode, size) = (entry.header().mode()?, entry.size());
                    let written = self.add_file(&name, mode, &mut entry)?;
                    ensure!(written == size, "the archive ends inside {name:?}; pack it again");
                }
                _ => bail!("the entry {name:?} is a device or a pipe; pack only files, directories and links"),
            }
        }
        Ok(())
    }

    fn read_zip(&mut self, archive: BufReader<File>) -> Result<()> {
        let mut archive = zip::ZipArchive::new(archive)?;
        for index in 0..archive.len() {
            let mut entry = archive.by_index(index)?;
            // Some Windows tools part names with backslashes.
            let name = String::from_utf8_lossy(entry.name_raw()).replace('\\', "/");
            if name.ends_with('/') {
                self.add_directory(name.as_ref())?;
            } else if entry.is_symlink() {
                self.add_link(name.as_ref(), io::read_to_string(entry.take(MAX_LINK_BYTES))?.into())?;
            } else {
                // Many tools record no modes, so every file may be run.
                self.add_file(name.as_ref(), 0o755, &mut entry)?;
            }
        }
        Ok(())
    }

    /// Where an entry goes. Its parents are made, as real directories.
    fn place(&mut self, name: &Path) -> Result<PathBuf> {
        self.entries += 1;
        ensure!(self.entries <= MAX_ENTRIES, "the archive has over {MAX_ENTRIES} entries; ship a smaller one");
        ensure!(
            descends(name.components()),
            "the entry {name:?} leads outside the archive; pack it with relative names"
        );
        let path: PathBuf = self.root.components().chain(name.components()).collect();
        fs::create_dir_all(path.parent().filter(|_| path != self.root).unwrap_or(self.root))?;
        Ok(path)
    }

    fn add_directory(&mut self, name: &Path) -> Result<()> {
        Ok(fs::create_dir_all(self.place(name)?)?)
    }

    fn add_file(&mut self, name: &Path, mode: u32, content: &mut impl Read) -> Result<u64> {
        let mut options = File::options();
        options.write(true).create(true).truncate(true).mode(mode & 0o777 | 0o600);
        let mut file = options.open(self.place(name)?).with_context(|| format!("cannot create {name:?}"))?;
        let written = io::copy(&mut content.take(MAX_BYTES - self.bytes + 1), &mut file)?;
        self.bytes += written;
        ensure!(self.bytes <= MAX_BYTES, "the archive holds over {} GiB; ship a smaller one", MAX_BYTES >> 30);
        Ok(written)
    }

    /// A target may climb only at its start, through real directories. After a link, `..` could lead anywhere.
    fn add_link(&mut self, name: &Path, target: PathBuf) -> Result<()> {
        let path = self.place(name)?;
        let depth = name.components().filter(|part| matches!(part, Component::Normal(_))).count();
        let climbs = target.components().take_while(|part| *part == Component::ParentDir).count();
        let inside = climbs < depth && descends(target.components().skip(climbs));
        ensure!(inside, "the link {name:?} leads outside the archive, to {target:?}; pack the file itself (tar -h)");
        self.links.push((path, target));
        Ok(())
    }
}

fn descends<'a>(mut parts: impl Iterator<Item = Component<'a>>) -> bool {
    parts.all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
}

#[cfg(test)]
mod tests {
    use std::io::{Seek, Write};

    use tar::EntryType::{self, Link, Regular, Symlink};

    use super::*;

    /// Writes names straight into the headers, since the library refuses to pack bad ones.
    fn tar_of(entries: &[(EntryType, &str, &str)]) -> File {
        let mut builder = tar::Builder::new(tempfile::tempfile().unwrap());
        for &(kind, name, text) in entries {
            let (content, target) = if kind == Regular { (text, "") } else { ("", text) };
            let mut header = tar::Header::new_gnu();
            header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
            header.as_old_mut().linkname[..target.len()].copy_from_slice(target.as_bytes());
            header.set_entry_type(kind);
            header.set_mode(0o644);
            header.set_size(content.len() as u64);
            header.set_cksum();
            builder.append(&header, content.as_bytes()).unwrap();
        }
        rewound(builder.into_inner().unwrap())
    }

    fn zip_of(name: &str) -> File {
        let mut writer = zip::ZipWriter::new(tempfile::tempfile().unwrap());
        writer.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        writer.write_all(b"new").unwrap();
        rewound(writer.finish().unwrap())
    }

    fn rewound(mut file: File) -> File {
        file.rewind().unwrap();
        file
    }

    #[test]
    fn files_and_links_that_stay_inside_are_unpacked() {
        let dir = tempfile::tempdir().unwrap();
        let tar = tar_of(&[(Regular, "./lib/a", "text"), (Symlink, "bin/a", "../lib/a"), (Link, "b", "lib/a")]);
        Archive::Tar.unpack(tar, &dir.path().join("tar")).unwrap();
        Archive::Zip.unpack(zip_of("x\\y"), &dir.path().join("zip")).unwrap();
        let read = |name| fs::read_to_string(dir.path().join(name)).unwrap();
        assert_eq!(["tar/bin/a", "tar/b", "zip/x/y"].map(read), ["text", "text", "new"]);
    }

    #[test]
    fn an_entry_that_leads_outside_is_refused_and_touches_nothing() {
        let dir = tempfile::tempdir().unwrap();
        let marker = dir.path().join("marker");
        fs::write(&marker, "old").unwrap();
        let absolute = marker.to_str().unwrap();
        let tars: [&[_]; 8] = [
            &[(Regular, "../marker", "new")],
            &[(Regular, absolute, "new")],
            &[(Symlink, "up", ".."), (Regular, "up/marker", "new")],
            &[(Symlink, "link", absolute)],
            &[(Symlink, "a/here", ".."), (Symlink, "up", "a/here/..")],
            &[(Symlink, "a/top", ".."), (Symlink, "a/top/up", "../..")],
            &[(Link, "link", "../marker"), (Regular, "link", "new")],
            &[(EntryType::Fifo, "pipe", "")],
        ];
        let zips = ["../marker", "..\\marker", absolute].map(|name| (Archive::Zip, zip_of(name)));
        for (case, (kind, file)) in tars.map(|tar| (Archive::Tar, tar_of(tar))).into_iter().chain(zips).enumerate() {
            assert!(kind.unpack(file, &dir.path().join(case.to_string())).is_err(), "case {case}");
        }
        assert_eq!(fs::read_to_string(marker).unwrap(), "old");
    }

    #[test]
    fn a_tar_cut_short_is_refused() {
        let tar = tar_of(&[(Regular, "a", "some text")]);
        tar.set_len(515).unwrap();
        assert!(Archive::Tar.unpack(tar, &tempfile::tempdir().unwrap().path().join("a")).is_err());
    }
}
