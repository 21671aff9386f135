//! MapReduce on a sengi cluster.

pub mod formats;
pub mod hadoop;
pub mod runtime;
pub mod shipping;
pub mod sort;

pub use anyhow::{Context, Error, Result, anyhow, bail, ensure};
