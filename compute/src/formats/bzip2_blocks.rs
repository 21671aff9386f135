//! Decompresses a bzip2 file from the first block that starts in a split.
//!
//! A block starts with a 48-bit mark at any bit, and ends at the next mark. Each is decoded as a stream of its own.
//! A mark can also turn up inside a block, so only a block's checksum shows that it was cut in the right places.
//!
//! Marks that do not start a sound block are passed over at the start of a split. Damage is still found, because the
//! reader of the last sound block before it always goes on to the next. Only the loss or reordering of whole blocks
//! can pass, since a stream's own checksum is checked only by a reader that sees all of it.

use std::cell::Cell;
use std::io::{self, BufRead, Read};
use std::ops::Range;

const BLOCK_MARK: u64 = 0x3141_5926_5359;
const END_MARK: u64 = 0x1772_4538_5090;
const MARK_BITS: usize = 48;
const CHECKSUM_BITS: usize = 32;
/// The last byte is the size of the blocks, in 100 KB.
const HEADERS: Range<u64> = 0x425a_6831..0x425a_683a;
const HEADER_BITS: usize = 32;
/// 900,000 symbols of 20 bits, and their tables.
const MAX_BLOCK_BITS: usize = 8 * (3 << 20);
/// The table of the bytes that a block uses has room for five.
const MAX_FALSE_MARKS: usize = 8;

/// The text from a split's first block to the end of the file.
pub(super) struct SplitText<'a, R> {
    bits: Bits<R>,
    /// The mark that follows `text`, and the end of the split, as bits of the source.
    next: usize,
    split_end: usize,
    /// Of the stream's blocks so far, if it was read from its start.
    checksum: Option<u32>,
    text: io::Cursor<Vec<u8>>,
    text_before: u64,
    own_length: &'a Cell<Option<u64>>,
}

impl<'a, R: BufRead> SplitText<'a, R> {
    /// `source` is at the start of `split`. `own_length` is set to the length of the text of the split's own blocks
    /// before any later text is returned. There is no reader if it has no block, unless it starts the file.
    pub fn open(source: R, split: Range<u64>, own_length: &'a Cell<Option<u64>>) -> io::Result<Option<Self>> {
        let (bits, split_end) = (Bits { source, held: Vec::new(), first: 0 }, 8 * (split.end - split.start) as usize);
        let text = io::Cursor::default();
        let mut reader = Self { bits, next: 0, split_end, checksum: None, text, text_before: 0, own_length };
        if split.start == 0 {
            return reader.start_stream(0).map(|()| Some(reader));
        }
        while let Some(mark) = reader.bits.find_mark(reader.next..split_end)? {
            reader.bits.forget_before(mark);
            reader.next = mark;
            if reader.decode_block()? {
                return Ok(Some(reader));
            }
            reader.next = mark + 1;
        }
        Ok(None)
    }

    fn start_stream(&mut self, at: usize) -> io::Result<()> {
        (self.next, self.checksum) = (at, Some(0));
        if self.bits.has(at + 1)? {
            self.next += HEADER_BITS;
            let header = self.bits.number(at, HEADER_BITS)?;
            if !header.is_some_and(|header| HEADERS.contains(&header)) || !self.bits.has(self.next + 1)? {
                return Err(damaged());
            }
        }
        Ok(())
    }

    /// Returns false at the end of the file.
    fn advance(&mut self) -> io::Result<bool> {
        self.bits.forget_before(self.next);
        if !self.bits.has(self.next + 1)? {
            return Ok(false);
        }
        if self.bits.number(self.next, MARK_BITS)? != Some(END_MARK) {
            return if self.decode_block()? { Ok(true) } else { Err(damaged()) };
        }
        let stored = self.bits.number(self.next + MARK_BITS, CHECKSUM_BITS)?.ok_or_else(damaged)?;
        if self.checksum.is_some_and(|checksum| u64::from(checksum) != stored) {
            return Err(damaged());
        }
        self.start_stream((self.next + MARK_BITS + CHECKSUM_BITS).next_multiple_of(8)).map(|()| true)
    }

