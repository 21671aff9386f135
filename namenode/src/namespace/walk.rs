//! Questions about a whole tree, answered a slice at a time so that other callers go in between.
//!
//! Each slice returns the names that lead to the last entry it saw, and the next goes on from there.

use wire::namenode::{Summary, User};
use wire::{FilePath, Result};

use super::access::{READ, SEARCH, denied};
use super::{InodeId, Namespace};

/// Entries and blocks. About a millisecond's worth.
const SLICE: usize = 4_000;

/// Where the next slice starts, or `None` at the end.
pub type Resume = Option<Vec<String>>;

impl Namespace {
    /// Visits the top and what the user can list beneath it, parents first.
    pub fn walk(
        &self,
        user: &User,
        top: &FilePath,
        after: &[String],
        mut visit: impl FnMut(InodeId) -> Result<()>,
    ) -> Result<Resume> {
        let top = self.find(user, top, 0)?;
        if after.is_empty() {
            visit(top)?;
        }
        let can_list = |id: &InodeId| self.tree[*id].is_directory() && self.allows(user, *id, READ | SEARCH);
        let mut open = Vec::new();
        let mut directory = Some(top);
        for name in after.iter().map(String::as_str).chain([""]) {
            let Some(id) = directory.filter(can_list) else { break };
            open.push(self.tree.children_after(id, name));
            directory = self.tree.child(id, name);
        }
        let mut work = 0;
        while let Some(entries) = open.last_mut() {
            let Some(id) = entries.next() else {
                open.pop();
                continue;
            };
            visit(id)?;
            work += 1 + self.blocks_of(id).len();
            if work >= SLICE {
                return Ok(Some(self.names_between(top, id)));
            }
            if can_list(&id) {
                open.push(self.tree.children_after(id, ""));
            }
        }
        Ok(None)
    }

    fn names_between(&self, top: InodeId, id: InodeId) -> Vec<String> {
        let below_top = self.tree.lineage(id).take_while(|id| *id != top);
        let mut names: Vec<_> = below_top.map(|id| self.tree[id].name.to_string()).collect();
        names.reverse();
        names
    }

    /// As text, since renames can push a path past the limits of a `FilePath`.
    pub fn path_of(&self, id: InodeId) -> String {
        format!("/{}", self.names_between(InodeId::ROOT, id).join("/"))
    }

    fn require_listable(&self, user: &User, id: InodeId) -> Result<()> {
        if self.tree.child_count(id) == 0 || self.allows(user, id, READ | SEARCH) {
            return Ok(());
        }
        Err(denied(user, format!("look inside {}", self.path_of(id))))
    }

    pub fn summarize(&self, user: &User, top: &FilePath, after: &[String], total: &mut Summary) -> Result<Resume> {
        self.walk(user, top, after, |id| {
            if top.is_root() && self.tree.lineage(id).any(|above| above == InodeId::SYSTEM) {
                return Ok(());
            }
            self.require_listable(user, id)?;
            let (inode, length) = (&self.tree[id], self.length(id));
            *if inode.is_directory() { &mut total.directories } else { &mut total.files } += 1;
            total.length += length;
            total.replicated_length += length * u64::from(inode.replication);
            Ok(())
        })
    }

    /// Fails unless the user could remove each entry of the tree, one by one.
    pub fn check_removable(&self, user: &User, top: &FilePath, after: &[String]) -> Result<Resume> {
        self.walk(user, top, after, |id| {
            self.require_listable(user, id)?;
            if id == InodeId::ROOT || self.may_unlink(user, id) {
                return Ok(());
            }
            Err(denied(user, format!("remove {}", self.path_of(id))))
        })
    }
}
