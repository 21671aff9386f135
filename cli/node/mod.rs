//! The nodes of this host: each is a directory in the home, such as `datanode-1`.
//!
//! A directory is built under another name and renamed once whole, and nothing else ever formats one. So a node that
//! is started on the wrong directory fails, and cannot come up empty.

mod location;
mod process;
pub mod renewal;

use std::fmt;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use client::Client;
pub use location::{Location, Relocation, web_url};
use serde::{Deserialize, Serialize};
use wire::enrolment::{Admission, Application, Invitee};
use wire::{Authority, Credentials, Home, NamenodeId, PrivateKey, private_file};

#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub enum Kind {
    Namenode,
    Datanode,
}

impl fmt::Display for Kind {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.pad(match self {
            Self::Namenode => "namenode",
            Self::Datanode => "datanode",
        })
    }
}

/// What `node.toml` holds.
#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct Record {
    /// The id under which the cluster lists the node. A datanode has one once it has run.
    pub id: Option<String>,
    /// A namenode that has yet to be added to the others. Without this, a removed one would add itself back.
    #[serde(default)]
    pub joining: bool,
    #[serde(flatten)]
    pub location: Location,
}

#[derive(Clone, Debug, Eq, Ord, PartialEq, PartialOrd)]
pub struct NodeDir {
    pub kind: Kind,
    number: usize,
    pub path: PathBuf,
}

impl NodeDir {
    /// The node of this kind with this number, counted from 1, whether or not it exists.
    pub fn new(home: &Home, kind: Kind, number: usize) -> Self {
        Self { kind, number, path: home.dir().join(format!("{kind}-{number}")) }
    }

    /// Every node in the home, namenodes first.
    pub fn all(home: &Home) -> Result<Vec<Self>> {
        if !home.dir().try_exists()? {
            return Ok(Vec::new());
        }
        let mut nodes = Vec::new();
        for entry in fs::read_dir(home.dir()).with_context(|| format!("cannot list {}", home.dir().display()))? {
            let path = entry?.path();
            let number = path.to_string_lossy().rsplit_once('-').and_then(|(_, number)| number.parse().ok());
            let candidates = [Kind::Namenode, Kind::Datanode].map(|kind| Some(Self::new(home, kind, number?)));
            nodes.extend(candidates.into_iter().flatten().filter(|node| node.path == path));
        }
        nodes.sort();
        Ok(nodes)
    }

    pub fn all_of(home: &Home, kind: Kind) -> Result<Vec<Self>> {
        Ok(Self::all(home)?.into_iter().filter(|node| node.kind == kind).collect())
    }

    /// The directory for one more node of this kind.
    pub fn next(home: &Home, kind: Kind) -> Result<Self> {
        Ok(Self::new(home, kind, Self::all_of(home, kind)?.last().map_or(1, |last| last.number + 1)))
    }

    /// Where the namespace or the blocks are kept.
    pub fn data(&self) -> PathBuf {
        self.path.join("data")
    }

    /// A namenode's backups, or a datanode's copies of them.
    pub fn backups(&self) -> PathBuf {
        match self.kind {
            Kind::Namenode => self.data().join(namenode::BACKUPS),
            Kind::Datanode => self.path.join("backups"),
        }
    }

    pub fn log_file(&self) -> PathBuf {
        self.path.join("log")
    }

    pub fn credentials_file(&self) -> PathBuf {
        self.path.join("node.pem")
    }

    /// A namenode's authority, or the credentials of a datanode's guests.
    pub fn second_credentials_file(&self) -> PathBuf {
        self.path.join(match self.kind {
            Kind::Namenode => "authority.pem",
            Kind::Datanode => "guest.pem",
        })
    }

    pub fn credentials(&self) -> Result<Credentials> {
        Ok(Credentials::load(&self.credentials_file())?)
    }

    pub fn authority(&self) -> Result<Authority> {
        Ok(Authority::from_credentials(Credentials::load(&self.second_credentials_file())?))
    }

