//! Hands replicas to processes on this host, against a capability.
//!
//! A descriptor is read-only and shows one block. A block in a pack goes as bytes, since its neighbours are not
//! the caller's to see.

use std::io;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use tokio::net::UnixListener;
use tokio::sync::Semaphore;
use wire::data::{LocalReplica, OpenLocal, with_short_path};
use wire::{Error, Result};

use crate::node::Node;
use crate::store::Contents;

const CALLS_AT_ONCE: usize = 64;

/// The socket of the datanode that was opened in `dir`.
pub fn socket_in(dir: &Path) -> PathBuf {
    dir.join("local.sock")
}

pub(crate) async fn serve(node: &Arc<Node>) -> Result<()> {
    let unbound = |error| Error::Io(format!("cannot listen on {}: {error}", node.socket.display()));
    let (listener, slots) = (bind(&node.socket).map_err(unbound)?, Arc::new(Semaphore::new(CALLS_AT_ONCE)));
    loop {
        let slot = slots.clone().acquire_owned().await;
        let stream = match listener.accept().await.and_then(|(stream, _)| stream.into_std()) {
            Ok(stream) => stream,
            Err(error) => {
                tracing::warn!(%error, "could not accept a local reader");
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            }
        };
        let node = node.clone();
        tokio::task::spawn_blocking(move || {
            if let Err(error) = answer(&node, &stream) {
                tracing::debug!(%error, "a local read failed");
            }
            drop(slot);
        });
    }
}

fn bind(socket: &Path) -> io::Result<UnixListener> {
    socket.parent().map_or(Ok(()), std::fs::create_dir_all)?;
    // An earlier run leaves its socket behind. If that cannot be removed, binding says so.
    std::fs::remove_file(socket).ok();
    with_short_path(socket, |path| UnixListener::bind(path))
}

fn answer(node: &Node, stream: &UnixStream) -> Result<()> {
    stream.set_nonblocking(false)?;
    let OpenLocal { block, capability } = OpenLocal::receive(stream)?;
    let replica = match node.check(&capability, block.id).and_then(|_| node.store.read(block)) {
        Ok(replica) => replica,
        Err(error) => return OpenLocal::reply(stream, &Err(error), None),
    };
    let (bytes, descriptor) = match &replica.contents {
        Contents::Packed(bytes) => (bytes.clone(), None),
        Contents::File(file) => (Bytes::new(), file.descriptor()),
    };
    node.counters.local_opens.add(1);
    OpenLocal::reply(stream, &Ok(LocalReplica { length: replica.length(), hashes: replica.hashes, bytes }), descriptor)
}
