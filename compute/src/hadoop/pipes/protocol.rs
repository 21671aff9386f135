//! The messages of Hadoop's Pipes protocol: a code and its arguments, as variable-length integers and strings.

use std::io::Write;

use anyhow::{Result, ensure};

use crate::formats::{Writable, read_vint, write_vint};

const WRITE_BYTES: usize = 128 << 10;

/// What a task tells its program.
#[derive(Clone, Copy)]
pub enum Down {
    Start = 0,
    SetJobConf = 1,
    SetInputTypes = 2,
    RunMap = 3,
    MapItem = 4,
    RunReduce = 5,
    ReduceKey = 6,
    ReduceValue = 7,
    Close = 8,
    AuthenticationRequest = 10,
}

/// Writes messages to a program, many at a time.
pub struct Sender<W> {
    program: W,
    buffer: Vec<u8>,
}

impl<W: Write> Sender<W> {
    pub fn new(program: W) -> Self {
        Self { program, buffer: Vec::new() }
    }

    /// Starts a message, whose arguments follow.
    #[inline]
    pub fn message(&mut self, code: Down) -> Result<&mut Self> {
        if self.buffer.len() >= WRITE_BYTES {
            self.flush()?;
        }
        Ok(self.int(code as i64))
    }

    #[inline]
    pub fn int(&mut self, number: i64) -> &mut Self {
        write_vint(number, &mut self.buffer);
        self
    }

    #[inline]
    pub fn string(&mut self, bytes: impl AsRef<[u8]>) -> &mut Self {
        Writable::Text.serialize(bytes.as_ref(), &mut self.buffer);
        self
    }

    pub fn flush(&mut self) -> Result<()> {
        self.program.write_all(&self.buffer)?;
        self.buffer.clear();
        Ok(())
    }
}

/// What a program tells its task.
#[derive(Debug, PartialEq)]
pub enum Up<'a> {
    Output { partition: Option<i64>, key: &'a [u8], value: &'a [u8] },
    Status(&'a [u8]),
    Progress(f32),
    Done,
    RegisterCounter { id: i64, group: &'a [u8], name: &'a [u8] },
    IncrementCounter { id: i64, amount: i64 },
    AuthenticationResponse(&'a [u8]),
}

impl<'a> Up<'a> {
    /// Takes a message from the front of `bytes`, if all of it is there.
    #[inline]
    pub fn take(bytes: &mut &'a [u8]) -> Result<Option<Self>> {
        let mut arguments = Arguments { rest: bytes, negative_length: false };
        let Some(code) = arguments.int() else { return Ok(None) };
        ensure!((50..=57).contains(&code), "it sent {code}, which is not a message of the Pipes protocol");
        let message = Self::read(code, &mut arguments);
        ensure!(!arguments.negative_length, "it sent a string of negative length");
        if message.is_some() {
            *bytes = arguments.rest;
        }
        Ok(message)
    }

    #[inline]
    fn read(code: i64, from: &mut Arguments<'a>) -> Option<Self> {
        Some(match code {
            50 => Self::Output { partition: None, key: from.string()?, value: from.string()? },
            51 => Self::Output { partition: Some(from.int()?), key: from.string()?, value: from.string()? },
            52 => Self::Status(from.string()?),
            53 => Self::Progress(f32::from_be_bytes(from.rest.split_off(..4)?.try_into().ok()?)),
            54 => Self::Done,
            55 => Self::RegisterCounter { id: from.int()?, group: from.string()?, name: from.string()? },
            56 => Self::IncrementCounter { id: from.int()?, amount: from.int()? },
            _ => Self::AuthenticationResponse(from.string()?),
        })
    }
}

/// Each method gives nothing if the bytes end first.
struct Arguments<'a> {
    rest: &'a [u8],
    negative_length: bool,
}

impl<'a> Arguments<'a> {
    #[inline]
    fn int(&mut self) -> Option<i64> {
        read_vint(&mut self.rest).ok()
    }

    #[inline]
    fn string(&mut self) -> Option<&'a [u8]> {
        let len = self.int()?;
        self.negative_length |= len < 0;
        self.rest.split_off(..usize::try_from(len).ok()?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_is_taken_only_when_whole() {
        let message = b"\x33\x8e\x01\x2c\x01k\x02vv";
        for len in 0..message.len() {
            let mut bytes = &message[..len];
            assert_eq!((Up::take(&mut bytes).unwrap(), bytes.len()), (None, len));
        }
        let whole = Up::take(&mut &message[..]).unwrap();
        assert_eq!(whole, Some(Up::Output { partition: Some(300), key: b"k", value: b"vv" }));
    }
}
