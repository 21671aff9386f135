//! The envelope that makes a change safe to send twice.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Call, ClientId, Epoch};

/// A request that alters the namespace. It travels inside a [`Change`].
pub trait Mutation: Serialize + DeserializeOwned + Send + Sync + 'static {
    const METHOD: &'static str;
    type Reply: Serialize + DeserializeOwned + Send + Sync + 'static;
}

macro_rules! mutation {
    ($method:literal: $request:ty => $reply:ty) => {
        impl $crate::namenode::Mutation for $request {
            const METHOD: &'static str = $method;
            type Reply = $reply;
        }
    };
}
pub(super) use mutation;

/// The namenode stores each change's outcome under this id, and answers a repeat from the store.
#[derive(Clone, Copy, Debug, Eq, PartialEq, Deserialize, Serialize)]
pub struct RequestId {
    pub client: ClientId,
    /// Counts up within the client, and stays the same when the request is retried.
    pub number: u64,
    /// The lowest number that the client still waits for. Outcomes below it are forgotten.
    pub oldest_pending: u64,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Change<M> {
    pub id: RequestId,
    /// If set, the change fails with [`Fenced`](crate::Error::Fenced) in any other epoch.
    pub fence: Option<Epoch>,
    pub mutation: M,
}

impl<M: Mutation> Call for Change<M> {
    const METHOD: &'static str = M::METHOD;
    type Reply = M::Reply;
}
