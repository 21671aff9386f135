//! Gives a worker a `/tmp` and a `/dev/shm` of its own, since many programs write there whatever `TMPDIR` says.
//!
//! The host's cannot simply be made writable: it may hold a node's files, and it is shared with other users. So a
//! directory of the worker's is mounted over it, and whatever the worker may see in the host's is mounted into that.
//! The right to write reaches all that is beneath `/tmp`, so those mounts are read-only unless it had the right before.

use std::collections::BTreeMap;
use std::ffi::CString;
use std::fs::{self, File};
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::process::{getgid, getuid};
use rustix::thread::{UnshareFlags, unshare_unsafe};

const TMP: &str = "/tmp";
const SHM: &str = "/dev/shm";

/// The directory that becomes `/dev/shm` for the worker whose `/tmp` is `directory`.
pub fn shared_memory_of(directory: &Path) -> PathBuf {
    directory.with_extension("shm")
}

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    ReadOnly,
    Writable,
}

pub struct PrivateTmp {
    directory: PathBuf,
    /// Not if the worker needs something in the host's.
    replaces_shm: bool,
    /// By path within `/tmp`, so that parents come first.
    carried: BTreeMap<PathBuf, Mode>,
}

impl PrivateTmp {
    /// `directory` is to become `/tmp` for a worker with these rights, unless they let it write to the host's.
    pub fn plan(directory: &Path, readable: &[PathBuf], writable: &[PathBuf]) -> io::Result<Option<Self>> {
        if writable.iter().any(|tree| Path::new(TMP).starts_with(tree)) {
            return Ok(None);
        }
        fs::create_dir_all(directory)?;
        fs::create_dir_all(shared_memory_of(directory))?;
        let replaces_shm =
            Path::new(SHM).is_dir() && !readable.iter().chain(writable).any(|path| path.starts_with(SHM));
        let mut readable = readable.to_vec();
        if readable.iter().any(|path| path == Path::new(TMP)) {
            readable.extend(fs::read_dir(TMP)?.flatten().map(|entry| entry.path()));
        }
        readable.retain(|path| !writable.iter().any(|tree| path.starts_with(tree)));
        let mut carried = BTreeMap::new();
        for (paths, mode) in [(&readable[..], Mode::ReadOnly), (writable, Mode::Writable)] {
            let spellings = paths.iter().flat_map(|path| path.canonicalize().into_iter().chain([path.clone()]));
            carried.extend(spellings.filter_map(|path| Some((path.strip_prefix(TMP).ok()?.to_owned(), mode))));
        }
        carried.remove(Path::new(""));
        Ok(Some(Self { directory: directory.to_owned(), replaces_shm, carried }))
    }

    /// Moves this process, which must have one thread, into namespaces in which the plan holds.
    pub fn enter(&self) -> io::Result<()> {
        let (user, group) = (getuid().as_raw(), getgid().as_raw());
        // SAFETY: the table of descriptors, which is what makes this call unsafe, is not among the flags.
        unsafe { unshare_unsafe(UnshareFlags::NEWUSER | UnshareFlags::NEWNS)? };
        fs::write("/proc/self/setgroups", "deny")?;
        fs::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
        fs::write("/proc/self/gid_map", format!("{group} {group} 1"))?;
        let host = File::open(TMP)?;
        if self.replaces_shm {
            attach(&copy_tree(&host, &shared_memory_of(&self.directory), Mode::Writable)?, Path::new(SHM))?;
        }
        attach(&copy_tree(&host, &self.directory, Mode::Writable)?, Path::new(TMP))?;
        for (path, &mode) in &self.carried {
            // What is closed to this user, or vanishes at any step, stays out of sight.
            carry(&host, path, mode).ok();
        }
        Ok(())
    }
}

fn carry(host: &File, path: &Path, mode: Mode) -> io::Result<()> {
    let (tree, place) = (copy_tree(host, path, mode)?, Path::new(TMP).join(path));
    make_place(&place, tree.metadata()?.is_dir())?;
    attach(&tree, &place)
}

fn make_place(place: &Path, is_dir: bool) -> io::Result<()> {
    fs::create_dir_all(place.parent().filter(|_| !is_dir).unwrap_or(place))?;
    if place.symlink_metadata().is_ok() { Ok(()) } else { File::create(place).map(drop) }
}

/// A mount, not yet attached, of all that is beneath `path` in `base`.
fn copy_tree(base: &File, path: &Path, mode: Mode) -> io::Result<File> {
    let path = CString::new(path.as_os_str().as_bytes())?;
    // A link is mounted as a link, since its target may be hidden.
    let flags =
        libc::OPEN_TREE_CLONE | libc::OPEN_TREE_CLOEXEC | (libc::AT_RECURSIVE | libc::AT_SYMLINK_NOFOLLOW) as u32;
    // SAFETY: the path outlives the call.
    let tree = checked(unsafe { libc::syscall(libc::SYS_open_tree, base.as_raw_fd(), path.as_ptr(), flags) })?;
    // SAFETY: the call has just opened this descriptor, and nothing else knows it.
    let tree = unsafe { OwnedFd::from_raw_fd(tree as i32) };
    if mode == Mode::ReadOnly {
        let change = libc::mount_attr { attr_set: libc::MOUNT_ATTR_RDONLY, attr_clr: 0, propagation: 0, userns_fd: 0 };
        let (flags, size) = (libc::AT_EMPTY_PATH | libc::AT_RECURSIVE, size_of_val(&change));
        // SAFETY: the pointers outlive the call, and the size is that of the structure.
        checked(unsafe {
            libc::syscall(libc::SYS_mount_setattr, tree.as_raw_fd(), c"".as_ptr(), flags, &change, size)
        })?;
    }
    Ok(tree.into())
}

fn attach(tree: &File, place: &Path) -> io::Result<()> {
    let (place, flags) = (CString::new(place.as_os_str().as_bytes())?, libc::MOVE_MOUNT_F_EMPTY_PATH);
    // SAFETY: the paths outlive the call.
    let result = unsafe {
        libc::syscall(libc::SYS_move_mount, tree.as_raw_fd(), c"".as_ptr(), libc::AT_FDCWD, place.as_ptr(), flags)
    };
    checked(result).map(drop)
}

fn checked(result: libc::c_long) -> io::Result<libc::c_long> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}
