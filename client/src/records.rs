//! The namenode's small durable values, for the services built on the file system.

use bytes::Bytes;
use futures_util::stream::BoxStream;
use futures_util::{StreamExt, TryStreamExt, stream};
use wire::namenode::{GetRecord, ListRecords, PutRecord};
use wire::{Error, Result};

use crate::Client;

impl Client {
    pub async fn record(&self, key: &str) -> Result<Option<Bytes>> {
        self.call(&GetRecord { key: key.to_owned() }).await
    }

    pub async fn put_record(&self, key: &str, value: impl Into<Bytes>) -> Result<()> {
        self.change(PutRecord { key: key.to_owned(), value: Some(value.into()) }).await
    }

    pub async fn delete_record(&self, key: &str) -> Result<()> {
        self.change(PutRecord { key: key.to_owned(), value: None }).await
    }

    /// The records whose keys start with `prefix`, in key order.
    pub fn records(&self, prefix: &str) -> BoxStream<'static, Result<(String, Bytes)>> {
        let start = (self.clone(), ListRecords { prefix: prefix.to_owned(), after: String::new() });
        let pages = stream::try_unfold(start, |(client, mut request)| async move {
            let page = client.call(&request).await?;
            let Some((last, _)) = page.last() else { return Ok::<_, Error>(None) };
            request.after.clone_from(last);
            Ok(Some((stream::iter(page).map(Ok), (client, request))))
        });
        pages.try_flatten().boxed()
    }
}
