//! The token with which a host joins: where the cluster is, how to recognise it, and a secret that it will accept.

use std::fmt;
use std::str::FromStr;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use serde::{Deserialize, Serialize};

use super::{Admission, Application, Invitee, Join};
use crate::{Address, Endpoint, Error, Namenodes, Result, Token};

const PREFIX: &str = "sengi1-";

#[derive(Clone, Debug, Eq, PartialEq, Deserialize, Serialize)]
pub struct Invitation {
    /// For the bearer's information. The namenode goes by its own record.
    pub invitee: Invitee,
    pub namenodes: Vec<Address>,
    /// The [fingerprint](crate::Credentials::fingerprint) of the cluster. The secret is sent to no other.
    pub fingerprint: [u8; 32],
    pub(super) secret: Token,
}

impl Invitation {
    pub async fn redeem(&self, application: Application) -> Result<Admission> {
        let namenodes = Namenodes::new(Endpoint::joining(self.fingerprint)?, self.namenodes.clone());
        namenodes.call(&Join { secret: self.secret.clone(), application }).await
    }
}

impl fmt::Display for Invitation {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let bytes = postcard::to_stdvec(self).map_err(|_| fmt::Error)?;
        write!(formatter, "{PREFIX}{}", BASE64_URL_SAFE_NO_PAD.encode(bytes))
    }
}

impl FromStr for Invitation {
    type Err = Error;

    /// Ignores white space, which mail and terminals add to long lines.
    fn from_str(text: &str) -> Result<Self> {
        let text: String = text.trim_start_matches('\u{feff}').split_whitespace().collect();
        let bytes = text.strip_prefix(PREFIX).and_then(|text| BASE64_URL_SAFE_NO_PAD.decode(text).ok());
        bytes.and_then(|bytes| postcard::from_bytes(&bytes).ok()).ok_or_else(|| {
            Error::Invalid(format!("that is not a whole invitation; pass all that `sengi cluster invite` printed, from {PREFIX} on, and not a file's name"))
        })
    }
}
