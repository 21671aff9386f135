//! Accepts connections from holders of the cluster's certificates, and gives each of their calls a task.

use std::net::{SocketAddr, UdpSocket};
use std::sync::Arc;
use std::time::Duration;

use quinn::{EndpointConfig, Incoming, ServerConfig};
use quinn_proto::HashedConnectionIdGenerator;
use ring::hmac;

use super::Router;
use super::link::{GOODBYE, Link};
use super::path::Path;
use super::socket::Socket;
use crate::security::tls;
use crate::{Credentials, Result};

/// Past this many connections a caller must first prove its address, so that forged datagrams cost no memory.
const CROWDED: usize = 2048;
const MAX_CONNECTIONS: usize = 65_536;

pub(super) struct Server {
    pub address: SocketAddr,
    quic: quinn::Endpoint,
    config: ServerConfig,
}

impl Server {
    pub(super) fn new(credentials: &Credentials, socket: UdpSocket) -> Result<Self> {
        let address = socket.local_addr()?;
        let mut config = ServerConfig::with_crypto(tls::server(credentials)?);
        config.max_incoming(CROWDED).incoming_buffer_size(256 << 10).incoming_buffer_size_total(16 << 20);
        let quic = Socket::new(socket)?.endpoint(restartable(credentials), Some(config.clone()))?;
        Ok(Self { address, quic, config })
    }

    pub(super) async fn run(&self, router: Router) {
        let router = Arc::new(router);
        while let Some(incoming) = self.quic.accept().await {
            let open = self.quic.open_connections();
            if open >= MAX_CONNECTIONS {
                incoming.refuse();
            } else if open >= CROWDED && !incoming.remote_address_validated() {
                incoming.retry().ok();
            } else if let Some(connecting) = self.accept(incoming) {
                tokio::spawn(answer_calls(connecting, router.clone()));
            }
        }
    }

    fn accept(&self, incoming: Incoming) -> Option<quinn::Connecting> {
        let mut config = self.config.clone();
        config.transport_config(Path::to(incoming.remote_address()).ok()?.config(None));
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

async fn answer_calls(connecting: quinn::Connecting, router: Arc<Router>) {
    let address = connecting.remote_address();
    let link = match connecting.await {
        Ok(connection) => Link::accepted(connection),
        Err(error) => return tracing::debug!(%address, %error, "a handshake failed"),
    };
    let Ok(link) = link else { return };
    while let Ok((send, receive)) = link.connection.accept_bi().await {
        tokio::spawn(router.clone().answer(link.clone(), send, receive));
    }
}
