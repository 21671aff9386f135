//! Where a node listens, how others reach it and which rack it is in.
//!
//! A node keeps its location, ports included, until it is told a new one.

use std::net::{IpAddr, Ipv4Addr, SocketAddr, TcpListener, ToSocketAddrs, UdpSocket};
use std::ops::Range;
use std::str::FromStr;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use wire::{Address, Settings};

/// Predictable, for the sake of firewalls.
const NETWORK_PORTS: Range<u16> = 7700..7800;

/// Below the range from which the kernel picks ports for clients, which could take that of a stopped node.
const LOOPBACK_PORTS: Range<u16> = 10_000..32_000;

#[derive(Clone, Debug, Deserialize, Eq, PartialEq, Serialize)]
pub struct Location {
    /// QUIC is on this UDP port, and HTTP on the TCP port of the same number.
    pub listen: SocketAddr,
    pub advertise: Address,
    pub rack: String,
}

impl Location {
    /// A place on `ip` whose port is still to be picked.
    pub fn on(ip: IpAddr) -> Self {
        let listen = SocketAddr::new(ip, 0);
        Self { listen, advertise: listen.into(), rack: "/default-rack".into() }
    }

    pub fn loopback() -> Self {
        Self::on(Ipv4Addr::LOCALHOST.into())
    }

    /// The same host, with a port still to be picked.
    pub fn beside(&self) -> Self {
        Self { listen: (self.listen.ip(), 0).into(), ..self.clone() }
    }

    /// What the node's certificate must name for HTTPS.
    pub fn hosts(&self) -> Vec<String> {
        let host = self.advertise.host().trim_matches(['[', ']']);
        vec![host.parse::<IpAddr>().map_or_else(|_| host.to_owned(), |ip| ip.to_string())]
    }

    /// Whether HTTP is encrypted, as it is unless both addresses are loopback.
    pub fn has_tls(&self) -> bool {
        !(self.listen.ip().is_loopback() && is_loopback(&self.advertise))
    }

    pub fn web_url(&self) -> String {
        url(self.has_tls(), &self.advertise)
    }
}

/// The base URL of the HTTP server of a node of which only the advertised address is known.
pub fn web_url(address: &Address) -> String {
    url(!is_loopback(address), address)
}

fn url(has_tls: bool, address: &Address) -> String {
    format!("{}://{address}", if has_tls { "https" } else { "http" })
}

fn is_loopback(address: &Address) -> bool {
    address.host() == "localhost"
        || address.as_str().parse::<SocketAddr>().is_ok_and(|address| address.ip().is_loopback())
}

/// Changes to a location, from flags or the `[node]` section.
#[derive(clap::Args, Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Relocation {
    /// The address to listen on
    #[arg(long, value_name = "HOST[:PORT]")]
    listen: Option<Host>,
    /// The address that other hosts call, if it is not the one listened on
    #[arg(long, value_name = "HOST[:PORT]")]
    advertise: Option<Host>,
    /// The rack that this host is in, so that replicas are spread over racks
    #[arg(long)]
    rack: Option<String>,
}

impl Relocation {
    /// These flags, and where they are silent the settings.
    pub fn over(self, settings: &Settings) -> Result<Self> {
        let set: Self = settings.section("node")?;
        Ok(Self {
            listen: self.listen.or(set.listen),
            advertise: self.advertise.or(set.advertise),
            rack: self.rack.or(set.rack),
        })
    }

    /// The same hosts for a further node, which needs ports of its own.
    pub fn without_ports(&self) -> Self {
        let strip = |host: &Option<Host>| host.clone().map(|host| Host { port: None, ..host });
        Self { listen: strip(&self.listen), advertise: strip(&self.advertise), rack: self.rack.clone() }
    }

