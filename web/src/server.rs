//! Puts the routes together, and applies to every reply what a browser needs to be safe.

use std::net::{IpAddr, SocketAddr};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use client::Client;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use serde::Deserialize;
use tokio::sync::watch;
use wire::{Address, Epoch, Error, NodeId, Result, Token};

use crate::listener::Listener;
use crate::metrics::{Metrics, Traffic};
use crate::tls::Tls;
use crate::{dashboard, monitoring, webhdfs};

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    form-action 'self'; base-uri 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";

const SAFETY_HEADERS: [(HeaderName, &str); 4] = [
    (header::CONTENT_SECURITY_POLICY, POLICY),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "no-referrer"),
    (header::CACHE_CONTROL, "no-store"),
];

/// The `[web]` section of the settings.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// Sends WebHDFS clients to datanodes for file contents. Turn it off if they can reach only one node.
    pub redirect: bool,
    /// Lets anyone who can reach the port read the metrics, as on loopback.
    pub public_metrics: bool,
    /// A PEM file with a private key and its chain, to present in place of the node's own.
    pub certificate: Option<PathBuf>,
}

impl Default for Settings {
    fn default() -> Self {
        Self { redirect: true, public_metrics: false, certificate: None }
    }
}

/// Where the server runs.
pub struct Host {
    pub listen: SocketAddr,
    pub advertise: Address,
    /// The node's PEM file, if it serves HTTPS. Any address but loopback requires it.
    pub certificate: Option<PathBuf>,
    pub node: Node,
}

pub enum Node {
    Namenode { leadership: watch::Receiver<Option<Epoch>> },
    Datanode { id: NodeId, measure: Box<dyn Fn(&mut Metrics) + Send + Sync> },
}

/// What the handlers share.
pub(crate) struct Gateway {
    pub settings: Settings,
    pub host: Host,
    pub traffic: Traffic,
    /// Has the node's own rights, so it serves only the health check and the metrics.
    pub own_client: Client,
}

impl Gateway {
    pub fn client_for(&self, token: Token) -> Client {
        self.own_client.with_token(token)
    }

    pub fn has_tls(&self) -> bool {
        self.host.certificate.is_some()
    }
}

/// A server whose port is open.
pub struct Server {
    listener: Listener,
    gateway: Arc<Gateway>,
}

impl Server {
    pub async fn bind(settings: Settings, host: Host, client: Client) -> Result<Self> {
        let tls = match &host.certificate {
            Some(own) => Some(Tls::open(settings.certificate.as_ref().unwrap_or(own)).await?),
            None if host.listen.ip().is_loopback() => None,
            None => return Err(Error::Invalid(format!("{} is not loopback, so it needs a certificate", host.listen))),
        };
        let listener = Listener::bind(host.listen, tls).await?;
        Ok(Self {
            listener,
            gateway: Arc::new(Gateway { settings, host, traffic: Traffic::default(), own_client: client }),
        })
    }

    /// Never ends.
    pub fn run(self) -> BoxFuture<'static, Result<()>> {
        let routes = Router::new().merge(webhdfs::routes()).merge(dashboard::routes()).merge(monitoring::routes());
        let guarded = routes.layer(middleware::from_fn_with_state(self.gateway.clone(), guard));
        self.listener.serve(guarded.with_state(self.gateway)).boxed()
    }
}

async fn guard(State(gateway): State<Arc<Gateway>>, request: Request, next: Next) -> Response {
    let (method, uri, began) = (request.method().clone(), request.uri().clone(), Instant::now());
    // Without TLS, only the name tells us from a site that has pointed its own at loopback to read our replies.
    let mut response = if gateway.has_tls() || authority(request.headers()).is_some_and(|it| is_loopback(it.host())) {
        next.run(request).await
    } else {
        (StatusCode::MISDIRECTED_REQUEST, "this node serves only loopback; call it as localhost or by its address\n")
            .into_response()
    };
    response.headers_mut().extend(SAFETY_HEADERS.map(|(name, value)| (name, HeaderValue::from_static(value))));
    let status = response.status();
    gateway.traffic.count_reply(status, began.elapsed());
    // The query may hold a token, so it is never logged.
    tracing::debug!(%method, path = uri.path(), status = status.as_u16(), "answered");
    response
}

/// The host and port by which the caller reached this server.
pub(crate) fn authority(headers: &HeaderMap) -> Option<Authority> {
    headers.get(header::HOST)?.to_str().ok().filter(|host| !host.contains('@'))?.parse().ok()
}

fn is_loopback(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost")
        || host.trim_matches(['[', ']']).parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}
