//! One promise each, on a network that does not fail.

use std::collections::BTreeSet;

use wire::namenode::{
    Append, Attributes, Block, Close, Commit, Delete, Liveness, MakeDirectory, Opened, Rename, RequestId, Service,
    SetAttributes, SetService, StoredBlock,
};
use wire::{ClientId, Error, NodeId, Result};

use super::network::{Reply, Request};
use super::writer::{create, write_chain};
use super::{STEP, World, admin, path};
use crate::namespace::{Command, Operation};

const WRITER: ClientId = ClientId(1);
const FOREVER: u64 = u64::MAX;

impl World {
    fn started(datanodes: u64, racks: u64) -> Self {
        let mut world = Self::new(1, datanodes, racks);
        world.run_for(5);
        world
    }

    fn as_writer(&mut self, operation: impl Into<Operation>, bytes: &[u8]) -> Result<Reply> {
        let number = self.namenode.requests_seen();
        let id = RequestId { client: WRITER, number, oldest_pending: number };
        self.namenode.answer(Request::Change(id, operation.into(), bytes.to_vec()))
    }

    /// Opens a file and writes to its datanodes, but commits nothing.
    fn start_write(&mut self, operation: impl Into<Operation>, bytes: &[u8]) -> Commit {
        let Ok(Reply::Opened(Opened { write, block, .. })) = self.as_writer(operation, &[]) else {
            panic!("not opened")
        };
        Commit {
            write,
            blocks: vec![write_chain(&block.unwrap(), bytes, &mut self.datanodes, &mut self.network).unwrap()],
        }
    }

    fn write(&mut self, operation: impl Into<Operation>, bytes: &[u8]) -> Block {
        let commit = self.start_write(operation, bytes);
        let StoredBlock { block, .. } = commit.blocks[0];
        self.as_writer(Close(commit), bytes).unwrap();
        block
    }

    fn put(&mut self, name: &str, replication: u8) -> Block {
        self.write(create(path(name), replication), &[7; 400])
    }

    fn put_many(&mut self, count: usize, replication: u8) -> Vec<Block> {
        (0..count).map(|number| self.put(&format!("/f{number}"), replication)).collect()
    }

    fn set_replication(&mut self, name: &str, replication: u8) {
        let attributes = Attributes { replication: Some(replication), ..Attributes::default() };
        self.change(SetAttributes { path: path(name), attributes }).unwrap();
    }

    fn holder_list(&self, block: &Block) -> Vec<NodeId> {
        self.holders(block).into_iter().collect()
    }

    fn believed_holders(&mut self, name: &str) -> BTreeSet<NodeId> {
        self.namenode.locate(&path(name)).unwrap().blocks[0].nodes.iter().map(|node| node.id).collect()
    }

    fn copies_ordered(&self) -> usize {
        self.datanodes.values().map(|node| node.copies_ordered).sum()
    }

    fn replicas(&self) -> usize {
        self.datanodes.values().map(|node| node.replicas.len()).sum()
    }

    fn wait_until_drained(&mut self, node: NodeId) {
        self.run_until(200, |world| {
            let report = world.namenode.leading().report(Vec::new());
            report.datanodes.iter().all(|it| it.location.id != node || !it.drained).then(|| "not drained".to_owned())
        });
    }
}

#[test]
fn a_node_that_missed_an_append_is_not_offered_to_readers() {
    let mut world = World::started(4, 1);
    let block = world.put("/f", 3);
    let absent = world.holder_list(&block)[0];
    world.node(absent).asleep_until = world.step + 12;
    world.run_for(10);
    world.write(Append { path: path("/f") }, b"more");
    world.node(absent).restart();
    world.run_for(5);
    assert!(!world.believed_holders("/f").contains(&absent));
    world.settle();
}

#[test]
fn trimming_keeps_the_one_sound_copy_of_three_though_nobody_has_noticed_the_rot() {
    for sound in 0..3 {
        let mut world = World::started(3, 1);
        let block = world.put("/f", 3);
        for (index, node) in world.holder_list(&block).into_iter().enumerate() {
            world.node(node).replicas.get_mut(&block.id).unwrap().rotten = index != sound;
        }
        world.set_replication("/f", 1);
        world.settle();
    }
}

