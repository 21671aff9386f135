//! WebHDFS, Hadoop's REST protocol for files, as its real clients use it. Unknown parameters are ignored.

mod changes;
mod contents;
mod json;
mod queries;
mod redirect;

use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::extract::State;
use axum::http::header;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use axum::routing::any;
use client::Client;
use percent_encoding::percent_decode_str;
use wire::{Error, FilePath, Result, Token};

use crate::auth;
use crate::failure::{Failure, Reply};
use crate::params::Params;
use crate::server::Gateway;

const PREFIX: &str = "/webhdfs/v1";

pub fn routes() -> Router<Arc<Gateway>> {
    ["", "/", "/{*path}"]
        .iter()
        .fold(Router::new(), |routes, rest| routes.route(&format!("{PREFIX}{rest}"), any(answer)))
}

/// One request, and a client that acts as its user.
struct Call {
    gateway: Arc<Gateway>,
    request: Parts,
    params: Params,
    token: Token,
    client: Client,
    path: FilePath,
}

async fn answer(State(gateway): State<Arc<Gateway>>, params: Params, request: Parts, body: Body) -> Response {
    let is_java = request.headers.get(header::USER_AGENT).is_some_and(|agent| agent.as_bytes().starts_with(b"Java/"));
    let mut response = perform(gateway, params, request, body).await.into_response();
    // The Hadoop 3.5.0 that Spark ships lacks the class that parses a media type. Without one, Hadoop assumes JSON.
    if is_java {
        response.headers_mut().remove(header::CONTENT_TYPE);
    }
    response
}

async fn perform(gateway: Arc<Gateway>, params: Params, request: Parts, body: Body) -> Reply {
    let token = auth::token(&params, &request.headers)?;
    let (client, path) = (gateway.client_for(token.clone()), decode_path(&request.uri.path()[PREFIX.len()..])?);
    let call = Call { gateway, request, params, token, client, path };
    if let Some(other) = call.params.get("doas")
        && let user = &call.client.user().await?.name
        && other != user
    {
        return Err(Error::PermissionDenied { user: user.clone(), action: format!("act as {other:?} by doas") }.into());
    }
    call.dispatch(body).await
}

fn decode_path(encoded: &str) -> Result<FilePath> {
    let decoded = percent_decode_str(encoded).decode_utf8();
    FilePath::root().join(&decoded.map_err(|_| Error::Invalid("the path is not UTF-8; encode it so".into()))?)
}

impl Call {
    async fn dispatch(&self, body: Body) -> Reply {
        let operation = self.params.require("op")?.to_ascii_uppercase();
        match (self.request.method.as_str(), &*operation) {
            ("GET", "OPEN") => self.open().await,
            ("GET", "GETFILECHECKSUM") => self.checksum().await,
            ("PUT", "CREATE") => self.create(body).await,
            ("POST", "APPEND") => self.append(body).await,
            ("GET", "GETFILESTATUS") => self.status().await,
            ("GET", "LISTSTATUS") => self.list().await,
            ("GET", "LISTSTATUS_BATCH") => self.list_batch().await,
            ("GET", "GETCONTENTSUMMARY") => self.summary().await,
            ("GET", "GETFILEBLOCKLOCATIONS") => self.block_locations().await,
            ("GET", "GET_BLOCK_LOCATIONS") => self.located_blocks().await,
            ("GET", "GETHOMEDIRECTORY") => self.in_home("").await,
            ("GET", "GETTRASHROOT") => self.in_home(wire::FilePath::TRASH_NAME).await,
            ("GET", "GETACLSTATUS") => self.acl().await,
            ("GET", "GETSTATUS") => self.capacity().await,
            ("GET", "CHECKACCESS") => self.check_access().await,
            ("PUT", "MKDIRS") => self.mkdirs().await,
            ("PUT", "RENAME") => self.rename().await,
            ("PUT", "SETREPLICATION") => self.set_replication().await,
            ("PUT", "SETPERMISSION") => self.set_permission().await,
            ("PUT", "SETOWNER") => self.set_owner().await,
            ("PUT", "SETTIMES") => self.set_times().await,
            ("POST", "CONCAT") => self.concat().await,
            ("POST", "TRUNCATE") => self.truncate().await,
            ("DELETE", "DELETE") => self.delete().await,
            (method, _) => Err(Failure::unsupported(format!(
                "sengi has no WebHDFS operation {method:.10} {operation:.40}; check the method and the op"
            ))),
        }
    }

    fn mode(&self) -> Result<Option<u16>> {
        let parse = |text: &str| u16::from_str_radix(text, 8).ok().filter(|mode| *mode <= 0o1777);
        self.params.read("permission", "an octal mode from 0 to 1777", parse)
    }

    fn replication(&self) -> Result<Option<u8>> {
        self.params.get("replication").map(client::parse_replication).transpose()
    }
}
