//! Waiting for other tasks without hiding their panics.

use tokio::task::JoinError;

use crate::{Error, Result};

/// The outcome of a spawned task. Its panic becomes the caller's.
pub async fn joined<T>(task: impl Future<Output = Result<Result<T>, JoinError>>) -> Result<T> {
    task.await.unwrap_or_else(|error| match error.try_into_panic() {
        Ok(panic) => std::panic::resume_unwind(panic),
        Err(_) => Err(Error::Io("the process is shutting down".into())),
    })
}

/// Runs `work` on a thread where it may block. It goes on even if the caller gives up.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    joined(tokio::task::spawn_blocking(work)).await
}
