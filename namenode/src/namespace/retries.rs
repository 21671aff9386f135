//! The outcome of each recent request, so that one sent twice acts once and gets the same answer.

use std::time::Duration;

use imbl::OrdMap;
use serde::{Deserialize, Serialize};
use wire::namenode::RequestId;
use wire::{ClientId, Error, Result, Timestamp};

use super::Outcome;

/// Far longer than a client goes on retrying.
const KEPT_FOR: Duration = Duration::from_secs(600);
/// Bounds what a client that never settles its requests can make us hold.
const KEPT_PER_CLIENT: u64 = 1 << 20;

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
pub struct Retries {
    clients: OrdMap<ClientId, Client>,
    outcomes: OrdMap<(ClientId, u64), Result<Outcome>>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
struct Client {
    settled_below: u64,
    last_active: Timestamp,
}

impl Retries {
    pub fn recall(&self, id: &RequestId) -> Option<Result<Outcome>> {
        if id.number < self.clients.get(&id.client)?.settled_below {
            return Some(Err(Error::Invalid("this request was settled before, and was not applied again".to_owned())));
        }
        self.outcomes.get(&(id.client, id.number)).cloned()
    }

    pub fn remember(&mut self, id: &RequestId, outcome: Result<Outcome>, now: Timestamp) {
        let client = self.clients.entry(id.client).or_default();
        client.last_active = now;
        let settled_below = id.oldest_pending.max(id.number.saturating_sub(KEPT_PER_CLIENT));
        if settled_below > client.settled_below {
            client.settled_below = settled_below;
            self.forget(id.client, settled_below);
        }
        self.outcomes.insert((id.client, id.number), outcome);
    }

    pub fn any_idle(&self, now: Timestamp) -> bool {
        self.idle(now).next().is_some()
    }

    pub fn forget_idle(&mut self, now: Timestamp) {
        for client in self.idle(now).collect::<Vec<_>>() {
            self.clients.remove(&client);
            self.forget(client, u64::MAX);
        }
    }

    fn idle(&self, now: Timestamp) -> impl Iterator<Item = ClientId> {
        self.clients.iter().filter(move |(_, client)| now.since(client.last_active) > KEPT_FOR).map(|(id, _)| *id)
    }

    fn forget(&mut self, client: ClientId, below: u64) {
        let settled: Vec<_> = self.outcomes.range((client, 0)..(client, below)).map(|(key, _)| *key).collect();
        for key in settled {
            self.outcomes.remove(&key);
        }
    }
}