#[test]
fn a_delete_held_back_across_a_restart_does_not_take_the_last_copy() {
    for delay in 0..20 {
        for held in 1..=2 {
            let mut world = World::started(2, 1);
            let block = world.put("/f", 2);
            world.set_replication("/f", 1);
            world.run_for(delay);
            world.node(NodeId(held)).asleep_until = world.step + 60;
            world.namenode.restart();
            world.run_for(70);
            assert!(!world.holders(&block).is_empty());
            world.settle();
        }
    }
}

#[test]
fn a_spare_copy_is_judged_again_before_its_delete_is_handed_over() {
    let mut world = World::started(2, 1);
    let block = world.put("/f", 2);
    world.set_replication("/f", 1);
    let (keeper, spare) = (NodeId(1), NodeId(2));
    world.node(keeper).ignores_tasks = true;
    world.run_for(20);
    world.node(keeper).touch(block.id);
    world.run_for(20);
    assert_eq!(world.replicas(), 2, "a mere change was taken for a verification");
    world.node(keeper).ended.push((block.id, true));
    let mut report = |node: NodeId, loses_it: bool| {
        world.node(node).replicas.retain(|_, _| !loses_it);
        world.node(node).touch(block.id);
        let heartbeat = world.node(node).heartbeat().unwrap();
        let orders = world.namenode.leading().heartbeat(heartbeat).unwrap();
        (orders.len(), world.namenode.leading().report(Vec::new()).deletes_pending)
    };
    assert_eq!(report(keeper, false), (0, 1));
    assert_eq!(report(keeper, true), (0, 1));
    assert_eq!(report(spare, false), (0, 0));
}

#[test]
fn a_restored_namenode_issues_no_id_twice_even_before_it_hears_of_it() {
    let mut world = World::started(3, 1);
    let (backup, model) = (world.namenode.encoded(), world.namenode.model.clone());
    let lost = world.put("/lost", 1);
    let holder = world.holder_list(&lost)[0];
    world.node(holder).asleep_until = FOREVER;
    world.namenode.restore(&backup, model);
    world.run_for(10);
    assert!(world.put("/new", 1).id > lost.id);
}

#[test]
fn damaged_copies_stay_while_there_is_no_good_one() {
    let mut world = World::started(3, 1);
    let block = world.put("/f", 2);
    for node in world.holder_list(&block) {
        world.node(node).replicas.get_mut(&block.id).unwrap().rotten = true;
        world.node(node).scrub();
    }
    world.run_for(100);
    assert_eq!(world.replicas(), 2);
    assert_eq!(world.namenode.locate(&path("/f")).unwrap().blocks[0].damaged.len(), 2);
}

#[test]
fn a_namenode_on_old_metadata_deletes_nothing_and_issues_no_id_twice() {
    let mut world = World::started(3, 1);
    world.put("/old", 3);
    let (backup, model) = (world.namenode.encoded(), world.namenode.model.clone());
    let newer = world.put("/new", 3);
    world.run_for(1);
    world.namenode.restore(&backup, model);
    world.run_for(10);
    assert!(world.put("/newest", 3).id > newer.id);
    world.change(Delete { path: path("/old"), recursive: false }).unwrap();
    world.run_for(200);
    assert_eq!(world.replicas(), 9);
    assert!(world.namenode.leading().report(Vec::new()).safe_mode.is_some());
    world.namenode.apply(Command::AdoptUnknownIds).unwrap();
    world.settle();
}

#[test]
fn an_append_that_a_restore_lost_holds_safe_mode_until_it_is_given_up_for_good() {
    let mut world = World::started(3, 1);
    world.put("/f", 3);
    let (backup, model) = (world.namenode.encoded(), world.namenode.model.clone());
    world.write(Append { path: path("/f") }, b"lost");
    world.run_for(1);
    world.namenode.restore(&backup, model);
    world.run_for(10);
    assert!(world.namenode.leading().report(Vec::new()).safe_mode.is_some());
    world.namenode.apply(Command::AdoptUnknownIds).unwrap();
    world.namenode.restart();
    world.settle();
    assert_eq!(world.namenode.leading().report(Vec::new()).safe_mode, None);
}

