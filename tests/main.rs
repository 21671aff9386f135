//! End-to-end tests: the real binary, as real processes.

pub mod harness;
