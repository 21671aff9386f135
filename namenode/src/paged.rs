//! A map from counted ids to values that costs little more than the values, and can be copied in an instant.
//!
//! Neighbouring ids share a page. Pages are shared between copies until one of them writes, which is what
//! lets a checkpoint run beside callers. Nothing is ever rehashed, so no insert stalls.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

const WORDS: usize = 16;

/// Each page covers `1 << SHIFT` ids, at most 1,024.
#[derive(Clone, Debug, PartialEq)]
pub struct PagedMap<V, const SHIFT: u32 = 10> {
    pages: BTreeMap<u64, Arc<Page<V>>>,
    len: u64,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct Page<V> {
    present: [u64; WORDS],
    /// One for each bit in `present`, in the same order.
    values: Vec<V>,
}

impl<V> Page<V> {
    /// Where the slot's value is, or where it would go.
    fn position(&self, slot: usize) -> Result<usize, usize> {
        let (word, bit) = (slot / 64, 1 << (slot % 64));
        let before = if self.values.len() == WORDS * 64 {
            slot
        } else {
            let in_earlier_words: u32 = self.present[..word].iter().map(|bits| bits.count_ones()).sum();
            (in_earlier_words + (self.present[word] & (bit - 1)).count_ones()) as usize
        };
        if self.present[word] & bit != 0 { Ok(before) } else { Err(before) }
    }

    fn slots(&self) -> impl Iterator<Item = u64> {
        (0..WORDS as u64 * 64).filter(|slot| self.present[*slot as usize / 64] >> (slot % 64) & 1 != 0)
    }
}

impl<V, const SHIFT: u32> Default for PagedMap<V, SHIFT> {
    fn default() -> Self {
        Self { pages: BTreeMap::new(), len: 0 }
    }
}

impl<V: Clone, const SHIFT: u32> PagedMap<V, SHIFT> {
    fn split(id: u64) -> (u64, usize) {
        (id >> SHIFT, (id % (1 << SHIFT)) as usize)
    }

    pub fn len(&self) -> u64 {
        self.len
    }

    pub fn get(&self, id: u64) -> Option<&V> {
        let (number, slot) = Self::split(id);
        let page = self.pages.get(&number)?;
        Some(&page.values[page.position(slot).ok()?])
    }

    /// The values of ids that come in ascending order. It reads none of them, so that a caller's loop can have many
    /// cache misses under way at once.
    pub fn get_ascending(&self, ids: &[u64]) -> Vec<Option<&V>> {
        let mut pages = self.pages.range(ids.first().map_or(0, |id| id >> SHIFT)..).peekable();
        let find = |id: &u64| {
            let (number, slot) = Self::split(*id);
            while pages.next_if(|(at, _)| **at < number).is_some() {}
            let &(_, page) = pages.peek().filter(|(at, _)| **at == number)?;
            Some(&page.values[page.position(slot).ok()?])
        };
        ids.iter().map(find).collect()
    }

    /// If the page of `id` is missing, makes it with `value` for each id that `model` has there. Filling a page in
    /// random order would move half of it for each id.
    pub fn model_page<U>(&mut self, id: u64, model: &PagedMap<U, SHIFT>, value: V) {
        if let (Entry::Vacant(place), Some(page)) = (self.pages.entry(id >> SHIFT), model.pages.get(&(id >> SHIFT))) {
            self.len += page.values.len() as u64;
            place.insert(Arc::new(Page { present: page.present, values: vec![value; page.values.len()] }));
        }
    }

    pub fn get_mut(&mut self, id: u64) -> Option<&mut V> {
        let (number, slot) = Self::split(id);
        let page = self.pages.get_mut(&number)?;
        let position = page.position(slot).ok()?;
        Some(&mut Arc::make_mut(page).values[position])
    }

    pub fn get_or_insert_with(&mut self, id: u64, make: impl FnOnce() -> V) -> &mut V {
        let (number, slot) = Self::split(id);
        let empty = || Arc::new(Page { present: [0; WORDS], values: Vec::new() });
        let page = Arc::make_mut(self.pages.entry(number).or_insert_with(empty));
        let position = page.position(slot).unwrap_or_else(|position| {
            // A copied page has no spare room, and doubling it could pass what a page can ever hold.
            if page.values.len() == page.values.capacity() {
                page.values.reserve_exact((page.values.len() + 1).next_power_of_two() - page.values.len());
            }
            page.values.insert(position, make());
            page.present[slot / 64] |= 1 << (slot % 64);
            self.len += 1;
            position
        });
        &mut page.values[position]
    }

    /// Adds a value under an id that is not in use.
    pub fn insert(&mut self, id: u64, value: V) {
        let before = self.len;
        self.get_or_insert_with(id, || value);
        assert!(self.len > before, "id {id} was issued twice");
    }

    pub fn remove(&mut self, id: u64) -> Option<V> {
        let (number, slot) = Self::split(id);
        let page = self.pages.get_mut(&number)?;
        let position = page.position(slot).ok()?;
        let page = Arc::make_mut(page);
        page.present[slot / 64] &= !(1 << (slot % 64));
        let value = page.values.remove(position);
        if page.values.is_empty() {
            self.pages.remove(&number);
        } else if page.values.len() < page.values.capacity() * 3 / 8 {
            page.values.shrink_to_fit();
        }
        self.len -= 1;
        Some(value)
    }

    /// The entries with ids from `first`, in order.
    pub fn iter_from(&self, first: u64) -> impl Iterator<Item = (u64, &V)> {
        self.pages
            .range(first >> SHIFT..)
            .flat_map(|(number, page)| page.slots().map(move |slot| number << SHIFT | slot).zip(&page.values))
            .skip_while(move |(id, _)| *id < first)
    }

    pub fn pages(&self) -> impl Iterator<Item = (u64, &Arc<Page<V>>)> {
        self.pages.iter().map(|(number, page)| (*number, page))
    }

    pub fn load_page(&mut self, number: u64, page: Page<V>) {
        self.len += page.values.len() as u64;
        self.pages.insert(number, Arc::new(page));
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn behaves_as_an_ordered_map_and_leaves_copies_alone(
            filled in 0..2100u64,
            toggles in prop::collection::vec(0..3000u64, 0..200),
            first in 0..3000u64,
        ) {
            let mut map = PagedMap::<u64>::default();
            (0..filled).for_each(|id| map.insert(id, id));
            let mut model: BTreeMap<_, _> = (0..filled).map(|id| (id, id)).collect();
            let copy = map.clone();
            for id in toggles {
                prop_assert_eq!(map.get(id), model.get(&id));
                if model.remove(&id).is_some() {
                    prop_assert!(map.remove(id).is_some());
                } else {
                    model.insert(id, id * 7);
                    map.insert(id, id * 7);
                }
            }
            prop_assert!(map.iter_from(first).eq(model.range(first..).map(|(id, value)| (*id, value))));
            let ids: Vec<_> = (first..3100).step_by(7).collect();
            prop_assert!(map.get_ascending(&ids).into_iter().eq(ids.iter().map(|id| model.get(id))));
            let mut modelled = PagedMap::default();
            (0..3).for_each(|page| modelled.model_page(page << 10, &map, ()));
            prop_assert!(modelled.iter_from(0).map(|(id, _)| id).eq(model.keys().copied()));
            prop_assert_eq!(map.len(), model.len() as u64);
            prop_assert!(copy.iter_from(0).map(|(_, value)| *value).eq(0..filled));
        }
    }
}
