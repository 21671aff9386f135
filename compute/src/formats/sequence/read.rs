//! Reads SequenceFiles. No length in a file is trusted with an allocation: memory follows the bytes really there, up
//! to the limit on a record.

use std::io::{self, BufRead, BufReader, Read};

use anyhow::{Context, Result, bail, ensure};

use super::{Compression, MAGIC, SYNC_ESCAPE, SyncMark};
use crate::formats::codec::Codec;
use crate::formats::input::{RecordReader, max_record, open_raw};
use crate::formats::writable::{Writable, read_i32, read_vint};
use crate::runtime::{Config, Sink, Split, Task, counter, setting};

const MAX_HEADER_STRING: usize = 1 << 20;
const SYNC_BYTES: u64 = 20;

/// A stream that knows its offset.
struct Source<R> {
    inner: R,
    offset: u64,
}

impl<R: BufRead> Read for Source<R> {
    #[inline]
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let count = self.inner.read(out)?;
        self.offset += count as u64;
        Ok(count)
    }
}

impl<R: BufRead> Source<R> {
    fn array<const N: usize>(&mut self) -> io::Result<[u8; N]> {
        let mut bytes = [0; N];
        self.read_exact(&mut bytes).map(|()| bytes)
    }

    fn read_into(&mut self, len: i64, max: usize, out: &mut Vec<u8>) -> Result<()> {
        ensure!(
            (0..=max as i64).contains(&len),
            "a length of {len} is outside 0 to {max}; see {}",
            setting::MAX_RECORD
        );
        out.clear();
        while out.len() < len as usize {
            let buffer = self.inner.fill_buf()?;
            ensure!(!buffer.is_empty(), "the file is cut short");
            let count = buffer.len().min(len as usize - out.len());
            out.extend_from_slice(&buffer[..count]);
            self.inner.consume(count);
            self.offset += count as u64;
        }
        Ok(())
    }

    fn string(&mut self) -> Result<String> {
        let (len, mut bytes) = (read_vint(self)?, Vec::new());
        self.read_into(len, MAX_HEADER_STRING, &mut bytes)?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    /// Moves past the first sync mark that starts before `end`, if there is one.
    fn skip_past_sync(&mut self, sync: &SyncMark, end: u64) -> io::Result<bool> {
        let mark = [&SYNC_ESCAPE.to_be_bytes()[..], sync].concat();
        let mut window = Vec::new();
        while self.offset < end + SYNC_BYTES - 1 {
            let buffer = self.inner.fill_buf()?;
            if buffer.is_empty() {
                break;
            }
            let kept = window.len();
            window.extend_from_slice(&buffer[..buffer.len().min(16 << 10)]);
            let found = memchr::memmem::find(&window, &mark);
            let consumed = found.map_or(window.len(), |at| at + mark.len()) - kept;
            self.inner.consume(consumed);
            self.offset += consumed as u64;
            if found.is_some() {
                return Ok(self.offset - SYNC_BYTES < end);
            }
            window.drain(..window.len().saturating_sub(mark.len() - 1));
        }
        Ok(false)
    }
}

struct Header {
    types: (Writable, Writable),
    compression: Compression,
    sync: SyncMark,
}

impl Header {
    fn read(source: &mut Source<impl BufRead>) -> Result<Self> {
        match source.array::<4>() {
            Ok(magic) if magic == MAGIC => {}
            Ok([b'S', b'E', b'Q', version]) => bail!("it is a SequenceFile of version {version}, not 6"),
            Err(error) if error.kind() != io::ErrorKind::UnexpectedEof => return Err(error.into()),
            _ => bail!("it is not a SequenceFile"),
        }
        let types = (Writable::from_class(&source.string()?), Writable::from_class(&source.string()?));
        let compression = match source.array()? {
            [0, _] => Compression::None,
            [_, 0] => Compression::Record(source.string()?.parse()?),
            [_, _] => Compression::Block(source.string()?.parse()?),
        };
        for _ in 0..2 * i64::from(read_i32(source)?) {
            source.string()?;
        }
        Ok(Self { types, compression, sync: source.array()? })
    }
}

/// The records that follow a header.
struct Body<R> {
    source: Source<R>,
    header: Header,
    max_record: usize,
    stored: Vec<u8>,
    /// Key lengths, keys, value lengths and values.
    columns: [Vec<u8>; 4],
}

impl<R: BufRead> Body<R> {
    fn new(source: Source<R>, header: Header, max_record: usize) -> Self {
        Self { source, header, max_record, stored: Vec::new(), columns: Default::default() }
    }

