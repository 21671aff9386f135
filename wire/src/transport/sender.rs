//! The sending half of a call's stream.

use bytes::Bytes;
use serde::Serialize;
use tokio::sync::oneshot;

use super::frame::{self, Kind};
use super::link::Terms;
use crate::{Error, Result};

/// Sends messages and raw bytes. Dropping it ends the stream after what was sent.
///
/// A send fails once the other end has stopped reading; the reason, if it gave one, is on the [`Receiver`].
///
/// [`Receiver`]: super::Receiver
pub struct Sender {
    /// Absent while a frame is being written and after a write that was cut short, which no frame may follow.
    stream: Option<quinn::SendStream>,
    pub(super) terms: Terms,
    heir: Option<oneshot::Sender<Sender>>,
}

impl Sender {
    pub(super) fn new(stream: quinn::SendStream, terms: Terms) -> Self {
        Self { stream: Some(stream), terms, heir: None }
    }

    pub async fn send<T: Serialize>(&mut self, message: &T) -> Result<()> {
        let frame = frame::append(frame::buffer(), Kind::Message, message, self.terms.cap)?;
        self.write(&mut [frame.into()]).await
    }

    /// Sends `bytes` without copying them. They are held until the other end has acknowledged them.
    pub async fn send_bytes(&mut self, bytes: Bytes) -> Result<()> {
        if bytes.is_empty() {
            return Ok(());
        }
        let prefix = frame::prefix(Kind::Bytes, bytes.len())?;
        self.write(&mut [Bytes::copy_from_slice(&prefix), bytes]).await
    }

    /// Ends the stream. This proves nothing to the other end, since a cancelled sender ends it the same way.
    pub fn finish(self) {}

    /// Sets how long one send may wait for the other end to read. It starts as the call's deadline.
    pub fn set_timeout(&mut self, timeout: Option<std::time::Duration>) {
        self.terms.timeout = timeout;
    }

    /// Ends the stream with an error for the other end's receiver to return.
    pub(super) async fn fail(mut self, error: &Error) {
        // If this cannot be sent either, the other end still fails, on the end of the stream.
        if let Ok(frame) = frame::append(frame::buffer(), Kind::Failure, error, frame::SMALL_FRAME) {
            self.write(&mut [frame.into()]).await.ok();
        }
    }

    /// Arranges for the stream to come back when this sender is dropped, so that a handler's error can follow.
    pub(super) fn reclaim(&mut self) -> oneshot::Receiver<Sender> {
        let (heir, inheritance) = oneshot::channel();
        self.heir = Some(heir);
        inheritance
    }

    pub(super) async fn write(&mut self, chunks: &mut [Bytes]) -> Result<()> {
        let mut stream = self.stream.take().ok_or_else(|| self.terms.lost("an earlier send was cut short"))?;
        self.terms.within(stream.write_all_chunks(chunks)).await?.map_err(|error| match error {
            quinn::WriteError::ConnectionLost(error) => self.terms.link.explain(&error),
            _ => self.terms.lost("it stopped reading"),
        })?;
        self.stream = Some(stream);
        Ok(())
    }
}

impl Drop for Sender {
    fn drop(&mut self) {
        if let (Some(heir), Some(stream)) = (self.heir.take(), self.stream.take()) {
            heir.send(Sender::new(stream, self.terms.clone())).ok();
        }
    }
}
