//! End-to-end tests: the real binary, as real processes.

mod admin;
mod builtin_jobs;
mod chaos;
mod conformance;
mod examples;
mod faults;
mod golden;
pub mod harness;
mod jobs;
mod joining;
mod local_cluster;
mod shell;
mod streaming;
mod streams;
mod web;
