//! Makes a namespace of millions of files in seconds, for measuring a namenode at that size.
//!
//! The files go through the same commands as any others, but skip the log and have no bytes behind them.

use std::path::Path;
use std::sync::Arc;

use wire::namenode::{
    Block, Close, Commit, Create, DEFAULT_BLOCK_SIZE, NodeLocation, Placement, Receipt, RequestId, StoredBlock, User,
};
use wire::{Address, CapabilityKey, ClientId, ClusterId, Error, NamenodeId, NodeId, Result, Timestamp};

use crate::namespace::{Command, Namespace, Operation, Outcome, Writing};
use crate::store::{self, RealDisk};

pub const FILES_PER_DIRECTORY: u64 = 1_000;

/// Where the directory with this number is.
pub fn directory(number: u64) -> String {
    format!("/data/day={number:05}")
}

/// Where the file with this number is.
pub fn path(number: u64) -> String {
    format!("{}/part-{number:08}.csv", directory(number / FILES_PER_DIRECTORY))
}

/// Formats `dir` with that many files of one block and three replicas, and tells `each` of every block.
///
/// The namespace knows the named `datanodes`, as it would if they had stored the blocks.
pub fn format(
    dir: &Path,
    id: NamenodeId,
    address: Address,
    files: u64,
    datanodes: Vec<(String, NodeLocation)>,
    mut each: impl FnMut(Block),
) -> Result<()> {
    let now = Timestamp::now();
    let mut namespace = Namespace::new(ClusterId::random(), CapabilityKey::random(), now);
    namespace.apply(now, Command::BeginEpoch)?;
    let mut requests = 0..;
    let mut apply = |operation: Operation| {
        let number = requests.next().unwrap_or_default();
        let id = RequestId { client: ClientId(0), number, oldest_pending: number };
        let user = User { name: "analyst".to_owned(), admin: true };
        namespace.take_effects();
        namespace.apply(now, Command::Request { id, fence: None, user, operation })
    };
    for number in 0..files {
        let create = Create {
            path: path(number).parse()?,
            overwrite: false,
            parents: true,
            hidden: false,
            mode: 0o644,
            replication: 3,
            block_size: DEFAULT_BLOCK_SIZE,
            first_block: Some(Placement::default()),
        };
        let Outcome::Writing(Writing { write, block: Some(block), .. }) = apply(create.into())? else {
            return Err(Error::LeaseLost);
        };
        let block = Block { length: 50_000_000 + number, ..block };
        let receipts = vec![Receipt { node: NodeId(0), mark: Default::default() }];
        apply(Close(Commit { write, blocks: vec![StoredBlock { block, receipts }] }).into())?;
        each(block);
    }
    for (name, location) in datanodes {
        namespace.apply(now, Command::NoteNode { name, location })?;
    }
    Ok(store::create(Arc::new(RealDisk), dir, id, Some((address, &namespace)))?)
}
