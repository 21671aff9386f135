//! Issues the cluster's certificates.
//!
//! The first namenode holds the root. Each further namenode holds an intermediate authority with a key of its own,
//! so any of them can issue certificates and no private key has to travel.

use std::time::Duration;

use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer,
    KeyUsagePurpose, SerialNumber, SubjectPublicKeyInfo,
};
use time::OffsetDateTime;

use super::{Chain, Credentials, PrivateKey, certificate, tls, unusable};
use crate::{Identity, Result, Role};

const AUTHORITY_LIFETIME: Duration = Duration::from_hours(100 * 365 * 24);

/// Certificates start this early, so that a host whose clock is behind accepts a new one.
const CLOCK_SKEW: Duration = Duration::from_hours(1);

/// What a certificate is to say.
#[derive(Clone, Debug)]
pub struct Grant {
    pub identity: Identity,
    /// Host names and IP addresses at which a node serves HTTPS.
    pub hosts: Vec<String>,
    pub lifetime: Duration,
}

/// A key that may sign certificates for the cluster.
#[derive(Clone, Debug)]
pub struct Authority(Credentials);

impl Authority {
    /// Makes the root of a new cluster.
    pub fn create() -> Result<Self> {
        let key = PrivateKey::generate()?;
        let root = authority_params(&key.public()?).self_signed(&key.pair()?).map_err(unusable)?;
        Credentials::new(key, Chain(vec![root.der().to_vec()])).map(Self)
    }

    pub fn from_credentials(credentials: Credentials) -> Self {
        Self(credentials)
    }

    pub fn credentials(&self) -> &Credentials {
        &self.0
    }

    /// Makes a key and its certificate, for a holder on this host.
    pub fn issue(&self, grant: &Grant) -> Result<Credentials> {
        let key = PrivateKey::generate()?;
        let chain = self.certify(&key.public()?, grant)?;
        Credentials::new(key, chain)
    }

    /// Certifies a key that is held elsewhere.
    pub fn certify(&self, public_key: &[u8], grant: &Grant) -> Result<Chain> {
        let serves = matches!(grant.identity.role, Role::Namenode | Role::Datanode);
        let names = grant.hosts.iter().cloned().chain([tls::SERVER_NAME.to_owned()]).filter(|_| serves);
        let mut params = CertificateParams::new(names.collect::<Vec<_>>()).map_err(unusable)?;
        params.distinguished_name = certificate::subject(&grant.identity);
        params.is_ca = IsCa::ExplicitNoCa;
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ClientAuth];
        params.extended_key_usages.extend(serves.then_some(ExtendedKeyUsagePurpose::ServerAuth));
        set_validity(&mut params, grant.lifetime);
        self.sign(public_key, params)
    }

    /// Certifies a key as a further authority.
    pub fn delegate(&self, public_key: &[u8]) -> Result<Chain> {
        self.sign(public_key, authority_params(public_key))
    }

    fn sign(&self, public_key: &[u8], mut params: CertificateParams) -> Result<Chain> {
        params.use_authority_key_identifier_extension = true;
        // The default is derived from the key, which a renewal keeps, and browsers refuse a repeated serial number.
        params.serial_number = Some(SerialNumber::from(getrandom::u64().map_err(unusable)?));
        let issuer = Issuer::from_ca_cert_der(&self.0.leaf().into(), self.0.key().pair()?).map_err(unusable)?;
        let public_key = SubjectPublicKeyInfo::from_der(public_key).map_err(unusable)?;
        let certificate = params.signed_by(&public_key, &issuer).map_err(unusable)?;
        Ok(Chain([&[certificate.der().to_vec()], self.0.chain().0.as_slice()].concat()))
    }
}

fn authority_params(public_key: &[u8]) -> CertificateParams {
    let mut params = CertificateParams::default();
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, format!("sengi {:.16}", blake3::hash(public_key).to_hex()));
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.key_usages = vec![KeyUsagePurpose::KeyCertSign, KeyUsagePurpose::CrlSign];
    set_validity(&mut params, AUTHORITY_LIFETIME);
    params
}

fn set_validity(params: &mut CertificateParams, lifetime: Duration) {
    let now = OffsetDateTime::now_utc();
    params.not_before = now - CLOCK_SKEW;
    params.not_after = now + lifetime.min(AUTHORITY_LIFETIME);
}
