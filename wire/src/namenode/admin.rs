//! Seeing and steering the cluster. Any user may look; only admins may change it.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{NodeLocation, Usage, mutation};
use crate::{Address, ClusterId, Epoch, FilePath, NamenodeId, NodeId, Timestamp, call};

/// Costs one step for each node, whatever the number of files. Datanodes may ask too.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct GetCluster;
call!("cluster.report": GetCluster => ClusterReport);

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct ClusterReport {
    pub id: ClusterId,
    pub epoch: Epoch,
    /// Why nothing is being copied or deleted, if that is so.
    pub safe_mode: Option<String>,
    pub namenodes: Vec<NamenodeReport>,
    pub datanodes: Vec<DatanodeReport>,
    /// Files and directories.
    pub entries: u64,
    pub blocks: u64,
    /// Blocks that wait for a copy, and of those the ones with no good replica to copy from.
    pub under_replicated: u64,
    pub missing: u64,
    pub copies_in_progress: u64,
    pub deletes_pending: u64,
    pub open_writes: u64,
    pub balancing: bool,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct NamenodeReport {
    pub id: NamenodeId,
    pub address: Address,
    pub leader: bool,
    pub voter: bool,
    /// It leads, or has answered the leader lately.
    pub live: bool,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct DatanodeReport {
    pub location: NodeLocation,
    /// The name in its certificate.
    pub name: String,
    pub liveness: Liveness,
    pub service: Service,
    /// It is leaving service and the cluster no longer depends on it, so it can be stopped.
    pub drained: bool,
    pub silent_for: Duration,
    pub usage: Usage,
    pub replicas: u64,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq, Deserialize, Serialize)]
pub enum Liveness {
    /// Heard from in the last 3 s, by default.
    Live,
    /// Gets no new blocks, but its replicas are not yet replaced.
    Stale,
    Dead,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq, Deserialize, Serialize)]
pub enum Service {
    Active,
    /// May be stopped until then without its blocks being copied, once each has a replica elsewhere.
    Maintenance {
        until: Timestamp,
    },
    /// Its replicas no longer count, and are copied elsewhere.
    Decommissioned,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct SetService {
    pub node: NodeId,
    pub service: Service,
}
mutation!("cluster.set_service": SetService => ());

/// Removes a dead datanode from the list.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct ForgetNode {
    pub node: NodeId,
}
mutation!("cluster.forget_node": ForgetNode => ());

/// Starts moving blocks until each node's share in use is within this many points of the mean. `None` stops.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Balance {
    pub threshold_percent: Option<f64>,
}
call!("cluster.balance": Balance => ());

/// Lets the namenode delete the reported blocks that this namespace never issued, and so leave safe mode.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct DiscardUnknownBlocks;
call!("cluster.discard_unknown_blocks": DiscardUnknownBlocks => ());

/// Adds a running, empty namenode as a voter once it has caught up, or changes a member's address.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct AddNamenode {
    pub id: NamenodeId,
    pub address: Address,
}
call!("cluster.add_namenode": AddNamenode => ());

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct RemoveNamenode {
    pub id: NamenodeId,
}
call!("cluster.remove_namenode": RemoveNamenode => ());

/// Checks one slice of the files at or beneath `path` that the caller can reach.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct CheckFiles {
    pub path: FilePath,
    /// The `next` of the page before, or empty.
    pub after: Vec<String>,
}
call!("cluster.check_files": CheckFiles => CheckedFiles);

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct CheckedFiles {
    pub files: u64,
    pub blocks: u64,
    pub affected: Vec<AffectedFile>,
    pub next: Option<Vec<String>>,
}

/// Counts of a file's blocks, each block under one heading. Only replicas on live nodes count.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct AffectedFile {
    pub path: String,
    /// Fewer good replicas than the file asks for.
    pub under_replicated: u64,
    /// No replica at all.
    pub missing: u64,
    /// Only damaged replicas.
    pub corrupt: u64,
}

/// A stream: the namenode sends a [`BackupHeader`], then the file's bytes unless it is the one named in
/// `unless`. For admins and nodes.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct ReadBackup {
    /// Takes a backup now, in place of sending the latest.
    pub fresh: bool,
    pub unless: Option<String>,
}
call!("cluster.read_backup": ReadBackup => BackupHeader, deadline = Duration::from_secs(300));

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct BackupHeader {
    pub name: String,
    pub length: u64,
}
