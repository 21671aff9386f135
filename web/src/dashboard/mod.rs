//! The dashboard: pages that are built into the binary and hold no data, and the JSON that their scripts ask for.

mod cluster;
mod files;
mod jobs;

use std::sync::Arc;

use axum::Router;
use axum::http::header;
use axum::routing::{get, post};

use crate::server::Gateway;

const SCRIPT: &str = "text/javascript; charset=utf-8";

macro_rules! asset {
    ($name:literal, $media_type:expr) => {
        (concat!("/", $name), $media_type, include_str!(concat!("../../assets/", $name)))
    };
}

const ASSETS: &[(&str, &str, &str)] = &[
    ("/", "text/html; charset=utf-8", include_str!("../../assets/index.html")),
    asset!("icon.svg", "image/svg+xml"),
    asset!("style.css", "text/css; charset=utf-8"),
    asset!("api.js", SCRIPT),
    asset!("app.js", SCRIPT),
    asset!("cluster.js", SCRIPT),
    asset!("dom.js", SCRIPT),
    asset!("files.js", SCRIPT),
    asset!("format.js", SCRIPT),
    asset!("jobs.js", SCRIPT),
    asset!("timeline.js", SCRIPT),
];

pub fn routes() -> Router<Arc<Gateway>> {
    let api = Router::new()
        .route("/api/user", get(cluster::user))
        .route("/api/cluster", get(cluster::report))
        .route("/api/file", get(files::describe))
        .route("/api/preview", get(files::preview))
        .route("/api/download", post(files::download))
        .route("/api/jobs", get(jobs::list))
        .route("/api/job", get(jobs::describe))
        .route("/api/log", get(jobs::log))
        .route("/api/kill", post(jobs::kill));
    ASSETS.iter().fold(api, |routes, &(path, media_type, text)| {
        routes.route(path, get(move || async move { ([(header::CONTENT_TYPE, media_type)], text) }))
    })
}
