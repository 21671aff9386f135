//! Every way in which a call can fail. Each message is one line with the cause and the next step.

use std::io;

use serde::{Deserialize, Serialize};

use crate::{Address, BlockId, ClusterId, FilePath, NodeId};

pub type Result<T, E = Error> = std::result::Result<T, E>;

// The namenode stores outcomes by each variant's position, so a new one goes last.
#[derive(Clone, Debug, Eq, PartialEq, thiserror::Error, Deserialize, Serialize)]
pub enum Error {
    #[error("{0}: No such file or directory; check the path with `sengi fs ls`")]
    NotFound(FilePath),
    #[error("{0}: File exists; remove it or choose another name")]
    AlreadyExists(FilePath),
    #[error("{0}: Not a directory; choose a path that does not lead through a file")]
    NotADirectory(FilePath),
    #[error("{0}: Is a directory; name a file")]
    IsADirectory(FilePath),
    #[error("{0}: Directory is not empty; remove it with `sengi fs rm -r`")]
    NotEmpty(FilePath),
    #[error("Permission denied: {user} may not {action}; ask its owner or an admin")]
    PermissionDenied { user: String, action: String },
    /// The certificate or token is missing, expired or revoked.
    #[error("{0}")]
    Unauthenticated(String),
    #[error("{0} is being written by another client; retry once it closes the file or its lease expires")]
    Leased(FilePath),
    #[error("the file was deleted, replaced or taken over while it was being written; write it again")]
    LeaseLost,
    #[error("too few datanodes have free space: the write needs {wanted}, found {live}; start more or free some space")]
    TooFewNodes { wanted: u8, live: u8 },
    /// The request can never succeed as it stands.
    #[error("{0}")]
    Invalid(String),

    #[error("this namenode does not lead the cluster; check that most namenodes are up with `sengi cluster status`")]
    NotLeader(Option<Address>),
    /// The namenode cannot answer yet, as when datanodes are still reporting. Callers wait and retry.
    #[error("{0}; try again shortly")]
    NotReady(String),
    #[error("another namenode has taken the lead since this change was decided; nothing was changed")]
    Fenced,
    #[error("the namenode does not know this datanode's session; register again")]
    Unregistered,
    #[error(
        "this datanode holds blocks of cluster {datanode}, but the namenode serves cluster {namenode}; \
         start the namenode on its own directory or restore its backup, and do not wipe the datanode"
    )]
    WrongCluster { datanode: ClusterId, namenode: ClusterId },

    #[error("the capability for {0} is wrong or has expired; open the file again")]
    BadCapability(BlockId),
    #[error("this datanode has no current replica of {0}")]
    NoReplica(BlockId),
    #[error("a replica of {0} does not match its checksums")]
    Corrupt(BlockId),
    #[error(
        "{path}: no datanode has a readable copy of {block} ({cause}); run `sengi fsck` and restart dead datanodes"
    )]
    Unreadable { path: FilePath, block: BlockId, cause: String },
    #[error("datanode {0} has no space left; free some or add a disk")]
    DiskFull(NodeId),

    /// The connection could not be made, or the call's stream was lost. The call may or may not have taken effect.
    #[error("cannot reach {peer}: {cause}; check it with `sengi cluster status`")]
    Unreachable { peer: String, cause: String },
    #[error("{0} did not answer in time; check it with `sengi cluster status`, and that its UDP port is not blocked")]
    TimedOut(String),
    #[error("cannot reach the namenode at {peer}: {cause}; start it, with `sengi cluster up` if it is on this host")]
    NoNamenode { peer: String, cause: String },
    #[error("{0}; check that every host runs the same release of sengi")]
    Protocol(String),
    /// A local disk or file failed. The text names it.
    #[error("{0}")]
    Io(String),

    #[error("{0} was truncated while it was being read; read it again")]
    Truncated(FilePath),
}

impl From<io::Error> for Error {
    /// Recovers an `Error` that passed through an I/O trait.
    fn from(error: io::Error) -> Self {
        error.downcast().unwrap_or_else(|error| Self::Io(error.to_string()))
    }
}

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        let kind = match error {
            Error::NotFound(_) => io::ErrorKind::NotFound,
            Error::AlreadyExists(_) => io::ErrorKind::AlreadyExists,
            Error::PermissionDenied { .. } => io::ErrorKind::PermissionDenied,
            _ => io::ErrorKind::Other,
        };
        Self::new(kind, error)
    }
}
