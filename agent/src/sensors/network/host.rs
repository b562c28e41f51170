//! What the host's caching daemons were told. A job that asks one over a Unix socket
//! sends no DNS of its own.

use std::{net::IpAddr, sync::Arc};

use moka::{policy::EvictionPolicy, sync::Cache};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{
    exchanges::Exchanges,
    streams::{Heard, Protocol, Streams},
};
use crate::kernel::abi::{self, RingRecord};

pub const RESOLVER_DAEMONS: [&str; 5] =
    ["systemd-resolved", "nscd", "dnsmasq", "unbound", "coredns"];
const MAX_CACHED_NAMES: u64 = 8192;
/// Of one answer's addresses, and of one address's names, so that neither crowds out the rest.
const MAX_EACH: usize = 64;

/// Never part of a profile: it only names addresses that a job itself reached.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct HostNames {
    streams: Streams,
    exchanges: Exchanges,
    answers: Answers,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct HostName {
    pub name: String,
    pub server: IpAddr,
    pub network: u32,
}

impl HostNames {
    pub fn hear(&mut self, record: &RingRecord, payload: &[u8]) {
        let flow = record.flow();
        let (server, network) = (flow.remote(), flow.network);
        for heard in self.streams.hear(record, Protocol::Dns, payload) {
            let Heard::Dns(message) = heard else { continue };
            if record.kind == abi::EVENT_SENT {
                self.exchanges.asked(flow.socket, server, 0, &message);
            } else if let Some(answer) = self.exchanges.answered(flow.socket, server, message) {
                let name = answer.name;
                self.answers.add(
                    &HostName {
                        name,
                        server,
                        network,
                    },
                    &answer.addresses,
                );
            }
        }
    }

    /// Newest first.
    pub fn names_of(&self, address: IpAddr) -> Arc<[HostName]> {
        self.answers.0.get(&address).unwrap_or_default()
    }
}

#[derive(Debug)]
struct Answers(Cache<IpAddr, Arc<[HostName]>>);

impl Default for Answers {
    fn default() -> Self {
        let cache = Cache::builder()
            .max_capacity(MAX_CACHED_NAMES)
            .weigher(|_, names: &Arc<[HostName]>| names.len().try_into().unwrap_or(u32::MAX))
            // The newest answer is the one about to be used, and the default policy may refuse it.
            .eviction_policy(EvictionPolicy::lru());
        Self(cache.build())
    }
}

impl Answers {
    fn add(&self, name: &HostName, addresses: &[IpAddr]) {
        for address in addresses.iter().take(MAX_EACH) {
            let known = self.0.get(address).unwrap_or_default();
            let others = known.iter().filter(|other| *other != name);
            let names = std::iter::once(name).chain(others).take(MAX_EACH);
            self.0.insert(*address, names.cloned().collect());
        }
    }
}

/// Answers are handed on as a list of these, oldest first.
#[derive(Serialize, Deserialize)]
struct SavedAnswer {
    #[serde(flatten)]
    name: HostName,
    addresses: Vec<IpAddr>,
}

impl Serialize for Answers {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut saved = Vec::new();
        for (address, names) in &self.0 {
            saved.extend(names.iter().rev().map(|name| SavedAnswer {
                name: name.clone(),
                addresses: vec![*address],
            }));
        }
        saved.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Answers {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let answers = Self::default();
        for SavedAnswer { name, addresses } in Vec::deserialize(deserializer)? {
            answers.add(&name, &addresses);
        }
        Ok(answers)
    }
}
