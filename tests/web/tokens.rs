//! Every request needs a live token, and has the rights of that token's user and no more.

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use serde_json::Value;

use super::{SHARED, Web, get, send};
use crate::harness::{Cluster, stdout_of, wait_until};

/// Every operation, with the second step of those that have one.
const OPERATIONS: &str = "GET OPEN, GET OPEN&data=true, GET GETFILECHECKSUM, GET GETFILECHECKSUM&data=true, \
    PUT CREATE&overwrite=true, PUT CREATE&overwrite=true&data=true, POST APPEND, POST APPEND&data=true, \
    GET GETFILESTATUS, GET LISTSTATUS, GET LISTSTATUS_BATCH, GET GETCONTENTSUMMARY, GET GETFILEBLOCKLOCATIONS, \
    GET GET_BLOCK_LOCATIONS, GET GETACLSTATUS, GET CHECKACCESS&fsaction=r--, PUT MKDIRS, PUT RENAME&destination=/taken, \
    PUT SETREPLICATION&replication=1, PUT SETPERMISSION&permission=777, PUT SETOWNER&owner=x, \
    PUT SETTIMES&modificationtime=1, POST CONCAT&sources=/x, POST TRUNCATE&newlength=0, DELETE DELETE";

/// Tries every way to `path` on a namenode and on a datanode, adding `credentials` to the query.
#[track_caller]
fn assert_all_refused(path: &str, credentials: &str, status: u16) {
    for node in [SHARED.leader(), SHARED.datanode(0)] {
        let base = format!("http://{}", node.address);
        for (method, operation) in OPERATIONS.split(", ").flat_map(|it| it.split_once(' ')) {
            let answer = send(method, &format!("{base}/webhdfs/v1{path}?op={operation}&{credentials}"), &[], b"");
            assert_eq!(answer.status, status, "{operation}: {}", answer.text());
        }
        let query = format!("path={path}&{credentials}");
        for name in ["file", "preview"] {
            assert_eq!(get(&format!("{base}/api/{name}?{query}")).status, status, "{name}");
        }
        assert_eq!(send("POST", &format!("{base}/api/download"), &[], query.as_bytes()).status, status);
    }
}

#[track_caller]
fn assert_worthless(path: &str, credentials: &str) {
    let admin = Web::admin(&SHARED);
    admin.put(path, b"kept");
    assert_all_refused(path, credentials, 401);
    for target in ["api/user?", "api/cluster?", "api/jobs?", "api/job?id=job_1_1&", "api/log?id=attempt_1_1_m_0_0&"]
        .into_iter()
        .chain(["webhdfs/v1?op=GETHOMEDIRECTORY&", "webhdfs/v1?op=GETSTATUS&"])
    {
        assert_eq!(get(&format!("{}/{target}{credentials}", admin.url)).refusal(), "401 SecurityException", "{target}");
    }
    assert_eq!(send("POST", &format!("{}/api/kill?id=job_1_1&{credentials}", admin.url), &[], b"").status, 401);
    assert_eq!(admin.read(path), b"kept");
}

#[test]
fn a_name_without_a_token_is_refused() {
    assert_worthless("/no-token", "user.name=sengi&delegation=");
}

#[test]
fn a_wrong_token_is_refused() {
    assert_worthless("/wrong-token", &format!("delegation={}", wire::Token::random().secret()));
}

#[test]
fn an_expired_token_is_refused() {
    let web = Web::with_flags(&SHARED, &["--valid-for", "1s"]);
    wait_until("the token to expire", || web.api("GET", "user").status != 200);
    assert_worthless("/expired-token", &format!("delegation={}", web.token));
}

#[test]
fn a_token_is_revoked_by_itself_its_id_its_label_or_its_user() {
    let issue = || Web::with_flags(&SHARED, &["--user", "rita", "--label", "nightly"]);
    let listed = || {
        let all: Vec<Value> = serde_json::from_str(&SHARED.run(["token", "list", "--json"])).unwrap();
        all.into_iter().find(|grant| grant["user"] == "rita").map(|grant| grant["id"].as_str().unwrap().to_owned())
    };
    for way in 0..4 {
        let web = issue();
        assert_eq!(web.api("GET", "user").json()["name"], "rita");
        let table = SHARED.run(["token", "list"]);
        assert!(table.contains("nightly") && !table.contains(&web.token));
        SHARED.run(["token", "revoke", [&web.token, &listed().unwrap(), "--label=nightly", "--user=rita"][way]]);
        assert_eq!((web.api("GET", "user").status, listed()), (401, None));
    }
    assert!(SHARED.fail(["token", "revoke", "-starts-like-a-flag"]).contains("sengi token list"));
    assert!(SHARED.fail(["token", "--valid-for", "0s"]).contains("such as 15m"));
}

