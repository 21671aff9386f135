//! The receiving half of a call's stream.
//!
//! A cancelled sender ends its stream just as a finished one does, so every end of stream is an error here: a call
//! says in its own messages how much will follow. Memory is taken as bytes arrive, never for a declared length.

use std::time::Duration;

use bytes::{Buf, Bytes, BytesMut};
use serde::de::DeserializeOwned;

use super::frame::{self, Kind, PREFIX_LEN};
use super::link::Terms;
use crate::{Certificate, Result};

/// Receives messages and raw bytes, in the order sent. An error that ended the other end's handler is returned by
/// whichever method meets it.
pub struct Receiver {
    stream: quinn::RecvStream,
    pub(super) terms: Terms,
    /// What is left of the last piece that QUIC delivered.
    unread: Bytes,
    /// The start of a prefix or message that spans pieces.
    gathered: BytesMut,
    /// The kind and unread length of the frame whose prefix has been read.
    frame: Option<(Kind, usize)>,
}

impl Receiver {
    pub(super) fn new(stream: quinn::RecvStream, terms: Terms) -> Self {
        Self { stream, terms, unread: Bytes::new(), gathered: BytesMut::new(), frame: None }
    }

    /// Sets how long to wait for the next bytes. It starts as the call's deadline.
    pub fn set_timeout(&mut self, timeout: Option<Duration>) {
        self.terms.timeout = timeout;
    }

    /// The next message. Cancelling this loses nothing.
    pub async fn recv<T: DeserializeOwned>(&mut self) -> Result<T> {
        frame::decode(&self.message().await?)
    }

    /// The next raw bytes, at least one and at most `max`, without copying them. Cancelling this loses nothing.
    pub async fn chunk(&mut self, max: usize) -> Result<Bytes> {
        let left = self.enter(Kind::Bytes).await?;
        self.fill().await?;
        let len = self.unread.len().min(left).min(max);
        self.frame = (left > len).then_some((Kind::Bytes, left - len));
        Ok(self.unread.split_to(len))
    }

    /// Fills `buffer` with raw bytes. Cancelling this loses those read so far.
    pub async fn read_exact(&mut self, mut buffer: &mut [u8]) -> Result<()> {
        while !buffer.is_empty() {
            let chunk = self.chunk(buffer.len()).await?;
            let (filled, rest) = buffer.split_at_mut(chunk.len());
            filled.copy_from_slice(&chunk);
            buffer = rest;
        }
        Ok(())
    }

    /// Exactly `len` raw bytes, where `len` is within the call's frame cap. Cancelling this loses those read so far.
    pub async fn bytes(&mut self, len: usize) -> Result<Bytes> {
        if len > self.terms.cap {
            return Err(frame::too_large(len, self.terms.cap));
        }
        let mut bytes = Vec::with_capacity(len);
        while bytes.len() < len {
            bytes.extend_from_slice(&self.chunk(len - bytes.len()).await?);
        }
        Ok(bytes.into())
    }

    pub(crate) fn peer_certificate(&self) -> Result<Certificate> {
        self.terms.link.certificate().cloned()
    }

    pub(super) async fn message(&mut self) -> Result<Bytes> {
        let len = self.enter(Kind::Message).await?;
        self.body(len, self.terms.cap).await
    }

    /// Reads up to the body of the next frame, which must be of the `wanted` kind, and returns its unread length.
    async fn enter(&mut self, wanted: Kind) -> Result<usize> {
        loop {
            match self.frame {
                None | Some((Kind::Bytes, 0)) => {
                    let mut prefix = [0; PREFIX_LEN];
                    self.gather(PREFIX_LEN).await?.copy_to_slice(&mut prefix);
                    self.frame = Some(frame::parse_prefix(prefix)?);
                }
                Some((kind, len)) if kind == wanted => return Ok(len),
                Some((Kind::Failure, len)) => return Err(frame::decode(&self.body(len, frame::SMALL_FRAME).await?)?),
                Some((kind, _)) => return Err(frame::malformed(format!("expected {wanted:?}, found {kind:?}"))),
            }
        }
    }

    async fn body(&mut self, len: usize, cap: usize) -> Result<Bytes> {
        if len > cap {
            return Err(frame::too_large(len, cap));
        }
        let body = self.gather(len).await?;
        self.frame = None;
        Ok(body)
    }

    async fn gather(&mut self, len: usize) -> Result<Bytes> {
        while self.gathered.len() < len {
            self.fill().await?;
            let piece = self.unread.split_to(self.unread.len().min(len - self.gathered.len()));
            if piece.len() == len {
                return Ok(piece);
            }
            self.gathered.extend_from_slice(&piece);
        }
        Ok(std::mem::take(&mut self.gathered).freeze())
    }

    async fn fill(&mut self) -> Result<()> {
        while self.unread.is_empty() {
            self.unread = match self.terms.within(self.stream.read_chunk(usize::MAX, true)).await? {
                Ok(Some(chunk)) => chunk.bytes,
                Err(quinn::ReadError::ConnectionLost(error)) => return Err(self.terms.link.explain(&error)),
                Ok(None) | Err(_) => return Err(self.terms.lost("the transfer was cut short")),
            };
        }
        Ok(())
    }
}

impl Drop for Receiver {
    fn drop(&mut self) {
        // Taking an end of stream that has already arrived saves sending the other end a request to stop.
        futures_util::FutureExt::now_or_never(self.stream.read_chunk(1, true));
    }
}
