//! Follows paths and checks permissions, by the rules of POSIX.

use wire::namenode::User;
pub use wire::namenode::access::{READ, SEARCH, WRITE};
use wire::{Error, FilePath, Result};

use super::{InodeId, Namespace};

const STICKY: u16 = 0o1000;

/// How far a path exists.
pub struct Reached {
    /// What the path names, or else the deepest directory on the way.
    pub inode: InodeId,
    /// How many components, at the end of the path, do not exist.
    pub missing: usize,
}

pub fn denied(user: &User, action: String) -> Error {
    Error::PermissionDenied { user: user.name.clone(), action }
}

pub fn require_admin(user: &User, action: &str) -> Result<()> {
    if user.admin { Ok(()) } else { Err(denied(user, action.to_owned())) }
}

fn prefix(path: &FilePath, components: usize) -> FilePath {
    let relative = path.components().take(components).collect::<Vec<_>>().join("/");
    FilePath::root().join(&relative).expect("part of a valid path is valid")
}

impl Namespace {
    pub(super) fn reach(&self, user: &User, path: &FilePath) -> Result<Reached> {
        let mut inode = InodeId::ROOT;
        for (depth, name) in path.components().enumerate() {
            if !self.tree[inode].is_directory() {
                return Err(Error::NotADirectory(prefix(path, depth)));
            }
            if !self.allows(user, inode, SEARCH) {
                return Err(denied(user, format!("look inside {}", prefix(path, depth))));
            }
            match self.tree.child(inode, name) {
                Some(child) => inode = child,
                None => return Ok(Reached { inode, missing: path.components().count() - depth }),
            }
        }
        Ok(Reached { inode, missing: 0 })
    }

    /// What the path names, if the user has these permission bits on it.
    pub fn find(&self, user: &User, path: &FilePath, bits: u16) -> Result<InodeId> {
        let Reached { inode, missing: 0 } = self.reach(user, path)? else { return Err(Error::NotFound(path.clone())) };
        self.require(user, inode, bits, path)?;
        Ok(inode)
    }

    pub(super) fn find_file(&self, user: &User, path: &FilePath, bits: u16) -> Result<InodeId> {
        let inode = self.find(user, path, 0)?;
        if self.tree[inode].is_directory() {
            return Err(Error::IsADirectory(path.clone()));
        }
        self.require(user, inode, bits, path)?;
        Ok(inode)
    }

    pub(super) fn require(&self, user: &User, inode: InodeId, bits: u16, path: &FilePath) -> Result<()> {
        let verb = if bits & WRITE != 0 { "write to" } else { "read" };
        if self.allows(user, inode, bits) { Ok(()) } else { Err(denied(user, format!("{verb} {path}"))) }
    }

    pub(super) fn allows(&self, user: &User, id: InodeId, bits: u16) -> bool {
        if user.admin {
            return true;
        }
        let inode = &self.tree[id];
        let shift = match () {
            () if self.owns(user, id) => 6,
            () if self.is_member(user, self.head.names.get(inode.group)) => 3,
            () => 0,
        };
        inode.mode >> shift & bits == bits
    }

    pub(super) fn owns(&self, user: &User, id: InodeId) -> bool {
        user.admin || self.head.names.get(self.tree[id].owner) == user.name
    }

    pub(super) fn may_unlink(&self, user: &User, id: InodeId) -> bool {
        let parent = self.tree[id].parent;
        let guarded = self.tree[parent].mode & STICKY != 0 && !self.owns(user, parent) && !self.owns(user, id);
        self.allows(user, parent, WRITE | SEARCH) && !guarded
    }

    pub(super) fn require_unlink(&self, user: &User, id: InodeId, path: &FilePath) -> Result<()> {
        if id == InodeId::ROOT || id == InodeId::SYSTEM {
            return Err(Error::Invalid(format!("{path} cannot be removed or renamed; name what is inside it")));
        }
        if self.may_unlink(user, id) { Ok(()) } else { Err(denied(user, format!("remove {path}"))) }
    }

    /// Checks that the missing part of the path can be made.
    pub(super) fn require_create(&self, user: &User, path: &FilePath, reached: &Reached, parents: bool) -> Result<()> {
        if reached.missing > 1 && !parents {
            return Err(Error::NotFound(path.parent().unwrap_or_else(FilePath::root)));
        }
        let makes_own_home = path.components().count() - reached.missing < 2
            && path.components().take(2).eq([super::edits::HOMES, &user.name]);
        if makes_own_home || self.allows(user, reached.inode, WRITE | SEARCH) {
            return Ok(());
        }
        Err(denied(user, format!("create {path}")))
    }
}
