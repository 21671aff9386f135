//! The operations that move bytes. Each takes two steps: one that checks and redirects, and one that carries them.
//!
//! The first step refuses all that it can, since some clients report a failure of the second badly or not at all.

use std::ops::Range;

use axum::body::Body;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use client::{CreateOptions, parse_block_size};
use futures_util::{StreamExt, stream};
use serde_json::json;
use wire::namenode::access::{SEARCH, WRITE};
use wire::namenode::{DEFAULT_FILE_MODE, Liveness, LocatedFile, NodeLocation, Service};
use wire::{Error, Result};

use super::Call;
use super::json::reply;
use crate::failure::{Failure, Reply};
use crate::transfer;

impl Call {
    pub(super) async fn open(&self) -> Reply {
        let offset = self.params.number("offset")?.unwrap_or(0);
        if self.is_second_step() {
            return Ok(self.read(offset).await.unwrap_or_else(cut_short));
        }
        let (file, _) = self.locate_from(offset).await?;
        self.redirect(holders(file)).await
    }

    async fn read(&self, offset: u64) -> Reply {
        let (file, range) = self.locate_from(offset).await?;
        Ok(transfer::send(self.client.read_located(&self.path, file), range, &self.gateway.traffic).await?)
    }

    /// The block at `offset`, and the part of the file that the request wants.
    async fn locate_from(&self, offset: u64) -> Result<(LocatedFile, Range<u64>), Failure> {
        let wanted = self.params.number("length")?.unwrap_or(u64::MAX);
        let file = self.client.locate(&self.path, offset, 1).await?;
        let length = file.status.length;
        if offset > length {
            return Err(Failure::past_the_end(format!("{} has {length} bytes; read from before {offset}", self.path)));
        }
        Ok((file, offset..offset.saturating_add(wanted).min(length)))
    }

    pub(super) async fn checksum(&self) -> Reply {
        if !self.is_second_step() {
            return self.redirect(holders(self.locate_from(0).await?.0)).await;
        }
        let hash = self.client.checksum(&self.path).await?;
        reply(
            json!({"FileChecksum": {"algorithm": "BLAKE3", "bytes": hash.to_string(), "length": hash.as_bytes().len()}}),
        )
    }

    pub(super) async fn create(&self, body: Body) -> Reply {
        let overwrite = self.params.flag("overwrite")?.unwrap_or(false);
        // Replacing a private file must not publish it.
        let replaced = if overwrite { self.client.try_status(&self.path).await? } else { None };
        let mode = self.mode()?.or(replaced.map(|old| old.mode)).unwrap_or(DEFAULT_FILE_MODE);
        let options = CreateOptions {
            overwrite,
            parents: self.params.flag("createparent")?.unwrap_or(true),
            hidden: true,
            mode,
            replication: self.replication()?,
            block_size: self.params.get("blocksize").map(parse_block_size).transpose()?,
        };
        if !self.is_second_step() {
            self.check_creation(&options).await?;
            return self.redirect(self.writers().await?).await;
        }
        transfer::receive(body, self.client.create(&self.path, &options).await?, &self.gateway.traffic).await?;
        Ok(StatusCode::CREATED.into_response())
    }

    async fn check_creation(&self, options: &CreateOptions) -> Result<()> {
        match self.client.try_status(&self.path).await? {
            Some(old) if old.is_directory || !options.overwrite => Err(Error::AlreadyExists(self.path.clone())),
            _ => match self.client.check_access(&self.path.join("..")?, WRITE | SEARCH).await {
                Err(Error::NotFound(_)) if options.parents => Ok(()),
                other => other,
            },
        }
    }

    pub(super) async fn append(&self, body: Body) -> Reply {
        if self.is_second_step() {
            transfer::receive(body, self.client.append(&self.path).await?, &self.gateway.traffic).await?;
            return Ok(().into_response());
        }
        self.client.check_access(&self.path, WRITE).await?;
        let last = self.client.locate(&self.path, self.file_status().await?.length.saturating_sub(1), 1).await?;
        let holders = holders(last);
        self.redirect(if holders.is_empty() { self.writers().await? } else { holders }).await
    }

    /// The datanodes that take new blocks, in a random order.
    async fn writers(&self) -> Result<Vec<NodeLocation>> {
        let mut nodes = self.client.cluster().await?.datanodes;
        nodes.retain(|node| node.liveness == Liveness::Live && node.service == Service::Active);
        fastrand::shuffle(&mut nodes);
        Ok(nodes.into_iter().map(|node| node.location).collect())
    }
}

fn holders(file: LocatedFile) -> Vec<NodeLocation> {
    file.blocks.into_iter().next().map(|block| block.nodes).unwrap_or_default()
}

/// Sends the failure in a body that never ends properly. fsspec ignores the status of a redirected read, and would
/// otherwise hand the error to its caller as the file's contents.
fn cut_short(failure: Failure) -> Response {
    let cut = async {
        // Lets the server flush what came before.
        tokio::task::yield_now().await;
        Err(std::io::Error::other("the read failed"))
    };
    let body = stream::iter([Ok(Bytes::from(failure.body().to_string()))]).chain(stream::once(cut));
    (failure.status, [(header::CONTENT_TYPE, "application/json")], Body::from_stream(body)).into_response()
}
