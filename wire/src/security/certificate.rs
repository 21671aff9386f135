//! What a certificate says, and how that is written in X.509.
//!
//! The subject's common name is the holder's name and its unit is the role. The serial number is the time of
//! enrolment followed by 64 random bits.

use std::net::IpAddr;
use std::time::{Duration, SystemTime};

use rcgen::{CertificateParams, DnType, ExtendedKeyUsagePurpose, IsCa, KeyUsagePurpose, SerialNumber};
use x509_parser::prelude::{AttributeTypeAndValue, GeneralName, parse_x509_certificate};

use super::{tls, unusable};
use crate::{Identity, Result, Role, Timestamp, random_bytes};

/// Certificates start this early, so that a host whose clock is behind accepts a new one.
const CLOCK_SKEW: Duration = Duration::from_hours(1);

const UNITS: [(Role, &str); 5] = [
    (Role::Namenode, "namenode"),
    (Role::Datanode, "datanode"),
    (Role::Admin, "admin"),
    (Role::User, "user"),
    (Role::Guest, "guest"),
];

/// The facts that a node's or a user's certificate states.
#[derive(Clone, Debug, Eq, PartialEq)]
pub struct Certificate {
    pub identity: Identity,
    /// The holder's key, as [`PrivateKey::public`](super::PrivateKey::public) gives it.
    pub public_key: Vec<u8>,
    /// The host names and IP addresses at which a node serves HTTPS.
    pub hosts: Vec<String>,
    /// A revocation from this moment on covers the holder. A renewal keeps it.
    pub enrolled: Timestamp,
    pub issued: Timestamp,
    pub expires: Timestamp,
}

impl Certificate {
    /// For a holder that joins now.
    pub fn new(identity: Identity, public_key: Vec<u8>, lifetime: Duration) -> Self {
        let now = Timestamp::now();
        Self { identity, public_key, hosts: Vec::new(), enrolled: now, issued: now, expires: now + lifetime }
    }

    pub(crate) fn renewed(self, hosts: Vec<String>, lifetime: Duration) -> Self {
        Self { hosts, enrolled: self.enrolled, ..Self::new(self.identity, self.public_key, lifetime) }
    }

    /// The certificate that goes with a datanode's, for its tasks to connect with.
    pub(crate) fn for_guest(&self, public_key: Vec<u8>) -> Self {
        let identity = Identity { name: self.identity.name.clone(), role: Role::Guest };
        Self { identity, public_key, hosts: Vec::new(), ..*self }
    }

    /// Whether a third of its life has passed. The rest is how long its holder can then be away.
    pub fn is_due(&self) -> bool {
        Timestamp::now() >= self.issued + self.expires.since(self.issued) / 3
    }

    /// Reads a certificate without checking who signed it.
    pub(crate) fn parse(der: &[u8]) -> Result<Self> {
        let (_, certificate) = parse_x509_certificate(der).map_err(unusable)?;
        let name = text(certificate.subject().iter_common_name().next())?.to_owned();
        let unit = text(certificate.subject().iter_organizational_unit().next())?;
        let &(role, _) = UNITS.iter().find(|(_, known)| *known == unit).ok_or_else(|| unusable("unknown role"))?;
        let names = certificate.subject_alternative_name().map_err(unusable)?;
        let serial = certificate.raw_serial().iter().fold(0, |serial, &byte| serial << 8 | u128::from(byte));
        let validity = certificate.validity();
        Ok(Self {
            identity: Identity { name, role },
            public_key: certificate.public_key().raw.to_vec(),
            hosts: names.iter().flat_map(|names| &names.value.general_names).filter_map(host).collect(),
            enrolled: Timestamp((serial >> 64) as u64),
            issued: Timestamp::from(SystemTime::from(validity.not_before.to_datetime())) + CLOCK_SKEW,
            expires: SystemTime::from(validity.not_after.to_datetime()).into(),
        })
    }

    pub(super) fn params(&self) -> Result<CertificateParams> {
        let serves = matches!(self.identity.role, Role::Namenode | Role::Datanode);
        let names = self.hosts.iter().cloned().chain([tls::SERVER_NAME.to_owned()]).filter(|_| serves);
        let mut params = params_valid(self.issued, self.expires, names.collect())?;
        params.distinguished_name.push(DnType::OrganizationalUnitName, role_name(self.identity.role));
        params.distinguished_name.push(DnType::CommonName, self.identity.name.as_str());
        params.serial_number = Some(SerialNumber::from([self.enrolled.0.to_be_bytes(), random_bytes()].concat()));
        params.is_ca = IsCa::ExplicitNoCa;
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ClientAuth];
        params.extended_key_usages.extend(serves.then_some(ExtendedKeyUsagePurpose::ServerAuth));
        Ok(params)
    }
}

pub(super) fn params_valid(issued: Timestamp, expires: Timestamp, names: Vec<String>) -> Result<CertificateParams> {
    let mut params = CertificateParams::new(names).map_err(unusable)?;
    params.not_before = (SystemTime::from(issued) - CLOCK_SKEW).into();
    params.not_after = SystemTime::from(expires).min(params.not_after.into()).into();
    Ok(params)
}

pub(crate) fn role_name(role: Role) -> &'static str {
    UNITS.iter().find(|(known, _)| *known == role).expect("every role has a unit").1
}

fn text<'a>(attribute: Option<&AttributeTypeAndValue<'a>>) -> Result<&'a str> {
    attribute.ok_or_else(|| unusable("it lacks a name or a role"))?.as_str().map_err(unusable)
}

fn host(name: &GeneralName) -> Option<String> {
    match *name {
        GeneralName::DNSName(name) if name != tls::SERVER_NAME => Some(name.to_owned()),
        GeneralName::IPAddress(&[a, b, c, d]) => Some(IpAddr::from([a, b, c, d]).to_string()),
        GeneralName::IPAddress(bytes) => Some(IpAddr::from(<[u8; 16]>::try_from(bytes).ok()?).to_string()),
        _ => None,
    }
}
