//! Reading files, directories and blocks.

use wire::namenode::{Block, FileStatus, FileVersion, List, Listing, Locate, User};
use wire::{BlockId, Error, FilePath, Generation, Result};

use super::access::{READ, SEARCH};
use super::inode::BlockEntry;
use super::{InodeId, Namespace};
use crate::paged::PagedMap;

/// Of directory entries or blocks. It keeps a reply small and the lock brief.
const PAGE: usize = 1_000;

/// What repair needs to know of a block.
pub struct BlockFacts {
    /// As last committed.
    pub block: Block,
    pub replication: usize,
    /// A writer may still change its replicas.
    pub open: bool,
}

impl Namespace {
    pub(super) fn block(&self, id: BlockId) -> &BlockEntry {
        self.blocks.get(id.0).expect("files and writes list only blocks that exist")
    }

    pub(super) fn block_mut(&mut self, id: BlockId) -> &mut BlockEntry {
        self.blocks.get_mut(id.0).expect("files and writes list only blocks that exist")
    }

    pub fn committed(&self, id: BlockId) -> Option<Block> {
        self.blocks.get(id.0).map(|entry| entry.committed(id))
    }

    /// As [`committed`](Self::committed) for each of many ids in ascending order, and much faster.
    pub fn all_committed(&self, ids: &[u64]) -> Vec<Option<Block>> {
        let entries = self.blocks.get_ascending(ids).into_iter().zip(ids);
        entries.map(|(entry, id)| Some(entry?.committed(BlockId(*id)))).collect()
    }

    /// For a map that has something for every block to take its shape from.
    pub fn block_ids(&self) -> &PagedMap<impl Sized> {
        &self.blocks
    }

    pub fn block_facts(&self, id: BlockId) -> Option<BlockFacts> {
        let (block, file) = (self.committed(id)?, self.block(id).file);
        Some(BlockFacts { block, replication: self.tree[file].replication.into(), open: self.is_open(id) })
    }

    pub fn is_open(&self, id: BlockId) -> bool {
        let write = self.blocks.get(id.0).and_then(|block| self.head.writers.get(&block.file));
        write.is_some_and(|write| self.head.writes[write].writable.contains_key(&id))
    }

    pub fn blocks_from(&self, first: BlockId) -> impl Iterator<Item = BlockId> {
        self.blocks.iter_from(first.0).map(|(id, _)| BlockId(id))
    }

    /// Whether both the id and the generation come from this namespace's history.
    pub fn was_issued(&self, block: &Block) -> bool {
        let ids = &self.head.block_ids;
        ids.was_issued(block.id.0) && (block.generation == Generation(0) || ids.was_issued(block.generation.0))
    }

    /// Every generation so far is at most this, and every later one is higher.
    pub fn latest_generation(&self) -> Generation {
        Generation(self.head.block_ids.next().saturating_sub(1))
    }

    pub fn entry_count(&self) -> u64 {
        self.tree.inodes().len()
    }

    pub fn block_count(&self) -> u64 {
        self.blocks.len()
    }

    pub fn is_file(&self, id: InodeId) -> bool {
        !self.tree[id].is_directory()
    }

    pub fn blocks_of(&self, file: InodeId) -> &[BlockId] {
        self.tree[file].blocks.as_slice()
    }

    fn describe(&self, id: InodeId) -> FileStatus {
        let inode = &self.tree[id];
        FileStatus {
            name: inode.name.to_string(),
            id: id.0,
            is_directory: inode.is_directory(),
            length: self.length(id),
            replication: inode.replication,
            block_size: inode.block_size.into(),
            children: self.tree.child_count(id) - u64::from(id == InodeId::ROOT),
            modified: inode.modified,
            accessed: inode.accessed,
            owner: self.head.names.get(inode.owner).to_owned(),
            group: self.head.names.get(inode.group).to_owned(),
            mode: inode.mode,
            last_block: inode.blocks.last(),
        }
    }

    pub fn status(&self, user: &User, path: &FilePath) -> Result<FileStatus> {
        Ok(self.describe(self.find(user, path, 0)?))
    }

    pub fn list(&self, user: &User, List { path, after }: &List) -> Result<Listing> {
        let directory = self.find(user, path, 0)?;
        if !self.tree[directory].is_directory() {
            return Err(Error::NotADirectory(path.clone()));
        }
        self.require(user, directory, READ | SEARCH, path)?;
        let shown = self.tree.children_after(directory, after).filter(|id| *id != InodeId::SYSTEM);
        let entries: Vec<_> = shown.take(PAGE).map(|id| self.describe(id)).collect();
        let last = entries.last().map_or(after, |entry| &entry.name);
        let system_is_next = directory == InodeId::ROOT && last.as_str() < FilePath::SYSTEM_NAME;
        let remaining = self.tree.count_after(directory, last) - u64::from(system_is_next);
        Ok(Listing { entries, remaining })
    }

    /// The file, and its blocks in the range, each with its offset.
    pub fn blocks_in_range(&self, user: &User, locate: &Locate) -> Result<(FileStatus, Vec<(u64, Block)>)> {
        let file = match locate.file {
            Some(version) => self.find_version(user, version, &locate.path)?,
            None => self.find_file(user, &locate.path, READ)?,
        };
        let end = locate.offset.saturating_add(locate.length.max(1));
        let in_range = self
            .blocks_at(file, locate.offset)
            .skip_while(|(offset, block)| offset + block.length <= locate.offset)
            .take_while(|(offset, _)| *offset < end);
        Ok((self.describe(file), in_range.take(PAGE).collect()))
    }

    fn find_version(&self, user: &User, version: FileVersion, known_as: &FilePath) -> Result<InodeId> {
        let file = InodeId(version.id);
        if !self.tree.is_reachable(file) {
            return Err(Error::NotFound(known_as.clone()));
        }
        // Ids can be guessed, so they must not lead past a directory that a path could not.
        self.tree.lineage(file).skip(1).try_for_each(|directory| self.require(user, directory, SEARCH, known_as))?;
        self.require(user, file, READ, known_as)?;
        let last_block = version.length.checked_sub(1).and_then(|last_byte| self.block_holding(file, last_byte));
        if last_block == version.last_block { Ok(file) } else { Err(Error::Truncated(known_as.clone())) }
    }
}
