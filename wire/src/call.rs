//! Ties each request to its method name and its reply, for callers and servers alike.

use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

/// A request that a peer answers with `Reply` or with an [`Error`](crate::Error).
pub trait Call: Serialize + DeserializeOwned + Send + Sync + 'static {
    const METHOD: &'static str;
    /// How long a caller waits for the reply or, on a stream, either end waits for the other's next step.
    const DEADLINE: Duration = Duration::from_secs(30);
    /// The most bytes in any one message of the call.
    const MAX_FRAME: usize = 16 << 20;
    type Reply: Serialize + DeserializeOwned + Send + Sync + 'static;
}

/// Declares a call: `call!("file.status": GetStatus => FileStatus);`
///
/// `, deadline = Duration` and `, max_frame = bytes` may follow, in that order.
#[macro_export]
macro_rules! call {
    ($method:literal: $request:ty => $reply:ty $(, deadline = $deadline:expr)? $(, max_frame = $max_frame:expr)?) => {
        impl $crate::Call for $request {
            const METHOD: &'static str = $method;
            $(const DEADLINE: std::time::Duration = $deadline;)?
            $(const MAX_FRAME: usize = $max_frame;)?
            type Reply = $reply;
        }
    };
}
