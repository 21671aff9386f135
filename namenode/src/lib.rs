//! sengi's namespace, block map and repair.
