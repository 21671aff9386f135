//! TLS 1.3 settings under which both ends of a connection must hold a certificate of the same cluster.

use std::sync::Arc;

use quinn::crypto::rustls::{HandshakeData, QuicClientConfig, QuicServerConfig};
use rustls::client::Resumption;
use rustls::crypto::{CryptoProvider, ring};
use rustls::pki_types::CertificateDer;
use rustls::server::WebPkiClientVerifier;
use rustls::{ClientConfig, ConfigBuilder, RootCertStore, WantsVerifier};

use super::pinned::PinnedRoot;
use super::{Certificate, Credentials, unusable};
use crate::{Result, Role};

/// Every node's certificate carries this name. Nodes are told apart by role and not by address, which may change.
pub(crate) const SERVER_NAME: &str = "node.sengi";

/// The protocol version. Messages are not self-describing, so any change to one needs a new version here.
pub(crate) const PROTOCOL: &[u8] = b"sengi/1";

/// The protocol of a host that has no certificate yet. Only namenodes speak it.
pub(crate) const JOINING: &[u8] = b"sengi-join/1";

pub(crate) fn anonymous(fingerprint: [u8; 32], protocol: &[u8]) -> Result<Arc<QuicClientConfig>> {
    let verifier = Arc::new(PinnedRoot { fingerprint, provider: provider() });
    finish_client(
        client_builder()?.dangerous().with_custom_certificate_verifier(verifier).with_no_client_auth(),
        protocol,
    )
}

pub(crate) fn client(credentials: &Credentials) -> Result<Arc<QuicClientConfig>> {
    let builder = client_builder()?.with_root_certificates(roots(credentials)?);
    let config = builder.with_client_auth_cert(credentials.chain().der(), credentials.key().der());
    finish_client(config.map_err(unusable)?, PROTOCOL)
}

fn client_builder() -> Result<ConfigBuilder<ClientConfig, WantsVerifier>> {
    ClientConfig::builder_with_provider(provider()).with_protocol_versions(&[&rustls::version::TLS13]).map_err(unusable)
}

fn finish_client(mut config: ClientConfig, protocol: &[u8]) -> Result<Arc<QuicClientConfig>> {
    config.alpn_protocols = vec![protocol.to_vec()];
    config.resumption = Resumption::disabled();
    Ok(Arc::new(config.try_into().map_err(unusable)?))
}

pub(crate) fn server(credentials: &Credentials) -> Result<Arc<QuicServerConfig>> {
    let verifier = WebPkiClientVerifier::builder_with_provider(roots(credentials)?, provider());
    let (verifier, protocols) = match credentials.certificate()?.identity.role {
        Role::Namenode => (verifier.allow_unauthenticated(), vec![PROTOCOL.to_vec(), JOINING.to_vec()]),
        _ => (verifier, vec![PROTOCOL.to_vec()]),
    };
    let mut config = rustls::ServerConfig::builder_with_provider(provider())
        .with_protocol_versions(&[&rustls::version::TLS13])
        .map_err(unusable)?
        .with_client_cert_verifier(verifier.build().map_err(unusable)?)
        .with_single_cert(credentials.chain().der(), credentials.key().der())
        .map_err(unusable)?;
    config.alpn_protocols = protocols;
    // A resumed session would skip the check of a certificate that has since expired.
    config.send_tls13_tickets = 0;
    Ok(Arc::new(config.try_into().map_err(unusable)?))
}

/// The certificate that the other end proved in the handshake.
pub(crate) fn peer_certificate(connection: &quinn::Connection) -> Result<Certificate> {
    let chain = connection.peer_identity().and_then(|chain| chain.downcast::<Vec<CertificateDer>>().ok());
    Certificate::parse(chain.as_ref().and_then(|chain| chain.first()).ok_or_else(|| unusable("none was presented"))?)
}

pub(crate) fn is_joining(connection: &quinn::Connection) -> bool {
    let handshake = connection.handshake_data().and_then(|data| data.downcast::<HandshakeData>().ok());
    handshake.is_some_and(|handshake| handshake.protocol.as_deref() == Some(JOINING))
}

fn roots(credentials: &Credentials) -> Result<Arc<RootCertStore>> {
    let mut roots = RootCertStore::empty();
    roots.add(credentials.root().into()).map_err(unusable)?;
    Ok(Arc::new(roots))
}

/// AES-128 alone: it is the cheapest cipher per byte, and both ends are always sengi.
#[expect(deprecated, reason = "ring lacks post-quantum key exchange, but aws-lc-rs is slow to start")]
fn provider() -> Arc<CryptoProvider> {
    let cipher_suites = vec![ring::cipher_suite::TLS13_AES_128_GCM_SHA256];
    Arc::new(CryptoProvider { cipher_suites, ..ring::default_provider() })
}
