//! The calls that a datanode answers, and how block bytes travel with their hashes.

mod buffer;
mod chain;
mod file;
mod local;
mod packet;
mod read;

pub use buffer::{ALIGNMENT, Buffer};
pub use chain::{Ack, ChainFailure, ChainReceiver, ChainSender, Step, WriteBlock};
pub use file::BulkFile;
pub use local::{LocalContents, LocalReplica, OpenLocal, with_short_path};
pub use packet::{CHUNK_SIZE, ChunkHash, PACKET_SIZE, Packet, PacketHeader, hash_chunk, packet_ranges};
pub use read::{BlockStream, ReadBlock, VerifyReplica};
