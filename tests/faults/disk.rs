//! Looks at a datanode's files, and damages them, behind its back. The node may be changing them meanwhile.

use std::fs::OpenOptions;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;
use wire::BlockId;

use crate::harness::Node;

/// Every file that holds or describes a replica, whole or not.
pub fn block_files(node: &Node) -> Vec<PathBuf> {
    let entries = WalkDir::new(node.dir.join("data")).sort_by_file_name().into_iter().flatten();
    let files = entries.map(walkdir::DirEntry::into_path);
    files.filter(|file| ["blk_", "pack_", "new_"].iter().any(|prefix| is_named(file, prefix))).collect()
}

/// The files of a replica that is too large to share one.
pub fn own_files(node: &Node, block: BlockId) -> Vec<PathBuf> {
    block_files(node).into_iter().filter(|file| is_named(file, &format!("{block}_"))).collect()
}

/// Each place where the node stores `bytes`, which are part of `block`.
pub fn find(node: &Node, block: BlockId, bytes: &[u8]) -> Vec<(PathBuf, u64)> {
    let packs = block_files(node).into_iter().filter(|file| is_named(file, "pack_"));
    let places_in = |file: PathBuf| {
        let contents = std::fs::read(&file).unwrap_or_default();
        memchr::memmem::find_iter(&contents, bytes).map(|at| (file.clone(), at as u64)).collect::<Vec<_>>()
    };
    own_files(node, block).into_iter().chain(packs).flat_map(places_in).collect()
}

/// Flips the first bit of `bytes` wherever the node stores them. Returns whether it did anywhere.
pub fn flip_bit(node: &Node, block: BlockId, bytes: &[u8]) -> bool {
    let flip =
        |(file, at): &(PathBuf, u64)| OpenOptions::new().write(true).open(file)?.write_all_at(&[bytes[0] ^ 1], *at);
    find(node, block, bytes).iter().filter(|place| flip(place).is_ok()).count() > 0
}

fn is_named(file: &Path, prefix: &str) -> bool {
    file.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(prefix.as_bytes()))
}
