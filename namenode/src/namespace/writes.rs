//! Open writes: who holds a file, which blocks it has been given, and what it has committed.
//!
//! A commit must name the block's latest generation, so a pipeline that was replaced can commit nothing.
//! Ending a write needs no word from the datanodes: whatever was not committed was never acknowledged.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use wire::namenode::{Block, Commit, Create, MAX_BLOCK_SIZE, MIN_BLOCK_SIZE, RecoverBlock, StoredBlock, User};
use wire::{BlockId, ClientId, Error, FilePath, Generation, Result, WriteId};

use super::access::{Reached, WRITE};
use super::edits::check_replication;
use super::inode::BlockEntry;
use super::{Effect, InodeId, Namespace, Writing};

const MAX_BLOCKS_PER_FILE: usize = 1 << 20;
const MAX_UNCOMMITTED_BLOCKS: usize = 4_096;

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct OpenWrite {
    client: ClientId,
    file: InodeId,
    /// Where a hidden file goes when it is closed.
    destination: Option<Destination>,
    /// The blocks that it may commit, each with its latest generation.
    pub writable: BTreeMap<BlockId, Generation>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
struct Destination {
    path: FilePath,
    overwrite: bool,
    parents: bool,
}

pub fn check_block_count(count: usize) -> Result<()> {
    if count <= MAX_BLOCKS_PER_FILE {
        return Ok(());
    }
    Err(Error::Invalid(format!("a file may have {MAX_BLOCKS_PER_FILE} blocks; raise dfs.blocksize")))
}

impl Namespace {
    pub(super) fn create(&mut self, client: ClientId, user: &User, create: Create) -> Result<Writing> {
        check_replication(create.replication)?;
        if !(MIN_BLOCK_SIZE..=MAX_BLOCK_SIZE).contains(&create.block_size) {
            let size = create.block_size;
            return Err(Error::Invalid(format!("blocks cannot have {size} bytes; choose {MIN_BLOCK_SIZE} to 2g")));
        }
        let destination = Destination { path: create.path, overwrite: create.overwrite, parents: create.parents };
        let reached = self.check_destination(user, &destination)?;
        let file = self.new_inode(&user.name, self.tree[reached.inode].group, create.mode);
        let inode = &mut self.tree[file];
        (inode.replication, inode.block_size) = (create.replication, create.block_size as u32);
        if !create.hidden {
            self.place(user, file, &destination.path, &reached);
        }
        let write = self.open_write(client, file, create.hidden.then_some(destination));
        let block = create.first_block.map(|_| self.allocate(write, file));
        Ok(self.writing(write, file, block))
    }

    fn check_destination(
        &self,
        user: &User,
        Destination { path, overwrite, parents }: &Destination,
    ) -> Result<Reached> {
        let reached = self.reach(user, path)?;
        match reached.missing {
            0 if !overwrite => return Err(Error::AlreadyExists(path.clone())),
            0 if self.tree[reached.inode].is_directory() => return Err(Error::IsADirectory(path.clone())),
            0 => self.require_unlink(user, reached.inode, path)?,
            _ => self.require_create(user, path, &reached, *parents)?,
        }
        Ok(reached)
    }

    fn place(&mut self, user: &User, file: InodeId, path: &FilePath, reached: &Reached) {
        let parent = if reached.missing == 0 {
            let parent = self.tree[reached.inode].parent;
            self.discard(reached.inode);
            parent
        } else {
            self.make_parents(user, path, reached)
        };
        self.link(file, parent, path.name());
    }

    pub(super) fn append(&mut self, client: ClientId, user: &User, path: &FilePath) -> Result<Writing> {
        let file = self.find_closed_file(user, path, WRITE)?;
        let write = self.open_write(client, file, None);
        let inode = &self.tree[file];
        let has_room = |id: &BlockId| !self.block(*id).sealed && self.block(*id).length < inode.block_size;
        let block = inode.blocks.last().filter(has_room).map(|id| self.renew(write, id));
        Ok(Writing { length: self.length(file), ..self.writing(write, file, block) })
    }

    pub(super) fn add_block(&mut self, client: ClientId, write: WriteId) -> Result<Writing> {
        let open = self.held(client, write)?;
        let file = open.file;
        if open.writable.len() >= MAX_UNCOMMITTED_BLOCKS {
            return Err(Error::Invalid(format!("{MAX_UNCOMMITTED_BLOCKS} blocks are unfinished; commit some first")));
        }
        check_block_count(self.tree[file].blocks.as_slice().len() + open.writable.len())?;
        let block = self.allocate(write, file);
        Ok(self.writing(write, file, Some(block)))
    }

    pub(super) fn recover_block(&mut self, client: ClientId, recover: &RecoverBlock) -> Result<Writing> {
        let open = self.held(client, recover.write)?;
        let file = open.file;
        if !open.writable.contains_key(&recover.block) {
            return Err(Error::Invalid(format!("{} is not open in this write", recover.block)));
        }
        let block = self.renew(recover.write, recover.block);
        Ok(self.writing(recover.write, file, Some(block)))
    }

    pub(super) fn commit(&mut self, client: ClientId, commit: Commit) -> Result<()> {
        let file = self.check_commit(client, &commit)?;
        self.record(file, commit);
        Ok(())
    }

    pub(super) fn close(&mut self, client: ClientId, user: &User, commit: Commit) -> Result<()> {
        let (write, file) = (commit.write, self.check_commit(client, &commit)?);
        if let Some(destination) = self.head.writes[&write].destination.clone() {
            // The file can never be shown now, so its blocks need not wait for the lease to expire.
            let reached = self.check_destination(user, &destination).inspect_err(|_| self.end_write(write))?;
            self.place(user, file, &destination.path, &reached);
            self.open_mut(write).destination = None;
        }
        self.record(file, commit);
        self.end_write(write);
        Ok(())
    }

    pub(super) fn abandon(&mut self, client: ClientId, write: WriteId) -> Result<()> {
        if self.is_writer(client, write) {
            self.end_write(write);
        }
        Ok(())
    }

    pub(super) fn end_write(&mut self, write: WriteId) {
        let Some(open) = self.head.writes.remove(&write) else { return };
        self.head.writers.remove(&open.file);
        for &id in open.writable.keys() {
            if self.block(id).length == 0 { self.free_block(id) } else { self.effects.push(Effect::Review(id)) }
        }
        if open.destination.is_some() {
            self.free_inode(open.file);
        }
    }

    fn check_commit(&self, client: ClientId, commit: &Commit) -> Result<InodeId> {
        let open = self.held(client, commit.write)?;
        let inode = &self.tree[open.file];
        let mut seen = BTreeSet::new();
        for StoredBlock { block, receipts } in &commit.blocks {
            if open.writable.get(&block.id) != Some(&block.generation) || !seen.insert(block.id) {
                return Err(Error::Invalid(format!("{} is not open at generation {}", block.id, block.generation)));
            }
            let committed = u64::from(self.block(block.id).length);
            let out_of_order = committed > 0 && seen.len() > 1;
            if out_of_order || !(committed.max(1)..=inode.block_size.into()).contains(&block.length) {
                return Err(Error::Invalid(format!("{} cannot grow from {committed} to {}", block.id, block.length)));
            }
            let wanted = self.minimum_replicas(inode.replication);
            let live = receipts.iter().map(|receipt| receipt.node).collect::<BTreeSet<_>>().len();
            if live < wanted.into() {
                return Err(Error::TooFewNodes { wanted, live: live as u8 });
            }
        }
        Ok(open.file)
    }

    fn record(&mut self, file: InodeId, Commit { write, blocks }: Commit) {
        for stored in blocks {
            let Block { id, generation, length } = stored.block;
            if self.block(id).length == 0 {
                if let Some(previous) = self.tree[file].blocks.last() {
                    self.open_mut(write).writable.remove(&previous);
                    self.effects.push(Effect::Review(previous));
                }
                self.push_block(file, id);
            }
            let advanced = self.committed(id) != Some(stored.block);
            let entry = self.block_mut(id);
            (entry.generation, entry.length) = (generation, length as u32);
            self.effects.push(Effect::Committed { stored, advanced });
            self.tree[file].modified = self.head.now;
        }
    }

    fn open_write(&mut self, client: ClientId, file: InodeId, destination: Option<Destination>) -> WriteId {
        // Counted from the epoch, so that a writer from before a restore holds nothing after it.
        self.head.last_write = self.head.last_write.max(self.head.epoch.0 << 16) + 1;
        let write = WriteId(self.head.last_write);
        self.head.writes.insert(write, OpenWrite { client, file, destination, writable: BTreeMap::new() });
        self.head.writers.insert(file, write);
        write
    }

    fn held(&self, client: ClientId, write: WriteId) -> Result<&OpenWrite> {
        let open = self.head.writes.get(&write).filter(|open| open.client == client);
        open.filter(|open| open.destination.is_some() || self.tree.is_reachable(open.file)).ok_or(Error::LeaseLost)
    }

    fn open_mut(&mut self, write: WriteId) -> &mut OpenWrite {
        self.head.writes.get_mut(&write).expect("the write was checked")
    }

    fn allocate(&mut self, write: WriteId, file: InodeId) -> Block {
        let (id, generation) = (BlockId(self.head.block_ids.issue()), Generation(0));
        self.blocks.insert(id.0, BlockEntry { file, generation, length: 0, sealed: false });
        self.open_mut(write).writable.insert(id, generation);
        Block { id, generation, length: 0 }
    }

    fn renew(&mut self, write: WriteId, id: BlockId) -> Block {
        let generation = Generation(self.head.block_ids.issue());
        self.open_mut(write).writable.insert(id, generation);
        Block { id, generation, length: self.block(id).length.into() }
    }

    fn writing(&self, write: WriteId, file: InodeId, block: Option<Block>) -> Writing {
        let inode = &self.tree[file];
        Writing { write, length: 0, block_size: inode.block_size.into(), replication: inode.replication, block }
    }

    pub fn is_writer(&self, client: ClientId, write: WriteId) -> bool {
        self.head.writes.get(&write).is_some_and(|open| open.client == client)
    }

    pub fn is_writable(&self, write: WriteId, block: &Block) -> bool {
        self.head.writes.get(&write).is_some_and(|open| open.writable.get(&block.id) == Some(&block.generation))
    }

    pub fn open_writes(&self) -> impl ExactSizeIterator<Item = WriteId> {
        self.head.writes.keys().copied()
    }

    /// The write that holds a file which the user would be allowed to write.
    pub fn write_on(&self, user: &User, path: &FilePath) -> Option<WriteId> {
        self.head.writers.get(&self.find_file(user, path, WRITE).ok()?).copied()
    }

    pub fn replication_of(&self, write: WriteId) -> Option<u8> {
        Some(self.tree[self.head.writes.get(&write)?.file].replication)
    }
}
