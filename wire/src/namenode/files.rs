//! Reading and changing the tree of files and directories.

use serde::{Deserialize, Serialize};

use super::{PutRecord, User, mutation};
use crate::{Address, BlockId, Capability, FilePath, Generation, NodeId, Timestamp, call};

pub const DEFAULT_BLOCK_SIZE: u64 = 128 << 20;
pub const MIN_BLOCK_SIZE: u64 = 512;
pub const MAX_BLOCK_SIZE: u64 = 2 << 30;
pub const DEFAULT_REPLICATION: u8 = 3;
pub const MAX_REPLICATION: u8 = 32;
pub const DEFAULT_FILE_MODE: u16 = 0o644;
pub const DEFAULT_DIRECTORY_MODE: u16 = 0o755;

#[derive(Clone, Debug, Eq, PartialEq, Deserialize, Serialize)]
pub struct FileStatus {
    /// The last component of the path.
    pub name: String,
    /// Stays through renames and is never reused.
    pub id: u64,
    pub is_directory: bool,
    /// Committed bytes. This, `replication` and `block_size` are zero for a directory.
    pub length: u64,
    pub replication: u8,
    pub block_size: u64,
    /// The entries of a directory.
    pub children: u64,
    pub modified: Timestamp,
    /// Set at creation and by [`SetAttributes`]. Reading does not change it.
    pub accessed: Timestamp,
    pub owner: String,
    pub group: String,
    /// Permission bits and the sticky bit.
    pub mode: u16,
    /// The block that holds the last byte.
    pub last_block: Option<BlockId>,
}

impl FileStatus {
    pub fn version(&self) -> FileVersion {
        FileVersion { id: self.id, length: self.length, last_block: self.last_block }
    }
}

/// The bytes that a file had at one moment.
///
/// A block that a truncate cuts never grows again, so the file has them for as long as this block holds the last.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq, Deserialize, Serialize)]
pub struct FileVersion {
    pub id: u64,
    pub length: u64,
    pub last_block: Option<BlockId>,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct GetStatus {
    pub path: FilePath,
}
call!("file.status": GetStatus => FileStatus);

/// One page of a directory, in byte order of names. A file is refused as `NotADirectory`.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct List {
    pub path: FilePath,
    /// The last name of the page before, or empty.
    pub after: String,
}
call!("file.list": List => Listing);

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Listing {
    pub entries: Vec<FileStatus>,
    pub remaining: u64,
}

impl Listing {
    /// The name after which the next page starts, if there is one.
    pub fn next_after(&self) -> Option<String> {
        self.entries.last().filter(|_| self.remaining > 0).map(|last| last.name.clone())
    }
}

/// Totals for a file or tree, counted a slice at a time and so not at one instant.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Summarize {
    pub path: FilePath,
}
call!("file.summarize": Summarize => Summary);

#[derive(Clone, Copy, Debug, Default, Eq, PartialEq, Deserialize, Serialize)]
pub struct Summary {
    pub directories: u64,
    pub files: u64,
    pub length: u64,
    pub replicated_length: u64,
}

/// The `rwx` bits of a mode.
pub mod access {
    pub const READ: u16 = 4;
    pub const WRITE: u16 = 2;
    pub const SEARCH: u16 = 1;
}

/// Fails as `PermissionDenied` unless the caller has these [`access`] bits on the path.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct CheckAccess {
    pub path: FilePath,
    pub bits: u16,
}
call!("file.check_access": CheckAccess => ());

/// The blocks of a file from the one that holds `offset`. A reply holds at most 1,000; ask again for more.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Locate {
    pub path: FilePath,
    /// From an earlier reply. It keeps a reader on its file when that is renamed or appended to, and fails as
    /// `NotFound` when it is deleted or replaced, and as `Truncated` when it has lost any of those bytes.
    pub file: Option<FileVersion>,
    pub offset: u64,
    pub length: u64,
    /// The datanode that the caller runs on.
    pub near: Option<NodeId>,
}
call!("file.locate": Locate => LocatedFile);

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct LocatedFile {
    pub status: FileStatus,
    pub blocks: Vec<LocatedBlock>,
}

/// Committed bytes never change, so any replica with at least this generation and length holds them.
#[derive(Clone, Copy, Debug, Eq, PartialEq, Deserialize, Serialize)]
pub struct Block {
    pub id: BlockId,
    pub generation: Generation,
    pub length: u64,
}

impl Block {
    /// Whether a replica in this state holds the bytes of `committed`.
    pub fn covers(&self, committed: &Self) -> bool {
        self.generation >= committed.generation && self.length >= committed.length
    }
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct LocatedBlock {
    pub block: Block,
    /// Where the block starts in its file.
    pub offset: u64,
    /// Nodes with a good replica: nearest first, and those that have gone silent last.
    pub nodes: Vec<NodeLocation>,
    /// Nodes whose replica is damaged somewhere. Its other chunks may still verify.
    pub damaged: Vec<NodeLocation>,
    pub capability: Capability,
}

#[derive(Clone, Debug, Eq, PartialEq, Deserialize, Serialize)]
pub struct NodeLocation {
    pub id: NodeId,
    pub address: Address,
    pub rack: String,
    /// The base URL of the node's HTTP server.
    pub web: Option<String>,
}

/// A user may always make their own `/user/NAME`, whoever owns `/` and `/user`.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct MakeDirectory {
    pub path: FilePath,
    /// Also makes missing parents, and accepts a directory that exists.
    pub parents: bool,
    pub mode: u16,
}
mutation!("file.make_directory": MakeDirectory => ());

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Delete {
    pub path: FilePath,
    pub recursive: bool,
}
mutation!("file.delete": Delete => ());

/// Gives `from` exactly the name `to`, whose parent must exist.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Rename {
    pub from: FilePath,
    pub to: FilePath,
    /// Lets a file replace a file, or a directory an empty directory.
    pub overwrite: bool,
    /// Stored if and only if the rename happens.
    pub record: Option<PutRecord>,
    /// Lets an admin rename with only this user's permissions.
    pub on_behalf_of: Option<User>,
}
mutation!("file.rename": Rename => ());

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct SetAttributes {
    pub path: FilePath,
    pub attributes: Attributes,
}
mutation!("file.set_attributes": SetAttributes => ());

/// What is `None` stays as it is.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Attributes {
    pub mode: Option<u16>,
    pub owner: Option<String>,
    pub group: Option<String>,
    pub replication: Option<u8>,
    pub modified: Option<Timestamp>,
    pub accessed: Option<Timestamp>,
}

/// Shortens a file at once.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Truncate {
    pub path: FilePath,
    pub length: u64,
}
mutation!("file.truncate": Truncate => ());

/// Moves the blocks of `sources` to the end of `target`, and deletes the sources.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Concat {
    pub target: FilePath,
    pub sources: Vec<FilePath>,
}
mutation!("file.concat": Concat => ());
