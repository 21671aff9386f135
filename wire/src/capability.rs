//! The namenode's signed leave to read or write one block, which a datanode checks without asking.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{BlockId, Error, Generation, Result, Timestamp, random_bytes};

#[derive(Clone, Copy, Debug, Eq, PartialEq, Deserialize, Serialize)]
pub enum Access {
    Read,
    /// Writing as this generation, leaving the first `keep` bytes, which are committed, as they are.
    /// It includes reading.
    Write {
        generation: Generation,
        keep: u64,
    },
}

#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
pub struct Capability {
    pub access: Access,
    pub expires: Timestamp,
    signature: [u8; 32],
}

/// The secret that namenodes share with registered datanodes.
#[derive(Clone, Copy, Default, Eq, PartialEq, Deserialize, Serialize)]
pub struct CapabilityKey([u8; 32]);

impl CapabilityKey {
    pub fn random() -> Self {
        Self(random_bytes())
    }

    pub fn issue(&self, block: BlockId, access: Access, expires: Timestamp) -> Capability {
        Capability { access, expires, signature: self.sign(block, access, expires).into() }
    }

    /// What the capability allows on this block. Every kind of access includes reading.
    pub fn verify(&self, capability: &Capability, block: BlockId, now: Timestamp) -> Result<Access> {
        // `Hash` compares in constant time.
        let genuine = self.sign(block, capability.access, capability.expires) == capability.signature;
        if genuine && now < capability.expires { Ok(capability.access) } else { Err(Error::BadCapability(block)) }
    }

    fn sign(&self, block: BlockId, access: Access, expires: Timestamp) -> blake3::Hash {
        let mut buffer = [0; 48];
        let claim = postcard::to_slice(&(block, access, expires), &mut buffer).expect("five varints fit");
        blake3::keyed_hash(&self.0, claim)
    }
}

impl fmt::Debug for CapabilityKey {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("CapabilityKey(..)")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_capability_serves_one_block_and_one_access_until_it_expires() {
        let key = CapabilityKey::random();
        let read = key.issue(BlockId(7), Access::Read, Timestamp(100));
        assert_eq!(key.verify(&read, BlockId(7), Timestamp(99)), Ok(Access::Read));
        assert!(key.verify(&read, BlockId(7), Timestamp(100)).is_err());
        assert!(key.verify(&read, BlockId(8), Timestamp(99)).is_err());
        assert!(CapabilityKey::random().verify(&read, BlockId(7), Timestamp(99)).is_err());
        let widened = Capability { access: Access::Write { generation: Generation(0), keep: 0 }, ..read };
        assert!(key.verify(&widened, BlockId(7), Timestamp(99)).is_err());
    }
}
