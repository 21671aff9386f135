//! Fits the namespace, its store and the transport to openraft. One voter and three run the same code.

mod log_store;
mod machine;
mod network;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use openraft::type_config::alias;
use openraft::{BasicNode, Config, Membership, SnapshotPolicy, StoredMembership};
use serde::{Deserialize, Serialize};
use wire::{Address, NamenodeId, Timestamp};

pub use log_store::LogStore;
pub use machine::{Machine, Transfer};
pub use network::{Network, routes};

use crate::Settings;
use crate::namespace::{Command, Outcome};

/// Commands that arrived together, and so share one entry and one fsync.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Batch {
    pub time: Timestamp,
    pub commands: Vec<Command>,
}

impl fmt::Display for Batch {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} commands", self.commands.len())
    }
}

openraft::declare_raft_types!(pub Types: D = Batch, R = Vec<wire::Result<Outcome>>);

pub type Raft = openraft::Raft<Types, Machine>;
pub type Entry = alias::EntryOf<Types>;
pub type LogId = alias::LogIdOf<Types>;
pub type Vote = alias::VoteOf<Types>;
/// How much of the log a namespace has applied, and who the namenodes were then.
pub type Position = alias::SnapshotMetaOf<Types>;

/// Where a new or restored namespace starts: before any election, with one namenode.
pub fn first_position(id: NamenodeId, address: Address) -> Position {
    let start = Some(LogId::new(*Vote::new(0, 0).leader_id(), 0));
    let nodes = BTreeMap::from([(id.0, BasicNode::new(address))]);
    let membership = Membership::new(vec![BTreeSet::from([id.0])], nodes).expect("the voter is listed");
    Position { last_log_id: start, last_membership: StoredMembership::new(start, membership) }
}

pub fn config(settings: &Settings) -> wire::Result<Config> {
    Config {
        cluster_name: "sengi".to_owned(),
        heartbeat_interval: settings.election_ms / 4,
        election_timeout_min: settings.election_ms,
        election_timeout_max: settings.election_ms * 3 / 2,
        install_snapshot_timeout: 600_000,
        // Backups are taken by size and age, which the count of entries says little about.
        snapshot_policy: SnapshotPolicy::Never,
        max_in_snapshot_log_to_keep: 0,
        enable_pre_vote: Some(true),
        enable_leader_restore: Some(false),
        ..Config::default()
    }
    .validate()
    .map_err(|error| wire::Error::Invalid(format!("election_ms under [namenode] is too small: {error}")))
}
