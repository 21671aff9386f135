//! Small values that are as durable as the namespace, for the services built on it.
//!
//! Namenodes and admins may read and write them all. Datanodes may read keys that start with `shared/`.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::mutation;
use crate::call;

pub const MAX_RECORD_BYTES: usize = 1 << 20;
pub const SHARED_RECORDS: &str = "shared/";

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct PutRecord {
    pub key: String,
    /// `None` removes the record.
    pub value: Option<Bytes>,
}
mutation!("record.put": PutRecord => ());

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct GetRecord {
    pub key: String,
}
call!("record.get": GetRecord => Option<Bytes>);

/// One page, in key order, of the records whose keys start with `prefix`. An empty page is the end.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct ListRecords {
    pub prefix: String,
    /// The last key of the page before, or empty.
    pub after: String,
}
call!("record.list": ListRecords => Vec<(String, Bytes)>);
