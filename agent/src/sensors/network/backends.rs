//! Where a resolver's address really leads. A hook such as Cilium's socket load balancer puts one
//! of several servers in its place as a socket connects, and the probes may see only that.

use std::{
    collections::HashSet,
    fs,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket},
};

use runprint_model::destination::Tag;

use crate::kernel::abi::Flow;

/// Each socket gets a server by chance. With ten servers, so many miss one once in a thousand times.
const TRIES: usize = 64;

/// Empty if nothing rewrites the address. Connecting a datagram socket sends nothing.
pub fn behind(resolver: IpAddr) -> HashSet<SocketAddr> {
    let resolver = SocketAddr::new(resolver, Flow::DNS_PORT);
    let others = |tries| {
        let mut peers = peers(resolver, tries);
        peers.remove(&resolver);
        peers
    };
    if Tag::of(resolver.ip(), &[]).is_some() || others(1).is_empty() {
        return HashSet::new();
    }
    others(TRIES)
}

/// From the kernel's table, since the same hook changes what `getpeername` says.
fn peers(resolver: SocketAddr, tries: usize) -> HashSet<SocketAddr> {
    let (any, table): (IpAddr, _) = match resolver {
        SocketAddr::V4(_) => (Ipv4Addr::UNSPECIFIED.into(), "/proc/thread-self/net/udp"),
        SocketAddr::V6(_) => (Ipv6Addr::UNSPECIFIED.into(), "/proc/thread-self/net/udp6"),
    };
    let connect = |_| {
        let socket = UdpSocket::bind((any, 0)).ok()?;
        socket.connect(resolver).ok()?;
        Some((
            nix::sys::stat::fstat(&socket).ok()?.st_ino.to_string(),
            socket,
        ))
    };
    let sockets: Vec<_> = (0..tries).filter_map(connect).collect();
    let table = fs::read_to_string(table).unwrap_or_default();
    let peer = |line: &str| {
        let columns: Vec<_> = line.split_whitespace().collect();
        sockets
            .iter()
            .find(|(inode, _)| columns.get(9) == Some(&inode.as_str()))?;
        let (words, port) = columns[2].split_once(':')?;
        let word = |at| {
            Some(
                u32::from_str_radix(words.get(at..at + 8)?, 16)
                    .ok()?
                    .to_ne_bytes(),
            )
        };
        let bytes: Vec<_> = (0..words.len())
            .step_by(8)
            .filter_map(word)
            .flatten()
            .collect();
        let address = runprint_model::wire::address_from_bytes(&bytes)?;
        Some(SocketAddr::new(
            address,
            u16::from_str_radix(port, 16).ok()?,
        ))
    };
    table.lines().filter_map(peer).collect()
}
