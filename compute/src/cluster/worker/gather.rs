//! Finds a reducer's segments as maps finish.
//!
//! Small segments are fetched at once, within a budget. Large ones stay where they are and stream into the merge, so
//! they are never copied to this node's disk. Output that cannot be reached is reported, and its rerun awaited.

use std::collections::BTreeMap;
use std::io::Cursor;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::sync::{mpsc, watch};
use wire::{Address, Endpoint, Peer, Receiver, Result, Role};

use super::fetch::RemoteSegment;
use super::{Shared, Worker};
use crate::cluster::protocol::shuffle::{ListSegments, MAX_LISTED, MAX_READ, Pass, come_inline};
use crate::cluster::protocol::workers::{Briefing, Notice, Whereabouts};
use crate::cluster::{AttemptId, counter};
use crate::runtime::output_path;
use crate::runtime::{Reporter, Task};
use crate::sort::{Segment, SegmentSource};

/// The memory for segments that are fetched while maps still run.
const PREFETCH: u64 = 32 << 20;
/// The memory for reading ahead in the others.
const READ_AHEAD: u64 = 24 << 20;
const LISTS_AT_ONCE: usize = 8;
/// A node that is silent for this long is paused, cut off or dead.
const SILENCE_LIMIT: Duration = Duration::from_secs(3);
const WAITING_TICK: Duration = Duration::from_millis(100);

pub type News = Vec<(AttemptId, Whereabouts)>;

#[derive(Default)]
struct Known {
    announced: News,
    /// Each map's latest entry in `announced`.
    latest: BTreeMap<u32, usize>,
}

/// A map's segments for this reducer, and how to get their bytes.
enum Found {
    Here(PathBuf, Vec<Segment>),
    Fetched(Vec<(Segment, Bytes)>),
    Remote(Vec<Segment>),
}

pub struct Gatherer {
    pub briefing: Arc<Briefing>,
    pub runtime: tokio::runtime::Handle,
    endpoint: Endpoint,
    partition: u32,
    reporter: Arc<Reporter>,
    shared: Arc<Shared>,
    known: watch::Receiver<Known>,
    /// The attempt of each map whose bytes are being used.
    used: parking_lot::Mutex<BTreeMap<u32, AttemptId>>,
}

impl Gatherer {
    pub(super) fn start(worker: &Worker, task: &Task, mut news: mpsc::UnboundedReceiver<News>) -> Arc<Self> {
        let (learn, known) = watch::channel(Known::default());
        tokio::spawn(async move {
            while let Some(outputs) = news.recv().await {
                learn.send_modify(|known| {
                    known
                        .latest
                        .extend((known.announced.len()..).zip(&outputs).map(|(at, (map, _))| (map.task.index, at)));
                    known.announced.extend(outputs);
                });
            }
        });
        Arc::new(Self {
            briefing: worker.briefing.clone(),
            runtime: tokio::runtime::Handle::current(),
            endpoint: worker.client.endpoint().clone(),
            partition: task.index,
            reporter: task.reporter.clone(),
            shared: worker.shared.clone(),
            known,
            used: Default::default(),
        })
    }

    /// Returns once every map's segments are known.
    pub async fn gather(self: &Arc<Self>) -> Vec<SegmentSource> {
        let (mut found, mut seen) = (BTreeMap::new(), 0);
        let (mut unlisted, mut lists) = (BTreeMap::<Address, Vec<AttemptId>>::new(), FuturesUnordered::new());
        while found.len() < self.briefing.maps as usize {
            for (map, whereabouts) in self.news_since(&mut seen) {
                match whereabouts {
                    _ if found.contains_key(&map.task.index) => {}
                    Whereabouts::At(address) => unlisted.entry(address).or_default().push(map),
                    Whereabouts::Here(segments) => {
                        found.insert(
                            map.task.index,
                            (map, Found::Here(output_path(&self.briefing.scratch, map), segments)),
                        );
                    }
                }
            }
            while lists.len() < LISTS_AT_ONCE
                && let Some((address, maps)) = self.next_list(&mut unlisted)
            {
                lists.push(self.list(address, maps));
            }
            tokio::select! {
                Some(listed) = lists.next() => found.extend(listed.into_iter().map(|found| (found.0.task.index, found))),
                () = self.wait(|known| known.announced.len() > seen), if found.len() < self.briefing.maps as usize => {}
                else => {}
            }
        }
        self.sources(found.into_values().collect())
    }

    fn news_since(&self, seen: &mut usize) -> News {
        let known = self.known.borrow();
        let news =
            (*seen..).zip(&known.announced[*seen..]).filter(|(at, (map, _))| known.latest[&map.task.index] == *at);
        *seen = known.announced.len();
        news.map(|(_, output)| output.clone()).collect()
    }

    /// Waiting for maps is no fault of the reducer's, so it holds the timeout off.
    async fn wait(&self, ready: impl Fn(&Known) -> bool) {
        let mut known = self.known.clone();
        while !matches!(tokio::time::timeout(WAITING_TICK, known.wait_for(&ready)).await, Ok(Ok(_))) {
            self.reporter.tick();
        }
        self.reporter.tick();
    }

    fn inline_limit(&self) -> u64 {
        (PREFETCH / u64::from(self.briefing.maps)).min(MAX_READ)
    }

