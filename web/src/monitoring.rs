//! `/health` and `/metrics`. Neither names a file, a job or a user.
//!
//! Only the leading namenode reports figures of the whole cluster, so that a sum over nodes counts them once.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::get;
use compute::cluster::{JobSummary, Jobs};
use compute::runtime::JobState;
use tokio::time::timeout;
use wire::namenode::{ClusterReport, DatanodeReport, Liveness};

use crate::auth::AsUser;
use crate::failure::{Failure, Reply};
use crate::metrics::Metrics;
use crate::server::{Gateway, Node};

const PATIENCE: Duration = Duration::from_secs(2);
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub fn routes() -> Router<Arc<Gateway>> {
    Router::new().route("/health", get(health)).route("/metrics", get(metrics))
}

async fn report(gateway: &Gateway) -> Option<ClusterReport> {
    timeout(PATIENCE, gateway.own_client.cluster()).await.ok()?.ok()
}

async fn health(State(gateway): State<Arc<Gateway>>) -> (StatusCode, &'static str) {
    let Some(report) = report(&gateway).await else {
        return (StatusCode::SERVICE_UNAVAILABLE, "no leading namenode answers this node\n");
    };
    if let Node::Datanode { id, .. } = gateway.host.node
        && !report.datanodes.iter().any(|node| node.location.id == id && node.liveness == Liveness::Live)
    {
        return (StatusCode::SERVICE_UNAVAILABLE, "the namenode has not heard from this datanode lately\n");
    }
    (StatusCode::OK, "ok\n")
}

async fn metrics(State(gateway): State<Arc<Gateway>>, caller: Result<AsUser, Failure>) -> Reply {
    if gateway.has_tls() && !gateway.settings.public_metrics {
        caller?.0.user().await?;
    }
    let mut metrics = Metrics::new();
    gateway.traffic.measure(&mut metrics);
    match &gateway.host.node {
        Node::Datanode { measure, .. } => measure(&mut metrics),
        Node::Namenode { leadership } => {
            let leads = leadership.borrow().is_some();
            metrics.gauge("namenode_leader", "1 if this namenode leads", leads.into());
            if leads {
                let jobs = Jobs::new(gateway.own_client.clone());
                let (report, jobs) = tokio::join!(report(&gateway), timeout(PATIENCE, jobs.list()));
                report.inspect(|report| measure_cluster(report, &mut metrics));
                jobs.into_iter().flatten().for_each(|jobs| measure_jobs(&jobs, &mut metrics));
            }
        }
    }
    Ok(([(header::CONTENT_TYPE, OPEN_METRICS)], metrics.encode()).into_response())
}

fn measure_cluster(report: &ClusterReport, metrics: &mut Metrics) {
    let nodes = |liveness| report.datanodes.iter().filter(move |node| node.liveness == liveness);
    let states = [("live", Liveness::Live), ("stale", Liveness::Stale), ("dead", Liveness::Dead)];
    metrics.by_state("datanodes", "Datanodes", states.map(|(name, liveness)| (name, nodes(liveness).count())));
    let total = |figure: fn(&DatanodeReport) -> u64| nodes(Liveness::Live).map(figure).sum();
    for (name, help, value) in [
        ("epoch", "Rises with each election", report.epoch.0),
        ("safe_mode", "1 while nothing is copied or deleted", report.safe_mode.is_some().into()),
        ("namenodes", "Members of the namenodes' group", report.namenodes.len() as u64),
        ("capacity_bytes", "Size of the live datanodes' disks", total(|node| node.usage.capacity)),
        ("used_bytes", "Replicas on live datanodes", total(|node| node.usage.used)),
        ("available_bytes", "Room for more replicas on live datanodes", total(|node| node.usage.available)),
        ("entries", "Files and directories", report.entries),
        ("blocks", "Blocks", report.blocks),
        ("under_replicated_blocks", "Blocks that wait for a copy", report.under_replicated),
        ("missing_blocks", "Blocks with no good replica", report.missing),
        ("copies_in_progress", "Replicas being made", report.copies_in_progress),
        ("deletes_pending", "Replicas waiting to be deleted", report.deletes_pending),
        ("open_writes", "Files being written", report.open_writes),
    ] {
        metrics.gauge(name, help, value);
    }
}

fn measure_jobs(jobs: &[JobSummary], metrics: &mut Metrics) {
    let states = [
        ("running", JobState::Running),
        ("succeeded", JobState::Succeeded),
        ("failed", JobState::Failed),
        ("killed", JobState::Killed),
    ];
    let counts = states.map(|(name, state)| (name, jobs.iter().filter(|job| job.state == state).count()));
    metrics.by_state("jobs", "Running jobs, and finished ones still in the history", counts);
    let running = jobs.iter().map(|job| u64::from(job.map_progress.running + job.reduce_progress.running));
    metrics.gauge("running_attempts", "Task attempts under way", running.sum());
}
