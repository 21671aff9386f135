//! Compression. A stream may have any number of members, and one that is cut short is an error.

use std::io::{self, BufRead, Read, Write};
use std::str::FromStr;

use anyhow::{Result, bail};

use crate::runtime::{Config, setting};

/// A compression format.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub enum Codec {
    /// zlib.
    Deflate,
    Gzip,
    Bzip2,
    Zstd,
}

impl Codec {
    /// Every codec.
    pub const ALL: [Self; 4] = [Self::Deflate, Self::Gzip, Self::Bzip2, Self::Zstd];

    fn names(self) -> (&'static str, &'static str, &'static str) {
        match self {
            Self::Deflate => ("deflate", ".deflate", "org.apache.hadoop.io.compress.DefaultCodec"),
            Self::Gzip => ("gzip", ".gz", "org.apache.hadoop.io.compress.GzipCodec"),
            Self::Bzip2 => ("bzip2", ".bz2", "org.apache.hadoop.io.compress.BZip2Codec"),
            Self::Zstd => ("zstd", ".zst", "org.apache.hadoop.io.compress.ZStandardCodec"),
        }
    }

    /// How a file's name ends, such as `.gz`.
    pub fn suffix(self) -> &'static str {
        self.names().1
    }

    /// The name that a SequenceFile's header gives it.
    pub fn class(self) -> &'static str {
        self.names().2
    }

    /// The codec that a file's name calls for. Fails for a compressed format that is not supported.
    pub fn of_path(path: &str) -> Result<Option<Self>> {
        if let Some(suffix) = [".snappy", ".lz4", ".lzo", ".xz"].into_iter().find(|suffix| path.ends_with(suffix)) {
            bail!("{path}: {suffix} files are not supported; recompress it with gzip, bzip2 or zstd");
        }
        Ok(Self::ALL.into_iter().find(|codec| path.ends_with(codec.suffix())))
    }

    /// The codec of a job's output, if it is compressed.
    pub fn of_output(config: &Config) -> Result<Option<Self>> {
        if !config.flag(setting::COMPRESS)? {
            return Ok(None);
        }
        Ok(Some(config.parse(setting::COMPRESS_CODEC)?.unwrap_or(Self::Deflate)))
    }

    /// Decompresses `source`. No bytes at all count as an empty stream.
    pub fn decoder<'a>(self, mut source: impl BufRead + Send + 'a) -> io::Result<Box<dyn Read + Send + 'a>> {
        if source.fill_buf()?.is_empty() {
            return Ok(Box::new(io::empty()));
        }
        Ok(match self {
            Self::Deflate => Box::new(ZlibMembers(Some(flate2::bufread::ZlibDecoder::new(source)))),
            Self::Gzip => Box::new(flate2::bufread::MultiGzDecoder::new(source)),
            Self::Bzip2 => Box::new(bzip2::bufread::MultiBzDecoder::new(source)),
            Self::Zstd => Box::new(zstd::Decoder::with_buffer(source)?),
        })
    }
}

impl FromStr for Codec {
    type Err = anyhow::Error;

    fn from_str(name: &str) -> Result<Self> {
        let is_named = |codec: &Self| name.eq_ignore_ascii_case(codec.names().0) || name == codec.class();
        match Self::ALL.into_iter().find(is_named) {
            Some(codec) => Ok(codec),
            None if name == "org.apache.hadoop.io.compress.DeflateCodec" => Ok(Self::Deflate),
            None => bail!("the codec {name:?} is not supported; gzip, bzip2, deflate and zstd are"),
        }
    }
}

struct ZlibMembers<R>(Option<flate2::bufread::ZlibDecoder<R>>);

impl<R: BufRead> Read for ZlibMembers<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while let Some(member) = &mut self.0 {
            let count = member.read(out)?;
            if count > 0 || out.is_empty() || member.get_mut().fill_buf()?.is_empty() {
                return Ok(count);
            }
            self.0 = self.0.take().map(|ended| flate2::bufread::ZlibDecoder::new(ended.into_inner()));
        }
        Ok(0)
    }
}

/// Compresses what is written to it, or with no codec passes it on.
pub(super) enum Encoder<W: Write> {
    Plain(W),
    Deflate(flate2::write::ZlibEncoder<W>),
    Gzip(flate2::write::GzEncoder<W>),
    Bzip2(bzip2::write::BzEncoder<W>),
    Zstd(zstd::Encoder<'static, W>),
}

impl<W: Write> Encoder<W> {
    pub fn new(codec: Option<Codec>, out: W) -> io::Result<Self> {
        Ok(match codec {
            None => Self::Plain(out),
            Some(Codec::Deflate) => Self::Deflate(flate2::write::ZlibEncoder::new(out, Default::default())),
            Some(Codec::Gzip) => Self::Gzip(flate2::write::GzEncoder::new(out, Default::default())),
            Some(Codec::Bzip2) => Self::Bzip2(bzip2::write::BzEncoder::new(out, bzip2::Compression::best())),
            Some(Codec::Zstd) => {
                let mut encoder = zstd::Encoder::new(out, zstd::DEFAULT_COMPRESSION_LEVEL)?;
                encoder.include_checksum(true)?;
                Self::Zstd(encoder)
            }
        })
    }

    pub fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        match self {
            Self::Plain(out) => out.write_all(bytes),
            Self::Deflate(out) => out.write_all(bytes),
            Self::Gzip(out) => out.write_all(bytes),
            Self::Bzip2(out) => out.write_all(bytes),
            Self::Zstd(out) => out.write_all(bytes),
        }
    }

    pub fn finish(self) -> io::Result<W> {
        match self {
            Self::Plain(out) => Ok(out),
            Self::Deflate(out) => out.finish(),
            Self::Gzip(out) => out.finish(),
            Self::Bzip2(out) => out.finish(),
            Self::Zstd(out) => out.finish(),
        }
    }
}

/// Compresses many small pieces, each on its own.
#[derive(Default)]
pub(super) struct Compressor {
    /// Kept, since making one costs several times more than a record. It is Hadoop's default codec.
    deflate: Option<flate2::write::ZlibEncoder<Vec<u8>>>,
}

impl Compressor {
    pub fn compress(&mut self, codec: Codec, bytes: &[u8]) -> io::Result<Vec<u8>> {
        if codec == Codec::Deflate {
            let encoder =
                self.deflate.get_or_insert_with(|| flate2::write::ZlibEncoder::new(Vec::new(), Default::default()));
            return encoder.write_all(bytes).and_then(|()| encoder.reset(Vec::new()));
        }
        let mut encoder = Encoder::new(Some(codec), Vec::new())?;
        encoder.write_all(bytes).and_then(|()| encoder.finish())
    }
}
