//! A process's place on the network: its credentials, its connections to nodes and, on a node, its port.

use std::collections::HashMap;
use std::net::{SocketAddr, UdpSocket};
use std::sync::Arc;

use parking_lot::{Mutex, RwLock};
use quinn::crypto::rustls::QuicClientConfig;

use super::server::Server;
use super::{Peer, Router};
use crate::security::tls;
use crate::{Address, Credentials, Error, Identity, Result, Revocations, Role};

/// Calls nodes and, if made by [`Endpoint::server`], answers calls. Clones share everything.
#[derive(Clone)]
pub struct Endpoint(Arc<Shared>);

struct Shared {
    identity: Identity,
    trust: Arc<Trust>,
    peers: Mutex<HashMap<(Address, Role), Peer>>,
    server: Option<Server>,
}

/// What this end presents when it calls, and whom it refuses in either direction.
pub(super) struct Trust {
    pub client_tls: RwLock<Arc<QuicClientConfig>>,
    pub revoked: RwLock<Revocations>,
}

impl Endpoint {
    /// An endpoint that only makes calls. It opens no socket until the first one.
    pub fn client(credentials: &Credentials) -> Result<Self> {
        Ok(Self::new(credentials.certificate()?.identity, tls::client(credentials)?, None))
    }

    /// An endpoint that also listens on `address`, where port 0 picks a free one. Call this inside a tokio runtime.
    pub fn server(credentials: &Credentials, address: SocketAddr) -> Result<Self> {
        let socket = UdpSocket::bind(address).map_err(|error| {
            Error::Io(format!("cannot listen on UDP {address}: {error}; free the port or choose another address"))
        })?;
        let server = Server::new(credentials, socket)?;
        Ok(Self::new(credentials.certificate()?.identity, tls::client(credentials)?, Some(server)))
    }

    /// An endpoint with no certificate, that can only ask the cluster with this fingerprint for one.
    pub(crate) fn joining(fingerprint: [u8; 32]) -> Result<Self> {
        Ok(Self::new(super::router::newcomer(), tls::anonymous(fingerprint, tls::JOINING)?, None))
    }

    fn new(identity: Identity, client_tls: Arc<QuicClientConfig>, server: Option<Server>) -> Self {
        let trust = Arc::new(Trust { client_tls: client_tls.into(), revoked: RwLock::default() });
        Self(Arc::new(Shared { identity, trust, peers: Mutex::default(), server }))
    }

    /// Who this endpoint's certificate says it is.
    pub fn identity(&self) -> &Identity {
        &self.0.identity
    }

    /// The node at `address`, whose certificate must have `role`.
    pub fn peer(&self, address: &Address, role: Role) -> Peer {
        let new = || Peer::new(address.clone(), role, self.0.trust.clone());
        self.0.peers.lock().entry((address.clone(), role)).or_insert_with(new).clone()
    }

    /// Presents a renewed certificate on connections made from now on.
    pub fn renew(&self, credentials: &Credentials) -> Result<()> {
        *self.0.trust.client_tls.write() = tls::client(credentials)?;
        self.0.server.iter().try_for_each(|server| server.renew(credentials))
    }

    /// Refuses calls from and to these holders from now on, on open connections too.
    pub fn revoke(&self, revocations: Revocations) {
        self.0.trust.revoked.write().merge(revocations);
    }

    pub fn revoked_at(&self, name: &str) -> Option<crate::Timestamp> {
        self.0.trust.revoked.read().0.get(name).copied()
    }

    pub fn revocations(&self) -> Revocations {
        self.0.trust.revoked.read().clone()
    }

    /// The address on which a server listens. Panics on a client.
    pub fn address(&self) -> SocketAddr {
        self.listener().address
    }

    /// Answers calls until [`close`](Self::close). Panics on a client.
    pub async fn serve(&self, router: Router) {
        self.listener().run(router, self.0.trust.clone()).await;
    }

    /// Stops listening and tells callers so.
    pub fn close(&self) {
        self.0.server.iter().for_each(Server::close);
    }

    fn listener(&self) -> &Server {
        self.0.server.as_ref().expect("only a server listens")
    }
}