#[test]
fn another_users_file_is_out_of_reach() {
    let [ann, bob] = ["ann", "bob"].map(|name| Web::with_flags(&SHARED, &["--user", name]));
    ann.put("/user/ann/private/diary", b"secret");
    assert_eq!(ann.call("GET", "?op=GETHOMEDIRECTORY").json()["Path"], "/user/ann");
    assert_eq!(ann.status("/user/ann/private/diary")["owner"], "ann");
    assert_eq!(bob.read("/user/ann/private/diary"), b"secret");
    assert_eq!(bob.call("PUT", "/user/ann/private/new?op=CREATE").refusal(), "403 AccessControlException");

    ann.call("PUT", "/user/ann/private/diary?op=SETPERMISSION&permission=600");
    assert_eq!(bob.call("GET", "/user/ann/private/diary?op=OPEN").refusal(), "403 AccessControlException");
    assert_eq!(bob.call("GET", "/?op=LISTSTATUS&doas=ann").refusal(), "403 AccessControlException");
    ann.call("PUT", "/user/ann/private?op=SETPERMISSION&permission=700");
    assert_all_refused("/user/ann/private/diary", &format!("user.name=ann&delegation={}", bob.token), 403);
    assert_eq!(ann.read("/user/ann/private/diary"), b"secret");
}

#[test]
fn a_token_travels_as_a_password_or_inside_hadoops() {
    let web = Web::with_flags(&SHARED, &["--user", "hal"]);
    let basic = format!("Basic {}", BASE64_STANDARD.encode(format!("anyone:{}", web.token)));
    assert_eq!(send("GET", &format!("{}/api/user", web.url), &[("Authorization", &basic)], b"").json()["name"], "hal");

    assert_eq!(SHARED.run(["token", "--user", "hal", "--hadoop", "hadoop.token"]), "");
    let (file, service) = (std::fs::read(SHARED.path("hadoop.token")).unwrap(), SHARED.leader().address);
    let [b'H', b'D', b'T', b'S', 0, 2, alias, rest @ ..] = &file[..] else { panic!("{file:?}") };
    let stored = &rest[*alias as usize..];
    let end = stored.windows(service.len()).position(|it| it == service.as_bytes()).unwrap() + service.len();
    let hadoop = Web { token: BASE64_URL_SAFE_NO_PAD.encode(&stored[..end]), ..web };
    hadoop.put("/user/hal/from-java", b"");
    assert_eq!(hadoop.status("/user/hal/from-java")["owner"], "hal");
}

#[test]
fn no_token_is_logged_or_stored() {
    let cluster = Cluster::empty();
    let up = cluster
        .sengi(["cluster", "up", "--datanodes=1"])
        .env("SENGI_LOG", "debug,openraft=off,quinn=off,sled=off")
        .output()
        .unwrap();
    let web = Web::admin(&cluster);
    assert!(String::from_utf8_lossy(&up.stderr).contains(&web.url));
    stdout_of(up);
    web.put("/logged", b"x");
    assert!(!web.call("GET", "/none?op=OPEN").text().contains(&web.token));
    cluster.run(["token", "revoke", &web.token]);
    assert!(!web.call("GET", "/logged?op=OPEN").text().contains(&web.token));

    assert!(cluster.datanode(0).log().contains("/webhdfs/v1/logged"));
    for entry in walkdir::WalkDir::new(cluster.home()).into_iter().flatten() {
        let is_small = entry.metadata().is_ok_and(|it| it.is_file() && it.len() < 8 << 20);
        let contents = if is_small { std::fs::read(entry.path()).unwrap_or_default() } else { Vec::new() };
        assert!(!String::from_utf8_lossy(&contents).contains(&web.token), "{}", entry.path().display());
    }
}
