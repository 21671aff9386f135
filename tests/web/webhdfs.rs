//! The operations on the namespace, and their errors, as Hadoop's clients expect them.

use futures_util::future::try_join_all;
use serde_json::{Value, json};

use super::{SHARED, Web, send};

fn names(statuses: &Value) -> Vec<&str> {
    statuses["FileStatuses"]["FileStatus"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it["pathSuffix"].as_str().unwrap())
        .collect()
}

#[test]
fn a_status_has_every_field_and_shows_what_was_set() {
    let web = Web::admin(&SHARED);
    web.put("/status/file", b"twelve bytes");
    for change in [
        "SETPERMISSION&permission=1640",
        "SETOWNER&owner=ann&group=staff",
        "SETREPLICATION&replication=2",
        "SETTIMES&modificationtime=5&accesstime=7",
        "SETTIMES&modificationtime=-1&accesstime=8",
    ] {
        assert_eq!(web.call("PUT", &format!("/status/file?op={change}")).status, 200, "{change}");
    }
    let status = web.status("/status/file");
    let expected = json!({
        "pathSuffix": "", "type": "FILE", "length": 12, "modificationTime": 5, "accessTime": 8, "replication": 2,
        "blockSize": 128 << 20, "owner": "ann", "group": "staff", "permission": "1640", "childrenNum": 0,
        "fileId": status["fileId"], "storagePolicy": 0,
    });
    assert_eq!(status, expected);
    let summary = &web.call("GET", "/status?op=getContentSummary&unknown=1").json()["ContentSummary"];
    assert_eq!(["length", "spaceConsumed", "fileCount", "directoryCount"].map(|key| &summary[key]), [12, 24, 1, 1]);
    for directory in ["", "/", "/status/"] {
        assert_eq!(web.status(directory)["type"], "DIRECTORY", "{directory}");
    }
}

#[test]
fn hadoops_client_gets_no_media_type_to_parse() {
    let web = Web::admin(&SHARED);
    for (target, status) in [("/?op=GETFILESTATUS", 200), ("/none?op=GETFILESTATUS", 404)] {
        let answer = send("GET", &web.link(target), &[("User-Agent", "Java/17.0.15")], b"");
        assert!(answer.status == status && answer.json().is_object() && !answer.headers.contains_key("content-type"));
    }
}

#[test]
fn a_path_is_decoded_once_and_keeps_its_plus_signs() {
    let web = Web::admin(&SHARED);
    for name in ["a+b", "100%2525", "sp%20ace%3F%23%26", "%E8%B1%A1", "k=v;x"] {
        web.put(&format!("/names/{name}"), name.as_bytes());
        assert_eq!(web.read(&format!("/names/{name}")), name.as_bytes());
    }
    assert_eq!(names(&web.call("GET", "/names?op=LISTSTATUS").json()), ["100%25", "a+b", "k=v;x", "sp ace?#&", "象"]);
    assert_eq!(names(&web.call("GET", "/names/a+b?op=LISTSTATUS").json()), [""]);
}

#[tokio::test]
async fn a_directory_of_several_pages_lists_whole_or_in_batches() {
    let (web, client) = (Web::admin(&SHARED), client::Client::new(SHARED.connect()));
    let expected: Vec<_> = (0..2100).map(|index| format!("{index:04}")).collect();
    for some in expected.chunks(100) {
        let make = async |name| client.mkdirs(&format!("/wide/{name}").parse()?).await;
        try_join_all(some.iter().map(make)).await.unwrap();
    }
    assert_eq!(names(&web.call("GET", "/wide?op=LISTSTATUS").json()), expected);
    assert!(names(&web.call("GET", "/wide/0000?op=LISTSTATUS").json()).is_empty());

    let (mut listed, mut pages) = (Vec::<String>::new(), 0);
    while listed.len() < expected.len() {
        let after = listed.last().map_or("", String::as_str);
        let page =
            &web.call("GET", &format!("/wide?op=LISTSTATUS_BATCH&startAfter={after}")).json()["DirectoryListing"];
        listed.extend(names(&page["partialListing"]).into_iter().map(str::to_owned));
        assert_eq!(page["remainingEntries"], expected.len() - listed.len());
        pages += 1;
    }
    assert!(listed == expected && pages > 1);
}

#[test]
fn renames_and_deletes_answer_false_where_hadoop_does() {
    let web = Web::admin(&SHARED);
    web.put("/moves/a", b"a");
    web.put("/moves/b", b"b");
    for (method, target, expected) in [
        ("PUT", "/moves/dir?op=MKDIRS&overwrite=true&noredirect=true", true),
        ("PUT", "/moves/a?op=RENAME&destination=/moves/b", false),
        ("PUT", "/moves/none?op=RENAME&destination=/moves/c", false),
        ("PUT", "/moves/a?op=RENAME&destination=/moves/none/c", false),
        ("PUT", "/moves?op=RENAME&destination=/moves/dir/c", false),
        ("PUT", "/moves/a?op=RENAME&destination=/moves/a", true),
        ("PUT", "/moves/a?op=RENAME&destination=%2Fmoves%2Fdir", true),
        ("PUT", "/moves/dir/a?op=RENAME&destination=/moves/b&renameoptions=OVERWRITE", true),
        ("PUT", "/moves/dir?op=SETREPLICATION&replication=1", false),
        ("DELETE", "/moves/none?op=DELETE", false),
        ("DELETE", "/moves/dir?op=DELETE&recursive=False", true),
    ] {
        assert_eq!(web.call(method, target).json(), json!({"boolean": expected}), "{target}");
    }
    assert_eq!(names(&web.call("GET", "/moves?op=LISTSTATUS").json()), ["b"]);
    assert_eq!(web.read("/moves/b"), b"a");
    assert_eq!(web.call("DELETE", "/moves?op=DELETE&recursive=True").json()["boolean"], true);
}

