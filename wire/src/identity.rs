//! Who is calling: the holder of a certificate, or a user for whom a token speaks.

use std::fmt;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use serde::{Deserialize, Serialize};

use crate::random_bytes;

#[derive(Clone, Copy, Debug, Eq, Hash, Ord, PartialEq, PartialOrd, Deserialize, Serialize)]
pub enum Role {
    Namenode,
    Datanode,
    Admin,
    User,
    /// May connect, and has only the rights of the tokens and capabilities that it presents.
    Guest,
}

/// What a certificate says of its holder.
#[derive(Clone, Debug, Eq, Hash, Ord, PartialEq, PartialOrd, Deserialize, Serialize)]
pub struct Identity {
    pub name: String,
    pub role: Role,
}

/// A URL-safe secret whose bearer acts as a user. It has no `Display`, so that it stays out of logs.
#[derive(Clone, Eq, Hash, PartialEq, Deserialize, Serialize)]
pub struct Token(String);

impl Token {
    pub fn random() -> Self {
        Self(BASE64_URL_SAFE_NO_PAD.encode(random_bytes::<24>()))
    }

    pub fn secret(&self) -> &str {
        &self.0
    }

    /// Names the token without giving it away. The namenode stores only this.
    pub fn fingerprint(&self) -> String {
        hex::encode(&blake3::hash(self.0.as_bytes()).as_bytes()[..16])
    }
}

impl From<String> for Token {
    fn from(secret: String) -> Self {
        Self(secret)
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("Token(..)")
    }
}
