//! sengi's block store and write pipeline.
