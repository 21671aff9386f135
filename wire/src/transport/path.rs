//! Chooses QUIC's settings for the path to one peer.
//!
//! QUIC's cost is mostly per datagram, so each path gets the largest datagrams that it carries.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};
use std::sync::Arc;
use std::time::Duration;

use quinn::{AckFrequencyConfig, MtuDiscoveryConfig, TransportConfig, VarInt};
use rustix::net::sockopt;

use super::congestion::Window;

/// The largest datagram that any endpoint sends.
const MAX_DATAGRAM: u16 = 65_000;

/// quinn hands the kernel ten datagrams at a time, which together must fit one 64 KiB send.
const MAX_BATCHED_DATAGRAM: u16 = 6_500;

/// quinn pads a handshake to the smallest size that it may fall back to, and panics if that reaches 16 KiB.
const MAX_HANDSHAKE_DATAGRAM: u16 = 16_000;

/// How often the calling end pings, which is also how soon it notices that a peer's port has closed.
pub(super) const KEEP_ALIVE: Duration = Duration::from_millis(250);

const IDLE_TIMEOUT: VarInt = VarInt::from_u32(10_000);
const STREAM_WINDOW: u32 = 4 << 20;
pub(super) const CONNECTION_WINDOW: u32 = 1 << 30;
/// What a caller may send before its certificate has been checked.
const STRANGER_WINDOW: u32 = 128 << 10;
const SEND_WINDOW: u64 = 16 << 20;
const MAX_STREAMS: u32 = 1024;

pub(super) enum Side {
    Calling,
    Answering,
}

/// What the kernel knows of the route to a peer.
#[derive(Clone, Copy)]
pub(super) struct Path {
    same_host: bool,
    /// The largest UDP payload that the first hop carries.
    payload: u16,
}

/// A UDP socket on a free port that exchanges datagrams with `peer` alone.
pub fn connected_socket(peer: SocketAddr) -> io::Result<UdpSocket> {
    let any: SocketAddr = match peer {
        _ if peer.ip().is_loopback() => (peer.ip(), 0).into(),
        SocketAddr::V4(_) => (Ipv4Addr::UNSPECIFIED, 0).into(),
        SocketAddr::V6(_) => (Ipv6Addr::UNSPECIFIED, 0).into(),
    };
    let socket = UdpSocket::bind(any)?;
    socket.connect(peer)?;
    Ok(socket)
}

impl Path {
    pub(super) fn to(peer: SocketAddr) -> io::Result<Self> {
        Self::of(&connected_socket((peer.ip().to_canonical(), peer.port()).into())?)
    }

    pub(super) fn of(connected: &UdpSocket) -> io::Result<Self> {
        let peer = connected.peer_addr()?.ip();
        let payload = match peer.is_ipv4() {
            true => sockopt::ip_mtu(connected)?.saturating_sub(28),
            false => sockopt::ipv6_mtu(connected)?.saturating_sub(48),
        };
        Ok(Self { same_host: peer == connected.local_addr()?.ip(), payload: payload.min(MAX_DATAGRAM.into()) as u16 })
    }

    pub(super) fn config(self, side: Side) -> Arc<TransportConfig> {
        let (keep_alive, streams, window) = match side {
            Side::Calling => (Some(KEEP_ALIVE), 0, CONNECTION_WINDOW),
            Side::Answering => (None, MAX_STREAMS, STRANGER_WINDOW),
        };
        let mut config = TransportConfig::default();
        config
            .max_concurrent_bidi_streams(streams.into())
            .max_concurrent_uni_streams(0u8.into())
            .datagram_receive_buffer_size(None)
            .stream_receive_window(STREAM_WINDOW.into())
            .receive_window(window.into())
            .send_window(SEND_WINDOW)
            .initial_rtt(Duration::from_millis(20))
            .max_idle_timeout(Some(IDLE_TIMEOUT.into()))
            .keep_alive_interval(keep_alive);
        if self.same_host && self.payload > MAX_BATCHED_DATAGRAM {
            self.use_whole_datagrams(&mut config);
        } else {
            self.use_batches(&mut config);
        }
        Arc::new(config)
    }

    fn use_whole_datagrams(self, config: &mut TransportConfig) {
        let mut discovery = MtuDiscoveryConfig::default();
        discovery.upper_bound(self.payload).black_hole_cooldown(Duration::from_secs(1));
        config
            .initial_mtu(self.payload)
            .min_mtu(self.payload.min(MAX_HANDSHAKE_DATAGRAM))
            .mtu_discovery_config(Some(discovery))
            .enable_segmentation_offload(false)
            .ack_frequency_config(Some(ack_every(4)))
            // The default first window is smaller than one such datagram, and would never open.
            .congestion_controller_factory(Arc::new(Window { initial: 1 << 20, max: 2 << 20 }));
    }

    fn use_batches(self, config: &mut TransportConfig) {
        let mut discovery = MtuDiscoveryConfig::default();
        discovery.upper_bound(self.payload.min(MAX_BATCHED_DATAGRAM));
        config
            .mtu_discovery_config(Some(discovery))
            .ack_frequency_config(Some(ack_every(32)))
            .congestion_controller_factory(Arc::new(Window { initial: 128 << 10, max: SEND_WINDOW }));
    }
}

/// Asks the peer for few acknowledgements, but prompt ones, since their delay is added to every recovery from loss.
fn ack_every(datagrams: u8) -> AckFrequencyConfig {
    let mut acks = AckFrequencyConfig::default();
    acks.ack_eliciting_threshold((datagrams - 1).into()).max_ack_delay(Some(Duration::from_millis(2)));
    acks
}
