//! Reading and writing contents: the two steps, where they go, and what a failure leaves.

use std::io::{Read, Write, read_to_string};

use super::{SHARED, Web, begin, get, send};
use crate::harness::{Cluster, wait_until};

fn noise(length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(length as u64).fill(&mut bytes);
    bytes
}

fn authority(url: &str) -> &str {
    url.split('/').nth(2).unwrap()
}

#[test]
fn any_range_reads_back_from_one_reusable_location() {
    let (web, data) = (Web::admin(&SHARED), noise(3_500_000));
    assert_eq!(web.transfer("PUT", "/ranges?op=CREATE&blocksize=1500000&overwrite=True", &data).status, 201);
    let location = web.location("GET", "/ranges?op=OPEN");
    for (offset, length) in [(0, usize::MAX), (1, 0), (1_499_999, 2), (2_000_000, 9_000_000), (data.len(), 1)] {
        let answer = get(&format!("{location}&delegation={}&offset={offset}&length={length}", web.token));
        let expected = &data[offset..data.len().min(offset.saturating_add(length))];
        assert_eq!(answer.header("content-length"), expected.len().to_string());
        assert!(answer.body == expected, "{length} bytes from {offset}");
    }
    let checksum = web.transfer("GET", "/ranges?op=GETFILECHECKSUM", b"").json();
    assert_eq!(checksum["FileChecksum"]["bytes"], blake3::hash(&data).to_string());
}

#[test]
fn appends_to_one_location_fill_one_block() {
    let (web, data) = (Web::admin(&SHARED), noise(900_000));
    web.put("/appended", b"");
    assert_eq!(web.read("/appended"), b"");
    let first_step = web.call("POST", "/appended?op=APPEND&noredirect=true");
    assert_eq!(first_step.status, 200);
    for piece in data.chunks(200_001).chain([&[][..]]) {
        assert_eq!(send("POST", first_step.json()["Location"].as_str().unwrap(), &[], piece).status, 200);
    }
    assert!(web.read("/appended") == data);
    let blocks = web.call("GET", "/appended?op=GETFILEBLOCKLOCATIONS").json();
    assert_eq!(blocks["BlockLocations"]["BlockLocation"].as_array().unwrap().len(), 1);
}

#[test]
fn a_chunked_upload_is_stored_and_a_broken_one_changes_nothing() {
    let web = Web::admin(&SHARED);
    let upload = |method, target, chunks: &str| {
        let rest = format!("Transfer-Encoding: chunked\r\n\r\n{chunks}");
        read_to_string(begin(method, &web.location(method, target), rest.as_bytes())).unwrap()
    };
    assert!(upload("PUT", "/chunked?op=CREATE", "2\r\nol\r\n1\r\nd\r\n0\r\n\r\n").starts_with("HTTP/1.1 201"));
    for (method, target) in [("PUT", "/chunked?op=CREATE&overwrite=true"), ("POST", "/chunked?op=APPEND")] {
        assert!(upload(method, target, "3\r\nnew\r\nnonsense\r\n").starts_with("HTTP/1.1 400"));
        assert_eq!(web.read("/chunked"), b"old");
    }
    assert_eq!(web.transfer("POST", "/chunked?op=APPEND", b"er").status, 200);
    assert_eq!(web.read("/chunked"), b"older");
}

#[test]
fn two_callers_of_one_node_cannot_append_at_once() {
    let web = Web::admin(&SHARED);
    web.put("/contended", b"a");
    let location = web.location("POST", "/contended?op=APPEND");
    let mut first = begin("POST", &location, b"Content-Length: 1\r\nExpect: 100-continue\r\n\r\n");
    // The server asks for the body only once it holds the file.
    first.read_exact(&mut [0; "HTTP/1.1 100 Continue\r\n\r\n".len()]).unwrap();
    assert_eq!(send("POST", &location, &[], b"c").refusal(), "403 AlreadyBeingCreatedException");
    first.write_all(b"b").unwrap();
    assert!(read_to_string(first).unwrap().starts_with("HTTP/1.1 200"));
    assert_eq!(web.read("/contended"), b"ab");
}

#[test]
fn a_large_upload_that_is_refused_still_hears_why() {
    let web = Web::admin(&SHARED);
    let location = web.location("PUT", "/raced?op=CREATE");
    web.put("/raced", b"first");
    assert_eq!(send("PUT", &location, &[], &vec![0; 32 << 20]).refusal(), "403 FileAlreadyExistsException");
}

#[test]
fn an_error_in_a_redirected_read_cannot_pass_for_contents() {
    let web = Web::admin(&SHARED);
    web.put("/vanishing", b"here");
    let location = web.location("GET", "/vanishing?op=OPEN");
    web.call("DELETE", "/vanishing?op=DELETE");
    let answer = get(&location);
    assert!(answer.status == 404 && !answer.whole);
}

#[test]
fn bytes_go_to_a_datanode_that_the_caller_can_reach() {
    let web = Web::admin(&SHARED);
    let datanodes: Vec<_> = SHARED.status().datanodes.into_iter().map(|node| node.address).collect();
    assert!(datanodes.contains(&authority(&web.location("PUT", "/sent?op=CREATE")).to_owned()));
    assert_eq!(web.transfer("PUT", "/sent?op=CREATE&replication=1", b"x").status, 201);
    let blocks = web.call("GET", "/sent?op=GETFILEBLOCKLOCATIONS").json();
    let holder = blocks["BlockLocations"]["BlockLocation"][0]["names"][0].as_str().unwrap();
    assert_eq!(authority(&web.location("GET", "/sent?op=OPEN")), holder);

    let elsewhere = web.location("GET", &format!("/sent?op=OPEN&excludedatanodes={holder}"));
    assert_eq!((authority(&elsewhere), get(&elsewhere).text()), (authority(&web.url), "x".into()));
    let tunnelled = send("GET", &web.link("/sent?op=OPEN"), &[("Host", "localhost:9")], b"");
    assert_eq!(authority(tunnelled.header("location")), "localhost:9");
}

#[test]
fn reads_pass_over_dead_datanodes_and_never_end_well_without_the_data() {
    let cluster = Cluster::builder().datanodes(2).start();
    let (web, data) = (Web::admin(&cluster), noise(2_000_000));
    assert_eq!(web.transfer("PUT", "/file?op=CREATE&blocksize=1m", &data).status, 201);
    cluster.datanode(0).kill();
    assert!((0..4).all(|_| web.read("/file") == data));

    let survivor = cluster.datanode(1);
    let blocks = walkdir::WalkDir::new(survivor.dir.join("data")).into_iter().flatten();
    let is_second =
        |entry: &walkdir::DirEntry| std::fs::read(entry.path()).is_ok_and(|it| it.starts_with(&data[1 << 20..]));
    let second = blocks.into_iter().find(is_second).expect("the second block's file");
    std::fs::write(second.path(), vec![0; data.len() - (1 << 20)]).unwrap();
    wait_until("the node to be missed", || !cluster.datanode(0).live);
    let answer = web.transfer("GET", "/file?op=OPEN", b"");
    assert!(answer.status == 200 && !answer.whole && data.starts_with(&answer.body));
}

#[test]
fn overwriting_a_private_file_keeps_it_private() {
    let web = Web::admin(&SHARED);
    web.put("/private-file", b"old");
    assert_eq!(web.call("PUT", "/private-file?op=SETPERMISSION&permission=600").status, 200);
    assert_eq!(web.transfer("PUT", "/private-file?op=CREATE&overwrite=true", b"new").status, 201);
    assert_eq!(web.status("/private-file")["permission"], "600");
}
