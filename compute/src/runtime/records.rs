//! Streams of records as bytes: pushed into a [`Sink`] or pulled from [`Records`].

use anyhow::Result;

/// Takes records. Any closure over a key and a value is one.
pub trait Sink {
    /// Takes one record.
    fn put(&mut self, key: &[u8], value: &[u8]) -> Result<()>;
}

impl<F: FnMut(&[u8], &[u8]) -> Result<()>> Sink for F {
    #[inline]
    fn put(&mut self, key: &[u8], value: &[u8]) -> Result<()> {
        self(key, value)
    }
}

/// A cursor over records in key order, which starts before the first.
pub trait Records: Send {
    /// Moves to the next record. False at the end, and from then on.
    fn advance(&mut self) -> Result<bool>;

    /// The key and value moved to.
    fn record(&self) -> (&[u8], &[u8]);
}

#[derive(Clone, Copy, PartialEq)]
enum Cursor {
    /// On a record that opens the current group and has not been handed out.
    First,
    /// On a record that has been handed out.
    Inside,
    /// On the first record of the next group.
    Next,
    End,
}

/// Cuts sorted records into groups, holding only one key in memory.
pub struct Groups<'a, R: ?Sized, F> {
    records: &'a mut R,
    same_group: F,
    key: Vec<u8>,
    cursor: Cursor,
    count: u64,
}

impl<'a, R: Records + ?Sized, F: FnMut(&[u8], &[u8]) -> bool> Groups<'a, R, F> {
    /// `same_group` is given a group's first key and a later key.
    pub fn new(records: &'a mut R, same_group: F) -> Result<Self> {
        let cursor = if records.advance()? { Cursor::Next } else { Cursor::End };
        Ok(Self { records, same_group, key: Vec::new(), cursor, count: 0 })
    }

    /// Skips what is left of the current group and returns the first key of the next.
    #[inline]
    pub fn next_group(&mut self) -> Result<Option<&[u8]>> {
        while self.next_record()?.is_some() {}
        if self.cursor == Cursor::End {
            return Ok(None);
        }
        self.key.clear();
        self.key.extend_from_slice(self.records.record().0);
        self.cursor = Cursor::First;
        self.count += 1;
        Ok(Some(&self.key))
    }

    /// The next key and value of the current group.
    #[inline]
    pub fn next_record(&mut self) -> Result<Option<(&[u8], &[u8])>> {
        self.cursor = match self.cursor {
            Cursor::Next | Cursor::End => return Ok(None),
            Cursor::First => Cursor::Inside,
            Cursor::Inside if !self.records.advance()? => Cursor::End,
            Cursor::Inside if (self.same_group)(&self.key, self.records.record().0) => Cursor::Inside,
            Cursor::Inside => Cursor::Next,
        };
        Ok((self.cursor == Cursor::Inside).then(|| self.records.record()))
    }

    /// How many groups have been started.
    pub fn count(&self) -> u64 {
        self.count
    }
}
