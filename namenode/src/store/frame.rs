//! The unit of every file that the namenode writes itself: a marker, a length, a CRC-32 and a postcard value.

use std::io::{self, Read, Write};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::damaged;

/// Lets a reader find the frames that follow a damaged one.
pub const MARKER: [u8; 4] = *b"sngi";
pub const HEADER_LEN: usize = 12;

pub fn write_raw(out: &mut dyn Write, body: &[u8]) -> io::Result<()> {
    let length = u32::try_from(body.len()).map_err(io::Error::other)?;
    out.write_all([MARKER, length.to_le_bytes(), crc32fast::hash(body).to_le_bytes()].as_flattened())?;
    out.write_all(body)
}

pub fn write(out: &mut dyn Write, value: &impl Serialize) -> io::Result<()> {
    write_raw(out, &postcard::to_stdvec(value).map_err(io::Error::other)?)
}

/// Takes memory as bytes arrive, never for a length that may be damaged.
pub fn read_raw(input: &mut impl Read, body: &mut Vec<u8>) -> io::Result<()> {
    let mut header = [[0; 4]; 3];
    input.read_exact(header.as_flattened_mut()).map_err(|error| match error.kind() {
        io::ErrorKind::UnexpectedEof => damaged("the file is cut short"),
        _ => error,
    })?;
    let [marker, length, checksum] = header;
    let length = u64::from(u32::from_le_bytes(length));
    body.clear();
    if marker != MARKER
        || input.take(length).read_to_end(body)? as u64 != length
        || crc32fast::hash(body) != u32::from_le_bytes(checksum)
    {
        return Err(damaged("the file does not match its checksums"));
    }
    Ok(())
}

pub fn read<T: DeserializeOwned>(input: &mut impl Read) -> io::Result<T> {
    let mut body = Vec::new();
    read_raw(input, &mut body)?;
    decode(&body)
}

pub fn decode<T: DeserializeOwned>(body: &[u8]) -> io::Result<T> {
    postcard::from_bytes(body).map_err(damaged)
}
