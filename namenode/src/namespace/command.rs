//! What the log holds, and what applying it yields.
//!
//! These types and the requests inside them are a stored format: add variants at the end, and change a
//! field only with a new format version.

use serde::{Deserialize, Serialize};
use wire::namenode::{
    Abandon, AddBlock, Append, Block, Close, Commit, Concat, Create, Delete, ForgetNode, Grant, MakeDirectory,
    NodeLocation, PutRecord, RecoverBlock, Rename, RequestId, RevokeTokens, SetAttributes, SetGroups, SetService,
    StoredBlock, Truncate, User,
};
use wire::{BlockId, Epoch, NodeId, WriteId};

#[derive(Clone, Debug, Deserialize, Serialize)]
pub enum Command {
    /// A client's change.
    Request {
        id: RequestId,
        fence: Option<Epoch>,
        user: User,
        operation: Operation,
    },
    /// A namenode has taken the lead.
    BeginEpoch,
    /// A datanode is new, or has moved.
    NoteNode {
        name: String,
        location: NodeLocation,
    },
    ExpireWrite(WriteId),
    /// Frees the next part of the deleted trees.
    Reap,
    /// Forgets idle clients and expired tokens.
    Tidy,
    /// A datanode holds this id or generation, which the counter has not reached.
    SkipIds(u64),
    /// An admin has given up the history that a restore lost, so its ids count as issued and deleted.
    AdoptUnknownIds,
}

macro_rules! operations {
    ($($name:ident),*) => {
        #[derive(Clone, Debug, Deserialize, Serialize)]
        pub enum Operation {
            $($name($name)),*
        }

        $(impl From<$name> for Operation {
            fn from(mutation: $name) -> Self {
                Self::$name(mutation)
            }
        })*
    };
}

operations!(
    MakeDirectory,
    Delete,
    Rename,
    SetAttributes,
    Truncate,
    Concat,
    Create,
    Append,
    AddBlock,
    RecoverBlock,
    Commit,
    Close,
    Abandon,
    PutRecord,
    SetGroups,
    Grant,
    RevokeTokens,
    SetService,
    ForgetNode
);

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub enum Outcome {
    Done,
    Count(u64),
    Writing(Writing),
}

/// An open write, and the block that it was just given. Where the block goes is not the namespace's concern.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Writing {
    pub write: WriteId,
    pub length: u64,
    pub block_size: u64,
    pub replication: u8,
    pub block: Option<Block>,
}

/// What the leader's view of the datanodes has to learn from a change.
#[derive(Debug)]
pub enum Effect {
    /// If it `advanced`, other replicas are now out of date.
    Committed {
        stored: StoredBlock,
        advanced: bool,
    },
    Freed(BlockId),
    /// The block may now have too many or too few replicas.
    Review(BlockId),
    NodeChanged(NodeId),
    UnknownIdsAdopted,
}
