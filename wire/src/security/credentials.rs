//! A private key with its certificate chain, stored together as one PEM file that only its owner can read.
//!
//! One file makes a renewal atomic. The chain ends with the cluster's root, which is the only one that its holder trusts.

use std::fmt;
use std::path::Path;

use rcgen::{KeyPair, PublicKeyData};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, PrivatePkcs8KeyDer};
use serde::{Deserialize, Serialize};

use super::{Certificate, unusable};
use crate::{Error, Result, private_file};

/// An ECDSA P-256 key, the kind that both QUIC peers and browsers accept.
#[derive(Clone)]
pub struct PrivateKey(Vec<u8>);

impl PrivateKey {
    pub fn generate() -> Result<Self> {
        Ok(Self(KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).map_err(unusable)?.serialize_der()))
    }

    /// The public half, as the DER that [`Authority`](super::Authority) signs.
    pub fn public(&self) -> Result<Vec<u8>> {
        Ok(self.pair()?.subject_public_key_info())
    }

    pub(crate) fn der(&self) -> PrivateKeyDer<'static> {
        PrivatePkcs8KeyDer::from(self.0.clone()).into()
    }

    pub(super) fn pair(&self) -> Result<KeyPair> {
        KeyPair::try_from(self.0.as_slice()).map_err(unusable)
    }

    /// A secret for `purpose` that is the same every time that this key is loaded.
    pub(crate) fn derive(&self, purpose: &str) -> [u8; 32] {
        blake3::derive_key(purpose, &self.0)
    }
}

/// Certificates in DER, from the holder's to the cluster's root.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Chain(pub(super) Vec<Vec<u8>>);

impl Chain {
    pub(crate) fn der(&self) -> Vec<CertificateDer<'static>> {
        self.0.iter().cloned().map(CertificateDer::from).collect()
    }
}

/// All that a process needs to prove who it is and to recognise its cluster.
#[derive(Clone)]
pub struct Credentials {
    key: PrivateKey,
    chain: Chain,
}

impl Credentials {
    pub fn new(key: PrivateKey, chain: Chain) -> Result<Self> {
        if chain.0.is_empty() {
            return Err(unusable("it holds no certificate"));
        }
        Ok(Self { key, chain })
    }

    pub(crate) fn from_pem(pem: &str) -> Result<Self> {
        let key = PrivatePkcs8KeyDer::from_pem_slice(pem.as_bytes()).map_err(unusable)?;
        let chain = CertificateDer::pem_slice_iter(pem.as_bytes()).map(|der| der.map(|der| der.to_vec()));
        let chain = chain.collect::<Result<_, _>>().map_err(unusable)?;
        Self::new(PrivateKey(key.secret_pkcs8_der().to_vec()), Chain(chain))
    }

    pub(crate) fn to_pem(&self) -> String {
        let certificates = self.chain.0.iter().map(|der| pem_section("CERTIFICATE", der));
        pem_section("PRIVATE KEY", &self.key.0) + &certificates.collect::<String>()
    }

    pub fn load(path: &Path) -> Result<Self> {
        let pem = std::fs::read_to_string(path).map_err(|error| private_file::failed("read", path, error))?;
        Self::from_pem(&pem).map_err(|error| Error::Invalid(format!("{}: {error}", path.display())))
    }

    pub fn save(&self, path: &Path) -> Result<()> {
        private_file::write(path, self.to_pem().as_bytes())
    }

    /// What the holder's own certificate says.
    pub fn certificate(&self) -> Result<Certificate> {
        Certificate::parse(self.leaf())
    }

    pub fn key(&self) -> &PrivateKey {
        &self.key
    }

    pub fn chain(&self) -> &Chain {
        &self.chain
    }

    /// The cluster's root certificate, for clients of its HTTPS ports.
    pub fn root_pem(&self) -> String {
        pem_section("CERTIFICATE", self.root())
    }

    /// The hash of the root certificate, which tells one cluster from another.
    pub fn fingerprint(&self) -> [u8; 32] {
        blake3::hash(self.root()).into()
    }

    pub(super) fn leaf(&self) -> &[u8] {
        &self.chain.0[0]
    }

    pub(super) fn root(&self) -> &[u8] {
        &self.chain.0[self.chain.0.len() - 1]
    }
}

impl fmt::Debug for Credentials {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Credentials").finish_non_exhaustive()
    }
}

fn pem_section(label: &str, der: &[u8]) -> String {
    pem::encode_config(&pem::Pem::new(label, der), pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF))
}
