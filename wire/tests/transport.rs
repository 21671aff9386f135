//! The transport between real endpoints on loopback.

use std::net::UdpSocket;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use wire::{Address, Caller, Endpoint, Error, Identity, Namenodes, Role, Router, Sender, TestNetwork, Token, call};

#[derive(Deserialize, Serialize)]
struct WhoAmI;
call!("test.who": WhoAmI => (Identity, Option<Token>));

#[derive(Deserialize, Serialize)]
struct Echo(Bytes);
call!("test.echo": Echo => Bytes, max_frame = 1024);

/// The same method as [`Echo`], from a caller that ignores its cap.
#[derive(Deserialize, Serialize)]
struct UncappedEcho(Bytes);
call!("test.echo": UncappedEcho => Bytes);

#[derive(Deserialize, Serialize)]
struct Stall;
call!("test.stall": Stall => (), deadline = Duration::from_millis(100));

#[derive(Deserialize, Serialize)]
struct Download {
    len: usize,
    then_fail: bool,
}
call!("test.download": Download => ());

fn pattern(len: usize) -> Bytes {
    (0..len).map(|i| (i % 251) as u8).collect()
}

fn router() -> Router {
    Router::new()
        .on(|caller: Caller, _: WhoAmI| async { Ok((caller.identity, caller.token)) })
        .on(|_, Echo(bytes)| async { Ok(bytes) })
        .on(|_, _: Stall| std::future::pending())
        .on_stream(|_, Download { len, then_fail }, mut sender: Sender, _| async move {
            let mut bytes = pattern(len);
            while !bytes.is_empty() {
                sender.send_bytes(bytes.split_to(bytes.len().min(100_003))).await?;
            }
            if then_fail { Err(Error::LeaseLost) } else { Ok(()) }
        })
}

fn served() -> (TestNetwork, wire::Peer) {
    let network = TestNetwork::new();
    let peer = network.client("ann", Role::User).peer(&network.serve(Role::Datanode, router()), Role::Datanode);
    (network, peer)
}

/// A port that refuses everyone, and that no other process can take while the socket is held.
fn closed_port() -> (UdpSocket, Address) {
    let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
    let address = socket.local_addr().unwrap();
    socket.connect(address).unwrap();
    (socket, address.into())
}

#[tokio::test]
async fn a_handler_sees_the_callers_certificate_and_token() {
    let (_, peer) = served();
    let token = Token::random();
    let seen = peer.with_token(token.clone()).call(&WhoAmI).await.unwrap();
    assert_eq!(seen, (Identity { name: "ann".into(), role: Role::User }, Some(token)));
}

#[tokio::test]
async fn a_stream_that_ends_early_is_an_error_wherever_it_ends() {
    let (_, peer) = served();
    for (len, then_fail) in [0, 1, 65_000, 100_003, 9_000_001].into_iter().flat_map(|len| [(len, false), (len, true)]) {
        let (_, mut receiver) = peer.open(&Download { len, then_fail }).await.unwrap();
        assert!(receiver.bytes(len).await.unwrap() == pattern(len));
        match receiver.chunk(1).await {
            Err(Error::LeaseLost) if then_fail => {}
            Err(Error::Unreachable { .. }) if !then_fail => {}
            other => panic!("after {len} bytes: {other:?}"),
        }
    }
}

#[tokio::test]
async fn an_oversized_message_is_refused_at_both_ends_and_the_server_stays_up() {
    let (_, peer) = served();
    assert!(matches!(peer.call(&Echo(pattern(2000))).await, Err(Error::Protocol(_))));
    for len in [2000, 10 << 20] {
        assert!(matches!(peer.call(&UncappedEcho(pattern(len))).await, Err(Error::Protocol(_))));
    }
    assert_eq!(peer.call(&Echo(pattern(1000))).await, Ok(pattern(1000)));
}

#[tokio::test]
async fn a_call_ends_at_its_deadline() {
    assert!(matches!(served().1.call(&Stall).await, Err(Error::TimedOut(_))));
}

#[tokio::test]
async fn another_clusters_certificate_and_the_wrong_role_are_refused() {
    let (network, peer) = served();
    let stranger = TestNetwork::new().client("ann", Role::Admin).peer(peer.address(), Role::Datanode);
    assert!(matches!(stranger.call(&WhoAmI).await, Err(Error::Unauthenticated(_))));
    let mistaken = network.client("ann", Role::User).peer(peer.address(), Role::Namenode);
    assert!(matches!(mistaken.call(&WhoAmI).await, Err(Error::Unauthenticated(_))));
    let user_as_node = network.client("ann", Role::User).peer(&network.serve(Role::User, router()), Role::User);
    assert!(matches!(user_as_node.call(&WhoAmI).await, Err(Error::Unauthenticated(_))));
}