#[test]
fn repeating_a_request_after_the_write_has_ended_earns_no_capability() {
    let mut world = World::started(3, 1);
    let id = RequestId { client: WRITER, number: 0, oldest_pending: 0 };
    let request = Request::Change(id, create(path("/f"), 3).into(), Vec::new());
    let Ok(Reply::Opened(first)) = world.namenode.answer(request.clone()) else { panic!("not opened") };
    world.namenode.apply(Command::ExpireWrite(first.write)).unwrap();
    assert!(matches!(world.namenode.answer(request), Ok(Reply::Opened(Opened { block: None, .. }))));
}

#[test]
fn a_dead_node_with_the_only_copy_is_not_drained() {
    let mut world = World::started(3, 1);
    let sole = world.put("/sole", 1);
    let node = world.holder_list(&sole)[0];
    world.node(node).asleep_until = world.step + 60;
    world.change(SetService { node, service: Service::Decommissioned }).unwrap();
    world.run_for(50);
    assert!(world.namenode.leading().report(Vec::new()).datanodes.iter().all(|node| !node.drained));
    world.wait_until_drained(node);
    assert_eq!(world.holders(&sole).len(), 2);
}

#[test]
fn a_report_from_before_a_write_does_not_undo_its_receipt() {
    let mut world = World::started(1, 1);
    world.put("/f", 1);
    let report_of_the_first_write = world.node(NodeId(1)).heartbeat().unwrap();
    world.write(Append { path: path("/f") }, b"more");
    world.namenode.answer(Request::Heartbeat(report_of_the_first_write)).unwrap();
    assert_eq!(world.believed_holders("/f"), [NodeId(1)].into());
}

#[test]
fn a_receipt_from_before_a_loss_does_not_undo_its_report() {
    let mut world = World::started(2, 1);
    let commit = world.start_write(create(path("/f"), 2), b"bytes");
    world.node(NodeId(1)).replicas.clear();
    world.run_for(3);
    world.as_writer(Close(commit), b"bytes").unwrap();
    assert_eq!(world.believed_holders("/f"), [NodeId(2)].into());
}

#[test]
fn a_late_receipt_does_not_vouch_for_the_older_copy_that_replaced_its_replica() {
    let mut world = World::started(2, 1);
    world.put("/f", 2);
    let commit = world.start_write(Append { path: path("/f") }, b"more");
    world.node(NodeId(1)).replicas.clear();
    world.run_for(20);
    assert_eq!(world.copies_ordered(), 1);
    world.as_writer(Close(commit), b"more").unwrap();
    assert_eq!(world.believed_holders("/f"), [NodeId(2)].into());
}

#[test]
fn an_empty_full_report_replaces_what_was_known() {
    let mut world = World::started(3, 1);
    world.put_many(20, 3);
    world.run_for(5);
    world.node(NodeId(1)).replicas.clear();
    world.node(NodeId(1)).restart();
    world.settle();
    assert_eq!(world.copies_ordered(), 20);
}

#[test]
fn restarting_everything_copies_nothing() {
    let mut world = World::started(5, 1);
    world.put_many(30, 3);
    world.namenode.restart();
    for (late, node) in world.datanodes.values_mut().enumerate() {
        node.restart();
        node.asleep_until = world.step + 3 * late as u64;
    }
    world.settle();
    assert_eq!(world.copies_ordered(), 0);
}

#[test]
fn when_many_nodes_vanish_together_only_last_copies_are_repaired_at_first() {
    let mut world = World::started(8, 1);
    let blocks = world.put_many(60, 3);
    let survivors = |world: &World, block| world.holders(block).into_iter().filter(|node| node.0 > 4).count();
    let before: Vec<_> = blocks.iter().map(|block| survivors(&world, block)).collect();
    (1..=4).for_each(|node| world.node(NodeId(node)).asleep_until = FOREVER);
    world.run_for(100);
    assert!(before.contains(&1) && before.contains(&2));
    for (block, before) in blocks.iter().zip(before) {
        assert_eq!(survivors(&world, block), if before == 1 { 3 } else { before });
    }
}

#[test]
fn a_paused_namenode_declares_nobody_dead() {
    let mut world = World::started(3, 1);
    world.namenode.asleep_until = world.step + 100;
    world.run_for(100);
    assert!(world.namenode.leading().report(Vec::new()).datanodes.iter().all(|node| node.liveness != Liveness::Dead));
}

