//! Between hosts, HTTP is encrypted, needs a token, and carries file contents by way of datanodes.

use crate::guide::{HOSTS, follow};
use crate::lan::Lan;

#[test]
fn webhdfs_uses_tls_and_sends_bytes_to_datanodes() {
    let lan = Lan::new(&HOSTS, 1500);
    follow(&lan, "Set up a cluster", &[]);
    let desk = lan.host("desk");
    let token = desk.run("sengi cluster ca >ca.pem; head -c 3000000 /dev/urandom >noise; sengi token");
    let bearer = format!("--oauth2-bearer '{}'", token.trim_end());
    let curl = |arguments: &str| {
        let report = "-w '%{http_code} %{remote_ip}'";
        desk.run(&format!("curl -s --noproxy '*' --cacert ca.pem -L -o reply {report} {arguments} || true"))
    };
    let datanodes = ["dn1", "dn2", "dn3"].map(|name| lan.address_of(lan.host(name)));

    let file = "https://192.0.2.1:7700/webhdfs/v1/user/ann/noise";
    for (request, status) in [(format!("-T noise '{file}?op=CREATE'"), 201), (format!("'{file}?op=OPEN'"), 200)] {
        let outcome = curl(&format!("{bearer} {request}"));
        assert!(datanodes.iter().any(|node| outcome == format!("{status} {node}")), "{outcome}");
    }
    desk.run("cmp noise reply");

    for host in ["192.0.2.1", &datanodes[0]] {
        for (flags, target, status) in [
            ("", "health", 200),
            ("", "metrics", 401),
            ("--oauth2-bearer wrong", "metrics", 401),
            (&bearer, "metrics", 200),
            ("", "webhdfs/v1?op=LISTSTATUS", 401),
        ] {
            assert_eq!(
                curl(&format!("{flags} 'https://{host}:7700/{target}'")),
                format!("{status} {host}"),
                "{target}"
            );
        }
        assert!(curl(&format!("http://{host}:7700/health")).starts_with("000"), "{host} spoke plain HTTP");
    }
}
