//! Field separators, which are literal byte strings.

use anyhow::{Result, anyhow};
use memchr::memmem::Finder;

use crate::runtime::Config;

#[derive(Clone, Debug)]
pub struct Separator {
    bytes: Box<[u8]>,
    finder: Box<Finder<'static>>,
}

impl Separator {
    /// The separator that a property names, or a tab. It is never empty.
    pub fn from_property(config: &Config, name: &str) -> Result<Self> {
        match config.get(name).unwrap_or("\t") {
            "" => Err(anyhow!("{name} is empty, so no field could end; name a separator or leave it out for a tab")),
            text => Ok(Self { bytes: text.as_bytes().into(), finder: Finder::new(text).into_owned().into() }),
        }
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    #[inline]
    pub fn find(&self, text: &[u8]) -> Option<usize> {
        match self.bytes() {
            &[byte] => memchr::memchr(byte, text),
            _ => self.finder.find(text),
        }
    }

    /// The fields of `text`; there is always at least one.
    pub fn split<'a>(&'a self, text: &'a [u8]) -> impl Iterator<Item = &'a [u8]> {
        let mut rest = Some(text);
        std::iter::from_fn(move || {
            let text = rest?;
            let end = self.find(text);
            rest = end.map(|end| &text[end + self.bytes().len()..]);
            Some(&text[..end.unwrap_or(text.len())])
        })
    }

    /// The offset just past the `count`-th separator that follows `from`.
    #[inline(always)]
    pub fn skip(&self, text: &[u8], from: usize, count: usize) -> Option<usize> {
        (0..count).try_fold(from, |at, _| Some(at + self.find(&text[at..])? + self.bytes().len()))
    }
}
