//! The names that one job has good reason to give an address.

use std::{
    collections::{HashMap, HashSet},
    net::{IpAddr, Ipv4Addr, Ipv6Addr},
};

use runprint_model::{
    destination::host_of_service,
    v1::{BackedName, NameSource},
};
use serde::{Deserialize, Serialize};

use super::{
    backends,
    exchanges::Answer,
    host::{HostName, HostNames},
    system::{Proxy, SystemNames},
};
use crate::{kernel::abi::Flow, procfs::Proc};

pub const DOCKER_RESOLVER: IpAddr = IpAddr::V4(Ipv4Addr::new(127, 0, 0, 11));
const MAX_ENTRIES: usize = 100_000;
/// The oldest makes room. Its lookup stays in the record.
const MAX_NAMES_PER_ADDRESS: usize = 256;
const MAX_NAMES_PER_CONNECTION: usize = 16;

/// Oldest first.
type Names = HashMap<IpAddr, Vec<String>>;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct NameBook {
    system: SystemNames,
    /// The root's network namespace. In one that any user could make, any address can be anyone.
    network: u32,
    container_networks: HashSet<u32>,
    /// The job has sent what could pass for a resolver's answer, so none counts from then on.
    is_tainted: bool,
    tainted_networks: HashSet<u32>,
    by_process: HashMap<u32, Names>,
    by_job: Names,
    /// The targets of aliases, which the job asked for too. They name no address by themselves.
    #[serde(default)]
    targets: Names,
    /// The servers that stand behind a resolver's address, each with that address.
    #[serde(default)]
    backends: HashMap<IpAddr, IpAddr>,
    entries: usize,
}

impl NameBook {
    pub fn new(system: SystemNames, network: u32) -> Self {
        Self {
            system,
            network,
            ..Self::default()
        }
    }

    pub fn add_container_network(&mut self, network: u32) {
        if network != self.network {
            self.container_networks.insert(network);
        }
    }

    /// `first` is the container's first process.
    pub fn add_container(&mut self, network: u32, id: Option<&str>, first: Proc) {
        self.add_container_network(network);
        self.system.own.add_container(first, network, id);
    }

    /// A container that descends from a step has no entry of its own, and is known by its network.
    pub fn note_network(&mut self, network: u32, owner: u32) {
        if self.system.owner == Some(owner) && self.container_networks.len() < MAX_ENTRIES {
            self.add_container_network(network);
        }
    }

    /// False if one of them listens on another port, where the probes read no names.
    pub fn find_backends(&mut self) -> bool {
        let mut are_read = true;
        for resolver in &self.system.resolvers {
            for backend in backends::behind(*resolver) {
                are_read &= backend.port() == Flow::DNS_PORT;
                self.backends.insert(backend.ip(), *resolver);
            }
        }
        are_read
    }

    pub fn has_backends(&self) -> bool {
        !self.backends.is_empty()
    }

    pub fn resolver_before(&self, backend: IpAddr) -> Option<IpAddr> {
        self.backends.get(&backend).copied()
    }

    pub fn is_own_name(&self, name: &str) -> bool {
        let mut spellings = [name].into_iter().chain(self.without_search_domain(name));
        spellings.any(|name| self.system.own.has_name(name))
    }

    /// What goes to one of the host's own addresses goes over loopback, and is recorded so.
    pub fn as_recorded(&self, address: IpAddr, network: u32) -> IpAddr {
        match address {
            _ if address.is_loopback() => address,
            _ if !address.is_unspecified() && !self.system.own.has_address(address, network) => {
                address
            }
            IpAddr::V4(_) => Ipv4Addr::LOCALHOST.into(),
            IpAddr::V6(_) => Ipv6Addr::LOCALHOST.into(),
        }
    }

    pub fn is_resolver(&self, address: IpAddr, network: u32) -> bool {
        let in_container = self.container_networks.contains(&network);
        (in_container && address == DOCKER_RESOLVER)
            || ((in_container || network == self.network)
                && self.system.resolvers.contains(&address))
    }

    pub fn trusts(&self, server: IpAddr, network: u32) -> bool {
        let is_posed = server.is_loopback() && self.tainted_networks.contains(&network);
        !self.is_tainted && !is_posed && self.is_resolver(server, network)
    }

    /// The job sent a packet from `source` that may pass for an answer.
    pub fn job_posed_as(&mut self, source: IpAddr, network: u32) {
        if source.is_loopback() && network != self.network {
            // That reaches no other namespace, and passes for no server beyond loopback.
            self.tainted_networks.insert(network);
        } else if self.system.resolvers.contains(&source) {
            self.distrust_answers();
        }
    }

