//! `sengi admin report`.

use std::io::{self, Write};

use anyhow::Result;
use serde_json::json;
use wire::namenode::{ClusterReport, DatanodeReport, Liveness, Service, Usage};

use crate::fs::{Table, human_size, printable};

fn liveness(node: &DatanodeReport) -> &'static str {
    match node.liveness {
        Liveness::Live => "live",
        Liveness::Stale => "stale",
        Liveness::Dead => "dead",
    }
}

fn service(node: &DatanodeReport) -> &'static str {
    match (node.service, node.drained) {
        (Service::Active, _) => "in service",
        (Service::Maintenance { .. }, false) => "entering maintenance",
        (Service::Maintenance { .. }, true) => "in maintenance",
        (Service::Decommissioned, false) => "decommissioning",
        (Service::Decommissioned, true) => "decommissioned",
    }
}

fn as_json(report: &ClusterReport) -> serde_json::Value {
    let datanodes = report.datanodes.iter().map(|node| {
        let Usage { capacity, used, available, failed_directories } = node.usage;
        json!({
            "id": node.location.id.to_string(), "address": node.location.address, "rack": node.location.rack,
            "state": liveness(node), "service": service(node), "replicas": node.replicas,
            "capacity": capacity, "used": used, "available": available, "failed_directories": failed_directories,
        })
    });
    json!({
        "id": report.id.to_string(), "safe_mode": report.safe_mode, "entries": report.entries, "blocks": report.blocks,
        "under_replicated": report.under_replicated, "missing": report.missing, "open_writes": report.open_writes,
        "copies_in_progress": report.copies_in_progress, "deletes_pending": report.deletes_pending,
        "balancing": report.balancing, "datanodes": datanodes.collect::<Vec<_>>(),
    })
}

pub fn print(report: &ClusterReport, json: bool) -> Result<()> {
    let mut out = io::stdout().lock();
    if json {
        return Ok(writeln!(out, "{}", as_json(report))?);
    }
    let ClusterReport { id, entries, blocks, under_replicated, missing, copies_in_progress, deletes_pending, .. } =
        report;
    writeln!(
        out,
        "Cluster {id}: {entries} files and directories, {blocks} blocks, {} open writes",
        report.open_writes
    )?;
    writeln!(
        out,
        "Under-replicated: {under_replicated}, missing: {missing}, copying: {copies_in_progress}, deleting: {deletes_pending}"
    )?;
    if let Some(reason) = &report.safe_mode {
        writeln!(out, "Safe mode: {reason}")?;
    }
    let mut table = Table::new(false);
    table.push(["DATANODE", "ADDRESS", "RACK", "REPLICAS", "USED", "FREE", "STATE"].map(String::from));
    for node in &report.datanodes {
        let failed = match node.usage.failed_directories {
            0 => String::new(),
            count => format!(", {count} of its directories failed"),
        };
        table.push([
            node.location.id.to_string(),
            node.location.address.to_string(),
            printable(&node.location.rack).into_owned(),
            node.replicas.to_string(),
            human_size(node.usage.used),
            human_size(node.usage.available),
            format!("{}, {}{failed}", liveness(node), service(node)),
        ]);
    }
    Ok(write!(out, "\n{}", table.take())?)
}
