//! Registration, reports, copies, deletes and scrubbing.

use std::num::NonZeroU64;

use wire::data::{PACKET_SIZE, VerifyReplica};

use super::*;

fn order_copy(rig: &Rig, to: &Member, length: usize, from: &[&Member]) {
    let order =
        Order::Copy { block: block(0, length), from: locations(from), capability: rig.capability(Access::Read) };
    rig.session(to, |session| session.orders.push(order));
}

fn damage(member: &Member, offset: usize) {
    member.disk.flip_bit(&file_named(&member.disk, "data"), offset);
}

async fn report_damage(rig: &Rig, member: &Member) {
    let request = VerifyReplica { block: BLOCK, capability: rig.capability(Access::Read) };
    rig.client.peer(&member.location.address, Role::Datanode).call(&request).await.unwrap();
    wait_until(|| rig.reported(member).is_some_and(|replica| replica.damaged)).await;
}

#[tokio::test]
async fn replicas_damaged_in_different_chunks_make_a_good_copy() {
    let rig = Rig::new();
    let [a, b, c] = &rig.members().await;
    for (member, offsets) in [(a, [70_000, 270_000]), (b, [10, 200_000])] {
        put(&member.store, 1, LARGE).unwrap();
        offsets.into_iter().for_each(|offset| damage(member, offset));
    }
    order_copy(&rig, c, LARGE - 5, &[a, b]);
    wait_until(|| rig.reported(c) == Some(Replica { block: block(0, LARGE - 5), damaged: false })).await;
    assert!(get(&c.store, 1).unwrap() == noise(1, LARGE - 5));
    wait_until(|| [a, b].iter().all(|source| rig.reported(source).is_some_and(|replica| replica.damaged))).await;
}

#[tokio::test]
async fn a_copy_whose_source_dies_leaves_the_damaged_replica_as_it_was() {
    let (rig, length) = (Rig::new(), 3 * PACKET_SIZE);
    let [source] = &rig.members().await;
    let (disk, slow) = (SimulatedDisk::default(), Settings { copy_mib_per_s: NonZeroU64::MIN, ..Settings::default() });
    let target = &rig.start(open(&disk).unwrap(), disk, slow);
    [source, target].into_iter().for_each(|member| put(&member.store, 1, length).unwrap());
    damage(target, 0);
    damage(source, length - 1);
    report_damage(&rig, target).await;
    let before = target.disk.files_in("/a/blocks");

    order_copy(&rig, target, length, &[source]);
    wait_until(|| target.node.stats().bytes_copied > 0).await;
    source.endpoint.close();
    wait_until(|| rig.session(target, |session| session.failed_copies == [BLOCK])).await;
    assert_eq!((target.disk.files_in("/a/blocks"), damaged(&target.store)), (before, vec![1]));
}

#[tokio::test]
async fn the_scrubber_finds_damage_that_nobody_reads_and_repair_replaces_it() {
    let rig = Rig::new();
    let [good] = &rig.members().await;
    let (disk, eager) = (SimulatedDisk::default(), Settings { scrub_every_ms: 10, ..Settings::default() });
    let bad = &rig.start(open(&disk).unwrap(), disk, eager);
    [good, bad].into_iter().for_each(|member| put(&member.store, 1, LARGE).unwrap());
    damage(bad, LARGE - 1);
    wait_until(|| rig.reported(bad).is_some_and(|replica| replica.damaged)).await;
    order_copy(&rig, bad, LARGE, &[good]);
    wait_until(|| rig.reported(bad).is_some_and(|replica| !replica.damaged)).await;
    assert!(get(&bad.store, 1).unwrap() == noise(1, LARGE));
}

#[tokio::test]
async fn a_verify_order_is_answered_with_what_is_on_the_disk() {
    let rig = Rig::new();
    let [a] = &rig.members().await;
    put(&a.store, 1, LARGE).unwrap();
    wait_until(|| rig.reported(a).is_some()).await;
    for damaged in [false, true] {
        rig.session(a, |session| (session.replicas, session.orders) = (BTreeMap::new(), vec![Order::Verify(BLOCK)]));
        wait_until(|| rig.reported(a).is_some()).await;
        assert_eq!(rig.reported(a).unwrap().damaged, damaged);
        damage(a, LARGE - 1);
    }
}

#[tokio::test]
async fn deletes_are_obeyed_and_heartbeats_go_on_while_the_disk_hangs() {
    let rig = Rig::new();
    let [a] = &rig.members().await;
    put(&a.store, 1, LARGE).unwrap();
    wait_until(|| rig.reported(a).is_some()).await;
    let (disk, (hung, is_hung), (release, released)) =
        (a.disk.clone(), std::sync::mpsc::channel(), std::sync::mpsc::channel::<()>());
    std::thread::spawn(move || {
        let _stuck = disk.state();
        hung.send(()).ok();
        released.recv().ok();
    });
    is_hung.recv().unwrap();
    let before = rig.session(a, |session| {
        session.orders.push(Order::Delete { block: BLOCK, generation: Generation(0) });
        session.heartbeats
    });
    wait_until(|| rig.reported(a).is_none() && rig.session(a, |session| session.heartbeats > before + 30)).await;
    drop(release);
    wait_until(|| a.disk.files_in("/a/blocks").is_empty()).await;
}

#[tokio::test]
async fn a_deposed_namenode_gets_no_session() {
    let rig = Rig::new();
    rig.namenode.lock().epoch = Epoch(2);
    let [a] = &rig.members().await;
    put(&a.store, 1, SMALL).unwrap();
    let before = {
        let mut namenode = rig.namenode.lock();
        namenode.epoch = Epoch(1);
        namenode.nodes.clear();
        namenode.registrations
    };
    wait_until(|| rig.namenode.lock().registrations > before + 2).await;
    assert_eq!(rig.session(a, |session| session.heartbeats), 0);

    rig.namenode.lock().epoch = Epoch(3);
    wait_until(|| rig.reported(a).is_some()).await;
}

#[tokio::test]
async fn another_clusters_namenode_is_refused_and_nothing_is_deleted() {
    let (rig, disk) = (Rig::new(), SimulatedDisk::default());
    let store = open(&disk).unwrap();
    store.join(ClusterId(7)).and_then(|()| put(&store, 1, SMALL)).unwrap();
    let mut a = rig.start(store, disk, Settings::default());
    rig.session(&a, |session| session.orders.push(Order::Delete { block: BLOCK, generation: Generation(0) }));
    let ended = (&mut a.running).await.unwrap();
    assert_eq!(ended, Err(Error::WrongCluster { datanode: ClusterId(7), namenode: ClusterId(0) }));
    assert_eq!(get(&a.store, 1).unwrap(), noise(1, SMALL));
}
