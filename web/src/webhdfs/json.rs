//! The cluster's answers in the shapes that WebHDFS gives them. Hadoop's client fails if any number is absent.

use axum::Json;
use axum::response::IntoResponse;
use serde::Serialize;
use serde_json::{Value, json};
use wire::namenode::{Block, FileStatus, LocatedBlock, NodeLocation};

use crate::failure::Reply;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Status<'a> {
    path_suffix: &'a str,
    r#type: &'static str,
    length: u64,
    modification_time: u64,
    access_time: u64,
    block_size: u64,
    replication: u8,
    owner: &'a str,
    group: &'a str,
    permission: String,
    file_id: u64,
    children_num: u64,
    storage_policy: u8,
}

impl<'a> Status<'a> {
    /// Of an entry of the directory that the request named.
    pub fn child(status: &'a FileStatus) -> Self {
        Self {
            path_suffix: &status.name,
            r#type: if status.is_directory { "DIRECTORY" } else { "FILE" },
            length: status.length,
            modification_time: status.modified.0,
            access_time: status.accessed.0,
            block_size: status.block_size,
            replication: status.replication,
            owner: &status.owner,
            group: &status.group,
            permission: format!("{:o}", status.mode),
            file_id: status.id,
            children_num: status.children,
            storage_policy: 0,
        }
    }

    /// Of the very path that the request named.
    pub fn itself(status: &'a FileStatus) -> Self {
        Self { path_suffix: "", ..Self::child(status) }
    }
}

pub fn block_location(block: &LocatedBlock) -> Value {
    let each = |describe: fn(&NodeLocation) -> String| block.nodes.iter().map(describe).collect::<Vec<_>>();
    json!({
        "offset": block.offset,
        "length": block.block.length,
        "hosts": each(|node| node.address.host().to_owned()),
        "names": each(|node| node.address.to_string()),
        "topologyPaths": each(|node| format!("{}/{}", rack(node), node.address)),
        "storageTypes": each(|_| "DISK".to_owned()),
        "cachedHosts": [],
        "corrupt": is_corrupt(block),
    })
}

/// The form that clients before Hadoop 3.4 ask for.
pub fn located_block(block: &LocatedBlock) -> Value {
    let datanode = |node: &NodeLocation| {
        let host = node.address.host();
        let port: Option<u16> = node.address.as_str()[host.len() + 1..].parse().ok();
        json!({
            "ipAddr": host, "hostName": host, "storageID": node.id.to_string(), "networkLocation": rack(node),
            "xferPort": port, "infoPort": port, "ipcPort": port,
        })
    };
    let Block { id, generation, length } = block.block;
    json!({
        "startOffset": block.offset,
        "isCorrupt": is_corrupt(block),
        "block": {"blockPoolId": "sengi", "blockId": id, "numBytes": length, "generationStamp": generation},
        "locations": block.nodes.iter().map(datanode).collect::<Vec<_>>(),
        "storageTypes": vec!["DISK"; block.nodes.len()],
        "cachedLocations": [],
    })
}

/// Hadoop refuses a rack that is not an absolute path.
fn rack(node: &NodeLocation) -> String {
    format!("/{}", node.rack.trim_matches('/'))
}

fn is_corrupt(block: &LocatedBlock) -> bool {
    block.nodes.is_empty() && !block.damaged.is_empty()
}

pub fn reply(value: Value) -> Reply {
    Ok(Json(value).into_response())
}
