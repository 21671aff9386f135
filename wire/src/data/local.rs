//! Opening a replica through the Unix socket of the datanode that holds it.
//!
//! A connection carries one request and one reply, each a length and a postcard body. The datanode hands over
//! a read-only descriptor, or the bytes of a block that shares its file. Both ends block.

use std::fs::File;
use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Duration;

use bytes::Bytes;
use rustix::fs::{Mode, OFlags};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags,
};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{BulkFile, ChunkHash};
use crate::namenode::Block;
use crate::{Capability, Error, Result};

const PATIENCE: Duration = Duration::from_secs(2);
/// Room for the hashes of the largest block.
const MAX_MESSAGE: usize = 2 << 20;

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct OpenLocal {
    /// The replica must have at least this generation and length.
    pub block: Block,
    pub capability: Capability,
}

#[derive(Debug, Deserialize, Serialize)]
pub struct LocalReplica {
    pub length: u64,
    pub hashes: Vec<ChunkHash>,
    /// Empty if a descriptor comes with the reply.
    pub bytes: Bytes,
}

pub enum LocalContents {
    File(BulkFile),
    Bytes(Bytes),
}

impl OpenLocal {
    pub fn call(&self, socket: &Path) -> Result<(LocalReplica, LocalContents)> {
        let stream = with_short_path(socket, |path| UnixStream::connect(path))?;
        send(&stream, self, None)?;
        let (reply, descriptor) = receive::<Result<LocalReplica>>(&stream)?;
        let replica = reply?;
        let contents = match descriptor {
            Some(descriptor) => LocalContents::File(BulkFile::new(File::from(descriptor))),
            None if replica.bytes.len() as u64 == replica.length => LocalContents::Bytes(replica.bytes.clone()),
            None => return Err(Error::Io(format!("no descriptor for {} came from the datanode", self.block.id))),
        };
        Ok((replica, contents))
    }

    pub fn receive(stream: &UnixStream) -> Result<Self> {
        Ok(receive(stream)?.0)
    }

    pub fn reply(stream: &UnixStream, reply: &Result<LocalReplica>, descriptor: Option<BorrowedFd>) -> Result<()> {
        Ok(send(stream, reply, descriptor)?)
    }
}

/// Binds or connects by way of the socket's directory, since a socket's address holds only 107 bytes.
pub fn with_short_path<T>(socket: &Path, act: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
    let (dir, name) = socket.parent().zip(socket.file_name()).ok_or(io::ErrorKind::InvalidInput)?;
    let dir = rustix::fs::open(dir, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?;
    act(&Path::new("/proc/self/fd").join(dir.as_raw_fd().to_string()).join(name))
}

fn send(mut stream: &UnixStream, message: &impl Serialize, descriptor: Option<BorrowedFd>) -> io::Result<()> {
    stream.set_write_timeout(Some(PATIENCE))?;
    let mut frame = postcard::to_extend(message, vec![0; 4]).map_err(io::Error::other)?;
    let length = frame.len() as u32 - 4;
    frame[..4].copy_from_slice(&length.to_le_bytes());

    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    if descriptor.is_some() {
        control.push(SendAncillaryMessage::ScmRights(descriptor.as_slice()));
    }
    let sent = rustix::net::sendmsg(stream, &[IoSlice::new(&frame)], &mut control, SendFlags::NOSIGNAL)?;
    stream.write_all(&frame[sent..])
}

fn receive<T: DeserializeOwned>(mut stream: &UnixStream) -> io::Result<(T, Option<OwnedFd>)> {
    stream.set_read_timeout(Some(PATIENCE))?;
    let mut length = [0; 4];
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    let first = &mut [IoSliceMut::new(&mut length)];
    let received = rustix::net::recvmsg(stream, first, &mut control, RecvFlags::CMSG_CLOEXEC)?.bytes;
    let descriptor = control.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut descriptors) => descriptors.next(),
        _ => None,
    });
    stream.read_exact(&mut length[received..])?;

    let length = u32::from_le_bytes(length) as usize;
    if length > MAX_MESSAGE {
        return Err(io::Error::other(format!("a message of {length} bytes is over the limit of {MAX_MESSAGE}")));
    }
    let mut body = vec![0; length];
    stream.read_exact(&mut body)?;
    Ok((postcard::from_bytes(&body).map_err(io::Error::other)?, descriptor))
}
