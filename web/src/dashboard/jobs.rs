//! Jobs, their attempts and their logs. The scheduler decides who may see which.

use std::str::FromStr;

use axum::Json;
use compute::cluster::{AttemptState, AttemptStatus, BadId, JobStatus, JobSummary, Jobs, Locality};
use compute::runtime::Phase;
use serde::Serialize;
use wire::{Error, Timestamp};

use crate::auth::AsUser;
use crate::failure::Failure;
use crate::params::Params;

/// `now` is the server's time, since the browser's clock may be far from the cluster's.
#[derive(Serialize)]
pub struct List {
    now: Timestamp,
    jobs: Vec<JobSummary>,
}

#[derive(Serialize)]
pub struct Job {
    now: Timestamp,
    #[serde(flatten)]
    status: JobStatus,
    attempts: Vec<Attempt>,
}

#[derive(Serialize)]
struct Attempt {
    id: String,
    phase: &'static str,
    task: u32,
    number: u32,
    node: String,
    state: AttemptState,
    locality: Option<Locality>,
    backup: bool,
    started: Timestamp,
    ended: Option<Timestamp>,
    input: Option<String>,
    message: String,
    has_log: bool,
}

impl From<AttemptStatus> for Attempt {
    fn from(attempt: AttemptStatus) -> Self {
        let AttemptStatus { id, node, state, locality, backup, started, ended, input, message, has_log, .. } = attempt;
        let (phase, task) = (if id.task.phase == Phase::Map { "map" } else { "reduce" }, id.task.index);
        let (number, id, node) = (id.number, id.to_string(), node.to_string());
        Self { id, phase, task, number, node, state, locality, backup, started, ended, input, message, has_log }
    }
}

fn id<T: FromStr<Err = BadId>>(params: &Params) -> wire::Result<T> {
    params.require("id")?.parse().map_err(|error: BadId| Error::Invalid(error.to_string()))
}

pub async fn list(AsUser(client): AsUser) -> Result<Json<List>, Failure> {
    Ok(Json(List { jobs: Jobs::new(client).list().await?, now: Timestamp::now() }))
}

pub async fn describe(AsUser(client): AsUser, params: Params) -> Result<Json<Job>, Failure> {
    let (jobs, id) = (Jobs::new(client), id(&params)?);
    // In this order, a job that has ended comes with its final attempts.
    let (status, attempts) = (jobs.status(id).await?, jobs.attempts(id).await?);
    Ok(Json(Job { now: Timestamp::now(), status, attempts: attempts.into_iter().map(Attempt::from).collect() }))
}

pub async fn log(AsUser(client): AsUser, params: Params) -> Result<Json<String>, Failure> {
    Ok(Json(Jobs::new(client).log(id(&params)?).await?))
}

pub async fn kill(AsUser(client): AsUser, params: Params) -> Result<Json<JobStatus>, Failure> {
    Ok(Json(Jobs::new(client).kill(id(&params)?).await?))
}
