//! What a server refuses from callers that do not go through [`Peer`](super::Peer) and its own checks.

use std::sync::Arc;
use std::time::Duration;

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use quinn::crypto::rustls::QuicClientConfig;
use serde::{Deserialize, Serialize};

use super::frame::{self, Header, Kind};
use super::link::{Link, Terms};
use super::{Endpoint, Receiver, Router, TestNetwork};
use crate::security::tls;
use crate::{
    Address, Authority, Certificate, Credentials, Error, Identity, Result, Revocations, Role, Timestamp, call,
};

#[derive(Deserialize, Serialize)]
struct Count(Vec<u64>);
call!("test.count": Count => usize, max_frame = 1024);

fn router() -> Router {
    Router::new().on(|_, Count(items)| async move { Ok(items.len()) })
}

fn header() -> Vec<u8> {
    frame::append(Vec::new(), Kind::Message, &Header { method: "test.count", token: None }, 100).unwrap()
}

fn request() -> Vec<u8> {
    frame::append(header(), Kind::Message, &Count(vec![7; 3]), 100).unwrap()
}

async fn send(link: &Arc<Link>, bytes: &[u8]) -> Result<usize> {
    let (mut send, receive) = link.connection.open_bi().await.map_err(|error| link.explain(&error))?;
    send.write_all(bytes).await.ok();
    drop(send);
    Receiver::new(receive, Terms { link: link.clone(), cap: 100, timeout: None }).recv().await
}

async fn call_with(address: &Address, tls: Result<Arc<QuicClientConfig>>) -> Result<usize> {
    send(&Link::connect(address, tls?).await?, &request()).await
}

#[tokio::test]
async fn no_call_is_answered_without_a_valid_certificate_of_the_cluster() {
    let (root, lifetime) = (Authority::create().unwrap(), Duration::from_hours(1));
    let issue = |by: &Authority, role| by.issue(Identity { name: "ann".into(), role }, lifetime).unwrap();
    let good = issue(&root, Role::Admin);
    let reissue = |by: &Authority, expires| {
        let chain = by.certify(&Certificate { expires, ..good.certificate().unwrap() }).unwrap();
        // The cluster's root goes last, so that the caller trusts the server and only the server objects.
        let pem = Credentials::new(good.key().clone(), chain).unwrap().to_pem() + &good.root_pem();
        Credentials::from_pem(&pem).unwrap()
    };
    let (later, earlier) = (Timestamp::now() + lifetime, Timestamp(Timestamp::now().0 - 60_000));
    let expired = reissue(&root, earlier);
    let foreign = reissue(&Authority::create().unwrap(), later);
    let signed_by_a_user = reissue(&Authority::from_credentials(issue(&root, Role::User)), later);

    for role in [Role::Namenode, Role::Datanode] {
        let server = Endpoint::server(&issue(&root, role), "127.0.0.1:0".parse().unwrap()).unwrap();
        let address = server.address().into();
        tokio::spawn(async move { server.serve(router()).await });
        for credentials in [&expired, &foreign, &signed_by_a_user] {
            let outcome = call_with(&address, tls::client(credentials)).await;
            assert!(matches!(outcome, Err(Error::Unauthenticated(_))), "{outcome:?}");
        }
        for protocol in [tls::PROTOCOL, tls::JOINING] {
            assert!(call_with(&address, tls::anonymous(good.fingerprint(), protocol)).await.is_err());
        }
        assert_eq!(call_with(&address, tls::client(&reissue(&root, later))).await, Ok(3));
    }
}

#[tokio::test]
async fn a_joining_host_talks_only_to_the_cluster_that_it_expects_in_the_version_that_it_knows() {
    let network = TestNetwork::new();
    let (address, credentials) = (network.serve(Role::Namenode, router()), network.credentials("ann", Role::User));
    let connect = |fingerprint, protocol| Link::connect(&address, tls::anonymous(fingerprint, protocol).unwrap());
    assert!(connect(credentials.fingerprint(), tls::JOINING).await.is_ok());
    assert!(matches!(connect([0; 32], tls::JOINING).await, Err(Error::Unauthenticated(_))));
    assert!(matches!(connect(credentials.fingerprint(), b"sengi/0").await, Err(Error::Protocol(_))));
}

#[tokio::test]
async fn a_revocation_holds_on_open_connections_in_both_directions() {
    let network = TestNetwork::new();
    let (server, ann, bob) =
        (network.server(Role::Datanode), network.client("ann", Role::User), network.client("bob", Role::User));
    let [as_ann, as_bob] = [&ann, &bob].map(|user| user.peer(&server.address().into(), Role::Datanode));
    let revoked = |name: &str| Revocations([(name.to_owned(), Timestamp::now())].into());
    let calls = async {
        assert_eq!((as_ann.call(&Count(vec![])).await, as_bob.call(&Count(vec![])).await), (Ok(0), Ok(0)));
        server.revoke(revoked("ann"));
        assert!(matches!(as_ann.call(&Count(vec![])).await, Err(Error::Unauthenticated(_))));
        assert_eq!(as_bob.call(&Count(vec![])).await, Ok(0));
        bob.revoke(revoked("datanode"));
        assert!(matches!(as_bob.call(&Count(vec![])).await, Err(Error::Unauthenticated(_))));
        server.close();
    };
    tokio::join!(server.serve(router()), calls);
}

#[tokio::test]
async fn cut_off_oversized_and_garbled_frames_get_errors_and_the_server_stays_up() {
    let network = TestNetwork::new();
    let tls = tls::client(&network.credentials("ann", Role::User)).unwrap();
    let link = Link::connect(&network.serve(Role::Datanode, router()), tls).await.unwrap();
    for len in 0..request().len() {
        assert!(send(&link, &request()[..len]).await.is_err(), "cut at {len}");
    }
    let four_gib = frame::prefix(Kind::Message, u32::MAX as usize).unwrap();
    let endless_list = frame::append(header(), Kind::Message, &(u64::MAX >> 1), 100).unwrap();
    for bytes in [four_gib.to_vec(), [header(), four_gib.to_vec()].concat(), endless_list] {
        assert!(matches!(send(&link, &bytes).await, Err(Error::Protocol(_))));
    }
    let mut runner = TestRunner::deterministic();
    for _ in 0..200 {
        let (place, byte) = (0..request().len(), any::<u8>()).new_tree(&mut runner).unwrap().current();
        let mut garbled = request();
        garbled[place] = byte;
        // A server that had panicked would end the stream with no word, which is reported against its address.
        let outcome = send(&link, &garbled).await;
        let server = link.connection.remote_address().to_string();
        assert!(!matches!(outcome, Err(Error::Unreachable { peer, .. }) if peer == server), "{garbled:?}");
    }
    assert_eq!(send(&link, &request()).await, Ok(3));
}
