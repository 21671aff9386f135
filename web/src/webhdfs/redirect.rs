//! Chooses where the second step of a transfer goes: to a datanode that the caller can reach, or else back here.
//!
//! The URL carries the token and all parameters, unsigned, so a client may use it many times and change its offset.

use std::time::Duration;

use axum::response::{IntoResponse, Redirect};
use serde_json::json;
use tokio::net::TcpStream;
use tokio::time::timeout;
use wire::Error;
use wire::namenode::NodeLocation;

use super::Call;
use super::json::reply;
use crate::auth;
use crate::failure::Reply;
use crate::server::authority;

/// Marks the second step.
const STEP: &str = "data";
const NOT_PASSED_ON: [&str; 4] = [auth::PARAMETER, STEP, "noredirect", "excludedatanodes"];
const MAX_PROBES: usize = 3;
const PROBE_PATIENCE: Duration = Duration::from_secs(1);

impl Call {
    pub(super) fn is_second_step(&self) -> bool {
        self.params.get(STEP).is_some_and(|value| value.eq_ignore_ascii_case("true"))
    }

    pub(super) async fn redirect(&self, nodes: Vec<NodeLocation>) -> Reply {
        let no_host = || Error::Invalid("the request has no valid Host header; add one".into());
        let called = authority(&self.request.headers).ok_or_else(no_host)?;
        let here = || format!("{}://{called}", if self.gateway.has_tls() { "https" } else { "http" });
        let base = self.choose(nodes, called.as_str()).await.unwrap_or_else(here);
        let query = form_urlencoded::Serializer::new(String::new())
            .extend_pairs(self.params.iter().filter(|(name, _)| !NOT_PASSED_ON.contains(name)))
            .extend_pairs([(auth::PARAMETER, self.token.secret()), (STEP, "true")])
            .finish();
        let location = format!("{base}{}?{query}", self.request.uri.path());
        if self.params.flag("noredirect")? == Some(true) {
            return reply(json!({"Location": location}));
        }
        Ok(Redirect::temporary(&location).into_response())
    }

    /// The URL of the first suitable node whose port is open. The namenode lists a dead one for some seconds more.
    async fn choose(&self, mut nodes: Vec<NodeLocation>, called: &str) -> Option<String> {
        let own = &self.gateway.host.advertise;
        let excluded: Vec<_> = self.params.get("excludedatanodes").unwrap_or_default().split(',').collect();
        // A caller that knows us by another name comes through a tunnel or a mapped port, which leads only to us.
        let is_hidden = |node: &NodeLocation| called != own.as_str() && node.address.host() == own.host();
        // Plain HTTP would be on the caller's own loopback, and give the token to whatever listens there.
        let is_downgrade = |url: &str| self.gateway.has_tls() && !url.starts_with("https:");
        nodes.retain(|node| {
            let is_safe = node.web.as_deref().is_some_and(|url| !is_downgrade(url));
            self.gateway.settings.redirect && is_safe && !is_hidden(node) && !excluded.contains(&node.address.as_str())
        });
        for node in nodes.into_iter().take(MAX_PROBES) {
            if let Ok(Ok(_)) = timeout(PROBE_PATIENCE, TcpStream::connect(node.address.as_str())).await {
                return node.web;
            }
        }
        None
    }
}