#[test]
fn repair_outlasts_failed_copies_lost_orders_and_deleted_files() {
    let mut world = World::started(5, 1);
    world.put_many(30, 2);
    world.node(NodeId(1)).asleep_until = FOREVER;
    world.node(NodeId(2)).ignores_tasks = true;
    (3..=5).for_each(|node| world.node(NodeId(node)).fails_tasks = true);
    world.run_for(60);
    (0..10).for_each(|number| drop(world.change(Delete { path: path(&format!("/f{number}")), recursive: false })));
    assert!(world.datanodes[&NodeId(2)].copies_ordered > 0);
    world.datanodes.values_mut().for_each(|node| (node.ignores_tasks, node.fails_tasks) = (false, false));
    world.run_for(4_000);
    world.settle();
}

#[test]
fn a_silent_writer_loses_its_file_to_the_next_and_cannot_close_it() {
    let mut world = World::started(3, 1);
    world.put("/dir/f", 3);
    let stale = world.start_write(Append { path: path("/dir/f") }, b"never acknowledged");
    let rename = Rename { from: path("/dir"), to: path("/moved"), overwrite: false, record: None, on_behalf_of: None };
    world.change(rename).unwrap();
    assert!(matches!(world.change(Append { path: path("/moved/f") }), Err(Error::Leased(_))));
    world.run_for(15);
    world.write(Append { path: path("/moved/f") }, b"acknowledged");
    assert!(matches!(world.as_writer(Close(stale), &[]), Err(Error::LeaseLost)));
    world.check_nothing_is_lost();
}

#[test]
fn a_commit_with_too_few_receipts_is_refused() {
    let mut world = World::started(3, 1);
    let mut commit = world.start_write(create(path("/f"), 3), b"bytes");
    commit.blocks[0].receipts.truncate(1);
    assert!(matches!(world.as_writer(Close(commit), b"bytes"), Err(Error::TooFewNodes { wanted: 2, live: 1 })));
}

#[test]
fn a_change_from_an_earlier_epoch_is_fenced() {
    let mut world = World::started(1, 1);
    let fence = Some(world.namenode.state.namespace.epoch());
    world.namenode.restart();
    let id = RequestId { client: WRITER, number: 0, oldest_pending: 0 };
    let operation = MakeDirectory { path: path("/out"), parents: false, mode: 0o755 }.into();
    assert_eq!(world.namenode.apply(Command::Request { id, fence, user: admin(), operation }), Err(Error::Fenced));
    world.namenode.check_against_model();
}

#[test]
fn blocks_span_two_racks_and_spread_evenly() {
    let mut world = World::started(6, 2);
    for block in world.put_many(60, 3) {
        assert_eq!(world.holders(&block).iter().map(|node| node.0 % 2).collect::<BTreeSet<_>>().len(), 2);
    }
    assert!(world.datanodes.values().all(|node| (28..=32).contains(&node.replicas.len())));
}

#[test]
fn a_decommissioned_node_is_drained_only_when_its_blocks_are_elsewhere() {
    let mut world = World::started(4, 1);
    let blocks = world.put_many(20, 3);
    world.change(SetService { node: NodeId(1), service: Service::Decommissioned }).unwrap();
    world.wait_until_drained(NodeId(1));
    world.datanodes.remove(&NodeId(1));
    assert!(blocks.iter().all(|block| world.holders(block).len() == 3));
}

#[test]
fn maintenance_copies_only_sole_replicas_until_it_runs_out() {
    let mut world = World::started(4, 1);
    world.put_many(20, 3);
    let sole = world.put("/sole", 1);
    let node = world.holder_list(&sole)[0];
    let service = Service::Maintenance { until: world.namenode.now + STEP * 200 };
    world.change(SetService { node, service }).unwrap();
    world.wait_until_drained(node);
    world.node(node).asleep_until = FOREVER;
    world.run_for(100);
    assert_eq!(world.copies_ordered(), 1);
    world.settle();
}

#[test]
fn balancing_fills_a_new_node() {
    let mut world = World::started(4, 2);
    world.node(NodeId(4)).asleep_until = world.step + 30;
    world.run_for(10);
    world.put_many(60, 2);
    world.run_for(40);
    world.namenode.leading().set_balance(Some(1.0)).unwrap();
    world.settle();
    let counts: Vec<_> = world.datanodes.values().map(|node| node.replicas.len()).collect();
    assert!(counts.iter().all(|count| (27..=33).contains(count)), "{counts:?}");
}
