//! What sengi's processes say to each other, and how it travels.

mod call;
mod capability;
mod error;
mod identity;
mod ids;
pub mod namenode;
mod path;
mod timestamp;

pub use call::Call;
pub use capability::{Access, Capability, CapabilityKey};
pub use error::{Error, Result};
pub use identity::{Identity, Role, Token};
pub use ids::{Address, BlockId, ClientId, ClusterId, Epoch, Generation, NamenodeId, NodeId, WriteId, random_bytes};
pub use path::FilePath;
pub use timestamp::Timestamp;
