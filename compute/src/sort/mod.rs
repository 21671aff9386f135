//! From a map's records to a reducer's sorted stream, in bounded memory.
//!
//! An [`Aggregator`] may fold values first. A [`Sorter`] sorts a buffer at a time and appends one [`Segment`] per
//! partition to the map's output file. Maps never merge their spills: the reducer's [`Merge`] does that once, so each
//! byte is written once and read once. Keys sort as unsigned bytes, and equal keys keep the order of their maps.

mod aggregator;
mod buffer;
mod memory;
mod merge;
mod segment;
mod sorter;
mod spill_file;
mod table;
mod tally;
#[cfg(test)]
mod tests;

pub use aggregator::Aggregator;
pub(crate) use memory::load_padded;
pub use merge::{LostSegment, Merge, SegmentSource};
pub use segment::Segment;
pub use sorter::{Partitioner, Sorter};
pub use spill_file::SpillReader;
pub(crate) use tally::Tally;
