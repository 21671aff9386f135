//! How hosts and users join a cluster, stay in it and are put out of it.
//!
//! An admin asks for an [`Invitation`]. Its bearer makes keys and has the [`Registrar`] of any namenode certify them.
//! Holders renew their certificates from the same place, and nodes fetch the [`Roster`] to learn whom to refuse.

pub mod beckon;
mod invitation;
mod registrar;

use std::time::Duration;

pub use invitation::Invitation;
pub use registrar::Registrar;
use serde::{Deserialize, Serialize};

use crate::{
    Address, Authority, Certificate, Chain, Error, Identity, Result, Revocations, Role, Timestamp, Token, call,
};

/// For admins. Replies with an invitation that anyone who has it can use until it expires.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Invite {
    pub invitee: Invitee,
    pub valid_for: Duration,
}
call!("enrolment.invite": Invite => Invitation);

#[derive(Clone, Debug, Eq, PartialEq, Deserialize, Serialize)]
pub enum Invitee {
    Namenode,
    Datanode,
    Admin(String),
    User(String),
}

/// The only call that needs no certificate.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Join {
    pub secret: Token,
    pub application: Application,
}
call!("enrolment.join": Join => Admission, max_frame = 64 << 10);

/// The public keys that a newcomer wants certified.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Application {
    pub key: Vec<u8>,
    /// A namenode's key as an authority, or the key of a datanode's guests. A user has no use for it.
    pub second_key: Vec<u8>,
    pub hosts: Vec<String>,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Admission {
    pub chain: Chain,
    pub second_chain: Option<Chain>,
}

/// Gives the caller's own certificate a new lifetime. Only a datanode may name a guest key, and gets a second chain.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Renew {
    pub hosts: Vec<String>,
    pub guest_key: Option<Vec<u8>>,
}
call!("enrolment.renew": Renew => Admission, max_frame = 64 << 10);

/// For admins. Ends the certificates and tokens of a user or node, and every invitation issued so far.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Revoke {
    pub name: String,
    /// Even if the cluster does not know the name, as when it was restored to before they joined.
    pub force: bool,
}
call!("enrolment.revoke": Revoke => ());

/// Any namenode answers this from memory, so it may be a moment out of date.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct GetRoster;
call!("enrolment.roster": GetRoster => Roster);

#[derive(Clone, Debug, Default, Eq, PartialEq, Deserialize, Serialize)]
pub struct Roster {
    pub namenodes: Vec<Address>,
    pub revoked: Revocations,
}

impl Invitee {
    pub fn role(&self) -> Role {
        match self {
            Self::Namenode => Role::Namenode,
            Self::Datanode => Role::Datanode,
            Self::Admin(_) => Role::Admin,
            Self::User(_) => Role::User,
        }
    }

    /// A node is named after its key, so that it cannot choose the name of another.
    fn identity(&self, key: &[u8]) -> Result<Identity> {
        let name = match self {
            Self::Namenode => format!("namenode-{:.16}", blake3::hash(key).to_hex()),
            Self::Datanode => format!("datanode-{:.16}", blake3::hash(key).to_hex()),
            Self::Admin(name) | Self::User(name) if is_user_name(name) => name.clone(),
            Self::Admin(name) | Self::User(name) => {
                return Err(Error::Invalid(format!(
                    "{name:?} cannot be a user's name; use up to 64 letters, digits and ._-@, starting with a letter, \
                     a digit or _, and not with namenode- or datanode-"
                )));
            }
        };
        Ok(Identity { name, role: self.role() })
    }
}

pub fn is_user_name(name: &str) -> bool {
    (1..=64).contains(&name.len())
        && name.chars().all(|c| c.is_alphanumeric() || "._-@".contains(c))
        && ![".", "-", "@", "namenode-", "datanode-"].iter().any(|start| name.starts_with(start))
}

impl Application {
    /// The certificates for a node on the authority's own host.
    pub fn admit(self, invitee: &Invitee, authority: &Authority, lifetime: Duration) -> Result<Admission> {
        // A node's name is new, so any revocation of it comes later.
        self.admit_as_of(Timestamp(1), invitee, authority, lifetime)
    }

    fn admit_as_of(
        self,
        enrolled: Timestamp,
        invitee: &Invitee,
        authority: &Authority,
        lifetime: Duration,
    ) -> Result<Admission> {
        let certificate =
            Certificate { enrolled, ..Certificate::new(invitee.identity(&self.key)?, self.key, lifetime) };
        let second_chain = match invitee {
            Invitee::Namenode => Some(authority.delegate(&self.second_key)?),
            Invitee::Datanode => Some(authority.certify(&certificate.for_guest(self.second_key))?),
            Invitee::Admin(_) | Invitee::User(_) => None,
        };
        Ok(Admission { chain: authority.certify(&Certificate { hosts: self.hosts, ..certificate })?, second_chain })
    }
}

impl Renew {
    /// The certificates that follow `current`.
    pub fn grant(self, current: Certificate, authority: &Authority, lifetime: Duration) -> Result<Admission> {
        let Identity { name, role } = current.identity.clone();
        if role == Role::Guest || (role != Role::Datanode && self.guest_key.is_some()) {
            return Err(Error::PermissionDenied { user: name, action: "renew a guest's certificate".into() });
        }
        let renewed = current.renewed(self.hosts, lifetime);
        let second_chain = self.guest_key.map(|key| authority.certify(&renewed.for_guest(key))).transpose()?;
        Ok(Admission { chain: authority.certify(&renewed)?, second_chain })
    }
}
