//! Real datanodes on loopback, with simulated disks and a namenode that does only as the test says.

mod chain;
mod orders;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::task::JoinHandle;
use wire::namenode::{Block, Heartbeat, NodeLocation, Order, Register, Registration, Replica};
use wire::{
    Access, Address, BlockId, Capability, CapabilityKey, ClusterId, Endpoint, Epoch, Error, Generation, Namenodes,
    NodeId, Result, Role, Router, TestNetwork, Timestamp,
};

use crate::disk::simulated::SimulatedDisk;
use crate::store::Store;
use crate::store::tests::{LARGE, SMALL, damaged, file_named, get, noise, open, put};
use crate::{Datanode, Settings};

const BLOCK: BlockId = BlockId(1);

#[derive(Default)]
struct Namenode {
    cluster: ClusterId,
    epoch: Epoch,
    key: CapabilityKey,
    registrations: u64,
    nodes: HashMap<NodeId, Session>,
}

#[derive(Default)]
struct Session {
    heartbeats: u64,
    replicas: BTreeMap<BlockId, Replica>,
    failed_copies: Vec<BlockId>,
    orders: Vec<Order>,
}

struct Rig {
    network: TestNetwork,
    namenode: Arc<Mutex<Namenode>>,
    address: Address,
    client: Endpoint,
    sockets: tempfile::TempDir,
}

struct Member {
    node: Datanode,
    location: NodeLocation,
    store: Arc<Store>,
    disk: SimulatedDisk,
    endpoint: Endpoint,
    running: JoinHandle<Result<()>>,
}

impl Namenode {
    fn register(&mut self, request: &Register) -> Registration {
        self.registrations += 1;
        self.nodes.entry(request.node.id).or_default().replicas.clear();
        let Self { cluster, epoch, key, registrations: session, .. } = *self;
        Registration { cluster, epoch, session, key, heartbeat_every: Duration::from_millis(10) }
    }

    fn heartbeat(&mut self, Heartbeat { node, report, .. }: Heartbeat) -> Result<Vec<Order>> {
        let session = self.nodes.get_mut(&node).ok_or(Error::Unregistered)?;
        let replicas = report.page.into_iter().flat_map(|page| page.replicas).chain(report.changed);
        session.replicas.extend(replicas.map(|replica| (replica.block.id, replica)));
        session.replicas.retain(|block, _| !report.gone.contains(block));
        session.failed_copies.extend(report.ended_orders.iter().filter(|(_, done)| !done).map(|(block, _)| block));
        session.heartbeats += 1;
        Ok(std::mem::take(&mut session.orders))
    }
}

impl Rig {
    fn new() -> Self {
        let namenode = Arc::new(Mutex::new(Namenode { key: CapabilityKey::random(), ..Namenode::default() }));
        let router = Router::new()
            .on_with(namenode.clone(), async |state, _, request: Register| Ok(state.lock().register(&request)))
            .on_with(namenode.clone(), async |state, _, request: Heartbeat| state.lock().heartbeat(request));
        let network = TestNetwork::new();
        let (address, client) = (network.serve(Role::Namenode, router), network.client("ann", Role::User));
        Self { network, namenode, address, client, sockets: tempfile::tempdir().unwrap() }
    }

    async fn members<const N: usize>(&self) -> [Member; N] {
        let members = [(); N].map(|()| {
            let disk = SimulatedDisk::default();
            self.start(open(&disk).unwrap(), disk, Settings::default())
        });
        wait_until(|| members.iter().all(|member| member.node.stats().registered)).await;
        members
    }

    fn start(&self, store: Arc<Store>, disk: SimulatedDisk, settings: Settings) -> Member {
        let endpoint = self.network.server(Role::Datanode);
        let namenodes = Namenodes::new(endpoint.clone(), [self.address.clone()]);
        // Longer than a socket's address may be.
        let socket = self.sockets.path().join(store.node().to_string().repeat(8)).join("local.sock");
        let node = Datanode::with_store(settings, store.clone(), socket, namenodes);
        let location = NodeLocation { id: node.id(), address: endpoint.address().into(), rack: "/".into(), web: None };
        let (server, router) = (endpoint.clone(), node.router());
        tokio::spawn(async move { server.serve(router).await });
        let running = tokio::spawn(node.clone().run(location.address.clone(), location.rack.clone(), None));
        Member { node, location, store, disk, endpoint, running }
    }

    fn capability(&self, access: Access) -> Capability {
        self.namenode.lock().key.issue(BLOCK, access, Timestamp(u64::MAX))
    }

    fn session<T>(&self, member: &Member, look: impl FnOnce(&mut Session) -> T) -> T {
        look(self.namenode.lock().nodes.entry(member.location.id).or_default())
    }

    /// What the namenode has been told of the member's replica.
    fn reported(&self, member: &Member) -> Option<Replica> {
        self.session(member, |session| session.replicas.get(&BLOCK).copied())
    }
}

fn block(generation: u64, length: usize) -> Block {
    Block { id: BLOCK, generation: Generation(generation), length: length as u64 }
}

fn locations(members: &[&Member]) -> Vec<NodeLocation> {
    members.iter().map(|member| member.location.clone()).collect()
}

async fn wait_until(mut condition: impl FnMut() -> bool) {
    let polling = async {
        while !condition() {
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), polling).await.expect("the condition comes to hold");
}
