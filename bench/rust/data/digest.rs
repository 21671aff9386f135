//! Digests that let an output be checked against its input in one pass.
//!
//! A bag of items is summed up as their number and the sum of their hashes, which does not depend
//! on order. So `words` of a text equals `counts` of its word count, and `lines` of a file equals
//! `sorted` of its sorted form.

use std::collections::HashSet;
use std::hash::BuildHasher;
use std::io::BufRead;

use anyhow::{Context, Result, ensure};
use foldhash::quality::FixedState;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Kind {
    /// The exact bytes.
    Bytes,
    /// The bag of lines.
    Lines,
    /// The bag of lines, which must be in byte order.
    Sorted,
    /// The bag of words.
    Words,
    /// The bag that `word<TAB>count` lines describe, each word listed once.
    Counts,
}

#[derive(Default)]
struct Bag {
    items: u64,
    sum: u64,
}

impl Bag {
    /// Adds `count` copies of the item and returns its hash.
    fn add(&mut self, item: &[u8], count: u64) -> u64 {
        let hash = FixedState::default().hash_one(item);
        self.items += count;
        self.sum = self.sum.wrapping_add(hash.wrapping_mul(count));
        hash
    }
}

pub fn of(kind: Kind, input: impl BufRead) -> Result<String> {
    let mut bag = Bag::default();
    match kind {
        Kind::Bytes => return Ok(blake3::Hasher::new().update_reader(input)?.finalize().to_string()),
        Kind::Lines => each_line(input, |line| {
            bag.add(line, 1);
            Ok(())
        }),
        Kind::Sorted => add_sorted(input, &mut bag),
        Kind::Words => each_line(input, |line| {
            for word in line.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty()) {
                bag.add(word, 1);
            }
            Ok(())
        }),
        Kind::Counts => add_counts(input, &mut bag),
    }?;
    Ok(format!("{} items, hash {:016x}", bag.items, bag.sum))
}

fn add_sorted(input: impl BufRead, bag: &mut Bag) -> Result<()> {
    let mut previous = Vec::new();
    each_line(input, |line| {
        ensure!(previous.as_slice() <= line, "line {} is out of order", bag.items + 1);
        bag.add(line, 1);
        line.clone_into(&mut previous);
        Ok(())
    })
}

fn add_counts(input: impl BufRead, bag: &mut Bag) -> Result<()> {
    let mut listed = HashSet::with_hasher(FixedState::default());
    each_line(input, |line| {
        let (word, count) = str::from_utf8(line)?.split_once('\t').context("a line has no tab")?;
        ensure!(listed.insert(bag.add(word.as_bytes(), count.parse()?)), "{word} is listed twice");
        Ok(())
    })
}

fn each_line(mut input: impl BufRead, mut visit: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
    let mut line = Vec::new();
    while input.read_until(b'\n', &mut line)? > 0 {
        visit(line.strip_suffix(b"\n").context("the last line is cut short")?)?;
        line.clear();
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn digest(kind: Kind, text: &str) -> Option<String> {
        of(kind, text.as_bytes()).ok()
    }

    #[test]
    fn only_the_right_word_count_matches_its_text() {
        let words = digest(Kind::Words, "a b\nb  c\n");
        assert!(words.is_some());
        assert_eq!(digest(Kind::Counts, "c\t1\nb\t2\na\t1\n"), words);
        for wrong in ["a\t2\nb\t1\nc\t1\n", "a\t1\nb\t1\nb\t1\nc\t1\n", "a\t1\nb\t2\n", ""] {
            assert_ne!(digest(Kind::Counts, wrong), words, "{wrong:?}");
        }
    }

    #[test]
    fn only_the_right_sort_matches_its_input() {
        let lines = digest(Kind::Lines, "b\na\nb\n");
        assert!(lines.is_some());
        assert_eq!(digest(Kind::Sorted, "a\nb\nb\n"), lines);
        for wrong in ["b\na\nb\n", "a\na\nb\n", "a\nb\n", "a\nb\nb"] {
            assert_ne!(digest(Kind::Sorted, wrong), lines, "{wrong:?}");
        }
    }
}
