//! Answers the enrolment calls on a namenode.
//!
//! It keeps invitations and revocations in the leader's records, so every namenode gives the same answers. Of an
//! invitation's secret it stores only a hash.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Admission, GetRoster, Invitation, Invite, Invitee, Join, Renew, Revoke, Roster};
use crate::namenode::{Change, GetCluster, GetRecord, ListRecords, Mutation, PutRecord, RequestId, RevokeTokens};
use crate::{Authority, Caller, ClientId, Error, Namenodes, Result, Revocations, Role, Router, Timestamp, Token};

const INVITATIONS: &str = "invitation/";
const REVOCATIONS: &str = "revoked/";
const USERS: &str = "user/";
/// Several times as long as namenodes take to learn of a revocation.
const SPREAD: Duration = Duration::from_secs(2);
const RECORD_VERSION: u8 = 1;
const LONGEST_INVITATION: Duration = Duration::from_hours(7 * 24);

#[derive(Deserialize, Serialize)]
struct Issued {
    invitee: Invitee,
    /// Just after the latest revocation, so that no clock decides whether a revocation covers it.
    at: Timestamp,
    expires: Timestamp,
}

#[derive(Clone)]
pub struct Registrar {
    authority: Arc<Authority>,
    /// Called as this namenode.
    namenodes: Namenodes,
    certificate_lifetime: Duration,
}

impl Registrar {
    pub fn new(authority: Authority, namenodes: Namenodes, certificate_lifetime: Duration) -> Self {
        Self { authority: Arc::new(authority), namenodes, certificate_lifetime }
    }

    pub fn router(&self) -> Router {
        Router::new()
            .on_with(self.clone(), Self::invite)
            .on_with(self.clone(), Self::join)
            .on_with(self.clone(), Self::revoke)
            .on_with(self.namenodes.clone(), |namenodes, _, GetRoster| async move {
                Ok(Roster { namenodes: namenodes.addresses(), revoked: namenodes.endpoint().revocations() })
            })
            .on_stream_with(self.clone(), |this, _, renew: Renew, mut sender, receiver| async move {
                let current = receiver.peer_certificate()?;
                sender.send(&renew.grant(current, &this.authority, this.certificate_lifetime)?).await
            })
    }

    /// The roster as the leader has it now.
    pub async fn roster(&self) -> Result<Roster> {
        let namenodes = self.namenodes.call(&GetCluster).await?.namenodes.into_iter().map(|node| node.address);
        Ok(Roster { namenodes: namenodes.collect(), revoked: self.revocations().await? })
    }

    async fn invite(self, caller: Caller, Invite { invitee, valid_for }: Invite) -> Result<Invitation> {
        require_admin(&caller, "invite hosts or users")?;
        invitee.identity(&[])?;
        if valid_for > LONGEST_INVITATION {
            return Err(Error::Invalid("an invitation can last 7 days at most; ask for a shorter one".into()));
        }
        let (secret, now, at) = (Token::random(), Timestamp::now(), self.revocations().await?.next());
        // The cluster's first admin never joined.
        self.put(format!("{USERS}{}", caller.identity.name), &()).await?;
        for (name, _) in self.records::<Issued>(INVITATIONS).await?.iter().filter(|(_, old)| old.expires <= now) {
            self.change(PutRecord { key: format!("{INVITATIONS}{name}"), value: None }).await?;
        }
        self.put(key_of(&secret), &Issued { invitee: invitee.clone(), at, expires: now + valid_for }).await?;
        let fingerprint = self.authority.credentials().fingerprint();
        Ok(Invitation { invitee, namenodes: self.roster().await?.namenodes, fingerprint, secret })
    }

    async fn join(self, _: Caller, Join { secret, application }: Join) -> Result<Admission> {
        let refused =
            |why| Error::Unauthenticated(format!("the invitation {why}; ask for a new `sengi cluster invite`"));
        let record = self.namenodes.call(&GetRecord { key: key_of(&secret) }).await?;
        let issued = record.map(|record| decode::<Issued>(&record)).transpose()?;
        let issued = issued.filter(|issued| Timestamp::now() < issued.expires);
        let issued = issued.ok_or_else(|| refused("is unknown or has expired"))?;
        // Whoever was revoked may have seen the invitation, and could otherwise come back under another name.
        if issued.at < self.revocations().await?.next() {
            return Err(refused("was issued before a revocation"));
        }
        if let Invitee::Admin(name) | Invitee::User(name) = &issued.invitee {
            self.put(format!("{USERS}{name}"), &()).await?;
        }
        application.admit_as_of(issued.at, &issued.invitee, &self.authority, self.certificate_lifetime)
    }

