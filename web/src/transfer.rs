//! Moves file contents between HTTP bodies and the cluster, holding only a few packets at a time.
//!
//! A transfer that fails never looks whole: a download's connection is cut, and an upload is not closed.

use std::ops::Range;
use std::time::Duration;

use axum::body::Body;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use client::{FileReader, FileWriter};
use futures_util::{StreamExt, TryStreamExt, stream};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use tokio::time::timeout;
use wire::{Error, Result};

use crate::metrics::Traffic;

/// How long a caller may neither send nor take a byte. Hadoop's client holds a stream open while its program computes.
pub const STALL: Duration = Duration::from_mins(30);

/// A reply with these bytes of the file, which a browser saves and never shows.
pub async fn send(mut reader: FileReader, range: Range<u64>, traffic: &Traffic) -> Result<Response> {
    let name = utf8_percent_encode(&reader.status().name, NON_ALPHANUMERIC);
    let headers = [
        (header::CONTENT_TYPE, "application/octet-stream".to_owned()),
        (header::CONTENT_DISPOSITION, format!("attachment; filename*=UTF-8''{name}")),
        (header::CONTENT_LENGTH, (range.end - range.start).to_string()),
    ];
    reader.set_range(range);
    // Until the first byte has gone, a failure can still say why.
    let first = reader.next_chunk().await?;
    let rest = stream::try_unfold(reader, |mut reader| async move {
        let chunk = reader.next_chunk().await.inspect_err(|error| tracing::warn!(%error, "cut off a download"))?;
        Ok::<_, Error>(chunk.map(|chunk| (chunk, reader)))
    });
    let sent = traffic.sent.clone();
    let chunks = stream::iter(first.map(Ok)).chain(rest).inspect_ok(move |chunk| {
        sent.inc_by(chunk.len() as u64);
    });
    Ok((headers, Body::from_stream(chunks)).into_response())
}

/// Writes the whole body and closes the file.
pub async fn receive(body: Body, mut writer: FileWriter, traffic: &Traffic) -> Result<()> {
    let mut chunks = body.into_data_stream();
    let broken = |cause: String| {
        Error::Invalid(format!(
            "the upload broke off ({cause}); send it again, or for an append go on from the file's length"
        ))
    };
    let copy = async {
        while let Some(chunk) = timeout(STALL, chunks.next()).await.map_err(|error| broken(error.to_string()))? {
            let chunk = chunk.map_err(|error| broken(error.to_string()))?;
            writer.put(&chunk).await?;
            traffic.received.inc_by(chunk.len() as u64);
        }
        Ok(())
    };
    let written = copy.await;
    writer.finish(written).await
}
