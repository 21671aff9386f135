//! Moves backups over a stream, in bounded memory.

use std::path::Path;

use bytes::BytesMut;
use tokio::fs::File;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use wire::namenode::{BackupHeader, ReadBackup};
use wire::{Error, Namenodes, Receiver, Result, Sender};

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
    }
    file.flush().await?;
    Ok(file.sync_all().await?)
}

/// Fetches a backup from the leader into `dir`, under the name that `rename` gives it, verified and durable.
/// Returns that name, or `None` if the leader's is the one in `request.unless`.
pub async fn fetch_backup(
    namenodes: &Namenodes,
    request: &ReadBackup,
    dir: &Path,
    rename: impl FnOnce(String) -> String,
) -> Result<Option<String>> {
    let (BackupHeader { name, length }, _sender, mut receiver) = namenodes.open(request).await?;
    if request.unless.as_ref() == Some(&name) {
        return Ok(None);
    }
    if name.contains('/') {
        return Err(Error::Invalid(format!("{name:?} is not the name of a backup")));
    }
    let cannot_write = |error: std::io::Error| Error::Io(format!("cannot write in {}: {error}", dir.display()));
    let (file, path) = tempfile::NamedTempFile::new_in(dir).map_err(cannot_write)?.into_parts();
    receive_file(&mut receiver, length, file.into()).await?;
    let (name, dir) = (rename(name), dir.to_owned());
    let keep = move || {
        crate::verify_backup(&path)?;
        path.persist_noclobber(dir.join(&name)).map_err(|failed| Error::Io(format!("{name}: {}", failed.error)))?;
        std::fs::File::open(dir)?.sync_all()?;
        Ok(Some(name))
    };
    tokio::task::spawn_blocking(keep).await.map_err(std::io::Error::from)?
}
