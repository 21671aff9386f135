//! Calls whichever namenode leads.
//!
//! A cluster that has never answered gets one attempt, so that a command fails at once when nothing is running. One
//! that has answered is given time to elect a leader or to restart.

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::select_ok;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::{Endpoint, Peer, Receiver, Sender};
use crate::{Address, Call, Error, Result, Role, Token};

const PATIENCE: Duration = Duration::from_secs(30);
const FIRST_PAUSE: Duration = Duration::from_millis(2);
const LONGEST_PAUSE: Duration = Duration::from_millis(100);

/// How long a namenode may be silent before another is tried.
const SILENCE: Duration = Duration::from_secs(1);

/// The same, on returning to one that was silent. The others name it as the leader until they have elected another.
const REPEATED_SILENCE: Duration = Duration::from_millis(375);

/// The namenodes of one cluster. Clones share what they learn of the leader.
#[derive(Clone)]
pub struct Namenodes {
    endpoint: Endpoint,
    known: Arc<Mutex<Known>>,
    token: Option<Token>,
    patience: Duration,
}

struct Known {
    peers: Vec<Peer>,
    /// The namenode to try next, once any has answered.
    favourite: Option<Peer>,
}

impl Namenodes {
    pub fn new(endpoint: Endpoint, addresses: impl IntoIterator<Item = Address>) -> Self {
        let known = Arc::new(Mutex::new(Known { peers: Vec::new(), favourite: None }));
        let namenodes = Self { endpoint, known, token: None, patience: PATIENCE };
        namenodes.set_addresses(addresses);
        namenodes
    }

    pub fn endpoint(&self) -> &Endpoint {
        &self.endpoint
    }

    pub fn addresses(&self) -> Vec<Address> {
        self.known.lock().peers.iter().map(|peer| peer.address().clone()).collect()
    }

    /// Replaces the list of namenodes, for every clone.
    pub fn set_addresses(&self, addresses: impl IntoIterator<Item = Address>) {
        let peers = addresses.into_iter().map(|address| self.endpoint.peer(&address, Role::Namenode)).collect();
        self.known.lock().peers = peers;
    }

    /// The same namenodes, with `token` attached to each call.
    pub fn with_token(&self, token: Token) -> Self {
        Self { token: Some(token), ..self.clone() }
    }

    /// The same namenodes, with calls that stop retrying after `patience` in place of 30 seconds.
    pub fn with_patience(&self, patience: Duration) -> Self {
        Self { patience, ..self.clone() }
    }

    /// Calls the leader. The request may arrive more than once.
    pub async fn call<C: Call>(&self, request: &C) -> Result<C::Reply> {
        self.at_leader(|peer| async move { peer.call(request).await }).await
    }

    /// Opens a stream to the leader, whose handler must start by sending the call's reply.
    pub async fn open<C: Call>(&self, request: &C) -> Result<(C::Reply, Sender, Receiver)> {
        self.at_leader(|peer| async move {
            let (sender, mut receiver) = peer.open(request).await?;
            Ok((receiver.recv().await?, sender, receiver))
        })
        .await
    }

    async fn at_leader<T, F: Future<Output = Result<T>>>(&self, attempt: impl Fn(Peer) -> F) -> Result<T> {
        let (mut first_failure, mut pause, mut silent) = (None, FIRST_PAUSE, Vec::new());
        loop {
            let peer = self.favourite().await.map_err(no_namenode)?;
            let caller = self.token.clone().map_or_else(|| peer.clone(), |token| peer.with_token(token));
            let silence = if silent.contains(peer.address()) { REPEATED_SILENCE } else { SILENCE };
            let error = tokio::select! {
                biased;
                outcome = attempt(caller) => match outcome {
                    Ok(value) => return Ok(value),
                    Err(error) => error,
                },
                () = self.worth_leaving(&peer, silence) => {
                    silent.push(peer.address().clone());
                    Error::TimedOut(peer.address().to_string())
                }
            };
            match &error {
                Error::NotLeader(Some(leader)) => self.follow(leader),
                Error::NotLeader(None) | Error::Unreachable { .. } | Error::TimedOut(_) => self.pass_over(&peer),
                Error::NotReady(_) => {}
                _ => return Err(error),
            }
            if first_failure.get_or_insert_with(Instant::now).elapsed() + pause >= self.patience {
                return Err(no_namenode(error));
            }
            tokio::time::sleep(pause).await;
            pause = LONGEST_PAUSE.min(pause * 3 / 2);
        }
    }

    /// Resolves once `peer` is silent and there is another to turn to, which may be learned of meanwhile.
    async fn worth_leaving(&self, peer: &Peer, silence: Duration) {
        loop {
            peer.silence(silence).await;
            if self.known.lock().peers.len() > 1 {
                return;
            }
        }
    }

    /// The namenode to try, at first whichever answers soonest.
    async fn favourite(&self) -> Result<Peer> {
        let peers = match &*self.known.lock() {
            Known { favourite: Some(peer), .. } => return Ok(peer.clone()),
            Known { peers, favourite: None } => peers.clone(),
        };
        if peers.is_empty() {
            return Err(Error::Invalid("no namenode is known; set `namenodes` under [cluster] in sengi.toml".into()));
        }
        let attempts = peers.iter().map(|peer| Box::pin(async move { peer.connect().await.map(|_| peer) }));
        let first = select_ok(attempts).await?.0.clone();
        Ok(self.known.lock().favourite.get_or_insert(first).clone())
    }

    /// Makes `leader` the next one to try.
    pub(crate) fn follow(&self, leader: &Address) {
        let peer = self.endpoint.peer(leader, Role::Namenode);
        let mut known = self.known.lock();
        if known.peers.iter().all(|peer| peer.address() != leader) {
            known.peers.push(peer.clone());
        }
        known.favourite = Some(peer);
    }

    /// Moves on from `failed`, unless another call already has.
    fn pass_over(&self, failed: &Peer) {
        let Known { peers, favourite } = &mut *self.known.lock();
        let is_failed = |peer: &Peer| peer.address() == failed.address();
        if favourite.as_ref().is_some_and(is_failed) {
            *favourite = peers.iter().skip_while(|peer| !is_failed(peer)).nth(1).or(peers.first()).cloned();
        }
    }
}

fn no_namenode(error: Error) -> Error {
    match error {
        Error::Unreachable { peer, cause } => Error::NoNamenode { peer, cause },
        Error::TimedOut(peer) => {
            Error::NoNamenode { peer, cause: "no answer in time, so it is stalled or its UDP port is blocked".into() }
        }
        other => other,
    }
}
