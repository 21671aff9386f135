//! End-to-end tests: the real binary, as real processes.

mod builtin_jobs;
mod conformance;
mod examples;
pub mod harness;
mod shell;
