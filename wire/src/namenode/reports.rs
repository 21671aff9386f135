//! A datanode's conversation with the namenode.
//!
//! The datanode registers and then sends heartbeats, one at a time. After any failure, a timeout included, it
//! registers again and starts a new full report, so no report is ever lost or out of order within a session.

use std::ops::RangeInclusive;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Block, NodeLocation};
use crate::{BlockId, Capability, CapabilityKey, ClusterId, Epoch, Generation, NodeId, call};

/// How many replicas one page of a full report should hold, so that it delays nobody.
pub const REPORT_PAGE: usize = 10_000;

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Register {
    pub node: NodeLocation,
    /// The cluster that the stored blocks belong to, or `None` on the first start.
    pub cluster: Option<ClusterId>,
}
call!("datanode.register": Register => Registration);

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Registration {
    pub cluster: ClusterId,
    /// A datanode that has seen a higher epoch since it started must not go on with this session.
    pub epoch: Epoch,
    pub session: u64,
    pub key: CapabilityKey,
    /// The longest wait between heartbeats. Report pages, finished copies and bad replicas go at once.
    pub heartbeat_every: Duration,
}

/// A point in the history of a datanode's index of replicas. It orders receipts against reports.
#[derive(Clone, Copy, Debug, Default, Eq, PartialEq, Deserialize, Serialize)]
pub struct Mark {
    /// Random for each start of the process.
    pub boot: u64,
    /// Goes up with every change to the index.
    pub changes: u64,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Heartbeat {
    pub node: NodeId,
    pub session: u64,
    /// Counts from 0 in each session, so that a repeat, whose first reply was lost, ends the session.
    pub sequence: u64,
    pub usage: Usage,
    pub report: Report,
}
call!("datanode.heartbeat": Heartbeat => Vec<Order>);

#[derive(Clone, Copy, Debug, Default, Eq, PartialEq, Deserialize, Serialize)]
pub struct Usage {
    pub capacity: u64,
    /// Bytes in replicas.
    pub used: u64,
    /// Bytes that writes may still take, leaving the reserve.
    pub available: u64,
    pub failed_directories: u32,
}

/// The index as it stood at `mark`, all of it read under one lock. It tells of durable bytes only.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Report {
    pub mark: Mark,
    /// The present state of every replica that changed since the session's last heartbeat.
    pub changed: Vec<Replica>,
    /// Replicas that were lost since then, and those named in a delete order that the node no longer has.
    pub gone: Vec<BlockId>,
    /// Copy and verify orders that have ended, each with whether the replica was then read or written whole.
    /// A replica being in `changed` proves no such thing.
    pub ended_orders: Vec<(BlockId, bool)>,
    pub page: Option<ReportPage>,
}

/// Every replica with an id in `range`, in order. A full report's pages run from 0 to `u64::MAX`.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct ReportPage {
    pub range: RangeInclusive<BlockId>,
    pub replicas: Vec<Replica>,
}

impl ReportPage {
    pub fn is_last(&self) -> bool {
        *self.range.end() == BlockId(u64::MAX)
    }
}

#[derive(Clone, Copy, Debug, Eq, PartialEq, Deserialize, Serialize)]
pub struct Replica {
    pub block: Block,
    /// It failed verification or could not be read. The node keeps it until ordered otherwise.
    pub damaged: bool,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
pub enum Order {
    /// Drop the replica unless its generation is higher than this. It must leave the index before the next
    /// heartbeat or registration, even if the unlink comes later: a new leader must never count on it.
    Delete { block: BlockId, generation: Generation },
    /// Fetch the block from one of these nodes, verify it and make it durable. Only then does it replace a
    /// damaged, older or shorter replica here. It never replaces one that is being written, and treats a good
    /// one as [`Verify`](Self::Verify) does.
    Copy { block: Block, from: Vec<NodeLocation>, capability: Capability },
    /// Read the whole replica, then report it as changed, damaged or not. Its twins are trimmed only after that.
    Verify(BlockId),
}
