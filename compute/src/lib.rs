//! MapReduce on a sengi cluster.

pub mod hadoop;
