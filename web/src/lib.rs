//! The HTTP server of every node: WebHDFS, the dashboard, metrics and a health check. Start with [`Server`].
//!
//! The server is a caller like any other. It attaches each request's token to a [`client::Client`], and so can do only
//! what that token's user can.

mod auth;
mod dashboard;
mod failure;
pub mod hadoop_token;
mod listener;
mod metrics;
mod monitoring;
mod params;
mod server;
mod tls;
mod transfer;
mod webhdfs;

pub use metrics::Metrics;
pub use server::{Host, Node, Server, Settings};
