//! One QUIC connection, and the wording of the ways in which it can fail.

use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures_util::future::select_ok;
use quinn::crypto::rustls::QuicClientConfig;
use quinn::{ClientConfig, Connection, ConnectionError, EndpointConfig, TransportErrorCode, VarInt};
use rustls::AlertDescription;
use tokio::sync::oneshot;

use super::endpoint::Trust;
use super::path::{KEEP_ALIVE, Path, Side, connected_socket};
use super::socket::Socket;
use crate::security::{Certificate, tls};
use crate::{Address, Error, Result};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const CONFIRMATION_PINGS: u32 = 8;

/// A connection that carries no call for this long is closed, which stops its pings.
const UNUSED_TIMEOUT: Duration = Duration::from_secs(60);

/// The code with which a connection is closed in the ordinary course of things.
pub(super) const GOODBYE: VarInt = VarInt::from_u32(0);

const NOT_RUNNING: &str = "nothing is listening there";

pub(super) struct Link {
    pub connection: Connection,
    /// Absent on a connection from a host that is joining.
    pub certificate: Option<Certificate>,
    /// The other end, as errors name it.
    peer: String,
    /// Dropping this ends the task that watches an outgoing connection.
    _watched: Option<oneshot::Sender<()>>,
}

impl Link {
    pub(super) fn accepted(connection: Connection, certificate: Option<Certificate>) -> Arc<Self> {
        Arc::new(Self { peer: connection.remote_address().to_string(), connection, certificate, _watched: None })
    }

    /// Connects to whichever of a name's addresses answers first.
    pub(super) async fn connect(address: &Address, tls: Arc<QuicClientConfig>) -> Result<Arc<Self>> {
        let peer = address.to_string();
        let attempts = address.resolve().await?.into_iter().map(|to| Box::pin(handshake(&peer, to, tls.clone())));
        let ((connection, socket), _) = select_ok(attempts).await?;
        let (watched, dropped) = oneshot::channel();
        let certificate = Some(tls::peer_certificate(&connection)?);
        let link = Arc::new(Self { connection: connection.clone(), certificate, peer, _watched: Some(watched) });
        let unused = unused(Arc::downgrade(&link));
        tokio::spawn(async move {
            tokio::select! {
                () = socket.refused() => {}
                () = unused => {}
                () = unconfirmed(&connection) => {}
                _ = dropped => {}
                // Closing it again would replace the reason.
                _ = connection.closed() => return,
            }
            connection.close(GOODBYE, b"");
        });
        Ok(link)
    }

    /// The certificate of the other end, unless it has none or has been revoked.
    pub(super) fn holder(&self, trust: &Trust) -> Result<&Certificate> {
        let certificate = self.certificate()?;
        trust.revoked.read().check(certificate).map(|()| certificate)
    }

    pub(super) fn certificate(&self) -> Result<&Certificate> {
        let none = || Error::Unauthenticated("this call needs a certificate; get one with `sengi cluster join`".into());
        self.certificate.as_ref().ok_or_else(none)
    }

    pub(super) fn is_open(&self) -> bool {
        self.connection.close_reason().is_none()
    }

    pub(super) fn explain(&self, error: &ConnectionError) -> Error {
        explain(&self.peer, error)
    }
}

/// Each outgoing connection has a socket of its own, so the kernel reports a closed port and buffers are not shared.
async fn handshake(peer: &str, to: SocketAddr, tls: Arc<QuicClientConfig>) -> Result<(Connection, Arc<Socket>)> {
    let start = || {
        let socket = connected_socket(to)?;
        let mut config = ClientConfig::new(tls);
        config.transport_config(Path::of(&socket)?.config(Side::Calling));
        let to = socket.peer_addr()?;
        let socket = Socket::new(socket)?;
        let endpoint = socket.clone().endpoint(EndpointConfig::default(), None)?;
        io::Result::Ok((endpoint.connect_with(config, to, tls::SERVER_NAME).map_err(io::Error::other)?, socket))
    };
    let (connecting, socket) = start().map_err(|error| unreachable(peer, error))?;
    tokio::select! {
        biased;
        connection = connecting => Ok((connection.map_err(|error| explain(peer, &error))?, socket)),
        () = socket.refused() => Err(unreachable(peer, NOT_RUNNING)),
        () = tokio::time::sleep(CONNECT_TIMEOUT) => {
            Err(unreachable(peer, format!("no answer, so its host is down or UDP port {} is blocked", to.port())))
        }
    }
}

pub(super) fn is_confirmed(connection: &Connection) -> bool {
    connection.stats().frame_rx.handshake_done > 0
}

/// Resolves if the other end does not confirm the handshake.
///
/// QUIC takes a wait in a busy node's queue for the round trip, and would be that slow to resend a lost last step.
async fn unconfirmed(connection: &Connection) {
    // Counting sleeps, and not time, keeps a stall of this process from being blamed on the peer.
    for _ in 0..CONFIRMATION_PINGS {
        tokio::time::sleep(KEEP_ALIVE).await;
        if is_confirmed(connection) {
            return std::future::pending().await;
        }
    }
}

/// Resolves once nothing but the cache has held the link, and it has sent nothing, for [`UNUSED_TIMEOUT`].
async fn unused(link: Weak<Link>) {
    let frames_sent = || link.upgrade().map(|link| link.connection.stats().frame_tx.stream);
    loop {
        let before = frames_sent();
        tokio::time::sleep(UNUSED_TIMEOUT).await;
        if link.strong_count() <= 1 && frames_sent() == before {
            return;
        }
    }
}

fn explain(peer: &str, error: &ConnectionError) -> Error {
    let code = match error {
        ConnectionError::TransportError(error) => error.code,
        ConnectionError::ConnectionClosed(close) => close.error_code,
        ConnectionError::TimedOut => return unreachable(peer, "it stopped answering"),
        _ => return unreachable(peer, "it has stopped or restarted"),
    };
    let alerts = 0x100..0x200;
    if code == TransportErrorCode::crypto(AlertDescription::NoApplicationProtocol.into()) {
        Error::Protocol(format!("{peer} speaks another version of the protocol"))
    } else if alerts.contains(&u64::from(code)) {
        Error::Unauthenticated(format!(
            "no trust between this host and {peer} ({error}): one of the two certificates has expired or is another \
             cluster's; check $SENGI_HOME and the clocks, or join again with `sengi cluster join`"
        ))
    } else {
        unreachable(peer, error)
    }
}

fn unreachable(peer: &str, cause: impl ToString) -> Error {
    Error::Unreachable { peer: peer.to_owned(), cause: cause.to_string() }
}

/// The limits under which one half of a stream works.
#[derive(Clone)]
pub(super) struct Terms {
    pub link: Arc<Link>,
    /// The most bytes in one message.
    pub cap: usize,
    /// The longest that one read or write may wait.
    pub timeout: Option<Duration>,
}

impl Terms {
    pub(super) async fn within<T>(&self, wait: impl Future<Output = T>) -> Result<T> {
        match self.timeout {
            Some(timeout) => {
                tokio::time::timeout(timeout, wait).await.map_err(|_| Error::TimedOut(self.link.peer.clone()))
            }
            None => Ok(wait.await),
        }
    }

    pub(super) fn lost(&self, cause: &str) -> Error {
        unreachable(&self.link.peer, cause)
    }
}
