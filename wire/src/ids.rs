//! The names of things: blocks, nodes, clients and their addresses.

use std::fmt;
use std::net::SocketAddr;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::Error;

/// Bytes from the operating system's secure generator.
pub fn random_bytes<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).expect("the operating system provides random bytes");
    bytes
}

macro_rules! counted_id {
    ($(#[$doc:meta])* $name:ident, $format:literal) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, Eq, Hash, Ord, PartialEq, PartialOrd, Deserialize, Serialize)]
        pub struct $name(pub u64);

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                write!(f, $format, self.0)
            }
        }
    };
}

macro_rules! random_id {
    ($(#[$doc:meta])* $name:ident) => {
        counted_id!($(#[$doc])* $name, "{:016x}");

        impl $name {
            pub fn random() -> Self {
                Self(u64::from_le_bytes(random_bytes()))
            }
        }

        impl FromStr for $name {
            type Err = Error;

            fn from_str(text: &str) -> Result<Self, Error> {
                let not_an_id = |_| Error::Invalid(format!("{text:?} is not an id; ids are 16 hexadecimal digits"));
                u64::from_str_radix(text, 16).map(Self).map_err(not_an_id)
            }
        }
    };
}

counted_id!(
    /// Never reused, even after a restore.
    BlockId, "blk_{}"
);
counted_id!(
    /// Zero for a new block, and higher each time that an append or a recovered pipeline takes it over.
    Generation, "{}"
);
counted_id!(
    /// Rises whenever a namenode takes the lead, so that the word of a deposed one can be refused.
    Epoch, "{}"
);
counted_id!(
    /// One opening of a file for writing. It follows the file through renames.
    WriteId, "write_{}"
);
random_id!(
    /// Made when a namespace is created, and stored by every datanode that joins it.
    ClusterId
);
random_id!(
    /// A datanode. It is stored with the blocks, so a wiped disk is a new node and a moved one is not.
    NodeId
);
random_id!(
    /// A member of the namenodes' Raft group.
    NamenodeId
);
random_id!(
    /// One instance of the client library. It holds leases and numbers its requests.
    ClientId
);

/// Where a node listens: `host:port`, with a name, an IPv4 address or a bracketed IPv6 address.
#[derive(Clone, Debug, Eq, Hash, Ord, PartialEq, PartialOrd, Deserialize, Serialize)]
#[serde(try_from = "String")]
pub struct Address(String);

impl Address {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The socket addresses that this stands for, of which there is at least one.
    pub async fn resolve(&self) -> Result<Vec<SocketAddr>, Error> {
        let unresolved = |cause: String| Error::Unreachable { peer: self.to_string(), cause };
        let found: Vec<_> = tokio::net::lookup_host(&self.0).await.map_err(|e| unresolved(e.to_string()))?.collect();
        if found.is_empty() { Err(unresolved("the name has no address".into())) } else { Ok(found) }
    }

    /// The part before the port, with an IPv6 address still in its brackets.
    pub fn host(&self) -> &str {
        self.0.rsplit_once(':').map_or(&self.0, |(host, _)| host)
    }
}

impl TryFrom<String> for Address {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        let is_name = |host: &str| {
            (1..=253).contains(&host.len()) && host.bytes().all(|b| b.is_ascii_alphanumeric() || b"-._".contains(&b))
        };
        let named = text.rsplit_once(':').is_some_and(|(host, port)| is_name(host) && port.parse::<u16>().is_ok());
        if named || text.parse::<SocketAddr>().is_ok() {
            return Ok(Self(text));
        }
        Err(Error::Invalid(format!("{text:?} is not an address; write host:port, or [address]:port for IPv6")))
    }
}

impl FromStr for Address {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        text.to_owned().try_into()
    }
}

impl From<SocketAddr> for Address {
    fn from(address: SocketAddr) -> Self {
        Self(address.to_string())
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(&self.0)
    }
}
