//! Changes to names and attributes, and to the block lists of closed files.

use std::collections::BTreeSet;

use wire::namenode::{
    Attributes, Concat, DEFAULT_DIRECTORY_MODE, MAX_REPLICATION, MakeDirectory, Rename, Truncate, User,
};
use wire::{Error, FilePath, Result};

use super::access::{READ, Reached, SEARCH, WRITE, denied, require_admin};
use super::inode::{BlockList, Inode};
use super::names::NameId;
use super::records::Records;
use super::users::check_name;
use super::writes::check_block_count;
use super::{Effect, InodeId, Namespace, SYSTEM_USER};

/// The directory in the root that holds the home directories.
pub const HOMES: &str = "user";
const MODE_BITS: u16 = 0o1777;
const MAX_CONCAT_SOURCES: usize = 10_000;

pub fn check_replication(replication: u8) -> Result<()> {
    if (1..=MAX_REPLICATION).contains(&replication) {
        return Ok(());
    }
    Err(Error::Invalid(format!("a replication of {replication} is not possible; choose 1 to {MAX_REPLICATION}")))
}

impl Namespace {
    /// Makes an unlinked inode, which is a directory until it is given a replication.
    pub(super) fn new_inode(&mut self, owner: &str, group: NameId, mode: u16) -> InodeId {
        self.head.last_inode += 1;
        let id = InodeId(self.head.last_inode);
        let inode = Inode {
            parent: InodeId::NONE,
            name: "".into(),
            modified: self.head.now,
            accessed: self.head.now,
            owner: self.head.names.intern(owner),
            group,
            mode: mode & MODE_BITS,
            replication: 0,
            block_size: 0,
            blocks: BlockList::Empty,
        };
        self.tree.add(id, inode);
        id
    }

    pub(super) fn link(&mut self, id: InodeId, directory: InodeId, name: &str) {
        self.tree.link(id, directory, name);
        self.tree[directory].modified = self.head.now;
    }

    pub(super) fn unlink(&mut self, id: InodeId) {
        let directory = self.tree[id].parent;
        self.tree.unlink(id);
        self.tree[directory].modified = self.head.now;
    }

    pub(super) fn add_directory(&mut self, parent: InodeId, name: &str, owner: &str, mode: u16) -> InodeId {
        let id = self.new_inode(owner, self.tree[parent].group, mode);
        self.link(id, parent, name);
        id
    }

    /// Makes the missing directories above the path's last component, and returns the lowest.
    pub(super) fn make_parents(&mut self, user: &User, path: &FilePath, reached: &Reached) -> InodeId {
        let existing = path.components().count() - reached.missing;
        path.components().skip(existing).take(reached.missing - 1).fold(reached.inode, |parent, name| {
            // Its owner could rename everyone's home.
            let holds_homes = parent == InodeId::ROOT && name == HOMES;
            self.add_directory(parent, name, if holds_homes { SYSTEM_USER } else { &user.name }, DEFAULT_DIRECTORY_MODE)
        })
    }

    pub(super) fn make_directory(&mut self, user: &User, make: &MakeDirectory) -> Result<()> {
        let reached = self.reach(user, &make.path)?;
        if reached.missing == 0 {
            let acceptable = make.parents && self.tree[reached.inode].is_directory();
            return if acceptable { Ok(()) } else { Err(Error::AlreadyExists(make.path.clone())) };
        }
        self.require_create(user, &make.path, &reached, make.parents)?;
        let parent = self.make_parents(user, &make.path, &reached);
        self.add_directory(parent, make.path.name(), &user.name, make.mode);
        Ok(())
    }

    pub(super) fn rename(&mut self, caller: &User, rename: Rename) -> Result<()> {
        let Rename { from, to, overwrite, record, on_behalf_of } = rename;
        record.iter().try_for_each(|put| Records::check(caller, put))?;
        let user = on_behalf_of.as_ref().unwrap_or(caller);
        if user != caller {
            require_admin(caller, "act for another user")?;
        }
        let source = self.find(user, &from, 0)?;
        self.require_unlink(user, source, &from)?;
        if to != from && to.starts_with(&from) {
            return Err(Error::Invalid(format!("{from} cannot be moved into itself; choose a target outside it")));
        }
        let target = self.reach(user, &to)?;
        let parent = match target.missing {
            0 if !overwrite || source == target.inode => return Err(Error::AlreadyExists(to)),
            0 => {
                self.require_replace(user, source, target.inode, &to)?;
                let parent = self.tree[target.inode].parent;
                self.discard(target.inode);
                parent
            }
            1 => {
                self.require(user, target.inode, WRITE | SEARCH, &to)?;
                target.inode
            }
            _ => return Err(Error::NotFound(to.parent().unwrap_or_else(FilePath::root))),
        };
        self.unlink(source);
        self.link(source, parent, to.name());
        record.into_iter().for_each(|put| self.records.put(put));
        Ok(())
    }

