//! End-to-end tests: the real binary, as real processes.
