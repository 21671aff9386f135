//! Hosts and users that join a cluster, stay in it and are put out of it. Each host is a home of its own.

use std::fs;

use wire::enrolment::{Invitation, Invitee, Renew};
use wire::{Credentials, Endpoint, Error, Namenodes, Role, Timestamp};

use crate::harness::{Cluster, wait_until};
use crate::local_cluster::assert_one_line;

fn invite(admin: &Cluster, who: &[&str]) -> String {
    admin.run([&["cluster", "invite"], who].concat())
}

fn join(invitation: &str, flags: &[&str]) -> Cluster {
    let host = Cluster::empty();
    host.run([&["cluster", "join", invitation], flags].concat());
    host
}

fn lone_namenode() -> Cluster {
    Cluster::builder().datanodes(0).start()
}

fn round_trip(user: &Cluster, path: &str) {
    user.write("local", path);
    user.run(["fs", "put", "local", path]);
    assert_eq!(user.run(["fs", "cat", path]), path);
}

fn works(user: &Cluster) -> bool {
    user.sengi(["fs", "ls", "/"]).output().unwrap().status.success()
}

fn block_on<T>(future: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(future)
}

#[test]
fn datanodes_join_by_name_by_ipv6_and_by_an_advertised_address_and_can_move() {
    let first = lone_namenode();
    let invitation = invite(&first, &["datanode"]);
    let hosts = [
        join(&invitation, &["--listen", "localhost", "--rack", "/east"]),
        join(&invitation, &["--listen", "::1"]),
        join(&invitation, &["--listen", "127.0.0.1", "--advertise", "localhost"]),
    ];
    let datanodes = first.status().datanodes;
    let mut places: Vec<_> = datanodes.iter().map(|node| node.address.rsplit_once(':').unwrap().0).collect();
    places.sort();
    assert_eq!(places, ["[::1]", "localhost", "localhost"]);
    assert!(datanodes.iter().any(|node| node.rack.as_deref() == Some("/east")));
    round_trip(&first, "/before");
    first.run(["fsck"]);

    let id = hosts[1].datanode(0).id;
    hosts.iter().for_each(|host| drop(host.run(["cluster", "down"])));
    hosts[1].run(["cluster", "up", "--listen", "127.0.0.9"]);
    assert!(first.status().datanodes.iter().any(|node| node.id == id && node.address.starts_with("127.0.0.9:")));
    assert_eq!(first.run(["fs", "cat", "/before"]), "/before");
}

#[test]
fn a_lone_namenode_can_move_and_is_found_again() {
    let cluster = Cluster::builder().datanodes(1).start();
    let other_host = join(&invite(&cluster, &["datanode"]), &[]);
    round_trip(&cluster, "/before");
    assert_one_line(&cluster.fail(["cluster", "up", "--listen", "127.0.0.8"]), "sengi cluster down");
    cluster.run(["cluster", "down"]);
    cluster.run(["cluster", "up", "--listen", "127.0.0.8"]);
    assert!(cluster.leader().address.starts_with("127.0.0.8:"));
    wait_until("the other host to find the namenode", || other_host.datanode(0).live);
    assert_eq!(cluster.run(["fs", "cat", "/before"]), "/before");
}

#[test]
fn a_dead_first_namenode_is_replaced_by_one_that_the_others_admit() {
    let first = lone_namenode();
    let invitation = invite(&first, &["namenode"]);
    let (second, third) = (join(&invitation, &[]), join(&invitation, &[]));
    let _datanode = join(&invite(&first, &["datanode"]), &[]);
    round_trip(&first, "/before");
    let dead = first.status().namenodes.remove(0);
    dead.kill();

    second.run(["cluster", "revoke", dead.id.as_ref().unwrap()]);
    let fourth = join(&invite(&second, &["namenode"]), &[]);
    let ann = join(&invite(&fourth, &["user", "ann"]), &[]);
    third.status().namenodes[0].kill();
    round_trip(&ann, "after");
    assert_eq!(ann.run(["fs", "cat", "/before"]), "/before");
    let members = ann.status().namenodes;
    assert!(members.len() == 3 && members.iter().all(|member| member.id != dead.id), "{members:?}");
}

