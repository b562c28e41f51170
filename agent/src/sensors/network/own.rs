//! The names and addresses by which a job finds its own host. They differ from runner to runner,
//! and say nothing of the job.

use std::{
    collections::{HashMap, HashSet},
    net::{IpAddr, Ipv6Addr},
};

use hickory_proto::rr::Name;
use serde::{Deserialize, Serialize};

use super::parse::host_name;
use crate::procfs::Proc;

const MAX_NAMES: usize = 16_384;
/// Docker names a container's host after so much of its id.
const SHORT_ID: usize = 12;

/// Each is read before the job, or its container, can change it.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct OwnHost {
    /// Host names, and those under which the addresses are looked up in reverse.
    names: HashSet<String>,
    /// By network namespace.
    addresses: HashMap<u32, Vec<IpAddr>>,
}

impl OwnHost {
    pub fn seen_by(process: Proc, network: u32) -> Self {
        let mut own = Self::default();
        let kernels = nix::unistd::gethostname()
            .unwrap_or_default()
            .into_encoded_bytes();
        for name in [kernels, process.read("/etc/hostname").unwrap_or_default()] {
            let name = host_name(name.trim_ascii());
            own.names.extend(name.split('.').next().map(str::to_owned));
            own.names.insert(name);
        }
        own.add_network(process, network);
        own
    }

    /// Not by the name that it was given, which the job chose and could hide data in.
    pub fn add_container(&mut self, process: Proc, network: u32, id: Option<&str>) {
        if self.names.len() < MAX_NAMES {
            self.names
                .extend(id.and_then(|id| id.get(..SHORT_ID)).map(str::to_owned));
            self.add_network(process, network);
        }
    }

    fn add_network(&mut self, process: Proc, network: u32) {
        let read = || {
            addresses(
                &process.network_table("fib_trie"),
                &process.network_table("if_inet6"),
            )
        };
        let own: &[IpAddr] = self.addresses.entry(network).or_insert_with(read);
        for address in own {
            self.names
                .insert(host_name(Name::from(*address).to_ascii().as_bytes()));
        }
    }

    pub fn has_name(&self, name: &str) -> bool {
        self.names.contains(name)
    }

    pub fn has_address(&self, address: IpAddr, network: u32) -> bool {
        self.addresses
            .get(&network)
            .is_some_and(|own| own.contains(&address))
    }
}

/// In the routing trie, an address's line is followed by those of its routes.
fn addresses(trie: &str, ipv6: &str) -> Vec<IpAddr> {
    let (mut all, mut last) = (Vec::new(), None::<IpAddr>);
    for line in trie.lines() {
        match line.split_once("|-- ") {
            Some((_, address)) => last = address.parse().ok(),
            None => all.extend(last.filter(|_| line.trim() == "/32 host LOCAL")),
        }
    }
    let digits = ipv6
        .lines()
        .filter_map(|line| u128::from_str_radix(line.get(..32)?, 16).ok());
    all.extend(digits.map(|bits| IpAddr::from(Ipv6Addr::from(bits))));
    all.sort_unstable();
    all.dedup();
    all
}
