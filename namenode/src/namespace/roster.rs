//! The datanodes that belong to the cluster, so that a new leader knows whom to wait for.

use serde::{Deserialize, Serialize};
use wire::namenode::{NodeLocation, Service, SetService, User};
use wire::{Error, NodeId, Result};

use super::{Effect, Namespace, require_admin};

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
pub struct KnownNode {
    /// The name in its certificate.
    pub name: String,
    pub location: NodeLocation,
    pub service: Service,
}

fn unknown(node: NodeId) -> Error {
    Error::Invalid(format!("there is no datanode {node}; see `sengi admin report`"))
}

impl Namespace {
    pub fn known_node(&self, id: NodeId) -> Option<&KnownNode> {
        self.head.nodes.get(&id)
    }

    pub fn known_nodes(&self) -> impl Iterator<Item = &KnownNode> {
        self.head.nodes.values()
    }

    /// A write settles for two replicas, and for one only where the whole cluster is one datanode.
    pub fn minimum_replicas(&self, replication: u8) -> u8 {
        let members = self.known_nodes().filter(|node| node.service != Service::Decommissioned).take(2).count();
        replication.min(members.max(1) as u8)
    }

    pub(super) fn note_node(&mut self, name: String, location: NodeLocation) {
        let id = location.id;
        let service = self.known_node(id).map_or(Service::Active, |node| node.service);
        self.head.nodes.insert(id, KnownNode { name, location, service });
        self.effects.push(Effect::NodeChanged(id));
    }

    pub(super) fn set_service(&mut self, user: &User, set: &SetService) -> Result<()> {
        require_admin(user, "take datanodes in or out of service")?;
        self.head.nodes.get_mut(&set.node).ok_or_else(|| unknown(set.node))?.service = set.service;
        self.effects.push(Effect::NodeChanged(set.node));
        Ok(())
    }

    pub(super) fn forget_node(&mut self, user: &User, node: NodeId) -> Result<()> {
        require_admin(user, "remove datanodes")?;
        self.head.nodes.remove(&node).ok_or_else(|| unknown(node))?;
        self.effects.push(Effect::NodeChanged(node));
        Ok(())
    }
}
