//! Decides which names a contact goes by, and gathers contacts into associations.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::fast::RandomState;
use indexmap::IndexMap;
use runprint_model::v1::NameSource;

use super::{
    observation::Observation,
    processes::Process,
    texts::Texts,
    traffic::{Contact, Naming, TCP, UDP},
};

/// What makes an association distinct. Name 0 is the bare address.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Key {
    process: u32,
    image: u32,
    pub address: u32,
    pub protocol: u32,
    pub name: u32,
    pub proxy_port: u32,
}

pub struct Gathered {
    pub by: Process,
    /// The most direct of the sources that back the name.
    pub backing: i32,
    pub ports: BTreeSet<u32>,
    /// With where each was first sent.
    pub claimed: IndexMap<u32, i32, RandomState>,
    /// The names of the proxy that carried it.
    pub proxy_names: BTreeSet<u32>,
    /// Some of it was neither for a resolver nor for a local service.
    pub outbound: bool,
    pub first_ms: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Standing {
    /// One of the names that the process may have meant.
    Candidate,
    /// Sent by the process, and backed.
    Chosen,
    /// Asked of a trusted proxy.
    Proxied,
    /// Only the job's word. So is a backing that this release does not know.
    Claimed,
}

fn standing(naming: &Naming) -> Standing {
    use NameSource::{HostResolver, HostsFile, JobLookup, ProcessLookup, TrustedProxy};
    match (naming.claimed_in, naming.backing()) {
        (None, _) => Standing::Candidate,
        (_, TrustedProxy) => Standing::Proxied,
        (_, ProcessLookup | JobLookup | HostResolver | HostsFile) => Standing::Chosen,
        _ => Standing::Claimed,
    }
}

/// The spelling under which host names compare.
pub fn canonical(name: &[u8]) -> Vec<u8> {
    name.strip_suffix(b".").unwrap_or(name).to_ascii_lowercase()
}

/// In the order of first contact.
pub fn gather(seen: &Observation) -> IndexMap<Key, Gathered, RandomState> {
    let mut namings: BTreeMap<u32, Vec<(Naming, u64)>> = BTreeMap::new();
    for (naming, first_ms) in &seen.traffic.namings {
        let of_contact = namings.entry(naming.contact).or_default();
        of_contact.push((*naming, *first_ms));
    }
    let mut gathered = IndexMap::default();
    for (position, contact) in (0..).zip(&seen.traffic.contacts) {
        let namings = namings.remove(&position).unwrap_or_default();
        add(&mut gathered, contact, &namings, &seen.texts);
    }
    gathered
}

fn add(
    gathered: &mut IndexMap<Key, Gathered, RandomState>,
    contact: &Contact,
    namings: &[(Naming, u64)],
    texts: &Texts,
) {
    let with = |wanted: &[Standing]| -> Vec<(Naming, u64)> {
        let stands = |(naming, _): &&(Naming, u64)| wanted.contains(&standing(naming));
        namings.iter().filter(stands).copied().collect()
    };
    let mut backed = with(&[Standing::Chosen, Standing::Proxied]);
    if backed.is_empty() {
        backed = with(&[Standing::Candidate]);
    }
    if backed.is_empty() {
        backed.push((Naming::default(), contact.first_ms));
    }
    // A claim follows its Connect, whose time is the contact's.
    backed[0].1 = contact.first_ms;

    let spelling = |naming: &Naming| canonical(texts.bytes(naming.name));
    let backed_names: BTreeSet<_> = backed.iter().map(|(naming, _)| spelling(naming)).collect();
    let mut claimed = with(&[Standing::Claimed]);
    claimed.retain(|(naming, _)| !backed_names.contains(&spelling(naming)));

    let flow = contact.flow;
    let relayed = namings.iter().any(|(naming, _)| {
        standing(naming) == Standing::Proxied || naming.claimed_in() == NameSource::ProxyRequest
    });
    let loopback = texts
        .address(flow.address)
        .is_some_and(|ip| ip.is_loopback() || ip.is_unspecified());
    let outbound = relayed || !(loopback || contact.to_resolver);

    // Like claims, these go to the contact's first association.
    let mut candidates = with(&[Standing::Candidate]);
    for (naming, first_ms) in backed {
        let (port, proxy_port) = match standing(&naming) {
            Standing::Proxied => (naming.target_port, flow.port),
            _ => (flow.port, 0),
        };
        let key = Key {
            process: flow.process,
            image: contact.by.image,
            address: flow.address,
            protocol: flow.protocol,
            name: naming.name,
            proxy_port,
        };
        let association = gathered.entry(key).or_insert_with(|| Gathered {
            by: contact.by,
            backing: naming.backing,
            ports: BTreeSet::new(),
            claimed: IndexMap::default(),
            proxy_names: BTreeSet::new(),
            outbound,
            first_ms,
        });
        association.backing = association.backing.min(naming.backing);
        association.outbound |= outbound;
        if proxy_port != 0 {
            let names = candidates.drain(..);
            association
                .proxy_names
                .extend(names.map(|(naming, _)| naming.name));
        }
        association.first_ms = association.first_ms.min(first_ms);
        if port != 0 || matches!(flow.protocol, TCP | UDP) {
            association.ports.insert(port);
        }
        // Claims are of the address, so the contact's first association carries them all.
        for (claim, _) in claimed.drain(..) {
            let source = claim.claimed_in.unwrap_or_default();
            association.claimed.entry(claim.name).or_insert(source);
        }
    }
}

pub fn protocol_name(number: u32) -> String {
    match number {
        1 => "ICMP".to_owned(),
        TCP => "TCP".to_owned(),
        UDP => "UDP".to_owned(),
        58 => "ICMPv6".to_owned(),
        132 => "SCTP".to_owned(),
        other => format!("IP/{other}"),
    }
}
