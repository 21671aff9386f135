//! HTTPS from a PEM file. The file is read for each connection, so that a renewed certificate takes effect at once.

use std::io;
use std::path::Path;
use std::sync::Arc;

use rustls::ServerConfig;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::net::TcpStream;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;
use wire::{Error, Result};

type Unusable = Box<dyn std::error::Error + Send + Sync>;

#[derive(Clone)]
pub struct Tls(Arc<Path>);

impl Tls {
    /// Fails now if the file is of no use.
    pub async fn open(path: &Path) -> Result<Self> {
        let tls = Self(path.into());
        tls.acceptor().await?;
        Ok(tls)
    }

    pub async fn accept(&self, stream: TcpStream) -> io::Result<TlsStream<TcpStream>> {
        let acceptor = self.acceptor().await.inspect_err(|error| tracing::warn!(%error, "refused a connection"))?;
        acceptor.accept(stream).await
    }

    async fn acceptor(&self) -> Result<TlsAcceptor> {
        let config = async { configure(&tokio::fs::read(&self.0).await?) }.await.map_err(|error| {
            let path = self.0.display();
            Error::Invalid(format!(
                "cannot serve HTTPS with {path}: {error}; put a private key and its chain in it, as PEM"
            ))
        })?;
        Ok(Arc::new(config).into())
    }
}

fn configure(pem: &[u8]) -> Result<ServerConfig, Unusable> {
    #[expect(deprecated, reason = "ring is the provider that the cluster's own connections use")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let chain = CertificateDer::pem_slice_iter(pem).collect::<Result<_, _>>()?;
    let builder = ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
    let mut config = builder.with_no_client_auth().with_single_cert(chain, PrivateKeyDer::from_pem_slice(pem)?)?;
    // No later connection would know the ticket.
    config.send_tls13_tickets = 0;
    Ok(config)
}
