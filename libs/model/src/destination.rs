//! Where something went: a host or an address.

use std::{borrow::Cow, cmp::Ordering, fmt, fmt::Write, net::IpAddr};

use serde::{Serialize, Serializer};

use crate::{
    inert::{CUT, MAX_NAME_CHARS},
    text::ip_literal,
};

pub const LOCALHOST: &str = "localhost";
/// Where the names lie that stand in for masked hosts. RFC 2606 keeps it from any real host.
pub const STAND_IN_DOMAIN: &str = "masked.invalid";
pub const NO_DESTINATION: &str = "(no destination recorded)";
/// The second marker's name is also a valid label, and gates search for it.
const MARKER_NAME: &str = "garnet-control-plane";

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Destination {
    /// Only `a-z0-9-_.` and `\xNN` escapes, so it is inert wherever it stands.
    Host(String),
    Address(IpAddr),
    Unknown,
}

impl Destination {
    /// Takes a recorded name or address.
    pub fn new(recorded: &str) -> Self {
        if let Some(address) = ip_literal(recorded) {
            return Self::Address(address);
        }
        if recorded.is_empty() {
            return Self::Unknown;
        }
        let name = recorded.strip_suffix('.').filter(|name| !name.is_empty());
        let mut host = inert_host(name.unwrap_or(recorded));
        if host.contains(MARKER_NAME) {
            host = host.replace(MARKER_NAME, "garnet\\x2dcontrol-plane");
        }
        Self::Host(host)
    }

    /// Takes a name as a comment or a finding spells it: it may be defanged, cut or escaped.
    pub fn from_shown(shown: &str) -> Self {
        let name = shown.trim().replace("[.]", ".");
        match name.as_str() {
            NO_DESTINATION => Self::Unknown,
            _ if name.contains(CUT) || name.contains("\\x") => {
                Self::Host(name.to_ascii_lowercase())
            }
            _ => Self::new(&name),
        }
    }

    pub fn address(&self) -> Option<IpAddr> {
        match self {
            Self::Address(address) => Some(*address),
            _ => None,
        }
    }

    /// Whether a mask made this name, or a job wants it to look so.
    pub fn is_stand_in(&self) -> bool {
        matches!(self, Self::Host(host) if format!(".{host}.").contains(&format!(".{STAND_IN_DOMAIN}.")))
    }

    /// With its final dot in brackets, so that nothing makes a link of it.
    pub fn defanged(&self) -> String {
        match self {
            Self::Host(host) => defang(host),
            other => other.to_string(),
        }
    }

    /// As a comment shows it: cut if it is long, and defanged.
    pub fn shown(&self) -> String {
        match self {
            Self::Host(host) => defang(&cut_host(host)),
            other => other.to_string(),
        }
    }
}

fn inert_host(name: &str) -> String {
    let is_inert = |byte: u8| byte.is_ascii_alphanumeric() || b"-_".contains(&byte);
    if name.bytes().all(|byte| is_inert(byte) || byte == b'.') {
        return name.to_ascii_lowercase();
    }
    let mut host = String::with_capacity(name.len());
    for label in name.split('.') {
        for byte in ascii_label(label).bytes() {
            if is_inert(byte) {
                host.push(byte.into());
            } else {
                let _ = write!(host, "\\x{byte:02x}");
            }
        }
        host.push('.');
    }
    host.pop();
    host
}

fn defang(host: &str) -> String {
    match host.rsplit_once('.') {
        Some((rest, last)) => [rest, "[.]", last].concat(),
        None => host.to_owned(),
    }
}

/// Lower case, and punycode where needed. IDNA's mapping is left out on purpose: it would
/// turn look-alikes such as a full-width `ｇ` into the host that they imitate.
pub fn ascii_label(label: &str) -> String {
    if label.is_ascii() {
        return label.to_ascii_lowercase();
    }
    let lower = |character: char| {
        let lower = character.to_lowercase().next().unwrap_or(character);
        let same_kind = lower.is_ascii() == character.is_ascii();
        if same_kind { lower } else { character }
    };
    let label: String = label.chars().map(lower).collect();
    match idna::punycode::encode_str(&label) {
        Some(encoded) => format!("xn--{encoded}"),
        None => label.escape_default().to_string(),
    }
}

/// The host of a service's record, such as `_http._tcp.example.org`. Any other name is its own.
pub fn host_of_service(name: &str) -> &str {
    match name.splitn(3, '.').collect::<Vec<_>>()[..] {
        [service, "_tcp" | "_udp" | "_https", host] if service.starts_with('_') => host,
        _ => name,
    }
}

