//! The names whose certificates are no longer accepted.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Certificate;
use crate::{Error, Result, Timestamp};

/// When each name was last revoked. It only grows, so news of it may arrive late, twice or out of order.
#[derive(Clone, Debug, Default, Eq, PartialEq, Deserialize, Serialize)]
pub struct Revocations(pub BTreeMap<String, Timestamp>);

impl Revocations {
    pub fn merge(&mut self, other: Self) {
        for (name, when) in other.0 {
            self.0.entry(name).and_modify(|known| *known = when.max(*known)).or_insert(when);
        }
    }

    /// The first moment after all of them.
    pub(crate) fn next(&self) -> Timestamp {
        Timestamp(self.0.values().map(|when| when.0).max().unwrap_or(0) + 1)
    }

    /// Fails unless the holder has joined since its name was last revoked.
    pub(crate) fn check(&self, certificate: &Certificate) -> Result<()> {
        let name = &certificate.identity.name;
        match self.0.get(name) {
            Some(&revoked) if certificate.enrolled <= revoked => Err(Error::Unauthenticated(format!(
                "the certificate of {name} has been revoked; ask an admin for a new `sengi cluster invite`"
            ))),
            _ => Ok(()),
        }
    }
}
