//! End-to-end tests: the real binary, as real processes.

mod conformance;
pub mod harness;
mod shell;
