//! Answers datanodes.

use std::sync::Arc;

use wire::namenode::{Heartbeat, Order, Register, Registration};
use wire::{Caller, Error, Result, Router};

use super::{Server, is_datanode};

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
        tracing::info!(node = %register.node.id, address = %register.node.address, "datanode registered");
        self.leading(|leading| leading.register(register.node.id))
    }

    async fn heartbeat(self: Arc<Self>, caller: Caller, heartbeat: Heartbeat) -> Result<Vec<Order>> {
        require_datanode(&caller)?;
        let orders = self.leading(|leading| leading.heartbeat(heartbeat))?;
        if orders.iter().any(|order| matches!(order, Order::Delete { .. })) {
            self.confirm_leadership().await?;
        }
        Ok(orders)
    }
}

pub(super) fn routes(server: &Arc<Server>) -> Router {
    Router::new().on_with(server.clone(), Server::register).on_with(server.clone(), Server::heartbeat)
}
