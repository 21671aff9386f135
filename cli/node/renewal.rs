//! Renews the certificates on this host before they expire.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use wire::enrolment::{Admission, GetRoster, Renew};
use wire::{Authority, Credentials, Home, Namenodes, Role};

use super::{Keys, Kind, NodeDir};

/// How long a user's list of namenodes goes unchecked.
const ROSTER_LIFETIME: Duration = Duration::from_hours(1);

/// How long a user's command may be held up by renewal.
const USER_PATIENCE: Duration = Duration::from_secs(2);

/// Where a new certificate comes from.
pub enum Issuer {
    /// A namenode's own authority and the lifetime that it gives, which can revive even an expired certificate.
    Local(Authority, Duration),
    /// The namenodes, called with the certificate that is to be renewed.
    Remote(Namenodes),
}

impl Issuer {
    /// Renews the node's certificates if they are due or name other hosts, and returns the new ones.
    pub async fn renew_node(&self, node: &NodeDir, hosts: Vec<String>) -> Result<Option<Credentials>> {
        if node.kind == Kind::Namenode {
            return self.renew_file(&node.credentials_file(), hosts).await;
        }
        let (current, keys) = (node.credentials()?, Keys::of(node)?);
        let request = Renew { hosts, guest_key: Some(keys.second.public()?) };
        let Some(admission) = self.successor(&current, request).await? else { return Ok(None) };
        node.install(keys, admission)?;
        node.credentials().map(Some)
    }

    pub async fn renew_file(&self, path: &Path, hosts: Vec<String>) -> Result<Option<Credentials>> {
        let current = Credentials::load(path)?;
        let Some(admission) = self.successor(&current, Renew { hosts, guest_key: None }).await? else {
            return Ok(None);
        };
        let renewed = Credentials::new(current.key().clone(), admission.chain)?;
        renewed.save(path)?;
        Ok(Some(renewed))
    }

    async fn successor(&self, current: &Credentials, request: Renew) -> Result<Option<Admission>> {
        let current = current.certificate()?;
        if !current.is_due() && current.hosts == request.hosts {
            return Ok(None);
        }
        Ok(Some(match self {
            Self::Local(authority, lifetime) => request.grant(current, authority, *lifetime)?,
            Self::Remote(namenodes) => namenodes.open(&request).await?.0,
        }))
    }
}

/// Does for a user what a daemon does for its node. Most of the time this finds nothing to do, and sends nothing.
pub fn keep_user_current() -> Result<()> {
    let home = Home::locate()?;
    let certificate = home.credentials()?.certificate()?;
    let is_stale = home.roster_file().metadata()?.modified()?.elapsed()? > ROSTER_LIFETIME;
    if certificate.identity.role == Role::Guest || !(is_stale || certificate.is_due()) {
        return Ok(());
    }
    crate::runtime::single(async {
        let refresh = async {
            let namenodes = home.connect()?;
            home.save_roster(&namenodes.call(&GetRoster).await?)?;
            Issuer::Remote(namenodes).renew_file(&home.credentials_file(), Vec::new()).await.map(drop)
        };
        tokio::time::timeout(USER_PATIENCE, refresh).await?
    })
}
