//! What a certificate says: the subject's common name is the holder's name, and its unit is the role.

use std::time::SystemTime;

use rcgen::{DistinguishedName, DnType};
use x509_parser::prelude::{AttributeTypeAndValue, parse_x509_certificate};

use super::unusable;
use crate::{Identity, Result, Role};

const UNITS: [(Role, &str); 5] = [
    (Role::Namenode, "namenode"),
    (Role::Datanode, "datanode"),
    (Role::Admin, "admin"),
    (Role::User, "user"),
    (Role::Guest, "guest"),
];

/// The facts that a node's or a user's certificate states.
#[derive(Clone, Debug)]
pub struct Certificate {
    pub identity: Identity,
    pub valid_from: SystemTime,
    pub expires: SystemTime,
}

impl Certificate {
    /// Reads a certificate without checking who signed it.
    pub(crate) fn parse(der: &[u8]) -> Result<Self> {
        let (_, certificate) = parse_x509_certificate(der).map_err(unusable)?;
        let name = text(certificate.subject().iter_common_name().next())?.to_owned();
        let unit = text(certificate.subject().iter_organizational_unit().next())?;
        let &(role, _) = UNITS.iter().find(|(_, known)| *known == unit).ok_or_else(|| unusable("unknown role"))?;
        Ok(Self {
            identity: Identity { name, role },
            valid_from: certificate.validity().not_before.to_datetime().into(),
            expires: certificate.validity().not_after.to_datetime().into(),
        })
    }
}

fn text<'a>(attribute: Option<&AttributeTypeAndValue<'a>>) -> Result<&'a str> {
    attribute.ok_or_else(|| unusable("it lacks a name or a role"))?.as_str().map_err(unusable)
}

pub(crate) fn role_name(role: Role) -> &'static str {
    UNITS.iter().find(|(known, _)| *known == role).expect("every role has a unit").1
}

pub(super) fn subject(identity: &Identity) -> DistinguishedName {
    let mut subject = DistinguishedName::new();
    subject.push(DnType::OrganizationalUnitName, role_name(identity.role));
    subject.push(DnType::CommonName, identity.name.as_str());
    subject
}
