//! Issues the cluster's certificates.
//!
//! The first namenode holds the root. Each further namenode holds an intermediate authority with a key of its own,
//! so any of them can issue certificates and no private key has to travel.

use std::time::Duration;

use rcgen::{BasicConstraints, CertificateParams, DnType, IsCa, Issuer, KeyUsagePurpose, SubjectPublicKeyInfo};

use super::certificate::params_valid;
use super::{Certificate, Chain, Credentials, PrivateKey, unusable};
use crate::{Error, Identity, Result, Timestamp};

const LIFETIME: Duration = Duration::from_hours(100 * 365 * 24);

/// The longest chain of authorities, root included, that rustls follows.
const MAX_DEPTH: usize = 7;

/// A key that may sign certificates for the cluster.
#[derive(Clone, Debug)]
pub struct Authority(Credentials);

impl Authority {
    /// Makes the root of a new cluster.
    pub fn create() -> Result<Self> {
        let key = PrivateKey::generate()?;
        let root = authority_params(&key.public()?)?.self_signed(&key.pair()?).map_err(unusable)?;
        Credentials::new(key, Chain(vec![root.der().to_vec()])).map(Self)
    }

    pub fn from_credentials(credentials: Credentials) -> Self {
        Self(credentials)
    }

    pub fn credentials(&self) -> &Credentials {
        &self.0
    }

    /// Makes a key and its certificate, for a holder on this host.
    pub fn issue(&self, identity: Identity, lifetime: Duration) -> Result<Credentials> {
        let key = PrivateKey::generate()?;
        let chain = self.certify(&Certificate::new(identity, key.public()?, lifetime))?;
        Credentials::new(key, chain)
    }

    pub(crate) fn certify(&self, certificate: &Certificate) -> Result<Chain> {
        self.sign(&certificate.public_key, certificate.params()?)
    }

    /// Certifies a key as a further authority.
    pub(crate) fn delegate(&self, public_key: &[u8]) -> Result<Chain> {
        if self.0.chain().0.len() >= MAX_DEPTH {
            return Err(Error::Invalid(format!(
                "this namenode is {MAX_DEPTH} generations from the first and can admit no more; join through an older one"
            )));
        }
        self.sign(public_key, authority_params(public_key)?)
    }

    fn sign(&self, public_key: &[u8], mut params: CertificateParams) -> Result<Chain> {
        params.use_authority_key_identifier_extension = true;
        let issuer = Issuer::from_ca_cert_der(&self.0.leaf().into(), self.0.key().pair()?).map_err(unusable)?;
        let public_key = SubjectPublicKeyInfo::from_der(public_key).map_err(unusable)?;
        let certificate = params.signed_by(&public_key, &issuer).map_err(unusable)?;
        Ok(Chain([&[certificate.der().to_vec()], self.0.chain().0.as_slice()].concat()))
    }
}

fn authority_params(public_key: &[u8]) -> Result<CertificateParams> {
    let mut params = params_valid(Timestamp::now(), Timestamp::now() + LIFETIME, Vec::new())?;
    params.distinguished_name.push(DnType::CommonName, format!("sengi {:.16}", blake3::hash(public_key).to_hex()));
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
    Ok(params)
}
