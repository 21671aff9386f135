//! How records are written to a command and read back: as lines, raw bytes or typed bytes.

use std::io::{Read, Write};
use std::num::NonZeroUsize;

use anyhow::{Context, Result, bail};

use super::Filter;
use super::lines::LineFormat;
use crate::formats::{Writable, typed_bytes};
use crate::hadoop::chunks::parse_stream;
use crate::hadoop::input::{TEXT_TYPES, Types};
use crate::hadoop::separator::Separator;
use crate::runtime::{Config, Sink};

const WRITE_BYTES: usize = 128 << 10;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Framing {
    Text,
    /// Lines that are keys with no value.
    KeyOnlyText,
    /// A 32-bit length before each key and each value.
    RawBytes,
    TypedBytes,
}

impl Framing {
    pub fn from_property(config: &Config, name: &str) -> Result<Self> {
        Ok(match config.get(name).unwrap_or("text").trim().to_lowercase().as_str() {
            "text" => Self::Text,
            "keyonlytext" => Self::KeyOnlyText,
            "rawbytes" => Self::RawBytes,
            "typedbytes" => Self::TypedBytes,
            other => bail!("-io or {name} is {other:?}; choose text, keyonlytext, rawbytes or typedbytes"),
        })
    }
}

/// Writes records to a command, many at a time.
pub struct Encoder<'a> {
    filter: &'a Filter,
    types: Types,
    buffer: Vec<u8>,
    command: &'a mut dyn Write,
}

impl<'a> Encoder<'a> {
    pub(super) fn new(filter: &'a Filter, types: Types, command: &'a mut dyn Write) -> Self {
        Self { filter, types, buffer: Vec::new(), command }
    }

    /// Writes lines that are already as the command should see them.
    pub fn put_lines(&mut self, lines: &[u8]) -> Result<()> {
        self.flush()?;
        Ok(self.command.write_all(lines)?)
    }

    pub(super) fn flush(&mut self) -> Result<()> {
        self.command.write_all(&self.buffer)?;
        self.buffer.clear();
        Ok(())
    }

    /// Writes one record `count` times.
    #[inline]
    pub fn repeat(&mut self, key: &[u8], value: &[u8], mut count: u64) -> Result<()> {
        while count > 0 {
            let start = self.buffer.len();
            self.append(key, value)?;
            let mut copies = 1;
            while copies * 2 <= count && self.buffer.len() < WRITE_BYTES {
                self.buffer.extend_from_within(start..);
                copies *= 2;
            }
            count -= copies;
            if self.buffer.len() >= WRITE_BYTES {
                self.flush()?;
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn append(&mut self, key: &[u8], value: &[u8]) -> Result<()> {
        let (out, (key_type, value_type)) = (&mut self.buffer, &self.types);
        match self.filter.input {
            Framing::Text => {
                if !self.filter.ignores_key {
                    put_text(key_type, key, out)?;
                    match self.filter.input_separator[..] {
                        [byte] => out.push(byte),
                        _ => out.extend_from_slice(&self.filter.input_separator),
                    }
                }
                put_text(value_type, value, out)?;
                out.push(b'\n');
            }
            Framing::KeyOnlyText => {
                put_text(key_type, key, out)?;
                out.push(b'\n');
            }
            Framing::RawBytes => [key, value].into_iter().for_each(|bytes| Writable::Bytes.serialize(bytes, out)),
            Framing::TypedBytes => {
                typed_bytes::encode(key_type, key, out)?;
                typed_bytes::encode(value_type, value, out)?;
            }
        }
        Ok(())
    }
}

impl Sink for Encoder<'_> {
    #[inline]
    fn put(&mut self, key: &[u8], value: &[u8]) -> Result<()> {
        self.repeat(key, value, 1)
    }
}

#[inline(always)]
fn put_text(kind: &Writable, bytes: &[u8], out: &mut Vec<u8>) -> Result<()> {
    match kind {
        Writable::Text | Writable::Bytes | Writable::TypedBytes => out.extend_from_slice(bytes),
        _ => kind.display(bytes, out)?,
    }
    Ok(())
}

/// Cuts a command's output into records.
#[derive(Clone)]
pub struct Decoder {
    framing: Framing,
    lines: LineFormat,
}

impl Decoder {
    /// `side` is `map` or `reduce`.
    pub fn new(side: &str, config: &Config) -> Result<Self> {
        let framing = Framing::from_property(config, &format!("stream.{side}.output"))?;
        let separator = Separator::from_property(config, &format!("stream.{side}.output.field.separator"))?;
        let key_fields = config.parse(&format!("stream.num.{side}.output.key.fields"))?.map_or(1, NonZeroUsize::get);
        let key_fields = if framing == Framing::KeyOnlyText { usize::MAX } else { key_fields };
        Ok(Self { framing, lines: LineFormat { separator, key_fields, echoes_separator: false } })
    }

    /// For a combiner, which must give back keys as the map made them. Hadoop would cut them to the reducer's count.
    pub(super) fn keeping_keys_of(self, map: Self) -> Self {
        let alike = self.framing == map.framing && self.lines.separator.bytes() == map.lines.separator.bytes();
        let echoes_separator = map.framing == Framing::Text;
        if alike { Self { lines: LineFormat { echoes_separator, ..map.lines }, ..map } } else { self }
    }

    pub fn types(&self) -> Types {
        match self.framing {
            Framing::Text => TEXT_TYPES,
            Framing::KeyOnlyText => (Writable::Text, Writable::Null),
            Framing::RawBytes => (Writable::Bytes, Writable::Bytes),
            Framing::TypedBytes => (Writable::TypedBytes, Writable::TypedBytes),
        }
    }

    pub fn read(&self, output: impl Read, max_record: usize, sink: &mut (impl Sink + ?Sized)) -> Result<()> {
        parse_stream(output, max_record, |bytes, ended| {
            Ok(Some(match self.framing {
                Framing::Text | Framing::KeyOnlyText => self.lines.parse(bytes, ended, sink)?,
                Framing::RawBytes => parse_pairs(bytes, take_raw, sink)?,
                Framing::TypedBytes => parse_pairs(bytes, take_typed, sink)?,
            }))
        })
    }
}

/// A key or value and the bytes after it, unless it is not all there yet.
type Taken<'a> = Result<Option<(&'a [u8], &'a [u8])>>;

fn parse_pairs(bytes: &[u8], take: impl Fn(&[u8]) -> Taken, sink: &mut (impl Sink + ?Sized)) -> Result<usize> {
    let mut rest = bytes;
    while let Some((key, after_key)) = take(rest)?
        && let Some((value, after_value)) = take(after_key)?
    {
        sink.put(key, value)?;
        rest = after_value;
    }
    Ok(bytes.len() - rest.len())
}

fn take_raw(bytes: &[u8]) -> Taken<'_> {
    let Some((len, rest)) = bytes.split_first_chunk() else { return Ok(None) };
    let len = usize::try_from(i32::from_be_bytes(*len)).context("a raw bytes record has a negative length")?;
    Ok(rest.split_at_checked(len))
}

fn take_typed(bytes: &[u8]) -> Taken<'_> {
    Ok(typed_bytes::length(bytes)?.map(|len| bytes.split_at(len)))
}
