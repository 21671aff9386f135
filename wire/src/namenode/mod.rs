//! The calls that a namenode answers. Only the leader does; the others say [`NotLeader`](crate::Error::NotLeader).

mod admin;
mod change;
mod files;
mod records;
mod reports;
mod users;
mod writes;

pub use admin::*;
pub use change::*;
pub use files::*;
pub use records::*;
pub use reports::*;
pub use users::*;
pub use writes::*;
