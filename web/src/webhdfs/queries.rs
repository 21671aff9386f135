//! The operations that describe files and change nothing.

use axum::body::Body;
use axum::http::header;
use axum::response::IntoResponse;
use futures_util::{StreamExt, stream};
use serde_json::json;
use wire::namenode::{FileStatus, Listing, Liveness, LocatedFile, Usage};
use wire::{Error, Result};

use super::Call;
use super::json::{Status, block_location, located_block, reply};
use crate::failure::Reply;

impl Call {
    /// To Hadoop, a path that leads through a file is one that does not exist.
    pub(super) async fn file_status(&self) -> Result<FileStatus> {
        self.client.try_status(&self.path).await?.ok_or_else(|| Error::NotFound(self.path.clone()))
    }

    pub(super) async fn status(&self) -> Reply {
        reply(json!({"FileStatus": Status::itself(&self.file_status().await?)}))
    }

    /// `None` if the path names no directory.
    async fn page(&self, after: &str) -> Result<Option<Listing>> {
        match self.client.list_page(&self.path, after).await {
            Err(Error::NotADirectory(_)) => Ok(None),
            other => other.map(Some),
        }
    }

    /// Sends each page as it arrives, so that a directory of any size takes little memory.
    pub(super) async fn list(&self) -> Reply {
        let Some(first) = self.page("").await? else {
            return reply(json!({"FileStatuses": {"FileStatus": [Status::itself(&self.file_status().await?)]}}));
        };
        let (client, path) = (self.client.clone(), self.path.clone());
        let (opening, after) = encode_page(br#"{"FileStatuses":{"FileStatus":["#, &first);
        let rest = stream::try_unfold(after, move |after| {
            let (client, path) = (client.clone(), path.clone());
            async move {
                let Some(after) = after else { return Ok::<_, Error>(None) };
                let page = client.list_page(&path, &after).await?;
                Ok(Some(encode_page(if page.entries.is_empty() { b"" } else { b"," }, &page)))
            }
        });
        let body = Body::from_stream(stream::iter([Ok(opening)]).chain(rest));
        Ok(([(header::CONTENT_TYPE, "application/json")], body).into_response())
    }

    pub(super) async fn list_batch(&self) -> Reply {
        let (entries, remaining) = match self.page(self.params.get("startafter").unwrap_or_default()).await? {
            Some(page) => (json!(page.entries.iter().map(Status::child).collect::<Vec<_>>()), page.remaining),
            None => (json!([Status::itself(&self.file_status().await?)]), 0),
        };
        let listing = json!({"FileStatuses": {"FileStatus": entries}});
        reply(json!({"DirectoryListing": {"partialListing": listing, "remainingEntries": remaining}}))
    }

    pub(super) async fn summary(&self) -> Reply {
        let summary = self.client.summary(&self.path).await?;
        reply(json!({"ContentSummary": {
            "length": summary.length, "spaceConsumed": summary.replicated_length,
            "fileCount": summary.files, "directoryCount": summary.directories,
            "quota": -1, "spaceQuota": -1, "typeQuota": {}, "ecPolicy": "",
        }}))
    }

    async fn locate(&self) -> Result<LocatedFile> {
        let (offset, length) = (self.params.number("offset")?.unwrap_or(0), self.params.number("length")?);
        self.client.locate(&self.path, offset, length.unwrap_or(u64::MAX).min(u64::MAX - offset)).await
    }

    pub(super) async fn block_locations(&self) -> Reply {
        let blocks: Vec<_> = self.locate().await?.blocks.iter().map(block_location).collect();
        reply(json!({"BlockLocations": {"BlockLocation": blocks}}))
    }

    pub(super) async fn located_blocks(&self) -> Reply {
        let LocatedFile { status, blocks } = self.locate().await?;
        let last = blocks.last().filter(|last| last.offset + last.block.length == status.length);
        reply(json!({"LocatedBlocks": {
            "fileLength": status.length, "isUnderConstruction": false, "isLastBlockComplete": true,
            "lastLocatedBlock": last.map(located_block),
            "locatedBlocks": blocks.iter().map(located_block).collect::<Vec<_>>(),
        }}))
    }

    pub(super) async fn in_home(&self, name: &str) -> Reply {
        reply(json!({"Path": self.client.home().await?.join(name)?}))
    }

    /// There are no access control lists, so this tells only the mode.
    pub(super) async fn acl(&self) -> Reply {
        let FileStatus { owner, group, mode, .. } = self.file_status().await?;
        reply(json!({"AclStatus": {
            "owner": owner, "group": group, "permission": format!("{mode:o}"), "stickyBit": mode & 0o1000 != 0,
            "entries": [],
        }}))
    }

    pub(super) async fn capacity(&self) -> Reply {
        let nodes = self.client.cluster().await?.datanodes;
        let total = |figure: fn(&Usage) -> u64| -> u64 {
            nodes.iter().filter(|node| node.liveness != Liveness::Dead).map(|node| figure(&node.usage)).sum()
        };
        let (capacity, used, remaining) = (total(|it| it.capacity), total(|it| it.used), total(|it| it.available));
        reply(json!({"FsStatus": {"capacity": capacity, "used": used, "remaining": remaining}}))
    }

    pub(super) async fn check_access(&self) -> Reply {
        const ACTIONS: [&str; 8] = ["---", "--x", "-w-", "-wx", "r--", "r-x", "rw-", "rwx"];
        let bits = self.params.read("fsaction", "one like r-x", |text| ACTIONS.iter().position(|it| *it == text))?;
        self.client.check_access(&self.path, bits.unwrap_or(0) as u16).await?;
        Ok(().into_response())
    }
}

/// A page's part of a listing, and the name after which the next page starts. The last page closes the listing.
fn encode_page(lead: &[u8], page: &Listing) -> (Vec<u8>, Option<String>) {
    let entries: Vec<_> = page.entries.iter().map(Status::child).collect();
    let array = serde_json::to_vec(&entries).expect("a status is plain data");
    let after = page.next_after();
    ([lead, &array[1..array.len() - 1], if after.is_some() { b"" } else { b"]}}" }].concat(), after)
}
