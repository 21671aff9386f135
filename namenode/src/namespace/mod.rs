//! The replicated state: files, blocks, open writes, users and records.
//!
//! It changes only by [`Namespace::apply`], which reads no clock and does no I/O, so every namenode that
//! applies the same log holds the same state. A command that fails changes nothing that a caller can see.

mod access;
mod children;
mod command;
mod edits;
mod extents;
mod ids;
mod image;
mod inode;
mod names;
mod queries;
mod records;
mod removal;
mod retries;
mod roster;
#[cfg(test)]
mod tests;
mod tree;
mod users;
mod walk;
mod writes;

use imbl::OrdMap;
use serde::{Deserialize, Serialize};
use wire::namenode::{DEFAULT_DIRECTORY_MODE, Grant, RequestId, User};
use wire::{CapabilityKey, ClusterId, Epoch, Error, FilePath, NodeId, Result, Timestamp, WriteId};

pub use access::require_admin;
pub use command::{Command, Effect, Operation, Outcome, Writing};
pub use image::{Image, Loader, Part, PartKey};
pub use inode::InodeId;
pub use queries::BlockFacts;
pub use roster::KnownNode;

use crate::paged::PagedMap;
use ids::BlockIds;
use inode::BlockEntry;
use names::Names;
use records::Records;
use retries::Retries;
use tree::Tree;
use writes::OpenWrite;

/// Owns the root, and is the user that namenodes act as.
pub const SYSTEM_USER: &str = "sengi";
const SYSTEM_GROUP: &str = "supergroup";

pub struct Namespace {
    head: Head,
    tree: Tree,
    blocks: PagedMap<BlockEntry>,
    uneven: extents::Uneven,
    records: Records,
    effects: Vec<Effect>,
}

/// The state that does not grow with the number of files. Its maps share structure, so a copy is instant.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
pub struct Head {
    cluster: ClusterId,
    key: CapabilityKey,
    epoch: Epoch,
    /// The time of the command being applied.
    now: Timestamp,
    last_inode: u64,
    last_write: u64,
    block_ids: BlockIds,
    names: Names,
    writes: OrdMap<WriteId, OpenWrite>,
    writers: OrdMap<InodeId, WriteId>,
    /// Unlinked inodes that are still to be freed, the deepest last.
    graveyard: Vec<InodeId>,
    retries: Retries,
    groups: OrdMap<String, Vec<String>>,
    tokens: OrdMap<String, Grant>,
    nodes: OrdMap<NodeId, KnownNode>,
}

impl Namespace {
    pub fn new(cluster: ClusterId, key: CapabilityKey, now: Timestamp) -> Self {
        let mut namespace = Self {
            head: Head { cluster, key, now, ..Head::default() },
            tree: Tree::default(),
            blocks: PagedMap::default(),
            uneven: Default::default(),
            records: Records::default(),
            effects: Vec::new(),
        };
        let group = namespace.head.names.intern(SYSTEM_GROUP);
        let root = namespace.new_inode(SYSTEM_USER, group, DEFAULT_DIRECTORY_MODE);
        namespace.add_directory(root, FilePath::SYSTEM_NAME, SYSTEM_USER, 0o711);
        namespace
    }

    pub fn cluster(&self) -> ClusterId {
        self.head.cluster
    }

    pub fn key(&self) -> &CapabilityKey {
        &self.head.key
    }

    pub fn epoch(&self) -> Epoch {
        self.head.epoch
    }

    /// What the commands since the last call did to blocks and nodes.
    pub fn take_effects(&mut self) -> Vec<Effect> {
        std::mem::take(&mut self.effects)
    }

    pub fn apply(&mut self, now: Timestamp, command: Command) -> Result<Outcome> {
        self.head.now = now;
        match command {
            Command::Request { id, fence, user, operation } => return self.apply_once(id, fence, &user, operation),
            Command::BeginEpoch => {
                // From the clock, so that both pass whatever a history lost to a restore had reached.
                self.head.epoch = Epoch(now.0.max(self.head.epoch.0 + 1));
                self.head.block_ids.skip_to_time(now);
                return Ok(Outcome::Count(self.head.epoch.0));
            }
            Command::NoteNode { name, location } => self.note_node(name, location),
            Command::ExpireWrite(write) => self.end_write(write),
            Command::Reap => self.reap(),
            Command::Tidy => {
                self.head.retries.forget_idle(now);
                self.forget_expired_tokens();
            }
            Command::AdoptUnknownIds => {
                self.head.block_ids.adopt_all();
                self.effects.push(Effect::UnknownIdsAdopted);
            }
            Command::SkipIds(seen) => self.head.block_ids.skip_past(seen),
        }
        Ok(Outcome::Done)
    }

    /// Whether [`Command::Tidy`] would find anything.
    pub fn is_untidy(&self, now: Timestamp) -> bool {
        self.head.retries.any_idle(now) || self.head.tokens.values().any(|grant| grant.expires <= now)
    }

    /// The stored outcome of a request that was applied before.
    pub fn recall(&self, id: &RequestId) -> Option<Result<Outcome>> {
        self.head.retries.recall(id)
    }

    fn apply_once(
        &mut self,
        id: RequestId,
        fence: Option<Epoch>,
        user: &User,
        operation: Operation,
    ) -> Result<Outcome> {
        if let Some(outcome) = self.recall(&id) {
            return outcome;
        }
        let fenced = fence.is_some_and(|epoch| epoch != self.head.epoch);
        let outcome = if fenced { Err(Error::Fenced) } else { self.perform(&id, user, operation) };
        self.head.retries.remember(&id, outcome.clone(), self.head.now);
        outcome
    }

    fn perform(&mut self, id: &RequestId, user: &User, operation: Operation) -> Result<Outcome> {
        let client = id.client;
        match operation {
            Operation::Create(create) => return self.create(client, user, create).map(Outcome::Writing),
            Operation::Append(append) => return self.append(client, user, &append.path).map(Outcome::Writing),
            Operation::AddBlock(add) => return self.add_block(client, add.write).map(Outcome::Writing),
            Operation::RecoverBlock(recover) => return self.recover_block(client, &recover).map(Outcome::Writing),
            Operation::RevokeTokens(which) => return Ok(Outcome::Count(self.revoke_tokens(user, &which))),
            Operation::MakeDirectory(make) => self.make_directory(user, &make),
            Operation::Delete(delete) => self.delete(user, &delete),
            Operation::Rename(rename) => self.rename(user, rename),
            Operation::SetAttributes(set) => self.set_attributes(user, &set.path, set.attributes),
            Operation::Truncate(truncate) => self.truncate(user, &truncate),
            Operation::Concat(concat) => self.concat(user, &concat),
            Operation::Commit(commit) => self.commit(client, commit),
            Operation::Close(close) => self.close(client, user, close.0),
            Operation::Abandon(abandon) => self.abandon(client, abandon.write),
            Operation::PutRecord(put) => Records::check(user, &put).map(|()| self.records.put(put)),
            Operation::SetGroups(set) => self.set_groups(user, set),
            Operation::Grant(grant) => self.grant(user, grant),
            Operation::SetService(set) => self.set_service(user, &set),
            Operation::ForgetNode(forget) => self.forget_node(user, forget.node),
        }
        .map(|()| Outcome::Done)
    }
}