#[test]
fn files_are_joined_and_truncated() {
    let web = Web::admin(&SHARED);
    for name in ["one", "two", "six"] {
        web.put(&format!("/joined/{name}"), name.as_bytes());
    }
    assert_eq!(web.call("POST", "/joined/one?op=CONCAT&sources=/joined/two,/joined/six").status, 200);
    assert_eq!(web.call("POST", "/joined/one?op=TRUNCATE&newlength=8").json()["boolean"], true);
    assert_eq!(web.read("/joined/one"), b"onetwosi");
}

#[test]
fn errors_have_hadoops_status_and_class_and_change_nothing() {
    let web = Web::admin(&SHARED);
    web.put("/errors/file", b"kept");
    for (method, target, expected) in [
        ("GET", "/errors/none?op=GETFILESTATUS", "404 FileNotFoundException"),
        ("GET", "/errors/file/x?op=GETFILESTATUS", "404 FileNotFoundException"),
        ("GET", "/errors/none?op=LISTSTATUS", "404 FileNotFoundException"),
        ("GET", "/errors/none?op=OPEN", "404 FileNotFoundException"),
        ("GET", "/errors?op=OPEN", "404 FileNotFoundException"),
        ("POST", "/errors/none?op=APPEND", "404 FileNotFoundException"),
        ("PUT", "/errors/none/x?op=CREATE&createparent=false", "404 FileNotFoundException"),
        ("GET", "/errors/file?op=OPEN&offset=5", "403 EOFException"),
        ("GET", "/errors/file?op=OPEN&offset=18446744073709551615", "403 EOFException"),
        ("PUT", "/errors/file?op=CREATE", "403 FileAlreadyExistsException"),
        ("PUT", "/errors?op=CREATE&overwrite=true", "403 FileAlreadyExistsException"),
        ("PUT", "/errors/file/x?op=MKDIRS", "403 ParentNotDirectoryException"),
        ("DELETE", "/errors?op=DELETE", "403 PathIsNotEmptyDirectoryException"),
        ("DELETE", "/errors?op=DELETE&recursive=yes", "400 IllegalArgumentException"),
        ("GET", "/errors/file?op=OPEN&offset=-1", "400 IllegalArgumentException"),
        ("PUT", "/errors/new?op=CREATE&replication=0", "400 IllegalArgumentException"),
        ("PUT", "/errors/file?op=SETPERMISSION&permission=888", "400 IllegalArgumentException"),
        ("PUT", "/errors/file?op=RENAME&destination=relative", "400 IllegalArgumentException"),
        ("POST", "/errors/file?op=TRUNCATE", "400 IllegalArgumentException"),
        ("GET", "/errors/%FF?op=GETFILESTATUS", "400 IllegalArgumentException"),
        ("GET", "/errors?op=", "400 IllegalArgumentException"),
        ("GET", "/errors/file?op=DELETE", "400 UnsupportedOperationException"),
        ("GET", "/?op=GETSERVERDEFAULTS", "400 UnsupportedOperationException"),
    ] {
        assert_eq!(web.call(method, target).refusal(), expected, "{target}");
    }
    assert!(web.call("GET", "/errors/none?op=GETFILESTATUS").text().contains("does not exist"));
    assert_eq!(web.read("/errors/file"), b"kept");
}

#[test]
fn block_locations_name_the_datanodes_in_both_forms() {
    let web = Web::admin(&SHARED);
    assert_eq!(web.transfer("PUT", "/located?op=CREATE&blocksize=1024", &[7; 2500]).status, 201);
    let mut datanodes: Vec<_> = SHARED.status().datanodes.into_iter().map(|node| node.address).collect();
    datanodes.sort();

    let reply = web.call("GET", "/located?op=GETFILEBLOCKLOCATIONS&offset=1024").json();
    let [second, last] = &reply["BlockLocations"]["BlockLocation"].as_array().unwrap()[..] else { panic!("{reply}") };
    assert_eq!([&second["offset"], &second["length"], &last["offset"], &last["length"]], [1024, 1024, 2048, 452]);
    let mut names: Vec<String> = serde_json::from_value(last["names"].clone()).unwrap();
    assert_eq!(last["topologyPaths"][0], format!("/default-rack/{}", names[0]));
    names.sort();
    assert_eq!(names, datanodes);

    let old = &web.call("GET", "/located?op=GET_BLOCK_LOCATIONS&offset=0&length=2500").json()["LocatedBlocks"];
    assert_eq!([&old["fileLength"], &old["lastLocatedBlock"]["block"]["numBytes"]], [2500, 452]);
    let node = &old["locatedBlocks"][0]["locations"][2];
    assert!(datanodes.contains(&format!("{}:{}", node["hostName"].as_str().unwrap(), node["xferPort"])));
}