    async fn revoke(self, caller: Caller, Revoke { name, force }: Revoke) -> Result<()> {
        require_admin(&caller, "revoke certificates")?;
        if name == caller.identity.name {
            return Err(Error::Invalid("revoking yourself could leave no admin; ask another admin to do it".into()));
        }
        let cluster = self.namenodes.call(&GetCluster).await?;
        if cluster.namenodes.iter().any(|member| name == format!("namenode-{}", member.id)) {
            return Err(Error::Invalid(format!("{name} is still one of the namenodes; remove it first")));
        }
        let is_datanode = cluster.datanodes.iter().any(|node| node.name == name);
        if !force && !is_datanode && self.namenodes.call(&GetRecord { key: format!("{USERS}{name}") }).await?.is_none()
        {
            return Err(Error::Invalid(format!(
                "nobody has joined as {name:?}; check the name, or see `sengi cluster status` for a node's id. For a \
                 user that a restore has lost, or a removed namenode-ID, add --force"
            )));
        }
        let now = Timestamp::now().max(self.revocations().await?.next());
        self.put(format!("{REVOCATIONS}{name}"), &now).await?;
        self.namenodes.endpoint().revoke(Revocations([(name.clone(), now)].into()));
        self.change(RevokeTokens::User(name.clone())).await?;
        // Until the leader has heard, the certificate can still make tokens, which must not outlive it.
        tokio::time::sleep(SPREAD).await;
        self.change(RevokeTokens::User(name)).await?;
        Ok(())
    }

    /// This host remembers revocations that a restored namespace has lost.
    async fn revocations(&self) -> Result<Revocations> {
        let mut revocations = self.namenodes.endpoint().revocations();
        revocations.merge(Revocations(self.records(REVOCATIONS).await?.into_iter().collect()));
        Ok(revocations)
    }

    /// Every record under `prefix`, by the rest of its key.
    async fn records<T: DeserializeOwned>(&self, prefix: &str) -> Result<Vec<(String, T)>> {
        let (mut records, mut after) = (Vec::new(), String::new());
        loop {
            let page = self.namenodes.call(&ListRecords { prefix: prefix.to_owned(), after }).await?;
            let Some((last, _)) = page.last() else { return Ok(records) };
            after = last.clone();
            for (key, value) in page {
                records.push((key.strip_prefix(prefix).unwrap_or(&key).to_owned(), decode(&value)?));
            }
        }
    }

    async fn put(&self, key: String, value: &impl Serialize) -> Result<()> {
        let value = postcard::to_stdvec(&(RECORD_VERSION, value)).map_err(|error| Error::Invalid(error.to_string()))?;
        self.change(PutRecord { key, value: Some(value.into()) }).await
    }

    async fn change<M: Mutation>(&self, mutation: M) -> Result<M::Reply> {
        let id = RequestId { client: ClientId::random(), number: 0, oldest_pending: 0 };
        self.namenodes.call(&Change { id, fence: None, mutation }).await
    }
}

fn key_of(secret: &Token) -> String {
    format!("{INVITATIONS}{}", secret.fingerprint())
}

fn decode<T: DeserializeOwned>(record: &Bytes) -> Result<T> {
    match postcard::from_bytes(record) {
        Ok((RECORD_VERSION, value)) => Ok(value),
        _ => Err(Error::Protocol("an enrolment record has an unknown format".into())),
    }
}

/// Only an admin's certificate will do: a token that could invite would outlive its own revocation.
fn require_admin(caller: &Caller, action: &str) -> Result<()> {
    match caller.identity.role {
        Role::Admin => Ok(()),
        _ => Err(Error::PermissionDenied { user: caller.identity.name.clone(), action: action.into() }),
    }
}