#[test]
fn one_of_three_namenodes_can_move_and_still_votes() {
    let first = lone_namenode();
    let invitation = invite(&first, &["namenode"]);
    let (mover, _third) = (join(&invitation, &[]), join(&invitation, &[]));
    mover.run(["cluster", "down"]);
    mover.run(["cluster", "up", "--listen", "127.0.0.7"]);
    first.status().namenodes[0].kill();
    mover.run(["fs", "mkdir", "/moved"]);
    assert!(mover.status().namenodes[0].address.starts_with("127.0.0.7:"));
}

#[test]
fn a_user_has_no_rights_but_a_users() {
    let admin = Cluster::builder().datanodes(1).start();
    let mut invitation: Invitation = invite(&admin, &["user", "ann"]).parse().unwrap();
    invitation.invitee = Invitee::Admin("ann".into());
    let ann = join(&invitation.to_string(), &[]);
    round_trip(&ann, "mine");
    assert!(admin.run(["fs", "ls", "/user/ann/mine"]).contains(" ann "));
    for command in [&["fs", "mkdir", "/theirs"][..], &["cluster", "invite", "datanode"], &["cluster", "revoke", "x"]] {
        assert_one_line(&ann.fail(command), "Permission denied");
    }
    assert_one_line(&ann.fail(["cluster", "up"]), "belongs to a cluster");

    let guest = Credentials::load(&admin.datanode(0).dir.join("guest.pem")).unwrap();
    let as_guest = Namenodes::new(Endpoint::client(&guest).unwrap(), admin.connect().addresses());
    for (caller, guest_key) in [(as_guest, None), (ann.connect(), Some(guest.key().public().unwrap()))] {
        let outcome = block_on(async { caller.open(&Renew { hosts: Vec::new(), guest_key }).await.map(drop) });
        assert!(matches!(outcome, Err(Error::PermissionDenied { .. })), "{outcome:?}");
    }
}

#[test]
fn a_bad_invitation_is_refused_and_leaves_nothing() {
    let (admin, other, host) = (lone_namenode(), lone_namenode(), Cluster::empty());
    let (good, foreign) = (invite(&admin, &["datanode"]), invite(&other, &["datanode"]));
    let ours: Invitation = good.parse().unwrap();
    let [mut misdirected, mut unknown]: [Invitation; 2] = [&foreign; 2].map(|text| text.parse().unwrap());
    misdirected.namenodes = ours.namenodes.clone();
    (unknown.namenodes, unknown.fingerprint) = (ours.namenodes, ours.fingerprint);
    for (invitation, why) in [
        (invite(&admin, &["datanode", "--valid-for", "0s"]), "expired"),
        (good[..60].to_owned(), "not a whole invitation"),
        (misdirected.to_string(), "another cluster's"),
        (unknown.to_string(), "unknown"),
    ] {
        assert_one_line(&host.fail(["cluster", "join", &invitation]), why);
        assert_eq!(fs::read_dir(host.home()).unwrap().count(), 0);
    }
    assert_one_line(&admin.fail(["cluster", "join", &foreign]), "another cluster");
    assert_one_line(&admin.fail(["cluster", "join", &invite(&admin, &["user", "ann"])]), "holds the credentials");
    for name in ["", "a/b", "..", "datanode-1"] {
        assert_one_line(&admin.fail(["cluster", "invite", "user", name]), "cannot be a user's name");
    }
}

#[test]
fn every_node_refuses_a_revoked_user_until_they_are_invited_again() {
    let admin = Cluster::builder().datanodes(1).start();
    let old_invitation = invite(&admin, &["user", "ann"]);
    let ann = join(&old_invitation, &[]);
    let old_credentials = Credentials::load(&ann.home().join("user.pem")).unwrap();
    let nodes = [(admin.leader().address, Role::Namenode), (admin.datanode(0).address, Role::Datanode)];
    let refused_everywhere = || {
        nodes.iter().all(|(address, role)| {
            let peer = Endpoint::client(&old_credentials).unwrap().peer(&address.parse().unwrap(), *role);
            matches!(block_on(peer.call(&wire::namenode::WhoAmI)), Err(Error::Unauthenticated(_)))
        })
    };
    assert!(works(&ann) && !refused_everywhere());

    admin.run(["cluster", "revoke", "ann"]);
    assert_one_line(&ann.fail(["fs", "ls", "/"]), "revoked");
    assert_one_line(&ann.fail(["cluster", "join", &old_invitation]), "before a revocation");
    wait_until("the datanode to hear of it", refused_everywhere);

    ann.run(["cluster", "join", &invite(&admin, &["user", "ann"])]);
    admin.run(["cluster", "down"]);
    admin.restart();
    assert!(works(&ann) && refused_everywhere());
}

