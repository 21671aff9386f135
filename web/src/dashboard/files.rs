//! What the file browser shows: a page of a directory or of a file's blocks, the start of a file, or all of it.

use std::sync::Arc;

use axum::Json;
use axum::body::{Body, to_bytes};
use axum::extract::State;
use axum::http::HeaderMap;
use client::Client;
use serde_json::{Value, json};
use tokio::time::timeout;
use wire::namenode::{Locate, LocatedBlock, NodeLocation};
use wire::{Error, FilePath};

use crate::auth::{self, AsUser};
use crate::failure::{Failure, Reply};
use crate::listener::GREETING;
use crate::params::Params;
use crate::server::Gateway;
use crate::transfer;

const PREVIEW_BYTES: u64 = 32 << 10;
/// Room for a token and the longest path, with every byte escaped.
const MAX_FORM_BYTES: usize = 4 * FilePath::MAX_BYTES;

pub async fn describe(AsUser(client): AsUser, params: Params) -> Result<Json<Value>, Failure> {
    let path = params.path("path")?;
    let status = client.status(&path).await?;
    if status.is_directory {
        let page = client.list_page(&path, params.get("after").unwrap_or_default()).await?;
        return Ok(Json(json!({"status": status, "entries": page.entries, "remaining": page.remaining})));
    }
    let offset = params.number("offset")?.unwrap_or(0);
    let file = client.call(&Locate { path, file: None, offset, length: u64::MAX - offset, near: None }).await?;
    Ok(Json(json!({"status": file.status, "blocks": file.blocks.iter().map(block).collect::<Vec<_>>()})))
}

fn block(located: &LocatedBlock) -> Value {
    // The namenode shuffles them, which would make an unchanged page look new.
    let ids = |nodes: &[NodeLocation]| {
        let mut ids: Vec<_> = nodes.iter().map(|node| node.id.to_string()).collect();
        ids.sort();
        ids
    };
    json!({
        "id": located.block.id.to_string(),
        "offset": located.offset,
        "length": located.block.length,
        "nodes": ids(&located.nodes),
        "damaged": ids(&located.damaged),
    })
}

pub async fn preview(State(gateway): State<Arc<Gateway>>, AsUser(client): AsUser, params: Params) -> Reply {
    send(&gateway, &client, &params, PREVIEW_BYTES).await
}

/// Takes a form, since a browser saves only what it navigates to, and a link would put the token in its history.
pub async fn download(State(gateway): State<Arc<Gateway>>, headers: HeaderMap, form: Body) -> Reply {
    let Ok(Ok(form)) = timeout(GREETING, to_bytes(form, MAX_FORM_BYTES)).await else {
        return Err(Error::Invalid("the form is too long or was cut off; send a path and a token".into()).into());
    };
    let params = Params::parse(&form);
    send(&gateway, &gateway.client_for(auth::token(&params, &headers)?), &params, u64::MAX).await
}

async fn send(gateway: &Gateway, client: &Client, params: &Params, most: u64) -> Reply {
    let reader = client.open(&params.path("path")?).await?;
    let end = reader.length().min(most);
    Ok(transfer::send(reader, 0..end, &gateway.traffic).await?)
}