    pub fn distrust_answers(&mut self) {
        self.is_tainted = true;
    }

    /// The name without the search domain that the C library may have added, if it has one.
    pub fn without_search_domain<'a>(&self, name: &'a str) -> Option<&'a str> {
        let stripped = self
            .system
            .search
            .iter()
            .filter_map(|domain| name.strip_suffix(domain)?.strip_suffix('.'));
        stripped.min_by_key(|short| short.len())
    }

    /// False if the book is full.
    pub fn learn(&mut self, answer: &Answer) -> bool {
        if self.entries >= MAX_ENTRIES {
            return false;
        }
        // An HTTPS record for another port than 443 has that in front of its host's name.
        let name = host_of_service(&answer.name);
        let first = [
            self.by_process.entry(answer.asker).or_default(),
            &mut self.by_job,
        ];
        let target = answer
            .target
            .as_deref()
            .map(|target| (&mut self.targets, target));
        for (names, name) in first.into_iter().zip([name; 2]).chain(target) {
            for address in &answer.addresses {
                let names = names.entry(*address).or_default();
                let before = names.len();
                names.retain(|other| other != name);
                names.push(name.to_owned());
                if names.len() > MAX_NAMES_PER_ADDRESS {
                    names.remove(0);
                }
                self.entries += names.len() - before;
            }
        }
        true
    }

    pub fn forget(&mut self, process: u32) {
        let names = self.by_process.remove(&process).unwrap_or_default();
        self.entries -= names.values().map(Vec::len).sum::<usize>();
    }

    /// Every name of the address, by source, best source first and newest first.
    fn sources<'a>(
        &'a self,
        process: u32,
        address: IpAddr,
        of_host: &'a [HostName],
    ) -> impl Iterator<Item = (NameSource, &'a String)> {
        let listed = move |names: Option<&'a Names>| {
            names
                .and_then(|names| names.get(&address))
                .into_iter()
                .flatten()
        };
        let from = |source| move |name| (source, name);
        let trusted = |found: &&HostName| self.trusts(found.server, found.network);
        let cached = of_host.iter().filter(trusted).map(|found| &found.name);
        (listed(self.by_process.get(&process))
            .rev()
            .map(from(NameSource::ProcessLookup)))
        .chain(
            listed(Some(&self.by_job))
                .rev()
                .map(from(NameSource::JobLookup)),
        )
        .chain(cached.map(from(NameSource::HostResolver)))
        .chain(listed(Some(&self.system.hosts)).map(from(NameSource::HostsFile)))
    }

    /// What the process may have meant by the address. Where the job looked up several
    /// names for it, each is a candidate; of the host's, only the likeliest is.
    pub fn names_for(&self, process: u32, address: IpAddr, host: &HostNames) -> Vec<BackedName> {
        let of_host = host.names_of(address);
        let mut names = self.sources(process, address, &of_host).peekable();
        let Some(&(best, _)) = names.peek() else {
            return Vec::new();
        };
        let is_the_jobs = matches!(best, NameSource::ProcessLookup | NameSource::JobLookup);
        names
            .take_while(|(source, _)| *source == best)
            .take(if is_the_jobs {
                MAX_NAMES_PER_CONNECTION
            } else {
                1
            })
            .map(|(source, name)| BackedName {
                name: name.clone().into_bytes(),
                source: source.into(),
            })
            .collect()
    }

    pub fn backing(
        &self,
        process: u32,
        address: IpAddr,
        name: &str,
        host: &HostNames,
    ) -> NameSource {
        // With a dot it could be anyone's: a cluster's service `github` in the namespace `com`.
        let is_dotless = !name.contains('.');
        let of_host = host.names_of(address);
        let targets = self.targets.get(&address).into_iter().flatten();
        let found = self
            .sources(process, address, &of_host)
            .chain(targets.map(|target| (NameSource::JobLookup, target)))
            .find(|(_, backed)| {
                *backed == name || (is_dotless && self.without_search_domain(backed) == Some(name))
            });
        found.map_or(NameSource::Unspecified, |(source, _)| source)
    }

    pub fn is_proxy(&self, proxy: &Proxy, address: IpAddr, port: u16, host: &HostNames) -> bool {
        proxy.port == port
            && (proxy.host == address.to_string()
                || self.backing(0, address, &proxy.host, host) != NameSource::Unspecified)
    }
}