    /// Changes `old`. If that leaves it without a port, picks a free one that is not in `taken`.
    pub fn apply(&self, old: &Location, taken: &[u16]) -> Result<Location> {
        let ip = self.listen.as_ref().map_or(Ok(old.listen.ip()), Host::resolve)?;
        let port = match self.listen.as_ref().and_then(|host| host.port).unwrap_or(old.listen.port()) {
            0 => free_port(ip, taken)?,
            port => port,
        };
        let listen = SocketAddr::new(ip, port);
        let moved = self.listen.as_ref().filter(|_| ip != old.listen.ip() || old.listen.port() == 0);
        let advertise = match (&self.advertise, moved) {
            (Some(host), _) => host.with_port(host.port.unwrap_or(port))?,
            (None, Some(host)) => host.with_port(port)?,
            (None, None) if listen == old.listen => old.advertise.clone(),
            (None, None) => format!("{}:{port}", old.advertise.host()).parse()?,
        };
        let is_wildcard = advertise.as_str().parse::<SocketAddr>().is_ok_and(|address| address.ip().is_unspecified());
        ensure!(!is_wildcard, "other hosts cannot call {advertise}; add --advertise with this host's name or address");
        let rack = self.rack.as_ref().unwrap_or(&old.rack);
        let is_plain = (1..=128).contains(&rack.len()) && !rack.contains(|c: char| c.is_control() || c.is_whitespace());
        ensure!(is_plain, "{rack:?} cannot name a rack; use up to 128 characters and no spaces");
        Ok(Location { listen, advertise, rack: rack.clone() })
    }
}

fn free_port(ip: IpAddr, taken: &[u16]) -> Result<u16> {
    UdpSocket::bind((ip, 0))
        .with_context(|| format!("cannot listen on {ip}, which must be an address of this host"))?;
    let candidates = NETWORK_PORTS.map(|port| if ip.is_loopback() { fastrand::u16(LOOPBACK_PORTS) } else { port });
    let is_free = |&port: &u16| UdpSocket::bind((ip, port)).is_ok() && TcpListener::bind((ip, port)).is_ok();
    let port = candidates.filter(|port| !taken.contains(port)).find(is_free);
    port.with_context(|| format!("found no free port on {ip}; name one with --listen"))
}

/// A name or an IP address, with or without a port.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
struct Host {
    /// With an IPv6 address in brackets.
    name: String,
    port: Option<u16>,
}

impl Host {
    fn with_port(&self, port: u16) -> Result<Address> {
        Ok(format!("{}:{port}", self.name).parse()?)
    }

    fn resolve(&self) -> Result<IpAddr> {
        let found = self.with_port(0)?.as_str().to_socket_addrs().ok().and_then(|mut found| found.next());
        Ok(found.with_context(|| format!("cannot find the address of {}; check the name", self.name))?.ip())
    }
}

impl FromStr for Host {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let with_port = [text.to_owned(), format!("{text}:0"), format!("[{text}]:0")].map(Address::try_from);
        let Some(address) = with_port.into_iter().flatten().next() else {
            bail!(
                "{text:?} is not an address; write a name or an IP address, and :PORT if you want to choose the port"
            );
        };
        let port = address.as_str()[address.host().len() + 1..].parse().ok().filter(|&port| port != 0);
        Ok(Self { name: address.host().to_owned(), port })
    }
}

impl TryFrom<String> for Host {
    type Error = anyhow::Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn moved(listen: Option<&str>, advertise: Option<&str>) -> Result<(String, String)> {
        let old = Location { listen: "127.0.0.1:70".parse()?, advertise: "old:80".parse()?, rack: "r".into() };
        let [listen, advertise] = [listen, advertise].map(|host| host.map(str::parse).transpose());
        let new = Relocation { listen: listen?, advertise: advertise?, rack: None }.apply(&old, &[])?;
        Ok((new.listen.to_string(), new.advertise.to_string()))
    }

    #[test]
    fn a_node_keeps_whatever_it_is_not_told_to_change() {
        for (listen, advertise, expected) in [
            (None, None, ("127.0.0.1:70", "old:80")),
            (Some("127.0.0.1"), None, ("127.0.0.1:70", "old:80")),
            (Some("127.0.0.1:71"), None, ("127.0.0.1:71", "old:71")),
            (Some("127.0.0.2"), None, ("127.0.0.2:70", "127.0.0.2:70")),
            (Some("::1"), None, ("[::1]:70", "[::1]:70")),
            (Some("[::1]:71"), None, ("[::1]:71", "[::1]:71")),
            (Some("[::]"), Some("new"), ("[::]:70", "new:70")),
            (None, Some("new:90"), ("127.0.0.1:70", "new:90")),
        ] {
            assert_eq!(moved(listen, advertise).unwrap(), (expected.0.into(), expected.1.into()));
        }
    }

    #[test]
    fn an_address_that_nobody_can_call_is_refused() {
        for listen in ["0.0.0.0", "::", "", "a b", "host:99999"] {
            assert!(moved(Some(listen), None).is_err(), "{listen}");
        }
    }
}
