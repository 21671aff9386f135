//! Certificates: who issues them, how they are stored, and how TLS checks them.

mod authority;
mod certificate;
mod credentials;
mod pinned;
mod revocations;
pub(crate) mod tls;

pub use authority::Authority;
pub use certificate::Certificate;
pub(crate) use certificate::role_name;
pub use credentials::{Chain, Credentials, PrivateKey};
pub use revocations::Revocations;

/// The error for a key or certificate that cannot be made, parsed or used.
fn unusable(cause: impl std::fmt::Display) -> crate::Error {
    crate::Error::Invalid(format!("unusable key or certificate: {cause}"))
}
