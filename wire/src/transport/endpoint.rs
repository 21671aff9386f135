//! A process's place on the network: its credentials, its connections to nodes and, on a node, its port.

use std::collections::HashMap;
use std::net::{SocketAddr, UdpSocket};
use std::sync::Arc;

use parking_lot::{Mutex, RwLock};
use quinn::crypto::rustls::QuicClientConfig;

use super::server::Server;
use super::{Peer, Router};
use crate::security::tls;
use crate::{Address, Credentials, Error, Identity, Result, Role};

/// Calls nodes and, if made by [`Endpoint::server`], answers calls. Clones share everything.
#[derive(Clone)]
pub struct Endpoint(Arc<Shared>);

struct Shared {
    identity: Identity,
    trust: Arc<Trust>,
    peers: Mutex<HashMap<(Address, Role), Peer>>,
    server: Option<Server>,
}

/// What new connections present and accept.
pub(super) struct Trust {
    client_tls: RwLock<Arc<QuicClientConfig>>,
}

impl Trust {
    pub(super) fn client_tls(&self) -> Arc<QuicClientConfig> {
        self.client_tls.read().clone()
    }
}

impl Endpoint {
    /// An endpoint that only makes calls. It opens no socket until the first one.
    pub fn client(credentials: &Credentials) -> Result<Self> {
        Self::new(credentials, None)
    }

    /// An endpoint that also listens on `address`, where port 0 picks a free one. Call this inside a tokio runtime.
    pub fn server(credentials: &Credentials, address: SocketAddr) -> Result<Self> {
        let server = UdpSocket::bind(address).map_err(|error| {
            Error::Io(format!("cannot listen on UDP {address}: {error}; free the port or choose another address"))
        })?;
        Self::new(credentials, Some(Server::new(credentials, server)?))
    }

    fn new(credentials: &Credentials, server: Option<Server>) -> Result<Self> {
        let trust = Arc::new(Trust { client_tls: tls::client(credentials)?.into() });
        let identity = credentials.certificate()?.identity;
        Ok(Self(Arc::new(Shared { identity, trust, peers: Mutex::default(), server })))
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

    /// The address on which a server listens. Panics on a client.
    pub fn address(&self) -> SocketAddr {
        self.listener().address
    }

    /// Answers calls until [`close`](Self::close). Panics on a client.
    pub async fn serve(&self, router: Router) {
        self.listener().run(router).await;
    }

    /// Stops listening and tells callers so.
    pub fn close(&self) {
        self.0.server.iter().for_each(Server::close);
    }

    fn listener(&self) -> &Server {
        self.0.server.as_ref().expect("only a server listens")
    }
}
