//! The `sengi` command.

fn main() {}
