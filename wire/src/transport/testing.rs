//! Real endpoints on loopback inside one process, for the tests of the crates built on this one.

use std::net::Ipv4Addr;
use std::time::Duration;

use super::{Endpoint, Router};
use crate::security::role_name;
use crate::{Address, Authority, Credentials, Identity, Role};

/// A throwaway cluster authority. Its methods panic on failure.
pub struct TestNetwork {
    authority: Authority,
}

impl Default for TestNetwork {
    fn default() -> Self {
        Self::new()
    }
}

impl TestNetwork {
    pub fn new() -> Self {
        Self { authority: Authority::create().expect("a new authority") }
    }

    pub fn credentials(&self, name: &str, role: Role) -> Credentials {
        let identity = Identity { name: name.to_owned(), role };
        self.authority.issue(identity, Duration::from_hours(24)).expect("a new certificate")
    }

    pub fn client(&self, name: &str, role: Role) -> Endpoint {
        Endpoint::client(&self.credentials(name, role)).expect("a client endpoint")
    }

    /// A node's endpoint on a free port, not yet serving.
    pub fn server(&self, role: Role) -> Endpoint {
        Endpoint::server(&self.credentials(role_name(role), role), (Ipv4Addr::LOCALHOST, 0).into())
            .expect("a free port")
    }

    /// Serves `router` as a node with `role` until the runtime ends.
    pub fn serve(&self, role: Role, router: Router) -> Address {
        let endpoint = self.server(role);
        let address = endpoint.address().into();
        tokio::spawn(async move { endpoint.serve(router).await });
        address
    }
}
