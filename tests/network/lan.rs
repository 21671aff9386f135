//! Hosts on one switch, with links that can be cut, slowed and made lossy.
//!
//! The switch has a namespace too, so nothing here touches the machine's own network. Each namespace and helper lives
//! only while its stdin is open, and so ends with the test.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::os::fd::AsFd;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use rustix::thread::move_into_link_name_space;

use crate::harness::{Cluster, SENGI, stdout_of, wait_until};

struct Helper(Child);

impl Drop for Helper {
    fn drop(&mut self) {
        self.0.kill().ok();
        self.0.wait().ok();
    }
}

struct Namespace(Helper);

impl Namespace {
    fn new() -> Self {
        let mut holder = Command::new("unshare");
        holder.args(["--net", "sh", "-c", "ip link set lo up && echo ready && exec cat"]);
        let mut holder = holder.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().expect("unshare");
        let ready = BufReader::new(holder.stdout.take().unwrap()).lines().next();
        assert!(ready.is_some(), "making a network namespace needs root and iproute2");
        Self(Helper(holder))
    }

    fn pid(&self) -> u32 {
        self.0.0.id()
    }

    /// Turns a command for `nsenter` into one that runs `script` in this namespace.
    fn shell(&self, mut nsenter: Command, script: &str) -> Command {
        nsenter.arg(format!("--target={}", self.pid())).args(["--net", "sh", "-ec", script]);
        nsenter
    }

    #[track_caller]
    fn run(&self, script: &str) {
        stdout_of(self.shell(Command::new("nsenter"), script).output().expect("nsenter"));
    }

    fn start(&self, program: &str) -> Helper {
        let mut command = self.shell(Command::new("nsenter"), &format!("exec {program}"));
        Helper(command.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().expect("nsenter"))
    }
}

pub struct Host {
    pub name: &'static str,
    pub home: Cluster,
    namespace: Namespace,
}

impl Host {
    /// A shell command on this host, with `sengi` on its `PATH`.
    pub fn shell(&self, script: &str) -> Command {
        let path = format!("{}:{}", Path::new(SENGI).parent().unwrap().display(), std::env::var("PATH").unwrap());
        let mut command = self.namespace.shell(self.home.command("nsenter"), script);
        command.env("PATH", path);
        command
    }

    #[track_caller]
    pub fn run(&self, script: &str) -> String {
        stdout_of(self.shell(script).output().expect("nsenter"))
    }

    /// Moves the calling thread onto this host.
    pub fn enter(&self) {
        let namespace = File::open(format!("/proc/{}/ns/net", self.namespace.pid())).unwrap();
        move_into_link_name_space(namespace.as_fd(), None).unwrap();
    }

    /// Drops the arriving packets that match an nftables expression, except those from this host itself.
    pub fn drop_arriving(&self, matching: &str) {
        self.namespace.run(&format!(
            "nft 'add table inet faults; add chain inet faults in {{ type filter hook input priority 0; }}; \
             add rule inet faults in iifname eth0 {matching} drop'"
        ));
    }

    pub fn lose(&self, percent: u8) {
        self.drop_arriving(&format!("numgen random mod 100 < {percent}"));
    }
}

pub struct Lan {
    pub hosts: Vec<Host>,
    helpers: Vec<Helper>,
    switch: Namespace,
}

impl Lan {
    /// The hosts get the addresses 192.0.2.1, 192.0.2.2 and so on.
    pub fn new(names: &[&'static str], mtu: u16) -> Self {
        let switch = Namespace::new();
        switch.run("ip link add name switch up type bridge");
        let plug_in = |(&name, number)| {
            let namespace = Namespace::new();
            let pid = namespace.pid();
            switch.run(&format!(
                "ip link add name {name} mtu {mtu} type veth peer name eth0 mtu {mtu} netns {pid}
                 ip link set dev {name} master switch up"
            ));
            namespace.run(&format!("ip address add 192.0.2.{number}/24 dev eth0; ip link set dev eth0 up"));
            Host { name, home: Cluster::empty(), namespace }
        };
        Self { hosts: names.iter().zip(1..).map(plug_in).collect(), helpers: Vec::new(), switch }
    }

    pub fn host(&self, name: &str) -> &Host {
        self.hosts.iter().find(|host| host.name == name).unwrap_or_else(|| panic!("no host is named {name}"))
    }

    pub fn address_of(&self, host: &Host) -> String {
        format!("192.0.2.{}", 1 + self.hosts.iter().position(|other| other.name == host.name).unwrap())
    }

    /// Loses all that `host` sends, without its knowing.
    pub fn mute(&self, host: &Host) {
        self.hosts.iter().for_each(|other| other.drop_arriving(&format!("ip saddr {}", self.address_of(host))));
    }

    pub fn heal(&self) {
        self.hosts.iter().for_each(|host| host.namespace.run("nft flush ruleset"));
    }

    /// Makes the switch's port drop frames above `mtu` in silence, while the host still believes in larger ones.
    pub fn narrow(&self, name: &str, mtu: u16) {
        self.switch.run(&format!("ip link set dev {name} mtu {mtu}"));
    }

    /// Delays both directions of a host's link, by passing it through two tap devices and a filter between them.
    pub fn delay(&mut self, name: &str, each_way: Duration) {
        let socket = self.host(name).home.path("wire");
        self.switch.run(&format!(
            "ip link add name detour up type bridge
             ip tuntap add dev near mode tap; ip link set dev near master detour up
             ip tuntap add dev far mode tap; ip link set dev far master switch up
             ip link set dev {name} master detour"
        ));
        self.helpers.push(self.switch.start(&format!("vde_switch --hub --tap near --sock {}", socket.display())));
        wait_until("the hub to start", || socket.join("ctl").exists());
        let filter = format!("wirefilter -v {}:tap://far -d {}", socket.display(), each_way.as_millis());
        self.helpers.push(self.switch.start(&filter));
    }
}