    /// Nodes are taken at random, so that reducers do not all ask the same one first.
    fn next_list(&self, unlisted: &mut BTreeMap<Address, Vec<AttemptId>>) -> Option<(Address, Vec<AttemptId>)> {
        let address = fastrand::choice(unlisted.keys())?.clone();
        let waiting = unlisted.get_mut(&address)?;
        let most = MAX_LISTED.min((MAX_READ / self.inline_limit().max(1)) as usize);
        let maps = waiting.split_off(waiting.len().saturating_sub(most));
        if waiting.is_empty() {
            unlisted.remove(&address);
        }
        Some((address, maps))
    }

    async fn list(&self, address: Address, maps: Vec<AttemptId>) -> Vec<(AttemptId, Found)> {
        let (pass, partition, inline) = (self.pass(), self.partition, self.inline_limit());
        let request = ListSegments { pass, maps, partition, inline };
        let listed = self.ask(&address, |peer| list_at(peer, &request)).await.unwrap_or_default();
        let listed = listed.into_iter().chain(std::iter::repeat_with(|| None));
        let keep = |(&map, found): (&AttemptId, Option<Found>)| {
            found.is_none().then(|| self.report_unfetchable(map));
            Some((map, found?))
        };
        request.maps.iter().zip(listed).filter_map(keep).collect()
    }

    pub fn pass(&self) -> Pass {
        self.briefing.pass
    }

    /// Makes a request of another node, twice if need be, unless the node falls silent.
    pub async fn ask<T, F: Future<Output = Result<T>>>(
        &self,
        address: &Address,
        request: impl Fn(Peer) -> F,
    ) -> Option<T> {
        let peer = self.endpoint.peer(address, Role::Datanode);
        let twice = async {
            match request(peer.clone()).await {
                Ok(reply) => Ok(reply),
                Err(_) => request(peer.clone()).await,
            }
        };
        let outcome = tokio::select! {
            outcome = twice => outcome,
            () = peer.silence(SILENCE_LIMIT) => Err(wire::Error::TimedOut(address.to_string())),
        };
        outcome.inspect_err(|error| eprintln!("cannot fetch map output from {address}: {error}")).ok()
    }

    fn report_unfetchable(&self, map: AttemptId) {
        self.shared.notices.send(Notice::Unfetchable(map)).ok();
    }

    pub fn report_damaged(&self, map: u32) {
        self.used.lock().get(&map).into_iter().for_each(|&attempt| self.report_unfetchable(attempt));
    }

    /// The latest word of where a map's output is.
    pub fn locate(&self, map: u32) -> (AttemptId, Whereabouts) {
        let known = self.known.borrow();
        let latest = known.announced[known.latest[&map]].clone();
        self.used.lock().insert(map, latest.0);
        latest
    }

    /// Resolves once a later attempt's output is announced. It has the same bytes, or this reducer would be killed.
    pub async fn replaced(&self, map: AttemptId) {
        let mut known = self.known.clone();
        known.wait_for(|known| known.announced[known.latest[&map.task.index]].0 != map).await.map(drop).ok();
    }

    pub async fn await_rerun(&self, map: AttemptId) {
        self.report_unfetchable(map);
        self.wait(|known| known.announced[known.latest[&map.task.index]].0 != map).await;
    }

    fn sources(self: &Arc<Self>, found: Vec<(AttemptId, Found)>) -> Vec<SegmentSource> {
        let streamed = |(_, found): &(_, Found)| if let Found::Remote(segments) = found { segments.len() } else { 0 };
        let streams: usize = found.iter().map(streamed).sum();
        if streams == 0 {
            self.shared.notices.send(Notice::Shuffled).ok();
        }
        let (read_ahead, mut sources, mut moved) = (READ_AHEAD / streams.max(1) as u64, Vec::new(), 0);
        for (attempt, found) in found {
            let (map, from) = (attempt.task.index, sources.len());
            self.used.lock().insert(map, attempt);
            match found {
                Found::Here(path, segments) => {
                    sources
                        .extend(segments.into_iter().map(|segment| SegmentSource::local(map, segment, path.clone())));
                    continue;
                }
                Found::Fetched(segments) => sources.extend(segments.into_iter().map(|(segment, bytes)| {
                    SegmentSource { map, segment, open: Box::new(|| Ok(Box::new(Cursor::new(bytes)))) }
                })),
                Found::Remote(segments) => {
                    sources.extend(
                        segments.into_iter().map(|segment| RemoteSegment::source(self, map, segment, read_ahead)),
                    );
                }
            }
            moved += sources[from..].iter().map(|source| source.segment.len).sum::<u64>();
        }
        self.reporter.count(counter::SHUFFLE_BYTES_MOVED, moved);
        sources
    }
}

async fn list_at(peer: Peer, request: &ListSegments) -> Result<Vec<Option<Found>>> {
    let (_, mut receiver) = peer.open(request).await?;
    let mut listed = Vec::new();
    for _ in &request.maps {
        listed.push(match receiver.recv::<Option<Vec<Segment>>>().await? {
            Some(segments) if come_inline(&segments, request.inline) => {
                Some(receive_inline(&mut receiver, segments).await?)
            }
            segments => segments.map(Found::Remote),
        });
    }
    Ok(listed)
}

async fn receive_inline(receiver: &mut Receiver, segments: Vec<Segment>) -> Result<Found> {
    let mut fetched = Vec::new();
    for segment in segments {
        let bytes = receiver.bytes(segment.len as usize).await?;
        fetched.push((segment, bytes));
    }
    Ok(Found::Fetched(fetched))
}
