//! Reads and writes files in a sengi cluster.
