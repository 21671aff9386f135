//! Who is signed in, and the state of the cluster. Ids go as text, since JavaScript's numbers cannot hold them.

use axum::Json;
use serde_json::{Value, json};
use wire::namenode::{DatanodeReport, Liveness, NamenodeReport, Service, User};

use crate::auth::AsUser;
use crate::failure::Failure;

pub async fn user(AsUser(client): AsUser) -> Result<Json<User>, Failure> {
    Ok(Json(client.user().await?.clone()))
}

pub async fn report(AsUser(client): AsUser) -> Result<Json<Value>, Failure> {
    let report = client.cluster().await?;
    Ok(Json(json!({
        "safe_mode": report.safe_mode,
        "namenodes": report.namenodes.iter().map(namenode).collect::<Vec<_>>(),
        "datanodes": report.datanodes.iter().map(datanode).collect::<Vec<_>>(),
        "entries": report.entries,
        "blocks": report.blocks,
        "under_replicated": report.under_replicated,
        "missing": report.missing,
        "copies_in_progress": report.copies_in_progress,
        "open_writes": report.open_writes,
        "balancing": report.balancing,
    })))
}

fn namenode(node: &NamenodeReport) -> Value {
    json!({"id": node.id.to_string(), "address": node.address, "leader": node.leader, "voter": node.voter})
}

fn datanode(node: &DatanodeReport) -> Value {
    json!({
        "id": node.location.id.to_string(),
        "address": node.location.address,
        "rack": node.location.rack,
        "liveness": match node.liveness {
            Liveness::Live => "live",
            Liveness::Stale => "stale",
            Liveness::Dead => "dead",
        },
        "service": match node.service {
            Service::Active => "active",
            Service::Maintenance { .. } => "maintenance",
            Service::Decommissioned if node.drained => "decommissioned",
            Service::Decommissioned => "draining",
        },
        "silent_ms": node.silent_for.as_millis() as u64,
        "usage": node.usage,
        "replicas": node.replicas,
    })
}
