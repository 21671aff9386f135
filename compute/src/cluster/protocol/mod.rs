//! What the parts of the cluster's job machinery say to each other.

pub mod jobs;
pub mod runners;
pub mod shuffle;
pub mod workers;

use serde::Serialize;
use serde::de::DeserializeOwned;
use wire::{Error, Receiver, Result, Sender};

/// The most that a job's description, or the list of its attempts, may take once encoded.
pub const MAX_LARGE_MESSAGE: usize = 128 << 20;

/// Sends a message that may be over a frame's cap: its length, then its bytes.
pub async fn send_large(sender: &mut Sender, encoded: bytes::Bytes) -> Result<()> {
    sender.send(&encoded.len()).await?;
    sender.send_bytes(encoded).await
}

pub async fn receive_large(receiver: &mut Receiver) -> Result<Vec<u8>> {
    let length: usize = receiver.recv().await?;
    if length > MAX_LARGE_MESSAGE {
        return Err(Error::Invalid(format!(
            "the job takes over {} MiB to describe; split it",
            MAX_LARGE_MESSAGE >> 20
        )));
    }
    let mut encoded = Vec::new();
    while encoded.len() < length {
        encoded.extend_from_slice(&receiver.chunk(length - encoded.len()).await?);
    }
    Ok(encoded)
}

pub fn encode(message: &impl Serialize) -> bytes::Bytes {
    postcard::to_stdvec(message).expect("messages have known lengths").into()
}

pub fn decode<T: DeserializeOwned>(encoded: &[u8]) -> Result<T> {
    postcard::from_bytes(encoded).map_err(|error| Error::Protocol(format!("malformed message: {error}")))
}

/// Makes an error fit to send.
pub fn invalid(error: anyhow::Error) -> Error {
    Error::Invalid(format!("{error:#}"))
}
