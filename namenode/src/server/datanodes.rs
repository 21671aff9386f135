//! Answers datanodes.

use std::sync::Arc;
use std::time::Duration;

use wire::namenode::{Heartbeat, Order, Register, Registration, ReportPage};
use wire::{Caller, Error, NodeId, Result, Router};

use super::{Server, is_datanode};

/// Well within the silence after which a node counts as stale.
const TURN_WAIT: Duration = Duration::from_secs(1);

fn require_datanode(caller: &Caller) -> Result<()> {
    if is_datanode(caller) {
        return Ok(());
    }
    Err(Error::PermissionDenied { user: caller.identity.name.clone(), action: "act as a datanode".to_owned() })
}

impl Server {
    async fn register(self: Arc<Self>, caller: Caller, register: Register) -> Result<Registration> {
        require_datanode(&caller)?;
        self.confirm_leadership().await?;
        if let Some(command) = self.leading(|leading| leading.admit(&caller.identity.name, &register))? {
            self.propose(command).await?;
        }
        let registration = self.register_in_turn(register.node.id).await?;
        tracing::info!(node = %register.node.id, address = %register.node.address, "datanode registered");
        Ok(registration)
    }

    /// Waits a while for its turn to report. Refusing at once would have a thousand nodes asking ten times a second.
    async fn register_in_turn(&self, node: NodeId) -> Result<Registration> {
        let register = || self.leading(|leading| leading.register(node));
        match register() {
            Err(Error::NotReady(_)) => tokio::time::timeout(TURN_WAIT, self.report_ended.notified()).await.ok(),
            outcome => return outcome,
        };
        register()
    }

    async fn heartbeat(self: Arc<Self>, caller: Caller, heartbeat: Heartbeat) -> Result<Vec<Order>> {
        require_datanode(&caller)?;
        let ends_report = heartbeat.report.page.as_ref().is_some_and(ReportPage::is_last);
        let orders = self.leading(|leading| leading.heartbeat(heartbeat))?;
        if ends_report {
            self.report_ended.notify_one();
        }
        if orders.iter().any(|order| matches!(order, Order::Delete { .. })) {
            self.confirm_leadership().await?;
        }
        Ok(orders)
    }
}

pub(super) fn routes(server: &Arc<Server>) -> Router {
    Router::new().on_with(server.clone(), Server::register).on_with(server.clone(), Server::heartbeat)
}
