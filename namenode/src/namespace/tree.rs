//! The inodes, and the index of each directory's entries. Only the inodes are stored; the index is rebuilt.

use std::collections::BTreeMap;
use std::ops::{Index, IndexMut};

use super::children::{Children, Place};
use super::inode::{Inode, InodeId};
use crate::paged::PagedMap;

#[derive(Debug, Default)]
pub struct Tree {
    inodes: PagedMap<Inode>,
    /// Empty directories have no entry.
    directories: BTreeMap<InodeId, Children>,
}

impl Tree {
    pub fn from_inodes(inodes: PagedMap<Inode>) -> Self {
        let mut members = BTreeMap::<InodeId, Vec<InodeId>>::new();
        for (id, inode) in inodes.iter_from(0).filter(|(_, inode)| inode.parent != InodeId::NONE) {
            members.entry(inode.parent).or_default().push(InodeId(id));
        }
        let mut tree = Self { inodes, directories: BTreeMap::new() };
        for (directory, mut ids) in members {
            ids.sort_by_cached_key(|id| tree[*id].name.as_str());
            tree.directories.insert(directory, Children::from_sorted(&ids));
        }
        tree
    }

    pub fn inodes(&self) -> &PagedMap<Inode> {
        &self.inodes
    }

    pub fn get(&self, id: InodeId) -> Option<&Inode> {
        self.inodes.get(id.0)
    }

    /// Adds an inode that no directory holds yet.
    pub fn add(&mut self, id: InodeId, inode: Inode) {
        self.inodes.insert(id.0, inode);
    }

    /// Removes an inode that is unlinked and has no entries.
    pub fn remove(&mut self, id: InodeId) -> Inode {
        self.inodes.remove(id.0).expect("only inodes that exist are removed")
    }

    fn search(&self, children: &Children, name: &str) -> Result<Place, Place> {
        children.search(|id| self[id].name.as_str().cmp(name))
    }

    pub fn child(&self, directory: InodeId, name: &str) -> Option<InodeId> {
        let children = self.directories.get(&directory)?;
        Some(children.at(self.search(children, name).ok()?))
    }

    pub fn child_count(&self, directory: InodeId) -> u64 {
        self.directories.get(&directory).map_or(0, Children::len)
    }

    pub fn last_child(&self, directory: InodeId) -> Option<InodeId> {
        self.directories.get(&directory)?.last()
    }

    fn place_after(&self, directory: InodeId, name: &str) -> Option<(&Children, Place)> {
        let children = self.directories.get(&directory)?;
        Some((children, self.search(children, name).map_or_else(|place| place, |(run, index)| (run, index + 1))))
    }

    pub fn children_after(&self, directory: InodeId, name: &str) -> impl Iterator<Item = InodeId> + use<'_> {
        self.place_after(directory, name).into_iter().flat_map(|(children, place)| children.iter_from(place))
    }

    pub fn count_after(&self, directory: InodeId, name: &str) -> u64 {
        self.place_after(directory, name).map_or(0, |(children, place)| children.count_from(place))
    }

    /// The inode itself, then each directory above it.
    pub fn lineage(&self, id: InodeId) -> impl Iterator<Item = InodeId> {
        std::iter::successors(Some(id), |id| Some(self[*id].parent).filter(|parent| *parent != InodeId::NONE))
    }

    /// Whether a path leads to it.
    pub fn is_reachable(&self, id: InodeId) -> bool {
        self.get(id).is_some() && self.lineage(id).last() == Some(InodeId::ROOT)
    }

    pub fn link(&mut self, id: InodeId, directory: InodeId, name: &str) {
        let found = self.directories.get(&directory).map_or(Err((0, 0)), |children| self.search(children, name));
        let place = found.expect_err("callers check that the name is free");
        self.directories.entry(directory).or_default().insert(place, id);
        let inode = &mut self[id];
        (inode.parent, inode.name) = (directory, name.into());
    }

    pub fn unlink(&mut self, id: InodeId) {
        let directory = self[id].parent;
        let place = self.search(&self.directories[&directory], &self[id].name).expect("a parent lists its child");
        let children = self.directories.get_mut(&directory).expect("it was just searched");
        children.remove(place);
        if children.len() == 0 {
            self.directories.remove(&directory);
        }
        self[id].parent = InodeId::NONE;
    }
}

impl Index<InodeId> for Tree {
    type Output = Inode;

    fn index(&self, id: InodeId) -> &Inode {
        self.get(id).expect("the id came from this tree")
    }
}

impl IndexMut<InodeId> for Tree {
    fn index_mut(&mut self, id: InodeId) -> &mut Inode {
        self.inodes.get_mut(id.0).expect("the id came from this tree")
    }
}