/// Cuts before the registrable domain, which says who owns the host.
fn cut_host(host: &str) -> Cow<'_, str> {
    const MAX_HOST_BYTES: usize = 253;
    if host.len() <= MAX_NAME_CHARS {
        return host.into();
    }
    let owned = psl::domain_str(host).map_or(0, |domain| domain.len() + 1);
    let tail = owned.clamp(MAX_NAME_CHARS / 2, MAX_HOST_BYTES);
    if tail >= host.len() {
        return host.into();
    }
    let head = (MAX_NAME_CHARS - 1).saturating_sub(tail);
    format!("{}{CUT}{}", &host[..head], &host[host.len() - tail..]).into()
}

impl fmt::Display for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Host(host) => f.write_str(host),
            Self::Address(address) => address.fmt(f),
            Self::Unknown => f.write_str(NO_DESTINATION),
        }
    }
}

impl Serialize for Destination {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

fn labels(host: &str) -> impl Iterator<Item = &[u8]> {
    host.as_bytes().rsplit(|byte| *byte == b'.')
}

/// Hosts by their labels read from the right, then addresses numerically.
impl Ord for Destination {
    fn cmp(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Self::Host(a), Self::Host(b)) => labels(a).cmp(labels(b)),
            (Self::Address(a), Self::Address(b)) => a.cmp(b),
            (Self::Unknown, Self::Unknown) => Ordering::Equal,
            (Self::Host(_), _) | (_, Self::Unknown) => Ordering::Less,
            (_, Self::Host(_)) | (Self::Unknown, _) => Ordering::Greater,
        }
    }
}

impl PartialOrd for Destination {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// What an address is known to be.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Tag {
    /// A loopback address on port 53 alone.
    DnsResolver,
    /// A cloud's instance metadata address.
    InstanceMetadata,
}

impl Tag {
    pub const ALL: [Self; 2] = [Self::DnsResolver, Self::InstanceMetadata];

    pub fn of(address: IpAddr, ports: &[u32]) -> Option<Self> {
        let metadata = match address {
            IpAddr::V4(v4) => matches!(v4.octets(), [169, 254, 169, 254] | [169, 254, 170, 2]),
            IpAddr::V6(v6) => v6.segments() == [0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x254],
        };
        if metadata {
            return Some(Self::InstanceMetadata);
        }
        (address.is_loopback() && ports == [53]).then_some(Self::DnsResolver)
    }

    pub fn text(self) -> &'static str {
        match self {
            Self::DnsResolver => "dns resolver",
            Self::InstanceMetadata => "instance metadata",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(recorded: &str) -> String {
        Destination::new(recorded).shown()
    }

    #[test]
    fn a_name_is_lower_case_ascii_and_defanged() {
        for (recorded, expected) in [
            ("API.Example.ORG.", "api.example[.]org"),
            ("postgres", "postgres"),
            ("BÜcher.test", "xn--bcher-kva[.]test"),
            ("xn--bcher-kva.test", "xn--bcher-kva[.]test"),
            ("::ffff:198.51.100.7", "198.51.100.7"),
            ("[2001:DB8::1]", "2001:db8::1"),
            ("a.test (dns)", "a[.]test\\x20\\x28dns\\x29"),
        ] {
            assert_eq!(shown(recorded), expected);
        }
    }

    #[test]
    fn a_look_alike_does_not_become_the_host_that_it_imitates() {
        for fake in [
            "\u{ff4b}.test",
            "\u{212a}.test",
            "k\u{200b}.test",
            "k\u{3002}test",
        ] {
            assert!(shown(fake).starts_with("xn--"), "{}", shown(fake));
        }
    }

    #[test]
    fn a_long_host_keeps_its_registrable_domain() {
        let owner = "o".repeat(40);
        let host = format!("github.com.{}.{owner}.co.uk", "x".repeat(50));
        assert_eq!(shown(&host), format!("github.com.xxxxx….{owner}.co[.]uk"));
        let owner = "o".repeat(63);
        assert_eq!(
            shown(&format!("ab.{owner}.org")),
            format!("….{owner}[.]org")
        );
    }

    #[test]
    fn hosts_sort_from_the_right_and_addresses_by_number() {
        let sorted = "b.com a.b.com bb.com a.org 9.0.0.1 10.0.0.1 2001:db8::1";
        let mut destinations: Vec<_> = sorted.rsplit(' ').map(Destination::new).collect();
        destinations.sort();
        let texts: Vec<_> = destinations.iter().map(ToString::to_string).collect();
        assert_eq!(texts.join(" "), sorted);
    }
}