    fn require_replace(&self, user: &User, source: InodeId, target: InodeId, to: &FilePath) -> Result<()> {
        self.require_unlink(user, target, to)?;
        match (self.tree[source].is_directory(), self.tree[target].is_directory()) {
            (false, true) => Err(Error::IsADirectory(to.clone())),
            (true, false) => Err(Error::NotADirectory(to.clone())),
            _ if self.tree.child_count(target) > 0 => Err(Error::NotEmpty(to.clone())),
            _ => Ok(()),
        }
    }

    pub(super) fn set_attributes(&mut self, user: &User, path: &FilePath, new: Attributes) -> Result<()> {
        let id = self.find(user, path, 0)?;
        self.check_attributes(user, path, id, &new)?;
        let owner = new.owner.map(|name| self.head.names.intern(&name));
        let group = new.group.map(|name| self.head.names.intern(&name));
        let inode = &mut self.tree[id];
        inode.owner = owner.unwrap_or(inode.owner);
        inode.group = group.unwrap_or(inode.group);
        inode.mode = new.mode.unwrap_or(inode.mode) & MODE_BITS;
        inode.modified = new.modified.unwrap_or(inode.modified);
        inode.accessed = new.accessed.unwrap_or(inode.accessed);
        if let Some(replication) = new.replication {
            inode.replication = replication;
            self.effects.extend(inode.blocks.as_slice().iter().copied().map(Effect::Review));
        }
        Ok(())
    }

    fn check_attributes(&self, user: &User, path: &FilePath, id: InodeId, new: &Attributes) -> Result<()> {
        new.owner.iter().chain(&new.group).try_for_each(|name| check_name(name))?;
        if (new.mode.is_some() || new.owner.is_some() || new.group.is_some()) && !self.owns(user, id) {
            return Err(denied(user, format!("change the permissions of {path}")));
        }
        if new.owner.as_ref().is_some_and(|owner| *owner != user.name) {
            require_admin(user, &format!("give {path} to another user"))?;
        }
        let is_foreign =
            |group: &&String| !self.is_member(user, group) && *group != self.head.names.get(self.tree[id].group);
        if let Some(group) = new.group.as_ref().filter(is_foreign) {
            require_admin(user, &format!("give {path} to {group} without being a member"))?;
        }
        if let Some(replication) = new.replication {
            check_replication(replication)?;
            self.find_file(user, path, WRITE)?;
        }
        if (new.modified.is_some() || new.accessed.is_some()) && !self.owns(user, id) {
            self.require(user, id, WRITE, path)?;
        }
        Ok(())
    }

    /// A file that the user may change and that nobody is writing.
    pub(super) fn find_closed_file(&self, user: &User, path: &FilePath, bits: u16) -> Result<InodeId> {
        let file = self.find_file(user, path, bits)?;
        if self.head.writers.contains_key(&file) { Err(Error::Leased(path.clone())) } else { Ok(file) }
    }

    pub(super) fn truncate(&mut self, user: &User, Truncate { path, length }: &Truncate) -> Result<()> {
        let file = self.find_closed_file(user, path, WRITE)?;
        let current = self.length(file);
        if *length > current {
            return Err(Error::Invalid(format!("{path} has {current} bytes, so it cannot be cut to {length}")));
        }
        let mut left = *length;
        for &id in std::mem::take(&mut self.tree[file].blocks).as_slice() {
            if left == 0 {
                self.free_block(id);
                continue;
            }
            let block = self.block_mut(id);
            if left < block.length.into() {
                (block.length, block.sealed) = (left as u32, true);
            }
            left -= u64::from(block.length);
            self.push_block(file, id);
        }
        self.tree[file].modified = self.head.now;
        Ok(())
    }

    pub(super) fn concat(&mut self, user: &User, Concat { target, sources }: &Concat) -> Result<()> {
        if sources.len() > MAX_CONCAT_SOURCES {
            return Err(Error::Invalid(format!("concat takes {MAX_CONCAT_SOURCES} files at a time; split the list")));
        }
        let file = self.find_closed_file(user, target, WRITE)?;
        let mut named = BTreeSet::from([file]);
        let mut parts = Vec::new();
        for path in sources {
            let source = self.find_closed_file(user, path, READ)?;
            self.require_unlink(user, source, path)?;
            if !named.insert(source) {
                return Err(Error::Invalid(format!("{path} is named twice; name each file once")));
            }
            parts.push(source);
        }
        check_block_count(named.iter().map(|id| self.tree[*id].blocks.as_slice().len()).sum())?;
        for source in parts {
            for &id in std::mem::take(&mut self.tree[source].blocks).as_slice() {
                self.block_mut(id).file = file;
                self.push_block(file, id);
                self.effects.push(Effect::Review(id));
            }
            self.discard(source);
        }
        self.tree[file].modified = self.head.now;
        Ok(())
    }
}
