//! sengi's ids, messages and QUIC transport.