    /// Reads up to the first sync mark at or after `end`, and returns the number of records.
    fn read(&mut self, end: u64, mut after_sync: bool, sink: &mut dyn Sink) -> Result<u64> {
        let mut count = 0;
        loop {
            if let (true, Compression::Block(codec)) = (std::mem::take(&mut after_sync), self.header.compression) {
                count += self.read_block(codec, sink)?;
            }
            if self.source.inner.fill_buf()?.is_empty() {
                return Ok(count);
            }
            let offset = self.source.offset;
            match read_i32(&mut self.source).context("the file is cut short")? {
                SYNC_ESCAPE if offset >= end => return Ok(count),
                SYNC_ESCAPE => {
                    ensure!(self.source.array()? == self.header.sync, "a sync mark differs from the header's");
                    after_sync = true;
                }
                len => {
                    self.read_record(len, sink)?;
                    count += 1;
                }
            }
        }
    }

    fn read_record(&mut self, len: i32, sink: &mut dyn Sink) -> Result<()> {
        let key_len = read_i32(&mut self.source)?;
        self.source.read_into(len.into(), self.max_record, &mut self.stored)?;
        let (key, mut value) = self.stored.split_at_checked(key_len as usize).context("a key overruns its record")?;
        match self.header.compression {
            Compression::None => {}
            Compression::Record(codec) => {
                decompress(codec, value, self.max_record, &mut self.columns[3])?;
                value = &self.columns[3];
            }
            Compression::Block(_) => bail!("a block has no sync mark"),
        }
        sink.put(self.header.types.0.bare(key)?, self.header.types.1.bare(value)?)
    }

    fn read_block(&mut self, codec: Codec, sink: &mut dyn Sink) -> Result<u64> {
        let count = u64::try_from(read_vint(&mut self.source)?).context("a block has a negative count")?;
        for column in &mut self.columns {
            let len = read_vint(&mut self.source)?;
            self.source.read_into(len, self.max_record, &mut self.stored)?;
            decompress(codec, &self.stored, self.max_record, column)?;
        }
        let [mut key_lengths, mut keys, mut value_lengths, mut values] = self.columns.each_ref().map(Vec::as_slice);
        for _ in 0..count {
            let (key, value) = (take(&mut key_lengths, &mut keys)?, take(&mut value_lengths, &mut values)?);
            sink.put(self.header.types.0.bare(key)?, self.header.types.1.bare(value)?)?;
        }
        ensure!(keys.is_empty() && values.is_empty(), "a block holds more records than it says");
        Ok(count)
    }
}

fn take<'a>(lengths: &mut &[u8], column: &mut &'a [u8]) -> Result<&'a [u8]> {
    let len = read_vint(lengths).ok().and_then(|len| usize::try_from(len).ok());
    len.and_then(|len| column.split_off(..len)).context("a block holds fewer records than it says")
}

fn decompress(codec: Codec, stored: &[u8], max: usize, out: &mut Vec<u8>) -> Result<()> {
    out.clear();
    codec.decoder(stored)?.take(max as u64 + 1).read_to_end(out)?;
    ensure!(out.len() <= max, "a record or block decompresses to over {max} bytes; see {}", setting::MAX_RECORD);
    Ok(())
}

/// Hands every record of a whole file to `each`, with the types of its key and value.
pub fn read_all(
    source: impl BufRead,
    mut each: impl FnMut(&(Writable, Writable), &[u8], &[u8]) -> Result<()>,
) -> Result<()> {
    let mut source = Source { inner: source, offset: 0 };
    let header = Header::read(&mut source)?;
    let types = header.types.clone();
    let mut sink = |key: &[u8], value: &[u8]| each(&types, key, value);
    Body::new(source, header, max_record(&Config::default())?).read(u64::MAX, false, &mut sink).map(drop)
}

pub struct SplitReader {
    task: Task,
    split: Split,
    body: Body<BufReader<Box<dyn BufRead + Send>>>,
}

impl SplitReader {
    pub fn open(task: &Task, split: &Split) -> Result<Self> {
        let mut source =
            Source { inner: BufReader::with_capacity(64 << 10, open_raw(task, split)?), offset: split.start };
        let header = match split.start {
            0 => Header::read(&mut source),
            _ => {
                let inner = task.storage.open_split(&Split { start: 0, len: 4096, ..split.clone() })?;
                Header::read(&mut Source { inner, offset: 0 })
            }
        };
        let header = header.with_context(|| format!("cannot read {}", split.path))?;
        let body = Body::new(source, header, max_record(&task.spec.config)?);
        Ok(Self { task: task.clone(), split: split.clone(), body })
    }
}

impl RecordReader for SplitReader {
    fn types(&self) -> (Writable, Writable) {
        self.body.header.types.clone()
    }

    fn read(self: Box<Self>, sink: &mut dyn Sink) -> Result<()> {
        let Self { task, split, mut body } = *self;
        let is_first = split.start == 0;
        let mut count = 0;
        if is_first || body.source.skip_past_sync(&body.header.sync, split.end())? {
            let read = body.read(split.end(), !is_first, sink);
            count = read.with_context(|| format!("at offset {} of {}", body.source.offset, split.path))?;
        }
        task.reporter.count(counter::MAP_INPUT_RECORDS, count);
        Ok(())
    }
}
