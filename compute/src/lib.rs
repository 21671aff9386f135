//! MapReduce on a sengi cluster.

mod api;
pub mod builtin;
pub mod cluster;
mod data;
mod driver;
pub mod formats;
pub mod hadoop;
mod launch;
pub mod local;
pub mod runtime;
pub mod shipping;
pub mod sort;
pub mod stock;
pub mod testing;

pub use anyhow::{Context, Error, Result, anyhow, bail, ensure};
pub use api::{
    ByteLines, Combiner, Emitter, InputFormat, Job, KeyValueLines, LineBlocks, Lines, Mapped, Mapper, NLines,
    OutputFormat, RecordWriter, Reduced, Reducer, SequenceInput, SequenceOutput, TextOutput, Values,
};
pub use data::{BorrowedKey, Data, Descending};
pub use driver::{Driver, Session, main};
pub use launch::{FileSystem, launch};
pub use runtime::{Config, Counter, Split, Task};
