//! Accepts connections and speaks HTTP/1.1 on them. Their number is bounded, and so is every wait on one.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use socket2::SockRef;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};
use wire::{Error, Result};

use crate::tls::Tls;
use crate::transfer::STALL;

/// Further callers wait in the kernel's queue.
const MAX_CONNECTIONS: usize = 1024;
/// How long a caller who has shown no token yet may take over each step.
pub const GREETING: Duration = Duration::from_secs(30);
const LINGER: Duration = Duration::from_secs(10);
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

pub struct Listener {
    socket: TcpListener,
    tls: Option<Tls>,
}

impl Listener {
    pub async fn bind(address: SocketAddr, tls: Option<Tls>) -> Result<Self> {
        let socket = TcpListener::bind(address).await.map_err(|error| {
            Error::Io(format!("cannot listen on TCP {address}: {error}; free the port or choose another address"))
        })?;
        Ok(Self { socket, tls })
    }

    pub async fn serve(self, routes: Router) -> Result<()> {
        let places = Arc::new(Semaphore::new(MAX_CONNECTIONS));
        loop {
            let place = places.clone().acquire_owned().await;
            let stream = match self.socket.accept().await {
                Ok((stream, _)) => stream,
                Err(error) => {
                    tracing::warn!(%error, "cannot accept an HTTP connection");
                    sleep(ACCEPT_PAUSE).await;
                    continue;
                }
            };
            let (tls, routes) = (self.tls.clone(), routes.clone());
            tokio::spawn(async move {
                if let Err(error) = connect(stream, tls, routes).await {
                    tracing::debug!(%error, "an HTTP connection failed");
                }
                drop(place);
            });
        }
    }
}

async fn connect(stream: TcpStream, tls: Option<Tls>, routes: Router) -> io::Result<()> {
    stream.set_nodelay(true)?;
    SockRef::from(&stream).set_tcp_user_timeout(Some(STALL))?;
    match tls {
        Some(tls) => converse(timeout(GREETING, tls.accept(stream)).await??, routes).await,
        None => converse(stream, routes).await,
    }
}

async fn converse(mut stream: impl AsyncRead + AsyncWrite + Unpin, routes: Router) -> io::Result<()> {
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(GREETING).title_case_headers(true);
    let outcome = http.serve_connection(TokioIo::new(&mut stream), TowerToHyperService::new(routes)).await;
    // Closing with part of a refused upload unread would reset the connection, and the caller would lose the reason.
    let linger = async {
        stream.shutdown().await.ok();
        tokio::io::copy(&mut stream, &mut tokio::io::sink()).await.ok();
    };
    timeout(LINGER, linger).await.ok();
    outcome.map_err(io::Error::other)
}
