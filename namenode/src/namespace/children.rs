//! A directory's entries in name order, as inode ids alone: the names stay in the inodes.
//!
//! The ids are kept in short runs, so that an insert into a directory of millions moves few of them.

use std::cmp::Ordering;

use super::inode::InodeId;

const MAX_RUN: usize = 512;

#[derive(Debug, Default)]
pub struct Children {
    /// None is empty.
    runs: Vec<Vec<InodeId>>,
    len: u64,
}

/// A run and an index in it.
pub type Place = (usize, usize);

impl Children {
    pub fn from_sorted(ids: &[InodeId]) -> Self {
        Self { runs: ids.chunks(MAX_RUN).map(<[_]>::to_vec).collect(), len: ids.len() as u64 }
    }

    pub fn len(&self) -> u64 {
        self.len
    }

    /// Finds the entry that `compare` calls equal, or the place where it would go.
    pub fn search(&self, compare: impl Fn(InodeId) -> Ordering) -> Result<Place, Place> {
        let Some((_, later_runs)) = self.runs.split_first() else { return Err((0, 0)) };
        let run = later_runs.partition_point(|ids| compare(ids[0]).is_le());
        self.runs[run].binary_search_by(|id| compare(*id)).map(|index| (run, index)).map_err(|index| (run, index))
    }

    pub fn at(&self, (run, index): Place) -> InodeId {
        self.runs[run][index]
    }

    pub fn last(&self) -> Option<InodeId> {
        self.runs.last()?.last().copied()
    }

    pub fn iter_from(&self, (run, index): Place) -> impl Iterator<Item = InodeId> + use<'_> {
        self.runs[run..].iter().flatten().skip(index).copied()
    }

    pub fn count_from(&self, (run, index): Place) -> u64 {
        (self.runs[run..].iter().map(Vec::len).sum::<usize>() - index) as u64
    }

    pub fn insert(&mut self, (mut run, mut index): Place, id: InodeId) {
        if self.runs.is_empty() {
            self.runs = vec![Vec::new()];
        } else if self.runs[run].len() == MAX_RUN {
            let upper = self.runs[run].split_off(MAX_RUN / 2);
            self.runs[run].shrink_to_fit();
            self.runs.insert(run + 1, upper);
            if index > MAX_RUN / 2 {
                (run, index) = (run + 1, index - MAX_RUN / 2);
            }
        }
        let ids = &mut self.runs[run];
        if ids.len() == ids.capacity() {
            ids.reserve_exact(ids.len() / 8 + 2);
        }
        ids.insert(index, id);
        self.len += 1;
    }

    pub fn remove(&mut self, (run, index): Place) {
        self.runs[run].remove(index);
        if self.runs[run].is_empty() {
            self.runs.remove(run);
        }
        self.len -= 1;
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn stays_in_order_through_splits_and_removals() {
        let mut random = fastrand::Rng::with_seed(1);
        let (mut children, mut model) = (Children::default(), BTreeSet::new());
        for _ in 0..10_000 {
            let id = InodeId(random.u64(..4000));
            match children.search(|other| other.cmp(&id)) {
                Ok(place) => {
                    assert!(children.at(place) == id && model.remove(&id));
                    children.remove(place);
                }
                Err(place) => {
                    assert_eq!(children.count_from(place), model.range(id..).count() as u64);
                    assert!(model.insert(id));
                    children.insert(place, id);
                }
            }
        }
        assert!(children.iter_from((0, 0)).eq(model));
    }
}
