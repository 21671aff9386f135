//! The answering side: which handler takes which call.
//!
//! A handler runs to its end even if its caller has gone. It alone decides what its [`Caller`] may do.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use quinn::{RecvStream, SendStream};

use super::endpoint::Trust;
use super::frame::{self, Header};
use super::link::{Link, Terms};
use super::{Receiver, Sender};
use crate::enrolment::Join;
use crate::{Call, Error, Identity, Result, Role, Token};

const HEADER_TIMEOUT: Duration = Duration::from_secs(30);

/// Who made a call.
#[derive(Clone, Debug)]
pub struct Caller {
    /// What the caller's certificate proves.
    pub identity: Identity,
    /// A token that the caller attached. Nothing has checked it yet.
    pub token: Option<Token>,
    pub address: SocketAddr,
}

type Handler = Box<dyn Fn(Caller, Sender, Receiver) -> BoxFuture<'static, ()> + Send + Sync>;

/// Handlers by method. Adding a method twice is a bug, and panics.
#[derive(Default)]
pub struct Router {
    handlers: HashMap<&'static str, Handler>,
}

impl Router {
    pub fn new() -> Self {
        Self::default()
    }

    /// Answers each `C` with what `handler` returns.
    pub fn on<C: Call, F>(self, handler: impl Fn(Caller, C) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<C::Reply>> + Send + 'static,
    {
        let handler = Arc::new(handler);
        self.add::<C>(move |caller, mut sender, mut receiver| {
            let handler = handler.clone();
            async move {
                let answer = async {
                    let request = receiver.recv().await?;
                    sender.send(&handler(caller, request).await?).await
                };
                if let Err(error) = answer.await {
                    sender.fail(&error).await;
                }
            }
            .boxed()
        })
    }

    /// Gives `handler` the stream of each `C`. An error that it returns is passed to the caller's [`Receiver`].
    pub fn on_stream<C: Call, F>(
        self,
        handler: impl Fn(Caller, C, Sender, Receiver) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        let handler = Arc::new(handler);
        self.add::<C>(move |caller, mut sender, mut receiver| {
            let handler = handler.clone();
            async move {
                let reclaimed = sender.reclaim();
                let outcome = async { handler(caller, receiver.recv().await?, sender, receiver).await }.await;
                if let Err(error) = outcome
                    && let Ok(sender) = reclaimed.await
                {
                    sender.fail(&error).await;
                }
            }
            .boxed()
        })
    }

    /// Like [`on`](Self::on), with a clone of `state` for each call.
    pub fn on_with<S, C: Call, F>(self, state: S, handler: impl Fn(S, Caller, C) -> F + Send + Sync + 'static) -> Self
    where
        S: Clone + Send + Sync + 'static,
        F: Future<Output = Result<C::Reply>> + Send + 'static,
    {
        self.on(move |caller, request| handler(state.clone(), caller, request))
    }

    /// Like [`on_stream`](Self::on_stream), with a clone of `state` for each call.
    pub fn on_stream_with<S, C: Call, F>(
        self,
        state: S,
        handler: impl Fn(S, Caller, C, Sender, Receiver) -> F + Send + Sync + 'static,
    ) -> Self
    where
        S: Clone + Send + Sync + 'static,
        F: Future<Output = Result<()>> + Send + 'static,
    {
        self.on_stream(move |caller, request, sender, receiver| {
            handler(state.clone(), caller, request, sender, receiver)
        })
    }

    pub fn merge(self, other: Self) -> Self {
        other.handlers.into_iter().fold(self, |merged, (method, handler)| merged.insert(method, handler))
    }

    fn add<C: Call>(
        self,
        handler: impl Fn(Caller, Sender, Receiver) -> BoxFuture<'static, ()> + Send + Sync + 'static,
    ) -> Self {
        let limited = move |caller, mut sender: Sender, mut receiver: Receiver| {
            for terms in [&mut sender.terms, &mut receiver.terms] {
                (terms.cap, terms.timeout) = (C::MAX_FRAME, Some(C::DEADLINE));
            }
            handler(caller, sender, receiver)
        };
        self.insert(C::METHOD, Box::new(limited))
    }

    fn insert(mut self, method: &'static str, handler: Handler) -> Self {
        assert!(self.handlers.insert(method, handler).is_none(), "{method} has two handlers");
        self
    }

    pub(super) async fn answer(&self, trust: &Trust, link: Arc<Link>, (send, receive): (SendStream, RecvStream)) {
        let terms = Terms { link, cap: frame::SMALL_FRAME, timeout: Some(HEADER_TIMEOUT) };
        let (sender, mut receiver) = (Sender::new(send, terms.clone()), Receiver::new(receive, terms));
        match self.route(trust, &mut receiver).await {
            Ok((handler, caller)) => handler(caller, sender, receiver).await,
            Err(error) => sender.fail(&error).await,
        }
    }

    async fn route(&self, trust: &Trust, receiver: &mut Receiver) -> Result<(&Handler, Caller)> {
        let header = receiver.message().await?;
        let Header { method, token } = frame::decode(&header)?;
        let link = &receiver.terms.link;
        let identity = if method == Join::METHOD { newcomer() } else { link.holder(trust)?.identity.clone() };
        let unknown =
            || Error::Protocol(format!("this node does not answer {:.64}", method.escape_debug().to_string()));
        let handler = self.handlers.get(method).ok_or_else(unknown)?;
        Ok((handler, Caller { identity, token, address: link.connection.remote_address() }))
    }
}

/// Who a host is while it joins.
pub(super) fn newcomer() -> Identity {
    Identity { name: String::new(), role: Role::Guest }
}
