//! Writing a file: open it, get blocks, commit what datanodes have made durable, close it.
//!
//! A block joins its file when it is first committed, so blocks stand in the order of their commits, and
//! only the last can grow. Blocks that are never committed are freed when the write ends.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Block, Mark, NodeLocation, mutation};
use crate::{BlockId, Capability, ClientId, FilePath, NodeId, WriteId, call};

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Create {
    pub path: FilePath,
    pub overwrite: bool,
    pub parents: bool,
    /// The file takes its name only at [`Close`], which checks the path again and makes the parents.
    /// If the write ends in any other way, nothing has changed.
    pub hidden: bool,
    pub mode: u16,
    pub replication: u8,
    pub block_size: u64,
    /// Asks for the first block as well, which saves a round trip.
    pub first_block: Option<Placement>,
}
mutation!("write.create": Create => Opened);

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Append {
    pub path: FilePath,
}
mutation!("write.append": Append => Opened);

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Opened {
    pub write: WriteId,
    /// The committed length of the file.
    pub length: u64,
    pub block_size: u64,
    /// How often to call [`RenewLeases`].
    pub renew_every: Duration,
    /// For a create, the block that was asked for. For an append, the last block under a new generation,
    /// if it has room and a live replica.
    pub block: Option<Pipeline>,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Placement {
    /// The datanode that the writer runs on.
    pub near: Option<NodeId>,
    /// Nodes that have failed this writer.
    pub avoid: Vec<NodeId>,
}

/// A block to write, and the chain of datanodes to write it down.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Pipeline {
    /// Its new generation, and its committed length.
    pub block: Block,
    /// First the `holders` nodes that have the block's earlier bytes, then any that must copy those from them.
    pub nodes: Vec<NodeLocation>,
    pub holders: usize,
    pub capability: Capability,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct AddBlock {
    pub write: WriteId,
    pub placement: Placement,
}
mutation!("write.add_block": AddBlock => Pipeline);

/// Gives the last block, or one not yet committed, a new generation and a new capability. The chain is the
/// `survivors`, filled up with other nodes where there are any.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct RecoverBlock {
    pub write: WriteId,
    pub block: BlockId,
    pub survivors: Vec<NodeId>,
    pub placement: Placement,
}
mutation!("write.recover_block": RecoverBlock => Pipeline);

/// A datanode's word that it has fsynced a replica.
#[derive(Clone, Copy, Debug, Eq, PartialEq, Deserialize, Serialize)]
pub struct Receipt {
    pub node: NodeId,
    /// Taken after the replica entered the node's index with this length.
    pub mark: Mark,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct StoredBlock {
    pub block: Block,
    pub receipts: Vec<Receipt>,
}

/// Makes the bytes part of the file.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Commit {
    pub write: WriteId,
    pub blocks: Vec<StoredBlock>,
}
mutation!("write.commit": Commit => ());

/// A last commit that also ends the write.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Close(pub Commit);
mutation!("write.close": Close => ());

/// Ends the write as an expired lease would: a hidden file vanishes, and any other keeps its committed bytes.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Abandon {
    pub write: WriteId,
}
mutation!("write.abandon": Abandon => ());

/// Keeps these writes of the client open.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct RenewLeases {
    pub client: ClientId,
    pub writes: Vec<WriteId>,
}
call!("write.renew_leases": RenewLeases => ());
