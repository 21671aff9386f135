//! A cluster with a client inside the test, for what the command line cannot do or see.

use std::ops::Deref;

use client::{Client, CreateOptions};
use tokio::runtime::Runtime;
use wire::namenode::{ClusterReport, Liveness, LocatedBlock, NodeLocation};
use wire::{FilePath, Home, Result};

use super::disk;
use crate::harness::{Builder, Cluster, Node, wait_until};

pub const KIB: usize = 1 << 10;
pub const MIB: usize = 1 << 20;

/// Bytes that no other seed shares, so that a misplaced piece shows.
pub fn noise(seed: u64, length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    blake3::Hasher::new().update(&seed.to_le_bytes()).finalize_xof().fill(&mut bytes);
    bytes
}

pub fn path(text: &str) -> FilePath {
    FilePath::root().join(text).unwrap()
}

/// Settings with which a cluster notices a dead node or a lost file within a second or so.
pub fn impatient(datanodes: usize) -> Builder {
    Cluster::builder()
        .datanodes(datanodes)
        .set("namenode.heartbeat_ms = 100")
        .set("namenode.stale_after_ms = 600")
        .set("namenode.dead_after_ms = 1000")
        .set("datanode.rescan_every_ms = 500")
}

pub struct Rig {
    pub client: Client,
    runtime: Runtime,
    cluster: Cluster,
}

impl Deref for Rig {
    type Target = Cluster;

    fn deref(&self) -> &Cluster {
        &self.cluster
    }
}

impl Rig {
    pub fn new(cluster: Cluster) -> Self {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let client = runtime.block_on(async { Client::from_home(&Home::at(cluster.home())) }).unwrap();
        Self { client, runtime, cluster }
    }

    pub fn wait<T>(&self, future: impl Future<Output = T>) -> T {
        self.runtime.block_on(future)
    }

    /// Writes a whole file, which appears only if all goes well.
    pub fn try_store(&self, file: &FilePath, bytes: &[u8], block_size: usize) -> Result<()> {
        let block_size = Some(block_size as u64);
        let options = CreateOptions { hidden: true, overwrite: true, block_size, ..Default::default() };
        self.wait(async {
            let mut writer = self.client.create(file, &options).await?;
            writer.put(bytes).await?;
            writer.close().await
        })
    }

    /// Writes a file of blocks of a mebibyte, and waits until it has every replica.
    pub fn store(&self, file: &str, bytes: &[u8]) {
        // Timers as short as `impatient`'s can make a loaded machine's nodes look dead for a moment.
        wait_until("the file to be stored", || self.try_store(&path(file), bytes, MIB).is_ok());
        self.wait_until_healthy();
    }

    pub fn read(&self, file: &FilePath) -> Result<Vec<u8>> {
        self.wait(async {
            let (mut reader, mut bytes) = (self.client.open(file).await?, Vec::new());
            while let Some(chunk) = reader.next_chunk().await? {
                bytes.extend_from_slice(&chunk);
            }
            Ok(bytes)
        })
    }

    #[track_caller]
    pub fn assert_holds(&self, file: &str, expected: &[u8]) {
        assert_same(&self.read(&path(file)).unwrap(), expected, file);
    }

    pub fn blocks(&self, file: &str) -> Vec<LocatedBlock> {
        self.wait(self.client.locate(&path(file), 0, u64::MAX)).unwrap().blocks
    }

    pub fn node_at(&self, location: &NodeLocation) -> Node {
        let address = location.address.to_string();
        self.status().datanodes.into_iter().find(|node| node.address == address).expect("a local datanode")
    }

    pub fn report(&self) -> ClusterReport {
        self.wait(self.client.cluster()).unwrap()
    }

    pub fn liveness(&self, node: &Node) -> Option<Liveness> {
        let mut reports = self.report().datanodes.into_iter();
        reports.find(|report| report.location.address.to_string() == node.address).map(|report| report.liveness)
    }

    #[track_caller]
    pub fn wait_until_healthy(&self) {
        wait_until("a healthy fsck", || self.sengi(["fsck"]).output().unwrap().status.success());
    }

    /// Waits until the namenode has nothing left to copy or delete, and no surplus replica.
    #[track_caller]
    pub fn wait_until_settled(&self) {
        wait_until("three replicas of every block, and no more", || {
            let report = self.report();
            let live = report.datanodes.iter().filter(|node| node.liveness == Liveness::Live);
            let replicas: u64 = live.map(|node| node.replicas).sum();
            let work = report.under_replicated + report.copies_in_progress + report.deletes_pending;
            report.safe_mode.is_none() && work == 0 && replicas == 3 * report.blocks
        });
    }

    #[track_caller]
    pub fn wait_until_disks_are_empty(&self) {
        for node in self.status().datanodes {
            wait_until(&format!("{} to hold no block", node.dir.display()), || disk::block_files(&node).is_empty());
        }
    }
}

/// Like `assert_eq!`, without printing megabytes.
#[track_caller]
pub fn assert_same(found: &[u8], expected: &[u8], what: &str) {
    if found != expected {
        let first = found.iter().zip(expected).take_while(|(a, b)| a == b).count();
        panic!("{what}: found {} bytes, expected {}, and they differ from byte {first}", found.len(), expected.len());
    }
}
