//! The UDP socket under a QUIC endpoint.
//!
//! It differs from quinn's own in reporting that a peer's port is closed. That is how a caller learns at once,
//! without waiting for a timeout, that a node has died or was never started.

use std::io::{self, IoSliceMut};
use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::{Arc, LazyLock};
use std::task::{Context, Poll, ready};

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use quinn::udp::{RecvMeta, Transmit, UdpSocketState};
use quinn::{AsyncUdpSocket, EndpointConfig, ServerConfig, TokioRuntime, UdpPoller};
use tokio::io::Interest;
use tokio::net::UdpSocket;
use tokio::sync::Notify;

/// The most that QUIC allows, which also holds any run of datagrams that the kernel has joined.
const LARGEST_READ: u16 = 65_527;

/// What to ask the kernel for. It grants no more than `net.core.rmem_max`.
static BUFFER_SIZE: LazyLock<usize> = LazyLock::new(|| {
    let kib = std::env::var("SENGI_SOCKET_BUFFER_KIB").ok().and_then(|kib| kib.parse::<u16>().ok());
    usize::from(kib.unwrap_or(4096)) << 10
});

/// Reading few datagrams at a time keeps them in the processor's cache, and leaves most of quinn's buffer untouched.
const RECEIVE_BATCH: usize = 4;

#[derive(Debug)]
pub(super) struct Socket {
    io: UdpSocket,
    state: UdpSocketState,
    refused: Notify,
}

impl Socket {
    pub(super) fn new(socket: std::net::UdpSocket) -> io::Result<Arc<Self>> {
        let state = UdpSocketState::new((&socket).into())?;
        state.set_recv_buffer_size((&socket).into(), *BUFFER_SIZE)?;
        state.set_send_buffer_size((&socket).into(), *BUFFER_SIZE)?;
        Ok(Arc::new(Self { io: UdpSocket::from_std(socket)?, state, refused: Notify::new() }))
    }

    pub(super) fn endpoint(
        self: Arc<Self>,
        mut config: EndpointConfig,
        server: Option<ServerConfig>,
    ) -> io::Result<quinn::Endpoint> {
        config.max_udp_payload_size(LARGEST_READ).map_err(io::Error::other)?;
        quinn::Endpoint::new_with_abstract_socket(config, server, self, Arc::new(TokioRuntime))
    }

    /// Resolves when the host at the other end of a connected socket says that nothing listens on the port.
    pub(super) async fn refused(&self) {
        let take_error = || self.io.take_error()?.ok_or_else(|| io::ErrorKind::WouldBlock.into());
        loop {
            tokio::select! {
                () = self.refused.notified() => return,
                Ok(error) = self.io.async_io(Interest::ERROR, take_error) => self.note(&error),
            }
        }
    }

    /// The kernel gives a socket's error to whichever call comes first. All but a refusal count as a lost datagram.
    fn note(&self, error: &io::Error) {
        if error.kind() == io::ErrorKind::ConnectionRefused {
            self.refused.notify_one();
        }
    }
}

impl AsyncUdpSocket for Socket {
    fn create_io_poller(self: Arc<Self>) -> Pin<Box<dyn UdpPoller>> {
        Box::pin(Writable { socket: self, waiting: None })
    }

    fn try_send(&self, transmit: &Transmit) -> io::Result<()> {
        match self.io.try_io(Interest::WRITABLE, || self.state.try_send((&self.io).into(), transmit)) {
            Err(error) if error.kind() != io::ErrorKind::WouldBlock => {
                self.note(&error);
                Ok(())
            }
            sent_or_full => sent_or_full,
        }
    }

    fn poll_recv(
        &self,
        cx: &mut Context,
        bufs: &mut [IoSliceMut<'_>],
        meta: &mut [RecvMeta],
    ) -> Poll<io::Result<usize>> {
        let batch = bufs.len().min(RECEIVE_BATCH);
        loop {
            ready!(self.io.poll_recv_ready(cx))?;
            match self.io.try_io(Interest::READABLE, || self.state.recv((&self.io).into(), &mut bufs[..batch], meta)) {
                Ok(count) => return Poll::Ready(Ok(count)),
                Err(error) => self.note(&error),
            }
        }
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        self.io.local_addr()
    }

    fn max_transmit_segments(&self) -> usize {
        self.state.max_gso_segments()
    }

    fn may_fragment(&self) -> bool {
        self.state.may_fragment()
    }
}

/// One connection's wait for room in the socket's buffer.
struct Writable {
    socket: Arc<Socket>,
    waiting: Option<parking_lot::Mutex<BoxFuture<'static, io::Result<()>>>>,
}

impl UdpPoller for Writable {
    fn poll_writable(self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        let Self { socket, waiting } = self.get_mut();
        if waiting.is_none() && socket.io.try_io(Interest::WRITABLE, || Ok(())).is_ok() {
            return Poll::Ready(Ok(()));
        }
        let wait = waiting.get_or_insert_with(|| {
            let socket = socket.clone();
            async move { socket.io.writable().await }.boxed().into()
        });
        let result = ready!(wait.get_mut().poll_unpin(cx));
        *waiting = None;
        Poll::Ready(result)
    }
}

impl std::fmt::Debug for Writable {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Writable").finish_non_exhaustive()
    }
}
