//! Small values under text keys, kept for the services that are built on the namespace.

use std::collections::BTreeMap;
use std::ops::Bound;

use bytes::Bytes;
use wire::namenode::{ListRecords, MAX_RECORD_BYTES, PutRecord, User};
use wire::{Error, FilePath, Result};

use super::{Namespace, require_admin};
use crate::paged::PagedMap;

const PAGE_BYTES: usize = 256 << 10;

/// Four to a page, since one record may be as large as thousands of inodes.
pub type RecordPages = PagedMap<(String, Bytes), 2>;

#[derive(Default)]
pub struct Records {
    pub pages: RecordPages,
    slots: BTreeMap<String, u64>,
    last_slot: u64,
}

impl Records {
    pub fn from_pages(pages: RecordPages) -> Self {
        let slots: BTreeMap<_, _> = pages.iter_from(0).map(|(slot, (key, _))| (key.clone(), slot)).collect();
        Self { pages, last_slot: slots.values().copied().max().unwrap_or(0), slots }
    }

    pub fn check(user: &User, put: &PutRecord) -> Result<()> {
        require_admin(user, "change the cluster's records")?;
        if put.key.len() > FilePath::MAX_BYTES || put.value.as_ref().is_some_and(|value| value.len() > MAX_RECORD_BYTES)
        {
            return Err(Error::Invalid(format!("a record may have {MAX_RECORD_BYTES} bytes; store this as a file")));
        }
        Ok(())
    }

    pub fn put(&mut self, PutRecord { key, value }: PutRecord) {
        if let Some(slot) = self.slots.remove(&key) {
            self.pages.remove(slot);
        }
        if let Some(value) = value {
            self.last_slot += 1;
            self.slots.insert(key.clone(), self.last_slot);
            self.pages.insert(self.last_slot, (key, value));
        }
    }
}

impl Namespace {
    pub fn record_at(&self, key: &str) -> Option<Bytes> {
        Some(self.records.pages.get(*self.records.slots.get(key)?)?.1.clone())
    }

    pub fn records_under<'a>(&'a self, prefix: &'a str, after: &str) -> impl Iterator<Item = &'a (String, Bytes)> {
        let start = if after < prefix { Bound::Included(prefix) } else { Bound::Excluded(after) };
        let slots = self.records.slots.range::<str, _>((start, Bound::Unbounded));
        slots.take_while(move |(key, _)| key.starts_with(prefix)).filter_map(|(_, slot)| self.records.pages.get(*slot))
    }

    pub fn list_records(&self, list: &ListRecords) -> Vec<(String, Bytes)> {
        let mut bytes = 0;
        let fits = |(key, value): &&(String, Bytes)| {
            let first = bytes == 0;
            bytes += key.len() + value.len() + 8;
            first || bytes <= PAGE_BYTES
        };
        self.records_under(&list.prefix, &list.after).take_while(fits).cloned().collect()
    }
}
