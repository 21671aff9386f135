//! Moves backups over a stream, in bounded memory.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use bytes::BytesMut;
use tokio::fs::File;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use wire::namenode::ReadBackup;
use wire::{Error, Namenodes, Receiver, Result, Sender};

use crate::store::SYNC_EVERY;

const PIECE: usize = 256 << 10;

pub async fn send_file(mut file: File, sender: &mut Sender) -> Result<()> {
    loop {
        let mut piece = BytesMut::with_capacity(PIECE);
        if file.read_buf(&mut piece).await? == 0 {
            return Ok(());
        }
        sender.send_bytes(piece.freeze()).await?;
    }
}

pub async fn receive_file(receiver: &mut Receiver, mut length: u64, mut file: File) -> Result<()> {
    while length > 0 {
        let piece = receiver.bytes(length.min(PIECE as u64) as usize).await?;
        file.write_all(&piece).await?;
        length -= piece.len() as u64;
        if length % SYNC_EVERY < PIECE as u64 {
            file.flush().await?;
            file.sync_data().await?;
        }
    }
    file.flush().await?;
    Ok(file.sync_all().await?)
}

/// Fetches a backup from the leader into `dir`, verified and durable, under `name` or else its own. Returns its
/// path, or `None` if the leader's is the one in `request.unless`.
pub async fn fetch_backup(
    namenodes: &Namenodes,
    request: &ReadBackup,
    dir: &Path,
    name: Option<&OsStr>,
) -> Result<Option<PathBuf>> {
    let (header, _sender, mut receiver) = namenodes.open(request).await?;
    if request.unless.as_ref() == Some(&header.name) {
        return Ok(None);
    }
    let path = dir.join(name.or(Path::new(&header.name).file_name()).unwrap_or_default());
    let cannot_write =
        |error: std::io::Error| Error::Io(format!("cannot write in {}: {}", dir.display(), error.kind()));
    let (file, partial) = tempfile::NamedTempFile::new_in(dir).map_err(cannot_write)?.into_parts();
    receive_file(&mut receiver, header.length, file.into()).await?;
    let dir = std::fs::File::open(dir)?;
    wire::blocking(move || {
        crate::verify_backup(&partial)?;
        partial.persist(&path).map_err(|failed| failed.error)?;
        dir.sync_all()?;
        Ok(Some(path))
    })
    .await
}
