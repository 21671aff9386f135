//! The HTTP side of a cluster: WebHDFS, tokens, the dashboard's data, metrics and health.

mod dashboard;
mod monitoring;
mod tokens;
mod transfers;
mod webhdfs;

use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::LazyLock;
use std::time::Duration;

use serde_json::Value;
use ureq::http::{HeaderMap, Request};

use crate::harness::Cluster;

const PATIENCE: Duration = Duration::from_secs(90);

/// For tests that hurt no node. Each keeps to paths and users of its own.
static SHARED: LazyLock<Cluster> = LazyLock::new(Cluster::start);

struct Answer {
    status: u16,
    headers: HeaderMap,
    body: Vec<u8>,
    /// Whether the body came to its proper end.
    whole: bool,
}

impl Answer {
    #[track_caller]
    fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_else(|_| panic!("{}: {}", self.status, self.text()))
    }

    fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    #[track_caller]
    fn header(&self, name: &str) -> &str {
        self.headers
            .get(name)
            .unwrap_or_else(|| panic!("no {name} in {}: {}", self.status, self.text()))
            .to_str()
            .unwrap()
    }

    /// The status and the short name of the exception, as in `404 FileNotFoundException`.
    #[track_caller]
    fn refusal(&self) -> String {
        format!("{} {}", self.status, self.json()["RemoteException"]["exception"].as_str().unwrap_or_default())
    }
}

/// One request, following no redirect.
fn send(method: &str, url: &str, headers: &[(&str, &str)], body: &[u8]) -> Answer {
    let config = ureq::Agent::config_builder().http_status_as_error(false).max_redirects(0).proxy(None);
    let agent = config.timeout_global(Some(PATIENCE)).build().new_agent();
    let request = Request::builder().method(method).uri(url);
    let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
    let response = match method {
        "PUT" | "POST" => agent.run(request.body(body).unwrap()),
        _ => agent.run(request.body(()).unwrap()),
    };
    let (head, body) = response.unwrap().into_parts();
    let mut bytes = Vec::new();
    let whole = body.into_reader().read_to_end(&mut bytes).is_ok();
    Answer { status: head.status.as_u16(), headers: head.headers, body: bytes, whole }
}

fn get(url: &str) -> Answer {
    send("GET", url, &[], b"")
}

/// Writes a request by hand: `rest` follows the `Host` header.
fn begin(method: &str, url: &str, rest: &[u8]) -> TcpStream {
    let (address, target) = url.trim_start_matches("http://").split_once('/').unwrap();
    let mut stream = TcpStream::connect(address).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    write!(stream, "{method} /{target} HTTP/1.1\r\nHost: {address}\r\nConnection: close\r\n").unwrap();
    stream.write_all(rest).unwrap();
    stream
}

/// A cluster as the holder of one token reaches it.
struct Web {
    url: String,
    token: String,
}

impl Web {
    fn admin(cluster: &Cluster) -> Self {
        Self::with_flags(cluster, &[])
    }

    fn with_flags(cluster: &Cluster, flags: &[&str]) -> Self {
        let token = cluster.run(["token"].iter().chain(flags)).trim_end().to_owned();
        Self { url: cluster.status().web.expect("a web address"), token }
    }

    /// `target` is a path and a query, like `/a?op=OPEN`.
    fn link(&self, target: &str) -> String {
        format!("{}/webhdfs/v1{target}&delegation={}", self.url, self.token)
    }

    fn call(&self, method: &str, target: &str) -> Answer {
        send(method, &self.link(target), &[], b"")
    }

    #[track_caller]
    fn location(&self, method: &str, target: &str) -> String {
        self.call(method, target).header("location").to_owned()
    }

    #[track_caller]
    fn transfer(&self, method: &str, target: &str, body: &[u8]) -> Answer {
        send(method, &self.location(method, target), &[], body)
    }

    #[track_caller]
    fn put(&self, path: &str, body: &[u8]) {
        assert_eq!(self.transfer("PUT", &format!("{path}?op=CREATE"), body).status, 201);
    }

    #[track_caller]
    fn read(&self, path: &str) -> Vec<u8> {
        let answer = self.transfer("GET", &format!("{path}?op=OPEN"), b"");
        assert!(answer.status == 200 && answer.whole, "{}: {}", answer.status, answer.text());
        answer.body
    }

    #[track_caller]
    fn status(&self, path: &str) -> Value {
        self.call("GET", &format!("{path}?op=GETFILESTATUS")).json()["FileStatus"].take()
    }

    fn api(&self, method: &str, target: &str) -> Answer {
        send(
            method,
            &format!("{}/api/{target}", self.url),
            &[("Authorization", &format!("Bearer {}", self.token))],
            b"",
        )
    }
}
