//! Finds where lines end: at LF, CRLF or a lone CR, or else at the job's own delimiter.

use std::ops::Range;

use memchr::memmem::Finder;
use memchr::{memchr2, memrchr2};

use crate::runtime::{Config, setting};

pub(super) enum Delimiter {
    Newline,
    Custom(Box<Finder<'static>>),
}

impl Delimiter {
    pub fn of(config: &Config) -> Self {
        match config.get(setting::RECORD_DELIMITER) {
            None | Some("") => Self::Newline,
            Some(text) => Self::Custom(Box::new(Finder::new(text).into_owned())),
        }
    }

    /// A delimiter that can overlap itself, such as two LFs, has no meaning in the middle of a run of them.
    pub fn allows_splitting(&self) -> bool {
        let Self::Custom(finder) = self else { return true };
        let text = finder.needle();
        !(1..text.len()).any(|len| text.ends_with(&text[..len]))
    }

    /// How far before an offset a delimiter can start and yet end after it.
    pub fn reach(&self) -> usize {
        match self {
            Self::Newline => 0,
            Self::Custom(finder) => finder.needle().len() - 1,
        }
    }

    /// The first delimiter in a block of whole lines.
    #[inline]
    pub fn first(&self, bytes: &[u8]) -> Option<Range<usize>> {
        match self {
            Self::Newline => {
                memchr2(b'\n', b'\r', bytes).map(|at| at..at + 1 + usize::from(bytes[at..].starts_with(b"\r\n")))
            }
            Self::Custom(finder) => finder.find(bytes).map(|at| at..at + finder.needle().len()),
        }
    }

    /// The end of the last delimiter that later bytes cannot lengthen.
    pub fn last_end(&self, bytes: &[u8]) -> Option<usize> {
        match self {
            Self::Newline => memrchr2(b'\n', b'\r', bytes.strip_suffix(b"\r").unwrap_or(bytes)).map(|at| at + 1),
            Self::Custom(finder) => finder.find_iter(bytes).last().map(|at| at + finder.needle().len()),
        }
    }

    /// The end of the line in which `at` lies.
    pub fn line_end(&self, bytes: &[u8], at: usize) -> usize {
        let from = at.saturating_sub(self.reach());
        self.first(&bytes[from..]).map_or(bytes.len(), |found| from + found.end)
    }
}
