//! Tells the lookups that were part of a contact from those that were all that happened.

use std::{
    collections::HashSet,
    net::{IpAddr, Ipv4Addr, Ipv6Addr},
};

use runprint_model::{
    destination::host_of_service,
    text::ip_literal,
    v1::{Association, Lookup, Scope},
};

use super::associations::canonical;

#[derive(Default)]
pub struct Contacted {
    names: HashSet<(Vec<u8>, Scope)>,
    addresses: HashSet<IpAddr>,
    /// Names that end in a search domain, with and without it.
    spellings: HashSet<[Vec<u8>; 2]>,
}

impl Contacted {
    pub fn add<'a>(
        &mut self,
        association: &'a Association,
        proxy_names: impl Iterator<Item = &'a [u8]>,
    ) {
        let names = (association.remote_names.iter()).chain(&association.claimed_names);
        let names = names.map(|to| to.name.as_bytes()).chain(proxy_names);
        self.names
            .extend(names.map(|name| (canonical(name), association.scope())));
        self.addresses
            .extend(ip_literal(&association.remote_address));
    }

    pub fn add_spellings(&mut self, long: &[u8], short: &[u8]) {
        if !short.is_empty() {
            self.spellings.insert([long, short].map(canonical));
        }
    }

    /// The substrate is not compared, so a contact there must not excuse the workload's lookup:
    /// a name that carries data out could simply resolve to loopback.
    pub fn remove_from(mut self, lookups: &mut Vec<Lookup>) {
        let mut same = Vec::new();
        for scope in [Scope::Workload, Scope::Substrate] {
            let both = self
                .spellings
                .iter()
                .map(|it| it.clone().map(|name| (name, scope)));
            same.extend(
                both.filter(|both| both.iter().any(|it| self.names.contains(it)))
                    .flatten(),
            );
        }
        self.names.extend(same);
        lookups.retain(|lookup| {
            let name = canonical(host_of_service(&lookup.name).as_bytes());
            let is_contacted = |scope| self.names.contains(&(name.clone(), scope));
            let is_reverse = reversed(&lookup.name).is_some_and(|it| self.addresses.contains(&it));
            !is_contacted(Scope::Workload) && !is_contacted(lookup.scope()) && !is_reverse
        });
    }
}

/// The address that a name under `in-addr.arpa` or `ip6.arpa` asks about.
fn reversed(name: &str) -> Option<IpAddr> {
    if let Some(backwards) = name.strip_suffix(".in-addr.arpa") {
        let address: Ipv4Addr = backwards.parse().ok()?;
        return Some(Ipv4Addr::from(address.to_bits().swap_bytes()).into());
    }
    let digits: String = name.strip_suffix(".ip6.arpa")?.rsplit('.').collect();
    let bits = u128::from_str_radix(&digits, 16)
        .ok()
        .filter(|_| digits.len() == 32)?;
    Some(Ipv6Addr::from(bits).to_canonical())
}
