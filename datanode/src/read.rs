//! Sends a range of a replica with its hashes, as stored. The reader verifies, which covers the way there too.

use std::sync::Arc;

use wire::data::{ReadBlock, packet_ranges};
use wire::{Caller, Error, Receiver, Result, Sender};

use crate::node::Node;

pub(crate) async fn serve(
    node: Arc<Node>,
    _: Caller,
    request: ReadBlock,
    mut sender: Sender,
    _: Receiver,
) -> Result<()> {
    let ReadBlock { block, range, capability } = request;
    node.authorize(&capability, block.id).await?;
    if range.is_empty() || range.end > block.length {
        return Err(Error::Invalid(format!("{} has no bytes {range:?}", block.id)));
    }
    let replica = Arc::new(node.on_disk(move |store| store.read(block)).await?);
    // A reader may pause for as long as it likes. If it dies, so does its connection.
    sender.set_timeout(None);
    for range in packet_ranges(range, replica.length()) {
        let replica = replica.clone();
        let packet = match replica.would_block() {
            true => node.on_disk(move |_| replica.packet(range)).await?,
            false => replica.packet(range)?,
        };
        node.counters.bytes_read.add(packet.data.len() as u64);
        packet.send(&mut sender).await?;
    }
    Ok(())
}
