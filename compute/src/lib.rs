//! MapReduce on a sengi cluster.
//!
//! A job is an ordinary program. Run it, and it ships itself to the cluster that `$SENGI_HOME` names, or with
//! `-fs local` works on this machine's files.
//!
//! ```
//! use compute::stock::Sum;
//! use compute::{Config, Emitter, Job, Lines, Result, TextOutput};
//!
//! fn words(_offset: &u64, line: &str, out: &mut Emitter<str, u64>) -> Result<()> {
//!     line.split_whitespace().try_for_each(|word| out.emit(word, 1))
//! }
//!
//! fn word_count(_: &Config) -> Result<Job> {
//!     Ok(Job::map(Lines, words).combine(Sum).reduce(Sum).write(TextOutput))
//! }
//!
//! // The program's `main` is `compute::main("word count", word_count)`. A test runs the job in process:
//! let output = compute::testing::TestJob::new(word_count).input("b a\na").run()?;
//! assert_eq!(output.lines(), ["a\t2", "b\t1"]);
//! # Result::<()>::Ok(())
//! ```
//!
//! | To | See |
//! | --- | --- |
//! | Describe a job | [`Job`], [`Mapped`], [`Reduced`] |
//! | Write its code | [`Mapper`], [`Combiner`], [`Reducer`], [`stock`] |
//! | Choose keys and values | [`Data`], [`Descending`], [`BorrowedKey`] |
//! | Read and write files | [`InputFormat`], [`OutputFormat`] |
//! | Use settings, counters and shipped files | [`Task`], [`Config`] |
//! | Run it, or several in a chain | [`main()`], [`Driver`], [`testing`] |
//!
//! [`Result`] and [`Error`] are `anyhow`'s, so `?` works on any error. The other modules are the engine underneath:
//! read [`runtime`] first.

mod api;
pub mod builtin;
pub mod cluster;
mod data;
mod driver;
pub mod formats;
pub mod hadoop;
mod interrupts;
mod launch;
mod local;
pub mod runtime;
mod shipping;
mod sort;
pub mod stock;
mod summary;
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
pub use summary::printable;
