//! MapReduce on a sengi cluster.
