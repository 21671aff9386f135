//! Finds a regular expression's matches line by line, while searching many lines at once.

use std::ops::{Index, Range};

use anyhow::{Context, Result, ensure};
use memchr::{memchr, memrchr};
use regex::bytes::{Regex, RegexBuilder};

use crate::{Data, Emitter, Mapper};

/// A mapper that emits `(match, 1)` for each match of a regular expression that is not empty. No match spans lines.
///
/// Its keys are `str` or `[u8]`, as its input is. It is fastest on [`LineBlocks`](crate::LineBlocks).
#[derive(Clone, Debug)]
pub struct RegexMatches {
    regex: Regex,
    group: usize,
    /// Whether the pattern might tell the ends of the text from the ends of a line.
    needs_single_lines: bool,
}

impl RegexMatches {
    /// `pattern` has the syntax of the `regex` crate.
    pub fn new(pattern: &str) -> Result<Self> {
        let regex = RegexBuilder::new(pattern).multi_line(true).build().context("the pattern is not valid")?;
        let turns_flags_off = pattern
            .split("(?")
            .skip(1)
            .any(|rest| rest.trim_start_matches(|letter: char| letter.is_ascii_alphabetic()).starts_with('-'));
        Ok(Self {
            regex,
            group: 0,
            needs_single_lines: turns_flags_off || pattern.contains("\\A") || pattern.contains("\\z"),
        })
    }

    /// Emits this capture group of each match rather than the whole.
    pub fn group(self, group: usize) -> Result<Self> {
        ensure!(group < self.regex.captures_len(), "the pattern has no group {group}");
        Ok(Self { group, ..self })
    }

    fn for_each(&self, text: &[u8], mut each: impl FnMut(Range<usize>) -> Result<()>) -> Result<()> {
        if self.needs_single_lines || self.group > 0 {
            return self.line_by_line(text, 0, each);
        }
        for found in self.regex.find_iter(text).filter(|found| !found.is_empty()) {
            if memchr(b'\n', found.as_bytes()).is_some() {
                return self.line_by_line(text, found.start(), each);
            }
            each(found.range())?;
        }
        Ok(())
    }

    /// Finds the matches that start at `from` or later.
    fn line_by_line(&self, text: &[u8], from: usize, mut each: impl FnMut(Range<usize>) -> Result<()>) -> Result<()> {
        let mut offset = memrchr(b'\n', &text[..from]).map_or(0, |at| at + 1);
        for line in text[offset..].split(|byte| *byte == b'\n') {
            let mut each = |found: regex::bytes::Match| match offset + found.start()..offset + found.end() {
                range if range.is_empty() || range.start < from => Ok(()),
                range => each(range),
            };
            match self.group {
                0 => self.regex.find_iter(line).try_for_each(&mut each)?,
                group => self.regex.captures_iter(line).filter_map(|found| found.get(group)).try_for_each(&mut each)?,
            }
            offset += line.len() + 1;
        }
        Ok(())
    }
}

impl<InKey: ?Sized, T> Mapper<InKey, T, T, u64> for RegexMatches
where
    T: Data + AsRef<[u8]> + Index<Range<usize>, Output = T> + ?Sized,
{
    fn map(&mut self, _: &InKey, text: &T, out: &mut Emitter<T, u64>) -> Result<()> {
        self.for_each(text.as_ref(), |found| out.emit(&text[found], 1))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn many_lines_match_as_each_does_alone() {
        for pattern in ["ab*", "^a", "b$", r"\Aa", r"a\z", "(?-m)^b", r"a\s*b", "[^a]+", "b*", r"\bab?", "(?s)a.|b"] {
            let (mapper, plain) = (RegexMatches::new(pattern).unwrap(), regex::Regex::new(pattern).unwrap());
            proptest!(|(text in "[ab \n]{0,30}")| {
                let mut found = Vec::new();
                let keep = |range| {
                    found.push(&text[range]);
                    Ok(())
                };
                mapper.for_each(text.as_bytes(), keep).unwrap();
                let expected = text.lines().flat_map(|line| plain.find_iter(line)).map(|found| found.as_str());
                prop_assert_eq!(found, expected.filter(|found| !found.is_empty()).collect::<Vec<_>>(), "{}", pattern);
            });
        }
    }
}
