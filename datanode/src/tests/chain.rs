//! Writing down a chain, and reading back.

use std::os::unix::fs::FileExt;

use wire::blocking;
use wire::data::{
    Ack, BlockStream, ChainFailure, ChainReceiver, ChainSender, LocalContents, OpenLocal, PACKET_SIZE, Packet,
    ReadBlock, Step, WriteBlock,
};

use super::*;
use crate::disk::RealDisk;
use crate::disk::simulated::Fault;

struct Writer(ChainSender, ChainReceiver);

impl Writer {
    async fn open(rig: &Rig, access: Access, offset: usize, chain: &[&Member], holders: usize) -> Self {
        Self::resume(rig, access, block(0, offset), chain, holders).await
    }

    async fn resume(rig: &Rig, access: Access, acknowledged: Block, chain: &[&Member], holders: usize) -> Self {
        let Block { generation: since, length: offset, .. } = acknowledged;
        let (capability, holders, chain) = (rig.capability(access), locations(&chain[..holders]), locations(chain));
        let request = WriteBlock { block: BLOCK, capability, offset, since, holders, chain };
        let (sender, receiver) = request.open(&rig.client).await.unwrap();
        Self(sender, receiver)
    }

    /// Sends the steps and waits for one acknowledgement.
    async fn send(&mut self, steps: &[Step]) -> Result<Ack, ChainFailure> {
        let sending = async {
            for step in steps {
                self.0.send(step).await;
            }
            std::future::pending().await
        };
        tokio::select! {
            never = sending => never,
            ack = self.1.next() => ack,
        }
    }
}

fn writing(generation: u64, keep: usize) -> Access {
    Access::Write { generation: Generation(generation), keep: keep as u64 }
}

/// Part of `noise(1, ..)`.
fn data(offset: usize, length: usize) -> Step {
    Step::Data(Packet::seal(offset as u64, noise(1 + offset as u64, length)))
}

#[tokio::test]
async fn a_close_is_acknowledged_only_when_every_node_would_survive_a_power_cut() {
    let rig = Rig::new();
    let [a, b, c] = &rig.members().await;
    let mut writer = Writer::open(&rig, writing(0, 0), 0, &[a, b, c], 0).await;
    assert_eq!(writer.send(&[data(0, PACKET_SIZE)]).await.unwrap().receipts, []);
    let ack = writer.send(&[data(PACKET_SIZE, 10), Step::Close]).await.unwrap();
    assert!(ack.receipts.iter().map(|receipt| receipt.node).eq([a, b, c].map(|member| member.location.id)));
    for member in [a, b, c] {
        member.disk.cut_power(|| false);
        assert!(get(&open(&member.disk).unwrap(), 1).unwrap() == noise(1, PACKET_SIZE + 10));
    }
}

#[tokio::test]
async fn a_failed_fsync_or_a_full_disk_is_blamed_on_its_own_node() {
    let rig = Rig::new();
    let [a, b, c, d] = &rig.members().await;
    let mut writer = Writer::open(&rig, writing(0, 0), 0, &[a, b, c], 0).await;
    writer.send(&[data(0, PACKET_SIZE)]).await.unwrap();
    let next_step = b.disk.state().steps;
    b.disk.state().fault = Some((next_step, Fault::Io));
    assert_eq!(writer.send(&[Step::Sync]).await.unwrap_err().node, b.location.id);
    wait_until(|| b.node.stats().open_writes == 0).await;
    assert_eq!(b.disk.files_in("/a/blocks").len(), 0);

    d.disk.state().capacity = Some(0);
    let mut writer = Writer::open(&rig, writing(1, 0), 0, &[a, c, d], 0).await;
    let failure = writer.send(&[data(0, SMALL), Step::Close]).await.unwrap_err();
    assert_eq!((failure.node, failure.error), (d.location.id, Error::DiskFull(d.location.id)));
}

#[tokio::test]
async fn a_packet_damaged_on_the_way_is_never_stored() {
    let rig = Rig::new();
    let [a, b] = &rig.members().await;
    let packet = Packet { data: noise(2, SMALL), ..Packet::seal(0, noise(1, SMALL)) };
    let mut writer = Writer::open(&rig, writing(0, 0), 0, &[a, b], 0).await;
    assert_eq!(writer.send(&[Step::Data(packet), Step::Close]).await.unwrap_err().error, Error::Corrupt(BLOCK));
    wait_until(|| a.node.stats().open_writes + b.node.stats().open_writes == 0).await;
    assert_eq!(a.node.stats().replicas + b.node.stats().replicas, 0);
}

#[tokio::test]
async fn a_transfer_cut_anywhere_is_not_taken_for_a_whole_one() {
    let rig = Rig::new();
    let [a] = &rig.members().await;
    let packet = Packet::seal(0, noise(1, LARGE));
    for (generation, cut) in (0..).zip([0, 1, 65_536, LARGE - 1]) {
        let capability = rig.capability(writing(generation, 0));
        let request = WriteBlock {
            block: BLOCK,
            capability,
            offset: 0,
            since: Generation(0),
            holders: Vec::new(),
            chain: locations(&[a]),
        };
        let peer = rig.client.peer(&a.location.address, Role::Datanode);
        let (mut sender, mut receiver) = peer.open(&request).await.unwrap();
        sender.send(&Step::Data(packet.header())).await.unwrap();
        sender.send_bytes(packet.data.slice(..cut)).await.unwrap();
        sender.finish();
        assert!(receiver.recv::<Result<Ack, ChainFailure>>().await.unwrap().is_err());
        assert_eq!(a.node.stats().replicas, 0);
    }
}

