//! Describes the cluster and its files to those who ask.

use wire::Result;
use wire::namenode::{
    AffectedFile, CheckFiles, CheckedFiles, ClusterReport, DatanodeReport, Liveness, NamenodeReport, Service, User,
};

use super::Leading;
use super::nodes::NodeIndex;
use super::replicas::Condition;
use crate::namespace::InodeId;

impl Leading<'_> {
    pub fn report(&self, namenodes: Vec<NamenodeReport>) -> ClusterReport {
        let leader = &*self.leader;
        let datanodes = leader.nodes.members().map(|(index, node)| {
            let held = leader.replicas.held_by(index);
            DatanodeReport {
                location: node.location.clone(),
                name: node.name.clone(),
                liveness: node.liveness,
                service: node.service,
                drained: node.service != Service::Active && leader.backlog.can_spare(node, held),
                silent_for: leader.clock - node.last_heard,
                usage: node.usage,
                replicas: leader.replicas.count_held_by(index),
            }
        });
        ClusterReport {
            id: self.namespace.cluster(),
            epoch: leader.epoch,
            safe_mode: self.safe_mode(),
            namenodes,
            datanodes: datanodes.collect(),
            entries: self.namespace.entry_count(),
            blocks: self.namespace.block_count(),
            under_replicated: leader.backlog.lacking.len(),
            missing: leader.backlog.missing.len(),
            copies_in_progress: leader.tasks.len(),
            deletes_pending: leader.nodes.members().map(|(_, node)| node.doomed.len() + node.unwanted.len()).sum(),
            open_writes: self.namespace.open_writes().len() as u64,
            balancing: leader.balance.is_some(),
        }
    }

    fn safe_mode(&self) -> Option<String> {
        match self.leader.unknown_replicas() {
            _ if self.leader.starting => Some("waiting for datanodes to report their blocks".to_owned()),
            0 if self.leader.is_in_outage() => Some(
                "many datanodes are down; until they have had time to return, only last copies are repaired".to_owned(),
            ),
            0 => None,
            unknown => Some(format!(
                "datanodes hold {unknown} replicas that are newer than this namespace, so nothing is deleted; \
                 restore a newer backup, or give them up with `sengi admin discard-unknown-blocks`"
            )),
        }
    }

    pub fn check_files(&self, user: &User, CheckFiles { path, after }: &CheckFiles) -> Result<CheckedFiles> {
        let mut checked = CheckedFiles::default();
        checked.next = self.namespace.walk(user, path, after, |file| {
            checked.files += u64::from(self.namespace.is_file(file));
            checked.blocks += self.namespace.blocks_of(file).len() as u64;
            checked.affected.extend(self.check_file(file));
            Ok(())
        })?;
        if !checked.affected.is_empty() {
            self.require_reports(self.leader.settings.stale_after())?;
        }
        Ok(checked)
    }

    fn check_file(&self, file: InodeId) -> Option<AffectedFile> {
        let (nodes, replicas) = (&self.leader.nodes, &self.leader.replicas);
        let is_live = |node: &NodeIndex| nodes[*node].liveness == Liveness::Live;
        let (mut under_replicated, mut missing, mut corrupt) = (0, 0, 0);
        for &block in self.namespace.blocks_of(file) {
            let live = || replicas.good(block).filter(is_live);
            if live().next().is_some() {
                let staying = live().filter(|node| nodes[*node].service != Service::Decommissioned).count();
                under_replicated += u64::from(staying < self.namespace.block_facts(block)?.replication);
            } else if replicas.bad(block).any(|(node, condition)| condition == Condition::Damaged && is_live(&node)) {
                corrupt += 1;
            } else {
                missing += 1;
            }
        }
        let describe = || AffectedFile { path: self.namespace.path_of(file), under_replicated, missing, corrupt };
        (under_replicated + missing + corrupt > 0).then(describe)
    }
}
