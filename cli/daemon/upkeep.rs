//! Keeps a node in its cluster: it follows the list of namenodes and of revocations, and renews its certificate.

use std::time::Duration;

use anyhow::Result;
use wire::enrolment::Roster;
use wire::{Home, Namenodes};

use super::Node;
use crate::node::NodeDir;
use crate::node::renewal::Issuer;

/// About how long a revocation takes to travel one step, from the leader to a namenode or from there to a datanode.
const PERIOD: Duration = Duration::from_millis(500);

pub(super) struct Upkeep {
    home: Home,
    dir: NodeDir,
    hosts: Vec<String>,
    namenodes: Namenodes,
    issuer: Issuer,
}

impl Upkeep {
    pub(super) fn new(node: &Node, issuer: Issuer) -> Self {
        let (home, dir, namenodes) = (node.home.clone(), node.dir.clone(), node.namenodes.clone());
        Self { home, dir, hosts: node.record.location.hosts(), namenodes, issuer }
    }

    /// Never ends. Failures are logged and tried again, since the cluster may be down or the disk full for a while.
    pub(super) async fn run<F: Future<Output = Result<Roster>>>(self, fetch: impl Fn() -> F) -> Result<()> {
        let mut complaint = None;
        loop {
            let renewed = self.renew().await;
            let adopted = fetch().await.and_then(|roster| self.adopt(roster));
            let latest = renewed.and(adopted).err().map(|error| format!("{error:#}"));
            if let Some(error) = latest.as_ref().filter(|_| latest != complaint) {
                tracing::warn!(error, "cannot keep up with the cluster");
            }
            complaint = latest;
            tokio::time::sleep(PERIOD).await;
        }
    }

    async fn renew(&self) -> Result<()> {
        if let Some(renewed) = self.issuer.renew_node(&self.dir, self.hosts.clone()).await? {
            self.namenodes.endpoint().renew(&renewed)?;
            tracing::info!("renewed the certificate");
        }
        Ok(())
    }

    fn adopt(&self, Roster { mut namenodes, revoked }: Roster) -> Result<()> {
        let endpoint = self.namenodes.endpoint();
        endpoint.revoke(revoked);
        namenodes.sort();
        self.namenodes.set_addresses(namenodes.clone());
        let roster = Roster { namenodes, revoked: endpoint.revocations() };
        if self.home.roster().ok().as_ref() != Some(&roster) {
            self.home.save_roster(&roster)?;
        }
        Ok(())
    }
}
