//! Ties each request to its method name and its reply, for callers and servers alike.

use serde::Serialize;
use serde::de::DeserializeOwned;

/// A request that a peer answers with `Reply` or with an [`Error`](crate::Error).
pub trait Call: Serialize + DeserializeOwned + Send + Sync + 'static {
    const METHOD: &'static str;
    type Reply: Serialize + DeserializeOwned + Send + Sync + 'static;
}

/// Declares a call: `call!("file.status": GetStatus => FileStatus);`
#[macro_export]
macro_rules! call {
    ($method:literal: $request:ty => $reply:ty) => {
        impl $crate::Call for $request {
            const METHOD: &'static str = $method;
            type Reply = $reply;
        }
    };
}
