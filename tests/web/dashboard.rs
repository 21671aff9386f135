//! What the server does to keep the dashboard safe. tests/interop has the tests that need a browser.

use super::{SHARED, Web, get, send};

#[test]
fn a_file_named_like_a_script_tag_is_only_ever_data() {
    let (web, page) = (Web::admin(&SHARED), b"<html><script>alert(2)</script>");
    let path = "/markup/%3Cscript%3Ealert(%221%22)%0D%0ASet-Cookie:%20a%3Cscript%3E.html";
    web.put(path, page);

    let listing = web.api("GET", "file?path=/markup");
    assert_eq!(listing.json()["entries"][0]["name"], "<script>alert(\"1\")\r\nSet-Cookie: a<script>.html");
    for answer in [listing, web.call("GET", "/markup?op=LISTSTATUS"), web.call("PUT", &format!("{path}?op=CREATE"))] {
        assert!(answer.text().contains("<script>"));
        assert_eq!(
            [answer.header("content-type"), answer.header("x-content-type-options")],
            ["application/json", "nosniff"]
        );
    }

    let form = format!("path={path}&delegation={}", web.token);
    for answer in [
        web.transfer("GET", &format!("{path}?op=OPEN"), b""),
        web.api("GET", &format!("preview?path={path}")),
        send("POST", &format!("{}/api/download", web.url), &[], form.as_bytes()),
    ] {
        assert_eq!(answer.body, page);
        assert_eq!(answer.header("content-type"), "application/octet-stream");
        assert!(answer.header("content-disposition").starts_with("attachment; filename*=UTF-8''%3Cscript%3E"));
        assert!(answer.header("content-security-policy").starts_with("default-src 'none'"));
        assert!(!answer.headers.contains_key("set-cookie"));
    }
}

#[test]
fn the_page_and_all_that_it_loads_come_from_the_node() {
    let url = SHARED.status().web.unwrap();
    let (mut found, mut fetched) = (vec!["/".to_owned()], 0);
    while let Some(path) = found.get(fetched) {
        let answer = get(&format!("{url}{path}"));
        assert_eq!(answer.status, 200, "{path}");
        let policy = answer.header("content-security-policy");
        assert!(policy.contains("script-src 'self';") && policy.contains("require-trusted-types-for 'script'"));
        let text = answer.text();
        assert!(path.ends_with(".svg") || !text.contains("://"), "{path} names another site");
        let is_asset = |word: &&str| [".js", ".css", ".svg"].iter().any(|suffix| word.ends_with(suffix));
        for asset in text.split('"').filter(is_asset).map(|name| name.trim_start_matches('.').to_owned()) {
            if !found.contains(&asset) {
                found.push(asset);
            }
        }
        fetched += 1;
    }
    assert!(found.contains(&"/timeline.js".to_owned()), "{found:?}");
}

#[test]
fn a_site_that_points_its_name_at_loopback_gets_nothing() {
    let web = Web::admin(&SHARED);
    for url in [format!("{}/", web.url), format!("{}/metrics", web.url), web.link("/?op=LISTSTATUS")] {
        for (host, status) in
            [("rebound.example", 421), ("127.0.0.1.example:80", 421), ("localhost:1", 200), ("[::1]", 200)]
        {
            assert_eq!(send("GET", &url, &[("Host", host)], b"").status, status, "{host}");
        }
    }
}

#[test]
fn a_link_carries_its_token_where_no_server_sees_it() {
    let link = SHARED.run(["token", "--link", "--user", "lin"]);
    let (url, token) = link.trim_end().split_once("/#token=").unwrap();
    assert_eq!(Web { url: url.into(), token: token.into() }.api("GET", "user").json()["name"], "lin");
}

#[test]
fn a_jobs_attempts_are_shown_to_its_owner_alone() {
    let (web, other) = (Web::admin(&SHARED), Web::with_flags(&SHARED, &["--user", "olga"]));
    web.put("/watched/in", b"a b a\n");
    SHARED.run(["run", "wordcount", "/watched/in", "/watched/out", "--reducers", "1"]);
    let id = other.api("GET", "jobs").json()["jobs"][0]["id"].as_str().unwrap().to_owned();

    let (job, cluster) = (web.api("GET", &format!("job?id={id}")).json(), web.api("GET", "cluster").json());
    assert_eq!([&job["summary"]["state"], &job["output"]], ["succeeded", "/watched/out"]);
    let map = &job["attempts"][0];
    assert_eq!([&map["phase"], &map["locality"]], ["map", "node"]);
    assert!(cluster["datanodes"].as_array().unwrap().iter().any(|node| node["id"] == map["node"]));
    let log = format!("log?id={}", map["id"].as_str().unwrap());
    for (method, target) in [("GET", format!("job?id={id}")), ("GET", log), ("POST", format!("kill?id={id}"))] {
        assert_eq!(other.api(method, &target).refusal(), "403 AccessControlException", "{target}");
    }
}
