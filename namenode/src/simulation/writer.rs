//! A client that changes and writes a few paths at random, retrying each request until it is answered.

use wire::namenode::{
    AddBlock, Append, Attributes, Block, Close, Commit, Concat, Create, Delete, MIN_BLOCK_SIZE, MakeDirectory,
    Pipeline, Placement, RecoverBlock, Rename, RenewLeases, RequestId, SetAttributes, StoredBlock, Truncate,
};
use wire::{ClientId, Error, FilePath, NodeId, Result, WriteId};

use super::datanode::Datanodes;
use super::network::{Network, Party, Reply, Request, TIMEOUT};
use super::path;
use crate::namespace::Operation;

pub struct Client {
    pub id: ClientId,
    pub asleep_until: u64,
    random: fastrand::Rng,
    number: u64,
    /// The request that it waits on, the bytes that this commits, and the number and step of its last sending.
    pending: Option<(Operation, Vec<u8>)>,
    call: Option<(u64, u64)>,
    write: Option<WriteId>,
    /// Its `block` is kept at the committed length, and its `holders` at those that have that much.
    pipeline: Option<Pipeline>,
}

pub fn create(path: FilePath, replication: u8) -> Create {
    let first_block = Some(Placement::default());
    Create {
        path,
        overwrite: true,
        parents: true,
        hidden: false,
        mode: 0o644,
        replication,
        block_size: MIN_BLOCK_SIZE,
        first_block,
    }
}

/// Sends `bytes` down the chain until a node fails, and returns that node or else the receipts.
pub fn write_chain(
    pipeline: &Pipeline,
    bytes: &[u8],
    nodes: &mut Datanodes,
    network: &mut Network,
) -> Result<StoredBlock, NodeId> {
    let Block { id, generation, length } = pipeline.block;
    // The namenode's word that a holder is current is taken on trust, which is what is under test.
    let earlier = Block { id, generation: wire::Generation(0), length };
    let (mut receipts, mut prefix) = (Vec::new(), (length == 0).then(Vec::new));
    for (index, location) in pipeline.nodes.iter().enumerate() {
        let node = nodes.get_mut(&location.id).filter(|node| node.is_running(network.now) && !network.falters());
        let node = node.ok_or(location.id)?;
        if index < pipeline.holders && length > 0 {
            prefix = node.read(&earlier);
        }
        let whole = [prefix.as_deref().ok_or(location.id)?, bytes].concat();
        receipts.push(node.write(id, generation, whole).ok_or(location.id)?);
    }
    Ok(StoredBlock { block: Block { id, generation, length: length + bytes.len() as u64 }, receipts })
}

impl Client {
    pub fn new(id: ClientId, seed: u64) -> Self {
        let random = fastrand::Rng::with_seed(seed);
        Self { id, asleep_until: 0, random, number: 0, pending: None, call: None, write: None, pipeline: None }
    }

    pub fn act(&mut self, network: &mut Network, nodes: &mut Datanodes) {
        if network.now < self.asleep_until {
            return;
        }
        if let Some(write) = self.write.filter(|_| network.now.is_multiple_of(3)) {
            network.call(Party::Client(self.id), Request::Renew(RenewLeases { client: self.id, writes: vec![write] }));
        }
        if self.pending.is_none() {
            self.number += 1;
            self.pending = Some(match self.write {
                Some(write) => self.continue_write(write, network, nodes),
                None => (self.random_operation(), Vec::new()),
            });
        }
        if self.call.is_none_or(|(_, sent)| network.now >= sent + TIMEOUT) {
            let (operation, bytes) = self.pending.clone().unwrap();
            let id = RequestId { client: self.id, number: self.number, oldest_pending: self.number };
            self.call =
                Some((network.call(Party::Client(self.id), Request::Change(id, operation, bytes)), network.now));
        }
    }

    pub fn hear(&mut self, call: u64, reply: &Result<Reply>) {
        if self.call.take_if(|(expected, _)| *expected == call).is_none() || matches!(reply, Err(Error::NotReady(_))) {
            return;
        }
        match (self.pending.take().unwrap().0, reply.clone()) {
            (_, Ok(Reply::Opened(opened))) => (self.write, self.pipeline) = (Some(opened.write), opened.block),
            (_, Ok(Reply::Placed(pipeline))) => self.pipeline = Some(pipeline),
            (Operation::Commit(commit), Ok(_)) => {
                let block = commit.blocks[0].block;
                let open = self.pipeline.take().filter(|_| block.length < MIN_BLOCK_SIZE);
                self.pipeline = open.map(|pipeline| Pipeline { block, holders: pipeline.nodes.len(), ..pipeline });
            }
            // A writer that fails just walks away, and its lease has to clear up.
            _ => (self.write, self.pipeline) = (None, None),
        }
    }

    fn continue_write(&mut self, write: WriteId, network: &mut Network, nodes: &mut Datanodes) -> (Operation, Vec<u8>) {
        let Some(pipeline) = &self.pipeline else {
            return (AddBlock { write, placement: Placement::default() }.into(), Vec::new());
        };
        let length = self.random.u64(1..400).min(MIN_BLOCK_SIZE - pipeline.block.length);
        let bytes = self.random.u64(..).to_le_bytes().into_iter().cycle().take(length as usize).collect::<Vec<_>>();
        match write_chain(pipeline, &bytes, nodes, network) {
            Ok(stored) => {
                let commit = Commit { write, blocks: vec![stored] };
                (if self.random.u8(..3) == 0 { Close(commit).into() } else { commit.into() }, bytes)
            }
            Err(failed) => {
                let holders = pipeline.nodes[..pipeline.holders].iter().map(|node| node.id);
                let survivors: Vec<_> = holders.filter(|node| *node != failed).collect();
                if survivors.is_empty() && pipeline.block.length > 0 {
                    return (Close(Commit { write, blocks: Vec::new() }).into(), Vec::new());
                }
                let placement = Placement { near: None, avoid: vec![failed] };
                (RecoverBlock { write, block: pipeline.block.id, survivors, placement }.into(), Vec::new())
            }
        }
    }

    fn random_path(&mut self) -> FilePath {
        let depth = self.random.choice([1, 1, 2, 2, 2, 3]).unwrap();
        path(&(0..depth).map(|_| self.random.choice(["/a", "/b", "/c"]).unwrap()).collect::<String>())
    }

    fn random_operation(&mut self) -> Operation {
        let (path, other, flag) = (self.random_path(), self.random_path(), self.random.bool());
        let replication = self.random.choice([1, 2, 3, 3, 3, 4]).unwrap();
        match self.random.u8(..20) {
            0..5 => Create { hidden: flag, overwrite: self.random.u8(..4) == 0, ..create(path, replication) }.into(),
            5..10 => Append { path }.into(),
            10 => MakeDirectory { path, parents: flag, mode: 0o755 }.into(),
            11 => Delete { path, recursive: flag }.into(),
            12..14 => Rename { from: path, to: other, overwrite: flag, record: None, on_behalf_of: None }.into(),
            14..16 => Truncate { path, length: self.random.u64(..700) }.into(),
            16 => Concat { target: path, sources: vec![other] }.into(),
            _ => SetAttributes {
                path,
                attributes: Attributes { replication: Some(replication), ..Attributes::default() },
            }
            .into(),
        }
    }
}
