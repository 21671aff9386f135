//! Serves map output to the holders of its job's pass. Reducers check the bytes against their hashes.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use wire::data::{ALIGNMENT, Buffer, BulkFile, PACKET_SIZE};
use wire::{Caller, Error, Receiver, Result, Router, Sender};

use super::Runner;
use super::job::HostedJob;
use crate::cluster::AttemptId;
use crate::cluster::protocol::shuffle::{ListSegments, MAX_LISTED, MAX_READ, Pass, ReadOutput, come_inline};
use crate::runtime::output_path;

pub fn router(runner: &Arc<Runner>) -> Router {
    Router::new().on_stream_with(runner.clone(), list_segments).on_stream_with(runner.clone(), read_output)
}

fn admit(runner: &Runner, caller: &Caller, pass: &Pass) -> Result<Arc<HostedJob>> {
    let job = runner.jobs.lock().get(&pass.job).filter(|job| job.ticket.pass.matches(pass)).cloned();
    let action = || format!("read map output of {} here", pass.job);
    job.ok_or_else(|| Error::PermissionDenied { user: caller.identity.name.clone(), action: action() })
}

async fn list_segments(
    runner: Arc<Runner>,
    caller: Caller,
    call: ListSegments,
    mut sender: Sender,
    _: Receiver,
) -> Result<()> {
    let job = admit(&runner, &caller, &call.pass)?;
    if call.maps.len() > MAX_LISTED || call.inline.saturating_mul(call.maps.len() as u64) > MAX_READ {
        return Err(Error::Invalid("too much map output was asked for at once".to_owned()));
    }
    let list = move |map: AttemptId| {
        let segments = job.segments(map, call.partition)?;
        let mut bytes = Vec::new();
        for segment in segments.iter().filter(|_| come_inline(&segments, call.inline)) {
            let range = segment.offset..segment.offset.checked_add(segment.len)?;
            bytes.extend(read(&output_path(&job.scratch(), map), range).ok()?);
        }
        Some((segments, bytes))
    };
    let listed = wire::blocking(move || Ok(call.maps.into_iter().map(list).collect::<Vec<_>>()));
    for output in listed.await? {
        let (segments, bytes) = output.unzip();
        sender.send(&segments).await?;
        send_all(&mut sender, bytes.unwrap_or_default()).await?;
    }
    Ok(())
}

async fn read_output(
    runner: Arc<Runner>,
    caller: Caller,
    call: ReadOutput,
    mut sender: Sender,
    _: Receiver,
) -> Result<()> {
    let path = output_path(&admit(&runner, &caller, &call.pass)?.scratch(), call.map);
    if call.range.end.saturating_sub(call.range.start) > MAX_READ {
        return Err(Error::Invalid("too much map output was asked for at once".to_owned()));
    }
    let bytes = wire::blocking(move || Ok(read(&path, call.range)?)).await?;
    send_all(&mut sender, bytes).await
}

async fn send_all(sender: &mut Sender, pieces: Vec<Bytes>) -> Result<()> {
    for piece in pieces {
        sender.send_bytes(piece).await?;
    }
    Ok(())
}

/// Reads whole aligned blocks around the range, so that large reads bypass the page cache.
fn read(path: &Path, mut range: Range<u64>) -> io::Result<Vec<Bytes>> {
    // A task wrote this path, and might have left a link to a file that only the datanode may read, or a pipe.
    let file = File::options().read(true).custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK).open(path)?;
    let length = Some(file.metadata()?).filter(|metadata| metadata.is_file()).map_or(0, |metadata| metadata.len());
    if range.end > length {
        return Err(io::Error::new(io::ErrorKind::UnexpectedEof, "the map's output file is cut short"));
    }
    let (file, mut pieces) = (BulkFile::new(file), Vec::new());
    while !range.is_empty() {
        let start = range.start - range.start % ALIGNMENT as u64;
        let end = range.end.next_multiple_of(ALIGNMENT as u64).min(length).min(start + PACKET_SIZE as u64);
        let mut buffer = Buffer::new((end - start) as usize);
        file.read_at(&mut buffer, start)?;
        pieces.push(buffer.freeze((range.end.min(end) - start) as usize).slice((range.start - start) as usize..));
        range.start = end;
    }
    Ok(pieces)
}
