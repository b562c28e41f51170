//! What the host and the operator say about names, fixed before the job can change it.

use std::{
    collections::HashMap,
    net::{IpAddr, Ipv4Addr},
    str::FromStr,
};

use serde::{Deserialize, Serialize};

use super::{own::OwnHost, parse::host_name};
use crate::procfs::Proc;

/// Where systemd-resolved lists the servers behind its stub. Docker hands those to containers.
const UPSTREAM_RESOLVERS: &str = "/run/systemd/resolve/resolv.conf";

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct SystemNames {
    pub resolvers: Vec<IpAddr>,
    /// The domains that the C library tries after a name.
    pub search: Vec<String>,
    /// The canonical name comes first.
    pub hosts: HashMap<IpAddr, Vec<String>>,
    #[serde(default)]
    pub own: OwnHost,
    /// The user namespace. Only its root can make a network that belongs to it.
    #[serde(default)]
    pub owner: Option<u32>,
}

impl SystemNames {
    pub fn seen_by(process: Proc, network: u32) -> Self {
        let files = ["/etc/resolv.conf", UPSTREAM_RESOLVERS, "/etc/hosts"];
        Self {
            own: OwnHost::seen_by(process, network),
            owner: process.user_namespace(),
            ..Self::parse(&files.map(|path| process.read(path).unwrap_or_default()))
        }
    }

    fn parse(files: &[Vec<u8>; 3]) -> Self {
        let [resolv_conf, upstream, hosts_file] = &files
            .each_ref()
            .map(|file| encoding_rs::UTF_8.decode(file).0);
        let mut resolvers = nameservers(resolv_conf);
        if resolvers.is_empty() {
            // The C library's default.
            resolvers.push(Ipv4Addr::LOCALHOST.into());
        }
        resolvers.extend(nameservers(upstream));
        let mut hosts = HashMap::<_, Vec<_>>::new();
        for mut words in lines_of_words(hosts_file) {
            if let Some(address) = words.next().and_then(address) {
                hosts
                    .entry(address)
                    .or_default()
                    .extend(words.map(|name| host_name(name.as_bytes())));
            }
        }
        let domains = |mut words: std::str::SplitWhitespace| {
            words
                .next()
                .filter(|keyword| ["search", "domain"].contains(keyword))?;
            Some(words.map(|domain| host_name(domain.as_bytes())).collect())
        };
        let search = lines_of_words(resolv_conf)
            .filter_map(domains)
            .next_back()
            .unwrap_or_default();
        Self {
            resolvers,
            search,
            hosts,
            ..Self::default()
        }
    }
}

fn lines_of_words(file: &str) -> impl DoubleEndedIterator<Item = std::str::SplitWhitespace<'_>> {
    file.lines().map(|line| {
        line.split(['#', ';'])
            .next()
            .unwrap_or_default()
            .split_whitespace()
    })
}

fn nameservers(file: &str) -> Vec<IpAddr> {
    let named = |mut words: std::str::SplitWhitespace| {
        words.next().filter(|keyword| *keyword == "nameserver")?;
        address(words.next()?)
    };
    lines_of_words(file).filter_map(named).collect()
}

fn address(word: &str) -> Option<IpAddr> {
    let without_zone = word.split('%').next()?;
    without_zone
        .parse()
        .ok()
        .map(|address: IpAddr| address.to_canonical())
}

/// An HTTP proxy that the operator vouches for.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Proxy {
    /// A name or an address.
    pub host: String,
    pub port: u16,
}

impl FromStr for Proxy {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const EXPECTED: &str = "expected HOST:PORT, such as proxy.example.org:3128";
        let text = text
            .strip_prefix("http://")
            .unwrap_or(text)
            .trim_end_matches('/');
        let (host, port) = text
            .rsplit_once(':')
            .filter(|_| !text.contains(['@', '/']))
            .ok_or(EXPECTED)?;
        let host = host.trim_matches(['[', ']']);
        let host =
            address(host).map_or_else(|| host_name(host.as_bytes()), |address| address.to_string());
        let port = port.parse().map_err(|_| EXPECTED)?;
        (!host.is_empty())
            .then_some(Self { host, port })
            .ok_or(EXPECTED)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_are_read_as_people_save_them() {
        let names = SystemNames::parse(&[
            "\u{feff}nameserver 127.0.0.53 # stub\r\n; nameserver 198.51.100.9\r\nsearch test\r\n",
            "nameserver\tfe80::1%eth0",
            "198.51.100.7\tDB.test. db # 198.51.100.8 old\r\nnonsense here\n198.51.100.7 more",
        ].map(Vec::from));
        let address = |text: &str| text.parse::<IpAddr>().unwrap();
        assert_eq!(names.resolvers, [address("127.0.0.53"), address("fe80::1")]);
        assert_eq!(names.search, ["test"]);
        assert_eq!(names.hosts.len(), 1);
        assert_eq!(
            names.hosts[&address("198.51.100.7")],
            ["db.test", "db", "more"]
        );
    }

    #[test]
    fn a_proxy_is_a_host_and_a_port() {
        let parse = |text: &str| {
            text.parse()
                .map(|Proxy { host, port }| format!("{host} {port}"))
        };
        assert_eq!(parse("http://Proxy.test:3128/").unwrap(), "proxy.test 3128");
        assert_eq!(parse("[2001:DB8::0:1]:8080").unwrap(), "2001:db8::1 8080");
        for bad in [
            "proxy.test",
            ":80",
            "https://proxy.test:443",
            "user:secret@proxy.test:80",
        ] {
            assert!(parse(bad).is_err(), "{bad}");
        }
    }
}
