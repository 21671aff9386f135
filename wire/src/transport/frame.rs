//! The framing of a stream: each frame is a kind byte, a 32-bit little-endian length and that many bytes.

use serde::{Deserialize, Serialize};

use crate::{Error, Result, Token};

pub(super) const PREFIX_LEN: usize = 5;

/// The cap on a call's header and on an error.
pub(super) const SMALL_FRAME: usize = 64 * 1024;

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(super) enum Kind {
    /// A value in postcard's encoding.
    Message = 0,
    /// Raw bytes. Consecutive frames of this kind read as one run.
    Bytes = 1,
    /// The [`Error`] that ended the call.
    Failure = 2,
}

/// The first message of every stream.
#[derive(Deserialize, Serialize)]
pub(super) struct Header<'a> {
    pub method: &'a str,
    pub token: Option<Token>,
}

pub(super) fn prefix(kind: Kind, len: usize) -> Result<[u8; PREFIX_LEN]> {
    let [a, b, c, d] = u32::try_from(len).map_err(|_| too_large(len, u32::MAX as usize))?.to_le_bytes();
    Ok([kind as u8, a, b, c, d])
}

pub(super) fn parse_prefix([kind, len @ ..]: [u8; PREFIX_LEN]) -> Result<(Kind, usize)> {
    let kind = [Kind::Message, Kind::Bytes, Kind::Failure].get(usize::from(kind)).copied();
    Ok((kind.ok_or_else(|| malformed("unknown kind of frame"))?, u32::from_le_bytes(len) as usize))
}

/// Appends `value` to `buffer` as a frame of at most `cap` bytes.
pub(super) fn append(mut buffer: Vec<u8>, kind: Kind, value: &impl Serialize, cap: usize) -> Result<Vec<u8>> {
    let start = buffer.len();
    buffer.extend([0; PREFIX_LEN]);
    let mut buffer = postcard::to_io(value, buffer).map_err(malformed)?;
    let len = buffer.len() - start - PREFIX_LEN;
    if len > cap {
        return Err(too_large(len, cap));
    }
    buffer[start..start + PREFIX_LEN].copy_from_slice(&prefix(kind, len)?);
    Ok(buffer)
}

/// A buffer that most messages fit without growing it.
pub(super) fn buffer() -> Vec<u8> {
    Vec::with_capacity(256)
}

pub(super) fn decode<'a, T: Deserialize<'a>>(body: &'a [u8]) -> Result<T> {
    match postcard::take_from_bytes(body).map_err(malformed)? {
        (value, []) => Ok(value),
        _ => Err(malformed("bytes left over")),
    }
}

pub(super) fn too_large(len: usize, cap: usize) -> Error {
    Error::Protocol(format!("a message of {len} bytes is over the limit of {cap}"))
}

pub(super) fn malformed(cause: impl std::fmt::Display) -> Error {
    Error::Protocol(format!("malformed message: {cause}"))
}
