//! Who is in which group, and which tokens act for whom.

use wire::namenode::{Grant, RevokeTokens, SetGroups, User};
use wire::{Error, Result, Timestamp, Token};

use super::{Namespace, require_admin};

const MAX_NAME_BYTES: usize = 255;
const MAX_TOKENS_PER_USER: usize = 10_000;

/// Names appear in listings, whose columns are parted by spaces.
pub fn check_name(name: &str) -> Result<()> {
    let odd = |c: char| c.is_whitespace() || c.is_control() || c == '/' || c == ':';
    if (1..=MAX_NAME_BYTES).contains(&name.len()) && !name.contains(odd) {
        return Ok(());
    }
    let shown: String = name.chars().take(60).collect();
    Err(Error::Invalid(format!("{shown:?} cannot name a user or group; use one word without / or :")))
}

impl Namespace {
    pub(super) fn is_member(&self, user: &User, group: &str) -> bool {
        user.name == group || self.head.groups.get(&user.name).is_some_and(|groups| groups.iter().any(|g| g == group))
    }

    pub(super) fn set_groups(&mut self, user: &User, set: SetGroups) -> Result<()> {
        require_admin(user, "change groups")?;
        set.groups.iter().chain([&set.user]).try_for_each(|name| check_name(name))?;
        if set.groups.is_empty() {
            self.head.groups.remove(&set.user);
        } else {
            self.head.groups.insert(set.user, set.groups);
        }
        Ok(())
    }

    pub fn groups(&self) -> Vec<SetGroups> {
        self.head.groups.iter().map(|(user, groups)| SetGroups { user: user.clone(), groups: groups.clone() }).collect()
    }

    pub(super) fn grant(&mut self, user: &User, grant: Grant) -> Result<()> {
        if grant.user != *user {
            require_admin(user, "make tokens for other users")?;
        }
        check_name(&grant.user.name)?;
        if grant.fingerprint.len().max(grant.label.len()) > MAX_NAME_BYTES {
            return Err(Error::Invalid(format!("a token's label may have {MAX_NAME_BYTES} bytes; shorten it")));
        }
        if self.head.tokens.contains_key(&grant.fingerprint) {
            return Err(Error::Invalid("this token exists already; make a new one".to_owned()));
        }
        if !user.admin && self.tokens_of(user).count() >= MAX_TOKENS_PER_USER {
            return Err(Error::Invalid(format!("a user may hold {MAX_TOKENS_PER_USER} tokens; revoke some")));
        }
        self.head.tokens.insert(grant.fingerprint.clone(), grant);
        Ok(())
    }

    /// The tokens that the user may see and revoke.
    pub fn tokens_of(&self, user: &User) -> impl Iterator<Item = &Grant> {
        self.head.tokens.values().filter(|grant| user.admin || grant.user.name == user.name)
    }

    pub(super) fn revoke_tokens(&mut self, user: &User, which: &RevokeTokens) -> u64 {
        self.remove_tokens(|grant| {
            let named = match which {
                RevokeTokens::Fingerprint(fingerprint) => grant.fingerprint == *fingerprint,
                RevokeTokens::Label(label) => grant.label == *label,
                RevokeTokens::User(name) => grant.user.name == *name,
            };
            named && (user.admin || grant.user.name == user.name)
        })
    }

    pub(super) fn forget_expired_tokens(&mut self) {
        let now = self.head.now;
        self.remove_tokens(|grant| grant.expires <= now);
    }

    /// For a restored namespace, whose tokens may have been revoked since its backup.
    pub fn without_tokens(mut self) -> Self {
        self.head.tokens.clear();
        self
    }

    fn remove_tokens(&mut self, doomed: impl Fn(&Grant) -> bool) -> u64 {
        let grants = self.head.tokens.values().filter(|grant| doomed(grant));
        let fingerprints: Vec<_> = grants.map(|grant| grant.fingerprint.clone()).collect();
        for fingerprint in &fingerprints {
            self.head.tokens.remove(fingerprint);
        }
        fingerprints.len() as u64
    }

    pub fn bearer_of(&self, token: &Token, now: Timestamp) -> Result<User> {
        let grant = self.head.tokens.get(&token.fingerprint()).filter(|grant| now < grant.expires);
        let refused = "the token is wrong, expired or revoked; get a new one with `sengi token`";
        grant.map(|grant| grant.user.clone()).ok_or_else(|| Error::Unauthenticated(refused.to_owned()))
    }
}
