//! Accepts connections from holders of the cluster's certificates, and gives each of their calls a task.

use std::net::{SocketAddr, UdpSocket};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::RwLock;
use quinn::{EndpointConfig, Incoming, ServerConfig};
use quinn_proto::HashedConnectionIdGenerator;
use ring::hmac;

use super::Router;
use super::endpoint::Trust;
use super::link::{GOODBYE, Link};
use super::path::{CONNECTION_WINDOW, Path, Side};
use super::socket::Socket;
use crate::security::tls;
use crate::{Credentials, Result};

/// Past this many connections a caller must first prove its address, so that forged datagrams cost no memory.
const CROWDED: usize = 2048;
const MAX_CONNECTIONS: usize = 65_536;

/// How long a connection without a certificate may stay to ask for one.
const JOIN_TIMEOUT: Duration = Duration::from_secs(30);

pub(super) struct Server {
    pub address: SocketAddr,
    quic: quinn::Endpoint,
    config: RwLock<ServerConfig>,
}

impl Server {
    pub(super) fn new(credentials: &Credentials, socket: UdpSocket) -> Result<Self> {
        let address = socket.local_addr()?;
        let mut config = ServerConfig::with_crypto(tls::server(credentials)?);
        config.max_incoming(CROWDED).incoming_buffer_size(256 << 10).incoming_buffer_size_total(16 << 20);
        let quic = Socket::new(socket)?.endpoint(restartable(credentials), Some(config.clone()))?;
        Ok(Self { address, quic, config: config.into() })
    }

    pub(super) fn renew(&self, credentials: &Credentials) -> Result<()> {
        let mut config = self.config.write();
        config.crypto = tls::server(credentials)?;
        self.quic.set_server_config(Some(config.clone()));
        Ok(())
    }

    pub(super) async fn run(&self, router: Router, trust: Arc<Trust>) {
        let service = Arc::new(Service { router, trust });
        while let Some(incoming) = self.quic.accept().await {
            let open = self.quic.open_connections();
            if open >= MAX_CONNECTIONS {
                incoming.refuse();
            } else if open >= CROWDED && !incoming.remote_address_validated() {
                incoming.retry().ok();
            } else if let Some(connecting) = self.accept(incoming) {
                tokio::spawn(service.clone().admit(connecting));
                // A handshake takes a millisecond, and a thousand at once would stall those who are connected.
                tokio::task::yield_now().await;
            }
        }
    }

    fn accept(&self, incoming: Incoming) -> Option<quinn::Connecting> {
        let mut config = self.config.read().clone();
        config.transport_config(Path::to(incoming.remote_address()).ok()?.config(Side::Answering));
        incoming.accept_with(Arc::new(config)).ok()
    }

    pub(super) fn close(&self) {
        self.quic.close(GOODBYE, b"");
    }
}

/// Keys that outlive the process, with which a restarted node tells callers at once that their connections are gone.
fn restartable(credentials: &Credentials) -> EndpointConfig {
    let reset_key = hmac::Key::new(hmac::HMAC_SHA256, &credentials.key().derive("sengi stateless reset"));
    let [a, b, c, d, e, f, g, h, ..] = credentials.key().derive("sengi connection ids");
    let id_key = u64::from_le_bytes([a, b, c, d, e, f, g, h]);
    let mut config = EndpointConfig::new(Arc::new(reset_key));
    config.cid_generator(move || Box::new(HashedConnectionIdGenerator::from_key(id_key)));
    config.min_reset_interval(Duration::ZERO);
    config
}

struct Service {
    router: Router,
    trust: Arc<Trust>,
}

impl Service {
    async fn admit(self: Arc<Self>, connecting: quinn::Connecting) {
        let address = connecting.remote_address();
        let connection = match connecting.await {
            Ok(connection) => connection,
            Err(error) => return tracing::debug!(%address, %error, "a handshake failed"),
        };
        if let Ok(certificate) = tls::peer_certificate(&connection) {
            connection.set_receive_window(CONNECTION_WINDOW.into());
            self.answer_calls(Link::accepted(connection.clone(), Some(certificate))).await;
        } else if tls::is_joining(&connection) {
            tokio::time::timeout(JOIN_TIMEOUT, self.answer_calls(Link::accepted(connection.clone(), None))).await.ok();
        }
        connection.close(GOODBYE, b"");
    }

    async fn answer_calls(self: Arc<Self>, link: Arc<Link>) {
        while let Ok(stream) = link.connection.accept_bi().await {
            let (service, link) = (self.clone(), link.clone());
            tokio::spawn(async move { service.router.answer(&service.trust, link, stream).await });
        }
    }
}
