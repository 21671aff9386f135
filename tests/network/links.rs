//! Files cross every kind of link whole. Rates are printed and not asserted, since they depend on the machine.

use std::time::{Duration, Instant};

use crate::harness::stdout_of;
use crate::lan::Lan;

const MIB: usize = 32;

/// A namenode and three datanodes on hosts of their own, a user at a desk, and sockets with buffers of this size.
fn cluster(mtu: u16, buffer_kib: u32) -> Lan {
    let lan = Lan::new(&["nn", "dn1", "dn2", "dn3", "desk"], mtu);
    let run =
        |name, script: &str| lan.host(name).run(&format!("export SENGI_SOCKET_BUFFER_KIB={buffer_kib}; {script}"));
    run("nn", "sengi cluster up --listen 0.0.0.0 --advertise 192.0.2.1 --datanodes 0");
    for (name, invitee) in [("dn1", "datanode"), ("dn2", "datanode"), ("dn3", "datanode"), ("desk", "user ann")] {
        run(name, &format!("sengi cluster join {}", run("nn", &format!("sengi cluster invite {invitee}"))));
    }
    lan
}

fn round_trip(link: &str, mtu: u16, buffer_kib: u32, impair: impl FnOnce(&mut Lan)) {
    let mut lan = cluster(mtu, buffer_kib);
    impair(&mut lan);
    let desk = lan.host("desk");
    desk.run(&format!("head -c {MIB}M /dev/urandom > sent"));
    let rate = |script| {
        let began = Instant::now();
        stdout_of(desk.shell(script).env("SENGI_SOCKET_BUFFER_KIB", buffer_kib.to_string()).output().unwrap());
        MIB as f64 / began.elapsed().as_secs_f64()
    };
    println!("{link}: put {:.0} MiB/s, get {:.0} MiB/s", rate("sengi fs put sent"), rate("sengi fs get sent received"));
    desk.run("cmp sent received; sengi fsck /user/ann");
}

#[test]
fn files_cross_every_kind_of_link() {
    round_trip("MTU 1500", 1500, 4096, |_| ());
    round_trip("MTU 9000", 9000, 4096, |_| ());
    round_trip("MTU 9000, but 1500 at one switch port", 9000, 4096, |lan| lan.narrow("dn2", 1500));
    round_trip("208 KiB socket buffers", 1500, 208, |_| ());
    round_trip("1% loss", 1500, 4096, |lan| lan.hosts.iter().for_each(|host| host.lose(1)));
    round_trip("10 ms round trip", 1500, 4096, |lan| lan.delay("desk", Duration::from_millis(5)));
}

#[test]
fn blocked_udp_gives_an_error_that_says_so() {
    let lan = cluster(1500, 4096);
    let desk = lan.host("desk");
    desk.run("sengi fs put /etc/passwd");
    for (names, script) in [(&["dn1", "dn2", "dn3"][..], "sengi fs cat passwd"), (&["nn"], "sengi fs ls")] {
        for name in names {
            lan.host(name).drop_arriving(&format!("ip saddr {} meta l4proto udp", lan.address_of(desk)));
        }
        let error = desk.run(&format!("! {script} 2>&1"));
        assert!(error.contains("UDP port") && error.contains("blocked") && error.lines().count() == 1, "{error}");
    }
}
