//! The namespace at one instant, as parts that can be stored one by one while it goes on changing.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::inode::{BlockEntry, Inode};
use super::records::{RecordPages, Records};
use super::tree::Tree;
use super::{Head, Namespace};
use crate::paged::PagedMap;

#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd, Deserialize, Serialize)]
pub enum PartKey {
    Head,
    Inodes(u64),
    Blocks(u64),
    Records(u64),
}

pub trait Part: Send + Sync {
    fn encode(&self) -> Vec<u8>;
}

impl<T: Serialize + Send + Sync> Part for T {
    fn encode(&self) -> Vec<u8> {
        postcard::to_stdvec(self).expect("plain data can be encoded")
    }
}

/// A part is the same `Arc` in two images if and only if it has not been written to in between.
pub type Image = Vec<(PartKey, Arc<dyn Part>)>;

fn parts<V, const SHIFT: u32>(
    map: &PagedMap<V, SHIFT>,
    key: fn(u64) -> PartKey,
) -> impl Iterator<Item = (PartKey, Arc<dyn Part>)>
where
    V: Clone + Serialize + Send + Sync + 'static,
{
    map.pages().map(move |(number, page)| (key(number), page.clone() as Arc<dyn Part>))
}

impl Namespace {
    /// Costs one step for each thousand files.
    pub fn image(&self) -> Image {
        let mut image: Image = vec![(PartKey::Head, Arc::new(self.head.clone()))];
        image.extend(parts(self.tree.inodes(), PartKey::Inodes));
        image.extend(parts(&self.blocks, PartKey::Blocks));
        image.extend(parts(&self.records.pages, PartKey::Records));
        image
    }
}

/// Puts a namespace together again. The stores check that they have given it every part.
#[derive(Default)]
pub struct Loader {
    head: Head,
    inodes: PagedMap<Inode>,
    blocks: PagedMap<BlockEntry>,
    records: RecordPages,
}

impl Loader {
    pub fn add(&mut self, key: PartKey, bytes: &[u8]) -> postcard::Result<()> {
        match key {
            PartKey::Head => self.head = postcard::from_bytes(bytes)?,
            PartKey::Inodes(number) => self.inodes.load_page(number, postcard::from_bytes(bytes)?),
            PartKey::Blocks(number) => self.blocks.load_page(number, postcard::from_bytes(bytes)?),
            PartKey::Records(number) => self.records.load_page(number, postcard::from_bytes(bytes)?),
        }
        Ok(())
    }

    pub fn finish(self) -> Namespace {
        let namespace = Namespace {
            head: self.head,
            tree: Tree::from_inodes(self.inodes),
            blocks: self.blocks,
            uneven: Default::default(),
            records: Records::from_pages(self.records),
            effects: Vec::new(),
        };
        Namespace { uneven: namespace.find_uneven(), ..namespace }
    }
}