#[tokio::test]
async fn an_absent_namenode_is_reported_without_retries() {
    let (_held, closed) = closed_port();
    let namenodes = Namenodes::new(TestNetwork::new().client("ann", Role::User), [closed]);
    let error = namenodes.call(&WhoAmI).await.unwrap_err().to_string();
    assert!(error.contains("nothing is listening") && error.contains("sengi cluster up"), "{error}");
}

#[tokio::test]
async fn calls_find_the_leader_and_wait_until_it_is_ready() {
    let network = TestNetwork::new();
    let leader = Router::new().on_with(Arc::new(AtomicU32::new(0)), |calls, _, Echo(bytes)| async move {
        if calls.fetch_add(1, Ordering::Relaxed) < 3 { Err(Error::NotReady("starting".into())) } else { Ok(bytes) }
    });
    let follower = Router::new().on_with(network.serve(Role::Namenode, leader), |leader, _, _: Echo| async {
        Err(Error::NotLeader(Some(leader)))
    });
    let (_held, closed) = closed_port();
    let addresses = [closed, network.serve(Role::Namenode, follower)];
    let namenodes = Namenodes::new(network.client("ann", Role::User), addresses);
    assert_eq!(namenodes.call(&Echo(pattern(3))).await, Ok(pattern(3)));
}

#[test]
fn a_kept_connection_recovers_when_its_peer_restarts_without_a_goodbye() {
    let network = TestNetwork::new();
    let credentials = network.credentials("node", Role::Datanode);
    let start = |address| {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let endpoint = runtime.block_on(async { Endpoint::server(&credentials, address) }).unwrap();
        let address = endpoint.address();
        runtime.spawn(async move { endpoint.serve(router()).await });
        (runtime, address)
    };
    let caller = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    let (first, address) = start("127.77.0.1:0".parse().unwrap());
    let peer = network.client("ann", Role::User).peer(&address.into(), Role::Datanode);
    caller.block_on(peer.call(&WhoAmI)).unwrap();

    drop(first);
    let (second, _) = start(address);
    caller.block_on(peer.call(&WhoAmI)).unwrap();

    drop(second);
    let error = caller.block_on(peer.call(&WhoAmI)).unwrap_err().to_string();
    assert!(error.contains("nothing is listening"), "{error}");
}

#[tokio::test]
async fn a_call_to_a_paused_namenode_moves_to_one_that_is_learned_of_meanwhile() {
    let network = Arc::new(TestNetwork::new());
    let ((listening, address), (_alive, released)) = (std::sync::mpsc::channel(), std::sync::mpsc::channel::<()>());
    let (its_network, released) = (network.clone(), Arc::new(std::sync::Mutex::new(released)));
    let (paused, mut has_paused) = tokio::sync::mpsc::unbounded_channel();
    // A handler that blocks its runtime's only thread silences the whole node.
    let pause = Router::new().on(move |_, _: WhoAmI| {
        paused.send(()).unwrap();
        released.lock().unwrap().recv().ok();
        std::future::pending()
    });
    std::thread::spawn(move || {
        tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
            listening.send(its_network.serve(Role::Namenode, pause)).unwrap();
            std::future::pending::<()>().await
        })
    });
    let (first, second) = (address.recv().unwrap(), network.serve(Role::Namenode, router()));
    let namenodes = Namenodes::new(network.client("ann", Role::User), [first.clone()]);
    let learn = async {
        has_paused.recv().await;
        namenodes.set_addresses([first, second]);
    };
    // The connection would last for ten seconds.
    let (answer, ()) = tokio::join!(tokio::time::timeout(Duration::from_secs(8), namenodes.call(&WhoAmI)), learn);
    assert_eq!(answer.unwrap().unwrap().0.name, "ann");
}

#[tokio::test]
async fn a_call_survives_the_loss_of_the_last_step_of_its_handshake() {
    let network = TestNetwork::new();
    let node = network.serve(Role::Datanode, router()).resolve().await.unwrap()[0];
    let relay = tokio::net::UdpSocket::bind("127.0.0.1:0").await.unwrap();
    let peer = network.client("ann", Role::User).peer(&relay.local_addr().unwrap().into(), Role::Datanode);
    // Once the node has answered the first connection, it hears no more of it.
    let forward = async {
        let (mut datagram, mut callers, mut has_answered) = (vec![0; 1 << 16], Vec::new(), false);
        while let Ok((length, from)) = relay.recv_from(&mut datagram).await {
            if from != node && !callers.contains(&from) {
                callers.push(from);
            }
            has_answered |= from == node;
            let to = if from == node { callers[callers.len() - 1] } else { node };
            if !(has_answered && from == callers[0]) {
                relay.send_to(&datagram[..length], to).await.ok();
            }
        }
    };
    tokio::select! {
        answer = peer.call(&WhoAmI) => assert_eq!(answer.unwrap().0.name, "ann"),
        () = forward => panic!("the relay failed"),
    }
}
