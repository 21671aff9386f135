//! Any file as text, for the file shell.

use std::io::{self, BufRead, Read, Write};

use anyhow::Result;

use super::codec::Codec;
use super::sequence::{MAGIC, read_all};

/// Copies a file to `out`: decompressed if it is gzip or its name says so, and a line a record if it is a SequenceFile.
pub fn print_as_text(path: &str, mut source: impl BufRead + Send, out: &mut impl Write) -> Result<()> {
    let mut start = Vec::new();
    source.by_ref().take(MAGIC.len() as u64).read_to_end(&mut start)?;
    let mut source = start.as_slice().chain(source);
    if start == MAGIC {
        let mut line = Vec::new();
        return read_all(source, |types, key, value| {
            line.clear();
            types.0.display(key, &mut line)?;
            line.push(b'\t');
            types.1.display(value, &mut line)?;
            line.push(b'\n');
            Ok(out.write_all(&line)?)
        });
    }
    match if start.starts_with(b"\x1f\x8b") { Some(Codec::Gzip) } else { Codec::of_path(path)? } {
        Some(codec) => io::copy(&mut codec.decoder(source)?, out)?,
        None => io::copy(&mut source, out)?,
    };
    Ok(())
}
