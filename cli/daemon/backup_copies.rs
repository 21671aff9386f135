//! Keeps copies of the namespace's backups on a few datanodes, so that they outlive the namenode's disk.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use wire::namenode::{GetCluster, Liveness, ReadBackup, Service};
use wire::{Namenodes, NodeId};

const KEEPERS: usize = 3;
const COPIES_KEPT: usize = 2;
const LONGEST_WAIT: Duration = Duration::from_secs(30);

/// Never ends. A copy that fails is tried again at the next turn.
pub(super) async fn keep(namenodes: Namenodes, node: NodeId, dir: PathBuf, backup_every: Duration) -> Result<()> {
    loop {
        tokio::time::sleep(backup_every.min(LONGEST_WAIT)).await;
        if let Err(error) = copy_latest(&namenodes, node, &dir).await {
            tracing::warn!(error = format!("{error:#}"), "cannot copy the namespace's backup");
        }
    }
}

async fn copy_latest(namenodes: &Namenodes, node: NodeId, dir: &Path) -> Result<()> {
    let report = namenodes.call(&GetCluster).await?;
    let mut usable: Vec<_> =
        report.datanodes.iter().filter(|it| it.liveness == Liveness::Live && it.service == Service::Active).collect();
    usable.sort_by_key(|it| report.namenodes.iter().any(|other| other.address.host() == it.location.address.host()));
    // A namespace in safe mode may be older than the copies that would make way for it.
    if report.safe_mode.is_some() || usable.iter().take(KEEPERS).all(|keeper| keeper.location.id != node) {
        return Ok(());
    }
    fs::create_dir_all(dir)?;
    let held = namenode::backups_in(dir)?;
    let unless = held.last().and_then(|path| Some(path.file_name()?.to_str()?.to_owned()));
    if let Some(new) = namenode::fetch_backup(namenodes, &ReadBackup { fresh: false, unless }, dir, None).await? {
        held.iter().rev().filter(|old| **old != new).skip(COPIES_KEPT - 1).try_for_each(fs::remove_file)?;
    }
    Ok(())
}
