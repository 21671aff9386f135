//! Copies a file out of the cluster, several parts at a time.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use futures_util::{StreamExt, TryStreamExt, stream};
use wire::data::BulkFile;
use wire::namenode::LocatedFile;
use wire::{Error, FilePath, Result, blocking};

use super::FileReader;
use super::cursor::Cursor;
use crate::Client;

const PARTS_AT_ONCE: usize = 4;
/// Smaller files are one part, and go through the page cache, which lets the disk batch many of them.
const SMALLEST_PART: u64 = 16 << 20;

impl Client {
    /// Writes the file into `target`, an empty regular file. `progress` is given the size of each piece.
    pub async fn download(&self, path: &FilePath, target: &File, progress: impl Fn(u64)) -> Result<()> {
        let LocatedFile { status, blocks } = Cursor::locate(self, path, None, 0).await?;
        let unwritable = |error: io::Error| Error::Io(format!("cannot write the local copy of {path}: {error}"));
        let target = Arc::new(BulkFile::new(target.try_clone().map_err(unwritable)?));
        let mut pages = Cursor::new(self.clone(), path.clone(), status.version(), blocks.into());
        let is_large = status.length > SMALLEST_PART;
        if is_large {
            // Direct writes that lengthen a file take turns. This is only a hint: a write will meet any real error.
            rustix::fs::fallocate(target.file(), rustix::fs::FallocateFlags::empty(), 0, status.length).ok();
        }
        let part_size = status.block_size.max(SMALLEST_PART);
        let copy_part = async |blocks, part| {
            let mut reader = FileReader::new(self, path, status.clone(), blocks);
            reader.set_range(part);
            while let Some(chunk) = reader.next_chunk().await? {
                let (target, length) = (target.clone(), chunk.len() as u64);
                let offset = reader.position() - length;
                let write = move || match is_large {
                    true => Ok(target.write_at(&chunk, offset)),
                    false => Ok(target.file().write_all_at(&chunk, offset)),
                };
                blocking(write).await?.map_err(unwritable)?;
                progress(length);
            }
            Ok::<_, Error>(())
        };
        let mut from = 0;
        while from < status.length {
            let (blocks, end) = pages.page_at(from).await?;
            let starts = stream::iter((from..end.min(status.length)).step_by(part_size as usize)).map(Ok);
            let copy = |start| copy_part(blocks.clone(), start..end.min(start + part_size));
            starts.try_for_each_concurrent(PARTS_AT_ONCE, copy).await?;
            from = end;
        }
        Ok(())
    }
}
