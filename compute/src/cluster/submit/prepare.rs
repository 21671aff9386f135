//! Readies a planned job for the scheduler: finds where its splits are, and puts what it ships within the nodes' reach.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{Read, Seek};

use anyhow::{Context, Result};
use client::{Client, CreateOptions};
use futures_util::{StreamExt, TryStreamExt, stream};
use wire::namenode::{Attributes, LocatedBlock, access};
use wire::{Error, FilePath, NodeId, Timestamp};

use crate::cluster::protocol::jobs::{Content, OpenShelf, Source};
use crate::runtime::{Refused, Split};
use crate::shipping::Parcel;

const LOCATES_AT_ONCE: usize = 64;
/// Files up to this size travel with the job, until together they reach the second.
const INLINE_FILE: u64 = 64 << 10;
const INLINE_TOTAL: u64 = 512 << 10;

type Placed = (Vec<(Split, Vec<NodeId>)>, BTreeMap<NodeId, String>);

/// Pairs each split with the nodes that hold its middle, and lists those nodes' racks.
pub async fn locate(client: &Client, splits: Vec<Split>) -> Result<Placed> {
    let paths: BTreeSet<String> =
        splits.iter().map(|split| split.path.clone()).filter(|path| !path.is_empty()).collect();
    let blocks_of = async |path: String| {
        let blocks = client.locate(&path.parse()?, 0, u64::MAX).await?.blocks;
        Ok::<_, Error>((path, blocks))
    };
    let files: BTreeMap<String, Vec<LocatedBlock>> =
        stream::iter(paths).map(blocks_of).buffer_unordered(LOCATES_AT_ONCE).try_collect().await?;
    let mut racks = BTreeMap::new();
    let place = |split: Split| {
        let blocks = files.get(&split.path).map_or(&[][..], Vec::as_slice);
        let before = blocks.partition_point(|block| block.offset <= split.start + split.len / 2);
        let nodes = blocks[..before].last().map_or(&[][..], |block| &block.nodes);
        nodes.iter().for_each(|node| _ = racks.entry(node.id).or_insert_with(|| node.rack.clone()));
        (split, nodes.iter().map(|node| node.id).collect())
    };
    Ok((splits.into_iter().map(place).collect(), racks))
}

/// Refuses now an output that could not be published at the end.
pub async fn check_output(client: &Client, output: &str) -> Result<()> {
    let mut ancestor = output.parse::<FilePath>()?.parent();
    while let Some(path) = ancestor {
        let refuse = |error: Error| Refused(format!("cannot write the output {output}: {error}"));
        match client.try_status(&path).await? {
            Some(status) if status.is_directory => {
                return Ok(client.check_access(&path, access::WRITE | access::SEARCH).await.map_err(refuse)?);
            }
            Some(_) => return Err(refuse(Error::NotADirectory(path)).into()),
            // A user may always make their own home.
            None if path.as_str().strip_prefix("/user/") == Some(&client.user().await?.name) => break,
            None => ancestor = path.parent(),
        }
    }
    Ok(())
}

pub struct Shipper<'a> {
    client: &'a Client,
    inlined: u64,
}

impl<'a> Shipper<'a> {
    pub fn new(client: &'a Client) -> Self {
        Self { client, inlined: 0 }
    }

    pub async fn ship(&mut self, Parcel { mut file, archive }: Parcel) -> Result<Content> {
        let mut hasher = blake3::Hasher::new();
        let (hash, length) = (hasher.update_reader(&file)?.finalize(), hasher.count());
        file.rewind()?;
        let source = if length <= INLINE_FILE && self.inlined + length <= INLINE_TOTAL {
            let mut bytes = Vec::new();
            self.inlined += file.read_to_end(&mut bytes)? as u64;
            Source::Inline(bytes.into())
        } else {
            Source::Stored(self.shelve(file, hash).await.context("cannot copy a shipped file to the cluster")?)
        };
        Ok(Content { hash: hash.into(), archive, source })
    }

    /// Uploads the file, unless an earlier job of this user's did.
    async fn shelve(&self, file: File, hash: blake3::Hash) -> Result<FilePath> {
        let path = self.client.call(&OpenShelf).await?.join(&hash.to_hex())?;
        let touch = Attributes { modified: Some(Timestamp::now()), ..Attributes::default() };
        match self.client.set_attributes(&path, touch).await {
            Err(Error::NotFound(_)) => {}
            touched => return Ok(touched.map(|()| path)?),
        }
        let options = CreateOptions { hidden: true, ..CreateOptions::default() };
        match self.client.upload(file, &path, &options, |_| {}).await {
            Ok(_) | Err(Error::AlreadyExists(_)) => Ok(path),
            Err(error) => Err(error.into()),
        }
    }
}
