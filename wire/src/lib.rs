//! What sengi's processes say to each other, and how it travels.

mod call;
mod capability;
pub mod data;
pub mod enrolment;
mod error;
mod home;
mod identity;
mod ids;
pub mod namenode;
mod path;
pub mod private_file;
pub mod process;
mod security;
mod settings;
mod task;
mod timestamp;
mod transport;

pub use call::Call;
pub use capability::{Access, Capability, CapabilityKey};
pub use error::{Error, Result};
pub use home::Home;
pub use identity::{Identity, Role, Token};
pub use ids::{Address, BlockId, ClientId, ClusterId, Epoch, Generation, NamenodeId, NodeId, WriteId, random_bytes};
pub use path::FilePath;
pub use security::{Authority, Certificate, Chain, Credentials, PrivateKey, Revocations};
pub use settings::{ClusterSettings, Settings};
pub use task::{blocking, joined};
pub use timestamp::Timestamp;
pub use transport::{Caller, Endpoint, Namenodes, Peer, Receiver, Router, Sender, TestNetwork, connected_socket};
