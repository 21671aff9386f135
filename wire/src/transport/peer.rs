//! The calling side: a kept connection to one node, made when first needed and made again when it is lost.

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use parking_lot::Mutex;

use super::endpoint::Trust;
use super::frame::{self, Header, Kind};
use super::link::{GOODBYE, Link, Terms, is_confirmed};
use super::path::KEEP_ALIVE;
use super::{Receiver, Sender};
use crate::security::role_name;
use crate::{Address, Call, Error, Result, Role, Token};

type Connecting = Shared<BoxFuture<'static, Result<Arc<Link>>>>;

/// A node that can be called. Clones share one connection.
#[derive(Clone)]
pub struct Peer {
    slot: Arc<Slot>,
    token: Option<Token>,
}

struct Slot {
    address: Address,
    role: Role,
    trust: Arc<Trust>,
    link: Mutex<Option<Connecting>>,
}

impl Peer {
    pub(super) fn new(address: Address, role: Role, trust: Arc<Trust>) -> Self {
        Self { slot: Arc::new(Slot { address, role, trust, link: Mutex::default() }), token: None }
    }

    pub fn address(&self) -> &Address {
        &self.slot.address
    }

    /// The same peer, with `token` attached to each call.
    pub fn with_token(&self, token: Token) -> Self {
        Self { slot: self.slot.clone(), token: Some(token) }
    }

    /// Sends `request` and waits for its reply, for at most the call's deadline.
    ///
    /// If a kept connection turns out to be dead, as after the peer restarts, or a new one's handshake is lost, the
    /// request is sent once more on another. Every call must therefore be safe to repeat.
    pub async fn call<C: Call>(&self, request: &C) -> Result<C::Reply> {
        self.within(C::DEADLINE, |link| async move {
            let (sender, mut receiver, sent) = self.send_request(link, request, None).await?;
            sender.finish();
            // A peer that refuses a request stops reading it, and its reply says why.
            receiver.recv().await.and_then(|reply| sent.map(|()| reply))
        })
        .await
    }

    /// Sends `request` and returns the stream, on which the call's own messages and bytes follow.
    pub async fn open<C: Call>(&self, request: &C) -> Result<(Sender, Receiver)> {
        self.within(C::DEADLINE, |link| async move {
            let (sender, receiver, sent) = self.send_request(link, request, Some(C::DEADLINE)).await?;
            sent.map(|()| (sender, receiver))
        })
        .await
    }

    /// Resolves once nothing has come from the peer for `duration`, which should be a second or more.
    ///
    /// A running peer answers pings however slow its handlers are, so this tells a paused or cut-off node from a busy one.
    pub async fn silence(&self, duration: Duration) {
        let received = || self.kept().map(|link| link.connection.stats().udp_rx.datagrams);
        // Counting sleeps, and not time, keeps a stall of this process from being blamed on the peer.
        let (mut last, mut quiet) = (received(), Duration::ZERO);
        while quiet < duration {
            tokio::time::sleep(KEEP_ALIVE / 2).await;
            let now = received();
            quiet = if now == last { quiet + KEEP_ALIVE / 2 } else { Duration::ZERO };
            last = now;
        }
    }

    async fn within<T, F>(&self, deadline: Duration, attempt: impl Fn(Arc<Link>) -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let attempts = async {
            let mut kept = self.kept();
            let mut is_first = true;
            loop {
                let (link, was_kept) = match kept.take() {
                    Some(link) => (link, true),
                    None => (self.connect().await?, false),
                };
                let may_redial = || was_kept || is_first && !is_confirmed(&link.connection);
                match attempt(link.clone()).await {
                    Err(Error::Unreachable { .. }) if !link.is_open() && may_redial() => is_first = false,
                    outcome => return outcome,
                }
            }
        };
        tokio::time::timeout(deadline, attempts).await.map_err(|_| Error::TimedOut(self.address().to_string()))?
    }

    async fn send_request<C: Call>(
        &self,
        link: Arc<Link>,
        request: &C,
        timeout: Option<Duration>,
    ) -> Result<(Sender, Receiver, Result<()>)> {
        if let Err(revoked) = link.holder(&self.slot.trust) {
            // Another node may yet take over the address.
            link.connection.close(GOODBYE, b"");
            return Err(revoked);
        }
        let header = Header { method: C::METHOD, token: self.token.clone() };
        let frames = frame::append(frame::buffer(), Kind::Message, &header, frame::SMALL_FRAME)?;
        let frames = frame::append(frames, Kind::Message, request, C::MAX_FRAME)?;
        let (send, receive) = link.connection.open_bi().await.map_err(|error| link.explain(&error))?;
        let terms = Terms { link, cap: C::MAX_FRAME, timeout };
        let mut sender = Sender::new(send, terms.clone());
        let sent = sender.write(&mut [frames.into()]).await;
        Ok((sender, Receiver::new(receive, terms), sent))
    }

    fn kept(&self) -> Option<Arc<Link>> {
        let link = self.slot.link.lock().as_ref()?.peek()?.as_ref().ok()?.clone();
        link.is_open().then_some(link)
    }

    /// Returns the open connection, or joins the attempt to make one, or starts that attempt.
    pub(super) fn connect(&self) -> Connecting {
        let usable = |attempt: &&Connecting| attempt.peek().is_none_or(|link| link.as_ref().is_ok_and(|l| l.is_open()));
        let mut current = self.slot.link.lock();
        if let Some(attempt) = current.as_ref().filter(usable) {
            return attempt.clone();
        }
        let attempt = dial(self.slot.address.clone(), self.slot.role, self.slot.trust.clone()).boxed().shared();
        // The attempt goes on if its caller gives up, so that the next caller does not find it half done and stale.
        tokio::spawn(attempt.clone().map(drop));
        current.insert(attempt).clone()
    }
}

async fn dial(address: Address, role: Role, trust: Arc<Trust>) -> Result<Arc<Link>> {
    let tls = trust.client_tls.read().clone();
    let link = Link::connect(&address, tls).await?;
    let found = link.holder(&trust)?.identity.role;
    if found != role {
        let (found, role) = (role_name(found), role_name(role));
        return Err(Error::Unauthenticated(format!("{address} is a {found}, not a {role}; check the address")));
    }
    Ok(link)
}