#[test]
fn a_revoked_datanode_drops_out_and_can_join_again_with_its_data() {
    let admin = lone_namenode();
    let host = join(&invite(&admin, &["datanode"]), &[]);
    round_trip(&admin, "/kept");
    admin.run(["cluster", "revoke", host.datanode(0).id.as_ref().unwrap()]);
    wait_until("the datanode to drop out", || !admin.datanode(0).live);
    host.run(["cluster", "down"]);
    assert_one_line(&host.fail(["cluster", "up"]), "revoked");

    host.run(["cluster", "down"]);
    host.run(["cluster", "join", &invite(&admin, &["datanode"])]);
    assert_eq!(admin.run(["fs", "cat", "/kept"]), "/kept");
}

#[test]
fn certificates_renew_themselves_and_outlast_the_first_ones() {
    let cluster = Cluster::builder().datanodes(1).set("cluster.certificate_lifetime_ms = 9000").start();
    let files = ["user.pem", "namenode-1/node.pem", "datanode-1/node.pem", "datanode-1/guest.pem"];
    let expiries =
        || files.map(|file| Credentials::load(&cluster.home().join(file)).unwrap().certificate().unwrap().expires);
    let last_of_the_first = expiries().into_iter().max().unwrap();
    wait_until("the first certificates to expire", || {
        works(&cluster) && Timestamp::now().since(last_of_the_first).as_secs() > 0
    });
    assert!(expiries().iter().all(|&expires| expires > last_of_the_first));
    round_trip(&cluster, "/renewed");
}

#[test]
fn a_local_cluster_starts_after_its_certificates_have_expired() {
    let builder = Cluster::builder().datanodes(1).flag("--no-start");
    let cluster = builder.flag("--set=cluster.certificate_lifetime_ms=0").start();
    let created = Timestamp::now();
    wait_until("the certificates to expire", || Timestamp::now().since(created).as_secs() > 0);
    cluster.restart();
    round_trip(&cluster, "/revived");
}

#[test]
fn revoking_an_unknown_name_is_refused_and_changes_nothing() {
    let admin = Cluster::builder().datanodes(1).start();
    let invitation = invite(&admin, &["user", "ann"]);
    for name in ["anne", "datanode-4", "datanode-0123456789abcdef", "namenode-0123456789abcdef"] {
        assert_one_line(&admin.fail(["cluster", "revoke", name]), "nobody has joined as");
    }
    assert!(works(&join(&invitation, &[])));
    admin.run(["cluster", "revoke", &admin.datanode(0).id.unwrap()[..6]]);
    wait_until("the datanode to drop out", || !admin.datanode(0).live);
}

#[test]
fn a_user_whom_the_cluster_has_forgotten_can_be_revoked_by_force() {
    let admin = lone_namenode();
    let ann = join(&invite(&admin, &["user", "ann"]), &[]);
    let forget = wire::namenode::PutRecord { key: "user/ann".into(), value: None };
    block_on(async { client::Client::new(admin.connect()).change(forget).await }).unwrap();
    assert_one_line(&admin.fail(["cluster", "revoke", "ann"]), "--force");
    admin.run(["cluster", "revoke", "ann", "--force"]);
    assert_one_line(&ann.fail(["fs", "ls", "/"]), "revoked");
}

#[test]
fn a_revocation_covers_whoever_joined_before_it_whatever_the_clocks_say() {
    let admin = lone_namenode();
    let ann = join(&invite(&admin, &["user", "ann"]), &[]);
    let enrolled = Credentials::load(&ann.home().join("user.pem")).unwrap().certificate().unwrap().enrolled;
    assert_eq!(enrolled, Timestamp(1), "even a clock that says 1970 revokes this");
}

#[test]
fn a_host_with_only_a_datanode_says_that_it_has_no_user() {
    let admin = lone_namenode();
    assert_one_line(&join(&invite(&admin, &["datanode"]), &[]).fail(["fs", "ls", "/"]), "no user");
}

#[test]
fn a_dead_namenode_on_another_host_shows_as_silent() {
    let admin = Cluster::builder().namenodes(2).datanodes(0).start();
    let other = join(&invite(&admin, &["namenode"]), &[]);
    other.run(["cluster", "down"]);
    wait_until("it to show", || admin.run(["cluster", "status"]).contains("silent"));
}