#[tokio::test]
async fn a_new_generation_takes_over_and_a_new_node_fetches_the_earlier_bytes() {
    let rig = Rig::new();
    let [a, b, c] = &rig.members().await;
    // An older version, long enough to pass for the real one.
    let mut stale = c.store.create(BLOCK, Generation(0));
    stale.write(&Packet::seal(0, noise(9, PACKET_SIZE))).and_then(|()| stale.commit()).unwrap();

    let mut old = Writer::open(&rig, writing(1, 0), 0, &[a, b], 0).await;
    old.send(&[data(0, PACKET_SIZE)]).await.unwrap();
    old.0.send(&Step::Data(Packet::seal(PACKET_SIZE as u64, noise(7, 500)))).await;
    let mut new = Writer::open(&rig, writing(2, 0), PACKET_SIZE, &[a, b, c], 2).await;
    new.send(&[data(PACKET_SIZE, 100), Step::Close]).await.unwrap();
    assert!(old.send(&[Step::Close]).await.is_err());
    assert!(Writer::open(&rig, writing(1, 0), 0, &[a], 0).await.send(&[data(0, 1), Step::Close]).await.is_err());
    for member in [a, b, c] {
        assert!(get(&member.store, 1).unwrap() == noise(1, PACKET_SIZE + 100));
    }
}

#[tokio::test]
async fn a_holder_that_fell_back_to_another_writers_bytes_is_not_resumed() {
    let rig = Rig::new();
    let [a] = &rig.members().await;
    // Generation 1 was acknowledged up to `SMALL`, but a crash left only generation 0, which is longer.
    put(&a.store, 1, LARGE).unwrap();
    let mut writer = Writer::resume(&rig, writing(2, 0), block(1, SMALL), &[a], 1).await;
    assert_eq!(writer.send(&[data(SMALL, 1), Step::Close]).await.unwrap_err().error, Error::NoReplica(BLOCK));
    assert_eq!(a.store.index().get(BLOCK).unwrap().block, block(0, LARGE));
}

#[tokio::test]
async fn a_capability_allows_only_what_it_says() {
    let rig = Rig::new();
    let [a] = &rig.members().await;
    put(&a.store, 1, SMALL).unwrap();
    for (access, offset) in [(Access::Read, SMALL), (writing(1, SMALL), SMALL - 1)] {
        let mut writer = Writer::open(&rig, access, offset, &[a], 1).await;
        assert_eq!(writer.send(&[data(offset, 1), Step::Close]).await.unwrap_err().error, Error::BadCapability(BLOCK));
    }
    let expired = rig.namenode.lock().key.issue(BLOCK, Access::Read, Timestamp(1));
    for capability in [expired, CapabilityKey::random().issue(BLOCK, Access::Read, Timestamp(u64::MAX))] {
        let request = ReadBlock { block: block(0, SMALL), range: 0..1, capability };
        let peer = rig.client.peer(&a.location.address, Role::Datanode);
        let mut stream = BlockStream::open(peer, &request, Duration::from_secs(30)).await.unwrap();
        assert_eq!(stream.next().await.err(), Some(Error::BadCapability(BLOCK)));

        let (request, socket) = (OpenLocal { block: request.block, capability }, a.node.local_socket().to_owned());
        assert_eq!(blocking(move || request.call(&socket)).await.err(), Some(Error::BadCapability(BLOCK)));
    }
}

#[tokio::test]
async fn the_local_socket_gives_a_read_only_descriptor_or_one_blocks_bytes() {
    let (rig, dir) = (Rig::new(), tempfile::tempdir().unwrap());
    let store = Store::open(Arc::new(RealDisk), &[dir.path().into()], 0).unwrap();
    let a = rig.start(store, SimulatedDisk::default(), Settings::default());
    wait_until(|| a.node.stats().registered).await;
    for length in [SMALL, LARGE] {
        put(&a.store, 2, SMALL).and_then(|()| put(&a.store, 1, length)).unwrap();
        let request = OpenLocal { block: block(0, length), capability: rig.capability(Access::Read) };
        let socket = a.node.local_socket().to_owned();
        let (replica, contents) = blocking(move || request.call(&socket)).await.unwrap();
        let bytes = match contents {
            LocalContents::Bytes(bytes) => bytes,
            LocalContents::File(file) => {
                assert!(file.file().write_at(b"x", 0).is_err());
                wire::data::Buffer::filled(replica.length, |room| file.read_at(room, 0)).unwrap()
            }
        };
        assert!(bytes == noise(1, length) && Packet::stored(0, bytes, &replica.hashes).is_intact());
    }
}