    /// A namenode's id is the end of its name, so that either one gives the other.
    pub fn namenode_id(&self) -> Result<NamenodeId> {
        Ok(self.credentials()?.certificate()?.identity.name.trim_start_matches("namenode-").parse()?)
    }

    pub fn record(&self) -> Result<Record> {
        private_file::load(&self.path.join("node.toml"))?.with_context(|| {
            format!(
                "{} holds no {}; check $SENGI_HOME, or make one with `sengi cluster up` or `sengi cluster join`",
                self.path.display(),
                self.kind
            )
        })
    }

    pub fn save(&self, record: &Record) -> Result<()> {
        Ok(private_file::store(&self.path.join("node.toml"), record)?)
    }

    /// Stores the certificates that `keys` were given.
    pub fn install(&self, keys: Keys, admission: Admission) -> Result<()> {
        let second_chain = admission.second_chain.context("the namenode left out one of the node's certificates")?;
        Credentials::new(keys.second, second_chain)?.save(&self.second_credentials_file())?;
        Ok(Credentials::new(keys.own, admission.chain)?.save(&self.credentials_file())?)
    }

    /// Makes a node that will join the running cluster when it first starts.
    pub fn create(&self, location: Location, keys: Keys, admission: Admission) -> Result<()> {
        self.build(|draft| {
            draft.install(keys, admission)?;
            let id = (self.kind == Kind::Namenode).then(|| draft.namenode_id()).transpose()?;
            id.map(|id| namenode::prepare_to_join(&draft.data(), id)).transpose()?;
            Ok(Record { id: id.map(|id| id.to_string()), joining: id.is_some(), location })
        })
    }

    /// Makes the first namenode of a cluster, with an empty namespace or a backup's.
    pub fn found(&self, location: Location, root: &Authority, lifetime: Duration, backup: Option<&Path>) -> Result<()> {
        let keys = Keys::generate()?;
        let admission = keys.application(location.hosts())?.admit(&Invitee::Namenode, root, lifetime)?;
        let credentials = Credentials::new(keys.own, admission.chain)?;
        self.build(|draft| {
            root.credentials().save(&draft.second_credentials_file())?;
            credentials.save(&draft.credentials_file())?;
            let id = draft.namenode_id()?;
            namenode::format(&draft.data(), id, location.advertise.clone(), backup)?;
            Ok(Record { id: Some(id.to_string()), joining: false, location })
        })
    }

    fn build(&self, fill: impl FnOnce(&Self) -> Result<Record>) -> Result<()> {
        let home = self.path.parent().unwrap_or(Path::new("/"));
        let scratch = tempfile::Builder::new().prefix(".new-").tempdir_in(home)?;
        let draft = Self { path: scratch.path().join("node"), ..*self };
        draft.save(&fill(&draft)?)?;
        fs::rename(&draft.path, &self.path).with_context(|| format!("cannot create {}", self.path.display()))?;
        Ok(File::open(home)?.sync_all()?)
    }
}

impl fmt::Display for NodeDir {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}-{}", self.kind, self.number)
    }
}

/// The same client, reading from the disks of the home's own datanodes what they hold.
pub fn with_local_datanodes(client: &Client) -> Result<Client> {
    NodeDir::all_of(&Home::locate()?, Kind::Datanode)?.iter().try_fold(client.clone(), |client, node| {
        let Some(id) = node.record()?.id else { return Ok(client) };
        Ok(client.with_local_datanode(id.parse()?, &datanode::socket_in(&node.data())))
    })
}

/// The two private keys of a node, which never leave its host.
pub struct Keys {
    pub own: PrivateKey,
    second: PrivateKey,
}

impl Keys {
    pub fn generate() -> Result<Self> {
        Ok(Self { own: PrivateKey::generate()?, second: PrivateKey::generate()? })
    }

    pub fn of(node: &NodeDir) -> Result<Self> {
        let second = Credentials::load(&node.second_credentials_file())?.key().clone();
        Ok(Self { own: node.credentials()?.key().clone(), second })
    }

    pub fn application(&self, hosts: Vec<String>) -> Result<Application> {
        Ok(Application { key: self.own.public()?, second_key: self.second.public()?, hosts })
    }
}
