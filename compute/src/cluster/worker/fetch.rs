//! Streams a segment from another node into the merge, a piece ahead of it.
//!
//! If the node is lost part of the way through, reading goes on at the same offset in the output of the map's rerun.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;

use bytes::{Buf, Bytes};
use tokio::task::JoinHandle;
use wire::{Peer, Result};

use super::gather::Gatherer;
use crate::cluster::protocol::shuffle::ReadOutput;
use crate::cluster::protocol::workers::Whereabouts;
use crate::runtime::output_path;
use crate::sort::{Segment, SegmentSource, SpillReader};

const SMALLEST_PIECE: u64 = 128 << 10;
const LARGEST_PIECE: u64 = 1 << 20;

pub struct RemoteSegment {
    gatherer: Arc<Gatherer>,
    map: u32,
    unrequested: Range<u64>,
    piece: u64,
    coming: Option<JoinHandle<VecDeque<Bytes>>>,
    arrived: VecDeque<Bytes>,
}

impl RemoteSegment {
    /// Holds about `memory` bytes while it is being read.
    pub fn source(gatherer: &Arc<Gatherer>, map: u32, segment: Segment, memory: u64) -> SegmentSource {
        let mut reader = Self {
            gatherer: gatherer.clone(),
            map,
            unrequested: segment.offset..segment.offset + segment.len,
            piece: 1 << (memory / 2).clamp(SMALLEST_PIECE, LARGEST_PIECE).ilog2(),
            coming: None,
            arrived: VecDeque::new(),
        };
        let open = move || {
            reader.request_next();
            Ok(Box::new(reader) as Box<dyn Read + Send>)
        };
        SegmentSource { map, segment, open: Box::new(open) }
    }

    fn request_next(&mut self) {
        let Range { start, end } = self.unrequested;
        // Pieces end on multiples of their size, so that all but the first are aligned in the file.
        self.unrequested.start = end.min((start + 1).next_multiple_of(self.piece));
        let fetch = fetch(self.gatherer.clone(), self.map, start..self.unrequested.start);
        self.coming = (start < end).then(|| self.gatherer.runtime.spawn(fetch));
    }
}

impl Read for RemoteSegment {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if self.arrived.is_empty()
            && let Some(coming) = self.coming.take()
        {
            self.arrived = self.gatherer.runtime.block_on(coming)?;
            self.request_next();
        }
        let Some(chunk) = self.arrived.front_mut() else { return Ok(0) };
        let length = chunk.len().min(out.len());
        chunk.copy_to_slice(&mut out[..length]);
        self.arrived.pop_front_if(|chunk| chunk.is_empty());
        Ok(length)
    }
}

impl Drop for RemoteSegment {
    fn drop(&mut self) {
        self.coming.as_ref().map(JoinHandle::abort);
    }
}

async fn fetch(gatherer: Arc<Gatherer>, map: u32, range: Range<u64>) -> VecDeque<Bytes> {
    loop {
        let (attempt, whereabouts) = gatherer.locate(map);
        let request = ReadOutput { pass: gatherer.pass(), map: attempt, range: range.clone() };
        let fetched = match whereabouts {
            Whereabouts::Here(_) => read_here(&gatherer, &request).ok(),
            Whereabouts::At(address) => tokio::select! {
                fetched = gatherer.ask(&address, |peer| read_at(peer, &request)) => fetched,
                () = gatherer.replaced(attempt) => None,
            },
        };
        match fetched {
            Some(chunks) => return chunks,
            None => gatherer.await_rerun(attempt).await,
        }
    }
}

async fn read_at(peer: Peer, request: &ReadOutput) -> Result<VecDeque<Bytes>> {
    let (_, mut receiver) = peer.open(request).await?;
    let (mut chunks, mut left) = (VecDeque::new(), (request.range.end - request.range.start) as usize);
    while left > 0 {
        let chunk = receiver.chunk(left).await?;
        left -= chunk.len();
        chunks.push_back(chunk);
    }
    Ok(chunks)
}

fn read_here(gatherer: &Gatherer, request: &ReadOutput) -> io::Result<VecDeque<Bytes>> {
    let mut bytes = Vec::new();
    SpillReader::open(&output_path(&gatherer.briefing.scratch, request.map), request.range.clone())?
        .read_to_end(&mut bytes)?;
    Ok([bytes.into()].into())
}
