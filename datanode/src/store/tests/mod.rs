//! The real store on a simulated disk, and on the real one where that is the point.

mod care;
mod crashes;
mod directories;

use std::path::PathBuf;
use std::sync::{Arc, LazyLock};

use bytes::Bytes;
use wire::data::{PACKET_SIZE, Packet, packet_ranges};
use wire::namenode::Block;
use wire::{BlockId, Generation, Result};

use super::{ReplicaWriter, Store};
use crate::disk::simulated::SimulatedDisk;

/// Too long for a pack, and ending inside a chunk.
pub const LARGE: usize = 300_000;
pub const SMALL: usize = 3_000;

pub fn open(disk: &SimulatedDisk) -> Result<Arc<Store>> {
    Store::open(Arc::new(disk.clone()), &[PathBuf::from("/a")], 0)
}

/// Bytes that differ from those of any other seed.
pub fn noise(seed: u64, length: usize) -> Bytes {
    static NOISE: LazyLock<Bytes> = LazyLock::new(|| {
        let mut bytes = vec![0; 4 << 20];
        fastrand::Rng::with_seed(1).fill(&mut bytes);
        bytes.into()
    });
    NOISE.slice(seed as usize..seed as usize + length)
}

fn write(writer: &mut ReplicaWriter, bytes: &Bytes) -> Result<()> {
    bytes.chunks(PACKET_SIZE).try_for_each(|part| writer.write(&Packet::seal(writer.length(), bytes.slice_ref(part))))
}

/// Stores `noise(id, length)` as generation 0 of a block.
pub fn put(store: &Arc<Store>, id: u64, length: usize) -> Result<()> {
    let mut writer = store.create(BlockId(id), Generation(0));
    write(&mut writer, &noise(id, length))?;
    writer.commit().map(drop)
}

/// All of a replica, verified.
pub fn get(store: &Store, id: u64) -> Result<Vec<u8>> {
    let reader = store.read(Block { id: BlockId(id), generation: Generation(0), length: 0 })?;
    let packets = packet_ranges(0..reader.length(), reader.length()).map(|range| reader.verified_packet(range));
    Ok(packets.map(|packet| Ok(packet?.data)).collect::<Result<Vec<_>>>()?.concat())
}

/// Checks a replica as the scrubber does, and says whether it is good.
fn verify(store: &Store, id: u64) -> bool {
    let entry = store.index().get(BlockId(id)).unwrap();
    let intact = get(store, id).is_ok();
    store.set_health(&entry, intact);
    intact
}

pub fn damaged(store: &Store) -> Vec<u64> {
    store.entries().filter(|entry| entry.damaged).map(|entry| entry.block.id.0).collect()
}

fn delete_everything(store: &Store) {
    store.entries().for_each(|entry| store.delete(entry.block.id, entry.block.generation));
    store.erase_deleted();
}

pub fn file_named(disk: &SimulatedDisk, extension: &str) -> PathBuf {
    disk.files_in("/a").into_iter().find(|path| path.extension().is_some_and(|own| own == extension)).unwrap()
}