    /// Makes the block at `next` the current text, and says whether there was a sound one.
    fn decode_block(&mut self) -> io::Result<bool> {
        let (start, mut end) = (self.next, self.next);
        let found = (self.bits.number(start, MARK_BITS)?, self.bits.number(start + MARK_BITS, CHECKSUM_BITS)?);
        let (Some(BLOCK_MARK), Some(checksum)) = found else { return Ok(false) };
        for _ in 0..=MAX_FALSE_MARKS {
            let Some(mark) = self.bits.find_mark(end + 1..start + MAX_BLOCK_BITS)? else { break };
            end = mark;
            let mut text = Vec::new();
            if bzip2::bufread::BzDecoder::new(&self.bits.as_stream(start..end, checksum)[..])
                .read_to_end(&mut text)
                .is_ok()
            {
                self.text_before += std::mem::replace(&mut self.text, io::Cursor::new(text)).position();
                if start >= self.split_end && self.own_length.get().is_none() {
                    self.own_length.set(Some(self.text_before));
                }
                self.checksum = self.checksum.map(|sum| sum.rotate_left(1) ^ checksum as u32);
                self.next = end;
                return Ok(true);
            }
        }
        Ok(false)
    }
}

fn damaged() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, "it is cut short, damaged or not bzip2; check it with `bzip2 -t`")
}

impl<R: BufRead> BufRead for SplitText<'_, R> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        while self.text.fill_buf()?.is_empty() && self.advance()? {}
        self.text.fill_buf()
    }

    fn consume(&mut self, amount: usize) {
        self.text.consume(amount);
    }
}

impl<R: BufRead> Read for SplitText<'_, R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        self.fill_buf()?;
        self.text.read(out)
    }
}

/// A source's bits, counted from its start and read as they are asked for.
struct Bits<R> {
    source: R,
    held: Vec<u8>,
    /// The number of the first byte that is held.
    first: usize,
}

impl<R: BufRead> Bits<R> {
    /// Whether there are this many, which are then held.
    fn has(&mut self, count: usize) -> io::Result<bool> {
        while 8 * (self.first + self.held.len()) < count {
            if self.source.by_ref().take(32 << 10).read_to_end(&mut self.held)? == 0 {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn forget_before(&mut self, bit: usize) {
        // Dropping a few at a time would move the rest again and again.
        let count = bit / 8 - self.first;
        if count > self.held.len() / 2 {
            self.held.drain(..count);
            self.first += count;
        }
    }

    /// The 57 or more bits from `at`, at the top of a word. Those that are not held are zero.
    #[inline]
    fn word(&self, at: usize) -> u64 {
        let bytes = &self.held[at / 8 - self.first..];
        let padded = || std::array::from_fn(|index| bytes.get(index).copied().unwrap_or(0));
        u64::from_be_bytes(bytes.first_chunk().copied().unwrap_or_else(padded)) << (at % 8)
    }

    fn number(&mut self, at: usize, width: usize) -> io::Result<Option<u64>> {
        Ok(self.has(at + width)?.then(|| self.word(at) >> (64 - width)))
    }

    /// The first mark of either kind that starts in `range`.
    fn find_mark(&mut self, range: Range<usize>) -> io::Result<Option<usize>> {
        // A block can be no longer, so a search beyond that is in a damaged file.
        let end = range.end.min(range.start + MAX_BLOCK_BITS);
        for byte in (range.start / 8 * 8..end).step_by(8) {
            if !self.has(byte + 8 + MARK_BITS)? && !self.has(byte + MARK_BITS)? {
                break;
            }
            let word = self.word(byte);
            let is_mark = |at: &usize| matches!(word << (at - byte) >> (64 - MARK_BITS), BLOCK_MARK | END_MARK);
            if let Some(at) = (byte..byte + 8).filter(is_mark).find(|at| range.contains(at)) {
                return Ok(self.has(at + MARK_BITS)?.then_some(at));
            }
        }
        Ok(None)
    }

    /// A whole stream that has only this block, and so has the same checksum.
    fn as_stream(&self, block: Range<usize>, checksum: u64) -> Vec<u8> {
        let (odd_bits, mut stream) = (block.len() % 8, b"BZh9".to_vec());
        let byte_at = |at| (self.word(at) >> 56) as u8;
        stream.extend((block.start..block.end - odd_bits).step_by(8).map(byte_at));
        let rest = u128::from(byte_at(block.end - odd_bits)) >> (8 - odd_bits);
        let ending = (rest << MARK_BITS | u128::from(END_MARK)) << CHECKSUM_BITS | u128::from(checksum);
        let width = odd_bits + MARK_BITS + CHECKSUM_BITS;
        stream.extend(&(ending << (128 - width)).to_be_bytes()[..width.div_ceil(8)]);
        stream
    }
}
