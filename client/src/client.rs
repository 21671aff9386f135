//! The handle through which a program uses a cluster: who it acts as, and how its calls travel.
//!
//! Every change carries a request id, so that it takes effect once however often it has to be sent.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use tokio::sync::OnceCell;
use wire::namenode::{Change, Mutation, User};
use wire::{Call, ClientId, Endpoint, Epoch, FilePath, Home, Namenodes, NodeId, Result, Token};

use crate::Settings;
use crate::requests::Requests;
use crate::suspects::Suspects;

/// Clones are cheap, and share their connections.
#[derive(Clone)]
pub struct Client {
    namenodes: Namenodes,
    requests: Arc<Requests>,
    settings: Arc<Settings>,
    fence: Option<Epoch>,
    near: Option<NodeId>,
    pub(crate) local_sockets: Arc<BTreeMap<NodeId, Arc<Path>>>,
    pub(crate) suspects: Arc<Suspects>,
    pub(crate) caller: Arc<Caller>,
}

/// What is known of the user, each part learnt when it is first needed.
#[derive(Default)]
pub(crate) struct Caller {
    pub user: OnceCell<User>,
    pub home: OnceCell<FilePath>,
}

impl Client {
    /// A client of the cluster that `$SENGI_HOME` describes. Call it inside a tokio runtime.
    pub fn connect() -> Result<Self> {
        Self::from_home(&Home::locate()?)
    }

    pub fn from_home(home: &Home) -> Result<Self> {
        Ok(Self::new(home.connect()?).with_settings(Settings::load(home)?))
    }

    pub fn new(namenodes: Namenodes) -> Self {
        Self {
            namenodes,
            requests: Arc::new(Requests::new()),
            settings: Arc::default(),
            fence: None,
            near: None,
            local_sockets: Arc::default(),
            suspects: Arc::default(),
            caller: Arc::default(),
        }
    }

    pub fn with_settings(&self, settings: Settings) -> Self {
        Self { settings: Arc::new(settings), ..self.clone() }
    }

    /// Acts as the user for whom `token` speaks.
    pub fn with_token(&self, token: Token) -> Self {
        Self { namenodes: self.namenodes.with_token(token), caller: Arc::default(), ..self.clone() }
    }

    /// Makes changes only while `epoch` lasts, so that a deposed leader's are refused.
    pub fn fenced(&self, epoch: Epoch) -> Self {
        Self { fence: Some(epoch), ..self.clone() }
    }

    /// Prefers the datanode that this process runs on, for reading and for the first replica of what it writes.
    pub fn on_node(&self, node: NodeId) -> Self {
        Self { near: Some(node), ..self.clone() }
    }

    /// Reads the blocks of a datanode on this host straight from its disk, by way of its socket.
    pub fn with_local_datanode(&self, node: NodeId, socket: &Path) -> Self {
        let mut client = self.clone();
        Arc::make_mut(&mut client.local_sockets).insert(node, socket.into());
        client
    }

    pub fn id(&self) -> ClientId {
        self.requests.client()
    }

    pub fn near(&self) -> Option<NodeId> {
        self.near
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    pub fn namenodes(&self) -> &Namenodes {
        &self.namenodes
    }

    pub fn endpoint(&self) -> &Endpoint {
        self.namenodes.endpoint()
    }

    /// Asks the leading namenode.
    pub async fn call<C: Call>(&self, request: &C) -> Result<C::Reply> {
        self.namenodes.call(request).await
    }

    /// Has the leading namenode make a change, exactly once if this succeeds.
    pub async fn change<M: Mutation>(&self, mutation: M) -> Result<M::Reply> {
        let pending = self.requests.begin();
        self.call(&Change { id: pending.id, fence: self.fence, mutation }).await
    }
}
