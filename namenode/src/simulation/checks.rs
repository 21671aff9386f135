//! The promises: nothing acknowledged is ever lost, and once faults stop, everything is put right.

use std::collections::{BTreeMap, BTreeSet};

use wire::NodeId;
use wire::namenode::Block;

use super::World;

impl World {
    /// The nodes that would serve the block.
    pub(super) fn holders(&self, block: &Block) -> BTreeSet<NodeId> {
        let is_sound = |stored: &super::datanode::Stored| stored.holds(block) && !stored.rotten;
        self.datanodes
            .iter()
            .filter(|(_, node)| node.replicas.get(&block.id).is_some_and(is_sound))
            .map(|(id, _)| *id)
            .collect()
    }

    pub(super) fn check_nothing_is_lost(&self) {
        for (path, file) in self.namenode.model.files() {
            let blocks = self.namenode.blocks(path);
            assert_eq!(blocks.iter().map(|(_, block)| block.length).sum::<u64>(), file.bytes.len() as u64, "{path}");
            for (offset, block) in blocks {
                let expected = &file.bytes[offset as usize..][..block.length as usize];
                let holders = self.holders(&block);
                assert!(!holders.is_empty(), "at step {}, {} of {path} is lost", self.step, block.id);
                for node in holders {
                    let served = &self.datanodes[&node].replicas[&block.id].bytes[..expected.len()];
                    assert!(served == expected, "at step {}, {node} would serve wrong bytes of {path}", self.step);
                }
            }
        }
    }

    /// What is not yet as it should be in a cluster at rest.
    pub(super) fn unsettled(&mut self) -> Option<String> {
        let report = self.namenode.leading().report(Vec::new());
        if report.open_writes + report.under_replicated + report.copies_in_progress > 0 || report.balancing {
            return Some(format!("still busy: {report:?}"));
        }
        let running = || self.datanodes.values().filter(|node| node.asleep_until != u64::MAX);
        let rack_of: BTreeMap<_, _> = running().map(|node| (node.location.id, node.location.rack.clone())).collect();
        let mut surplus = running().map(|node| node.replicas.len()).sum::<usize>();
        let files: Vec<_> =
            self.namenode.model.files().map(|(path, file)| (path.clone(), usize::from(file.replication))).collect();
        let mut blocks = 0;
        for (path, replication) in files {
            let Ok(located) = self.namenode.locate(&path) else { return Some(format!("{path} cannot be located")) };
            for located in located.blocks {
                let mut holders = self.holders(&located.block);
                holders.retain(|node| rack_of.contains_key(node));
                let racks: BTreeSet<_> = holders.iter().map(|node| &rack_of[node]).collect();
                let racks_wanted = rack_of.values().collect::<BTreeSet<_>>().len().min(replication).min(2);
                let believed: BTreeSet<_> = located.nodes.iter().map(|node| node.id).collect();
                if holders.len() != replication || believed != holders || racks.len() < racks_wanted {
                    let block = located.block.id;
                    return Some(format!(
                        "{block} wants {replication}, is on {holders:?} in {racks:?}, believed {believed:?}"
                    ));
                }
                surplus -= replication;
                blocks += 1;
            }
        }
        let entries = self.namenode.model.entries.len() as u64 + 2;
        (surplus > 0 || (report.blocks, report.entries) != (blocks, entries)).then(|| {
            format!(
                "{surplus} replicas leaked; {} of {blocks} blocks, {} of {entries} entries",
                report.blocks, report.entries
            )
        })
    }
}
