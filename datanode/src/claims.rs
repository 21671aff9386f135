//! Gives each block one writer at a time. A higher generation takes over, and any write takes over from a copy.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio_util::sync::{CancellationToken, DropGuard};
use wire::{BlockId, Error, Generation, Result};

#[derive(Clone, Default)]
pub struct Claims(Arc<Mutex<HashMap<BlockId, Holder>>>);

struct Holder {
    /// `None` for a copy.
    generation: Option<Generation>,
    evicted: CancellationToken,
    released: CancellationToken,
}

pub struct Claim {
    claims: Claims,
    block: BlockId,
    /// Cancelled when another writer waits for this claim to be dropped.
    pub evicted: CancellationToken,
    _released: DropGuard,
}

impl Claims {
    /// Waits until the writer that is being replaced has put its bytes away.
    pub async fn acquire(&self, block: BlockId, generation: Option<Generation>) -> Result<Claim> {
        loop {
            let released = {
                let mut holders = self.0.lock();
                let Some(holder) = holders.get(&block) else {
                    let (evicted, released) = (CancellationToken::new(), CancellationToken::new());
                    holders.insert(block, Holder { generation, evicted: evicted.clone(), released: released.clone() });
                    return Ok(Claim { claims: self.clone(), block, evicted, _released: released.drop_guard() });
                };
                if holder.generation >= generation {
                    return Err(superseded(block));
                }
                holder.evicted.cancel();
                holder.released.clone()
            };
            released.cancelled().await;
        }
    }

    pub fn count(&self) -> usize {
        self.0.lock().len()
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.claims.0.lock().remove(&self.block);
    }
}

pub fn superseded(block: BlockId) -> Error {
    Error::Invalid(format!("a newer write has taken {block} over; write the file again"))
}
