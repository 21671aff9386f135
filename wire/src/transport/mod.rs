//! Typed calls and byte streams over QUIC.
//!
//! A call is one QUIC stream: a header frame, a request frame, and then a reply frame or whatever frames the call
//! defines. Read [`Endpoint`] first, then [`Peer`] for the calling side and [`Router`] for the answering side.

mod congestion;
mod endpoint;
mod frame;
#[cfg(test)]
mod fuzz;
mod link;
mod namenodes;
mod path;
mod peer;
mod receiver;
#[cfg(test)]
mod refusals;
mod router;
mod sender;
mod server;
mod socket;
mod testing;

pub use endpoint::Endpoint;
pub use namenodes::Namenodes;
pub use path::connected_socket;
pub use peer::Peer;
pub use receiver::Receiver;
pub use router::{Caller, Router};
pub use sender::Sender;
pub use testing::TestNetwork;
