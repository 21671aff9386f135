//! The right to write one file: renewed while it is held, and given up if it is dropped before the close.

use tokio::runtime::Handle;
use tokio_util::task::AbortOnDropHandle;
use wire::namenode::{Abandon, Close, Commit, Opened, RenewLeases, StoredBlock};
use wire::{Result, WriteId};

use crate::Client;

pub(super) struct Lease {
    pub client: Client,
    pub write: WriteId,
    /// A writer may be dropped on a thread that is not the runtime's.
    runtime: Handle,
    /// Absent once the write has ended.
    renewal: Option<AbortOnDropHandle<()>>,
}

impl Lease {
    pub fn new(client: &Client, opened: &Opened) -> Self {
        let (renewer, every) = (client.clone(), opened.renew_every);
        let request = RenewLeases { client: client.id(), writes: vec![opened.write] };
        let renewal = tokio::spawn(async move {
            loop {
                tokio::time::sleep(every).await;
                // A lease that is really lost fails the next commit.
                if let Err(error) = renewer.call(&request).await {
                    tracing::debug!(%error, "could not renew a lease");
                }
            }
        });
        let renewal = Some(AbortOnDropHandle::new(renewal));
        Self { client: client.clone(), write: opened.write, runtime: Handle::current(), renewal }
    }

    pub async fn commit(&self, blocks: Vec<StoredBlock>) -> Result<()> {
        if blocks.is_empty() {
            return Ok(());
        }
        self.client.change(Commit { write: self.write, blocks }).await
    }

    pub async fn close(&mut self, blocks: Vec<StoredBlock>) -> Result<()> {
        self.client.change(Close(Commit { write: self.write, blocks })).await?;
        self.renewal = None;
        Ok(())
    }

    pub async fn abandon(&mut self) -> Result<()> {
        self.renewal = None;
        self.client.change(Abandon { write: self.write }).await
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if self.renewal.is_some() {
            let (client, write) = (self.client.clone(), self.write);
            // If this never arrives, the lease expires to the same effect.
            self.runtime.spawn(async move { client.change(Abandon { write }).await });
        }
    }
}
