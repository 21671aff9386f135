//! The types that keys and values have in files, and Hadoop's variable-length integers.
//!
//! Text and bytes travel bare, without the length that a SequenceFile puts before them. Every other type travels as
//! Hadoop serialises it, which for numbers is big-endian.

use std::io::{self, Read, Write};

use anyhow::{Context, Result, bail, ensure};

use super::{show_float, typed_bytes};

/// The type of a key or a value.
#[derive(Clone, Debug, Eq, PartialEq)]
pub enum Writable {
    Text,
    Bytes,
    Null,
    Bool,
    Int,
    Long,
    Float,
    Double,
    /// A value that names its own type, as Streaming's `-io typedbytes` passes them.
    TypedBytes,
    /// Any other Java class, by its full name.
    Other(String),
}

impl Writable {
    /// The type with this full class name.
    pub fn from_class(class: &str) -> Self {
        let known = [
            Self::Text,
            Self::Bytes,
            Self::Null,
            Self::Bool,
            Self::Int,
            Self::Long,
            Self::Float,
            Self::Double,
            Self::TypedBytes,
        ];
        known.into_iter().find(|known| known.class() == class).unwrap_or_else(|| Self::Other(class.to_owned()))
    }

    /// The type's full class name.
    pub fn class(&self) -> &str {
        match self {
            Self::Text => "org.apache.hadoop.io.Text",
            Self::Bytes => "org.apache.hadoop.io.BytesWritable",
            Self::Null => "org.apache.hadoop.io.NullWritable",
            Self::Bool => "org.apache.hadoop.io.BooleanWritable",
            Self::Int => "org.apache.hadoop.io.IntWritable",
            Self::Long => "org.apache.hadoop.io.LongWritable",
            Self::Float => "org.apache.hadoop.io.FloatWritable",
            Self::Double => "org.apache.hadoop.io.DoubleWritable",
            Self::TypedBytes => "org.apache.hadoop.typedbytes.TypedBytesWritable",
            Self::Other(class) => class,
        }
    }

    /// Appends a value as text: numbers in decimal, and bytes as `61 62 63`.
    #[inline]
    pub fn display(&self, bytes: &[u8], out: &mut Vec<u8>) -> Result<()> {
        match self {
            Self::Text => out.extend_from_slice(bytes),
            Self::Null => out.extend_from_slice(b"(null)"),
            Self::Bool => write!(out, "{}", self.fixed(bytes)? != [0])?,
            Self::Int => out.extend(itoa::Buffer::new().format(i32::from_be_bytes(self.fixed(bytes)?)).bytes()),
            Self::Long => out.extend(itoa::Buffer::new().format(i64::from_be_bytes(self.fixed(bytes)?)).bytes()),
            Self::Float => out.extend(show_float(f32::from_be_bytes(self.fixed(bytes)?)).bytes()),
            Self::Double => out.extend(show_float(f64::from_be_bytes(self.fixed(bytes)?)).bytes()),
            Self::TypedBytes => typed_bytes::display(bytes, out)?,
            Self::Bytes => {
                for (at, byte) in bytes.iter().enumerate() {
                    write!(out, "{}{byte:02x}", if at > 0 { " " } else { "" })?;
                }
            }
            Self::Other(class) => bail!("values of the Java class {class:?} cannot be shown as text"),
        }
        Ok(())
    }

    /// A number's bytes, if there are as many as its type has.
    pub(crate) fn fixed<const N: usize>(&self, bytes: &[u8]) -> Result<[u8; N]> {
        bytes.try_into().ok().with_context(|| format!("a {} has {} bytes, not {N}", self.class(), bytes.len()))
    }

    /// Appends a value as a SequenceFile holds it.
    pub(crate) fn serialize(&self, bare: &[u8], out: &mut Vec<u8>) {
        match self {
            Self::Text => write_vint(bare.len() as i64, out),
            Self::Bytes | Self::TypedBytes => out.extend_from_slice(&(bare.len() as u32).to_be_bytes()),
            _ => {}
        }
        out.extend_from_slice(bare);
    }

    /// Undoes [`serialize`](Self::serialize).
    pub(crate) fn bare<'a>(&self, mut bytes: &'a [u8]) -> Result<&'a [u8]> {
        let len = match self {
            Self::Text => read_vint(&mut bytes)?,
            Self::Bytes | Self::TypedBytes => read_i32(&mut bytes)?.into(),
            _ => return Ok(bytes),
        };
        ensure!(len == bytes.len() as i64, "a {} of {} bytes claims to have {len}", self.class(), bytes.len());
        Ok(bytes)
    }
}

pub(super) fn read_i32(source: &mut impl Read) -> io::Result<i32> {
    let mut bytes = [0; 4];
    source.read_exact(&mut bytes)?;
    Ok(i32::from_be_bytes(bytes))
}

/// Appends a variable-length integer.
pub fn write_vint(number: i64, out: &mut Vec<u8>) {
    if (-112..=127).contains(&number) {
        return out.push(number as u8);
    }
    let (magnitude, base) = if number < 0 { (!number, -120) } else { (number, -112) };
    let skipped = magnitude.leading_zeros() as usize / 8;
    out.push((base - (8 - skipped as i32)) as u8);
    out.extend_from_slice(&magnitude.to_be_bytes()[skipped..]);
}

/// Reads a variable-length integer.
pub fn read_vint(source: &mut impl Read) -> io::Result<i64> {
    let mut first = [0];
    source.read_exact(&mut first)?;
    let (len, negative) = match first[0] as i8 {
        small @ -112.. => return Ok(small.into()),
        first @ -120.. => (-112 - first, false),
        first => (-120 - first, true),
    };
    let mut bytes = [0; 8];
    source.read_exact(&mut bytes[8 - len as usize..])?;
    let magnitude = i64::from_be_bytes(bytes);
    Ok(if negative { !magnitude } else { magnitude })
}
