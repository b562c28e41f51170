//! A search's conditions, as people type them or copy them from an advisory.

use std::{fmt, net::SocketAddr, num::NonZeroU16, str::FromStr};

use super::{
    access::AccessPattern,
    invalid::InvalidCriterion,
    keys::{self, KeyRange},
    packages::{PackagePattern, ProgramPattern},
};
use crate::{
    destination::Destination,
    kind::Kind,
    pattern::{Depth, Pattern, PatternError},
    text::ip_literal,
    time::{from_milliseconds, milliseconds},
    v1::{self, ActivityKind},
};

const MAX_DESTINATIONS: usize = 500;

/// All that are set must hold for one activity.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Criteria {
    /// Any one of them will do.
    pub destinations: Vec<DestinationPattern>,
    pub access: Option<AccessPattern>,
    pub program: Option<ProgramPattern>,
    pub package: Option<PackagePattern>,
    /// Empty for all.
    pub kinds: Vec<ActivityKind>,
    /// Only what no searched repository had before this time.
    pub first_seen_since_ms: Option<i64>,
}

/// The entries of a list as advisories publish them: one on a line or parted by commas, with
/// `#` before a comment.
pub fn list_of_hosts(text: &str) -> Vec<String> {
    let lines = text
        .lines()
        .filter(|line| !line.trim_start().starts_with('#'));
    let lines = lines.filter_map(|line| line.split(" #").next()?.split("\t#").next());
    let words =
        lines.flat_map(|line| line.split(|it: char| it.is_whitespace() || ",;".contains(it)));
    let words = words.map(|it| it.trim_matches(['"', '\'', '`']));
    let words = words
        .filter(|it| !["", "-", "*"].contains(it))
        .map(str::to_owned);
    words.collect()
}

impl Criteria {
    pub fn destination(text: &str) -> Result<Self, InvalidCriterion> {
        Ok(Self {
            destinations: vec![text.parse()?],
            ..Self::default()
        })
    }

    /// Whether only a job whose files and memory were watched can match it.
    pub fn needs_files(&self) -> bool {
        self.access.is_some() || self.kinds.iter().any(|it| Kind::of(*it).is_access())
    }

    /// Whether a job that it is about may have no match for lack of an inventory.
    pub fn needs_inventory(&self) -> bool {
        let is_of_inventory = |it: &ActivityKind| !Kind::of(*it).is_of_process();
        self.asks_who_had_package()
            || self.package.as_ref().is_some_and(PackagePattern::is_action)
            || self.kinds.iter().any(is_of_inventory)
    }

    /// With a destination, a file or a program, the question is what the package did.
    pub fn asks_who_had_package(&self) -> bool {
        self.package.as_ref().is_some_and(|it| !it.is_action()) && !self.asks_what_was_done()
    }

    pub fn asks_what_was_done(&self) -> bool {
        !self.destinations.is_empty() || self.access.is_some() || self.program.is_some()
    }

    /// The one destination that it asks for, if it asks for no other.
    pub fn exact_destination(&self) -> Option<Destination> {
        match &self.destinations[..] {
            [only] => only.pattern.exact(),
            _ => None,
        }
    }
}

impl TryFrom<&v1::Criteria> for Criteria {
    type Error = InvalidCriterion;

    fn try_from(asked: &v1::Criteria) -> Result<Self, InvalidCriterion> {
        fn optional<T: FromStr>(text: &str) -> Result<Option<T>, T::Err> {
            (!text.is_empty()).then(|| text.parse()).transpose()
        }
        let kind = |number: &i32| match ActivityKind::try_from(*number) {
            Ok(ActivityKind::Unspecified) | Err(_) => {
                Err(InvalidCriterion(format!("{number} is no kind of activity")))
            }
            Ok(kind) => Ok(kind),
        };
        let refuse = |cause: &str| InvalidCriterion(cause.to_owned());
        if asked.destinations.len() > MAX_DESTINATIONS {
            return Err(refuse(
                "a search takes at most 500 destinations: split the list",
            ));
        }
        let one = Some(&asked.destination).filter(|it| !it.is_empty());
        let destinations = one
            .into_iter()
            .chain(&asked.destinations)
            .map(|it| it.parse());
        let package = match (asked.package.as_str(), asked.action.as_str()) {
            (package, "") => optional(package)?,
            ("", action) => Some(PackagePattern::action(action)?),
            _ => return Err(refuse("a package and an action need a search each")),
        };
        let first_seen = asked.first_seen_since.map(|it| milliseconds(Some(it)));
        let first_seen =
            first_seen.map(|it| it.ok_or_else(|| refuse("first_seen_since is no time")));
        let mut criteria = Self {
            destinations: destinations.collect::<Result<_, _>>()?,
            first_seen_since_ms: first_seen.transpose()?,
            access: AccessPattern::of(asked)?,
            program: optional(&asked.program)?,
            package,
            kinds: asked.kinds.iter().map(kind).collect::<Result<_, _>>()?,
        };
        criteria.kinds.sort();
        criteria.kinds.dedup();
        let kinds = criteria.kinds.clone();
        if criteria
            == (Self {
                kinds,
                ..Self::default()
            })
        {
            return Err(refuse(
                "name a destination, a program, a package or an action, or what was read or written",
            ));
        }
        Ok(criteria)
    }
}

impl From<&Criteria> for v1::Criteria {
    fn from(criteria: &Criteria) -> Self {
        fn text(pattern: Option<&impl ToString>) -> String {
            pattern.map(ToString::to_string).unwrap_or_default()
        }
        let mut asked = Self {
            destinations: criteria
                .destinations
                .iter()
                .map(ToString::to_string)
                .collect(),
            first_seen_since: criteria.first_seen_since_ms.map(from_milliseconds),
            program: text(criteria.program.as_ref()),
            package: text(criteria.package.as_ref().filter(|it| !it.is_action())),
            action: text(criteria.package.as_ref().filter(|it| it.is_action())),
            kinds: criteria.kinds.iter().map(|&kind| kind.into()).collect(),
            ..Self::default()
        };
        if asked.destinations.len() == 1 {
            asked.destination = asked.destinations.remove(0);
        }
        if let Some(access) = &criteria.access {
            access.fill(&mut asked);
        }
        asked
    }
}

/// A [`Pattern`], read as an advisory means it: of a URL the host and any port are taken, and a
/// leading `*.` stands for the whole domain.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct DestinationPattern {
    pub pattern: Pattern,
    pub port: Option<u16>,
}

impl DestinationPattern {
    /// The keys among which its matches are.
    pub fn keys(&self) -> KeyRange {
        match &self.pattern {
            Pattern::Hosts(host) if host.is_exact() => KeyRange::only(keys::host(host.labels())),
            Pattern::Hosts(pattern) => KeyRange::starting_with(keys::host(pattern.literal_end())),
            Pattern::Addresses(range) => KeyRange {
                first: keys::address(range.network()),
                last: keys::address(range.broadcast()),
            },
        }
    }

    /// Whether [`Self::keys`] holds others too, which [`Self::takes_key`] tells apart.
    pub fn is_within_keys(&self) -> bool {
        matches!(&self.pattern, Pattern::Hosts(it) if it.literal_end().count() < it.labels().count())
    }

    pub fn takes_key(&self, key: &str) -> bool {
        self.pattern
            .matches(&Destination::Host(keys::host_of_key(key)))
    }

    /// The host, domain or address that all its matches end in, unless it is a range.
    pub fn root(&self) -> Option<Destination> {
        let Pattern::Hosts(pattern) = &self.pattern else {
            return self.pattern.exact();
        };
        let key = keys::host(pattern.literal_end());
        Some(Destination::Host(keys::host_of_key(&key)))
    }
}

impl FromStr for DestinationPattern {
    type Err = InvalidCriterion;

    fn from_str(written: &str) -> Result<Self, InvalidCriterion> {
        let refuse = |cause| InvalidCriterion::new("destination", written, cause);
        let plain = written.trim().replace("[.]", ".").replace("(.)", ".");
        let plain = plain.replace("[:]", ":").replace("[://]", "://");
        let range_end = plain.split_once('/').and_then(|(address, rest)| {
            let length = rest.split(':').next()?;
            let is_range = ip_literal(address).is_some() && length.parse::<u32>().is_ok();
            is_range.then_some(address.len() + 1 + length.len())
        });
        let (host, port) = match range_end {
            Some(end) => (&plain[..end], plain.get(end + 1..)),
            None => host_and_port(&plain),
        };
        let port = port.map(str::parse::<NonZeroU16>).transpose();
        let port = port.map_err(|_| refuse("has no port from 1 to 65535"))?;
        let domain = ["**.", "*."].iter().find_map(|it| host.strip_prefix(it));
        let pattern = domain.map_or_else(|| host.parse(), |it| format!(".{it}").parse());
        match pattern.map_err(|error: PatternError| refuse(error.cause))? {
            Pattern::Hosts(it) if it.literal_end().next().is_none() => {
                Err(refuse("must end in a label with no wildcard"))
            }
            pattern => Ok(Self {
                pattern,
                port: port.map(Into::into),
            }),
        }
    }
}

/// Without a URL's other parts.
fn host_and_port(text: &str) -> (&str, Option<&str>) {
    let rest = text.split_once("://").map_or(text, |(_, rest)| rest);
    let authority = rest.split(['/', '?', '#']).next().unwrap_or(rest);
    let host = authority.rsplit('@').next().unwrap_or(authority);
    match host.rsplit_once(':') {
        Some((host, port)) if host.ends_with(']') || !host.contains(':') => (host, Some(port)),
        _ => (host, None),
    }
}

impl fmt::Display for DestinationPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if matches!(&self.pattern, Pattern::Hosts(it) if it.depth == Depth::Domain) {
            f.write_str("*")?;
        }
        match (self.port, self.pattern.exact()) {
            (None, _) => self.pattern.fmt(f),
            (Some(port), Some(Destination::Address(address))) => {
                SocketAddr::new(address, port).fmt(f)
            }
            (Some(port), _) => write!(f, "{}:{port}", self.pattern),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_destination_is_taken_as_advisories_write_it() {
        for (written, understood) in [
            (" Evil[.]TEST. ", "evil.test"),
            (
                "hxxps[:]//user@evil(.)test:8443/a/b?c=d.test",
                "evil.test:8443",
            ),
            ("evil.test/payload.sh", "evil.test"),
            ("**.evil.test", "*.evil.test"),
            (".evil.test", "*.evil.test"),
            ("Edge-*.evil.test", "edge-*.evil.test"),
            ("bücher.test", "xn--bcher-kva.test"),
            ("198.51.100[.]7:443", "198.51.100.7:443"),
            ("198.51.100.7/24:443", "198.51.100.0/24:443"),
            ("http://198.51.100.7/24", "198.51.100.7"),
            ("198.51.100.7/24", "198.51.100.0/24"),
            ("::ffff:198.51.100.7/120", "198.51.100.0/24"),
            ("[2001:DB8::1]:443", "[2001:db8::1]:443"),
            ("2001:db8::1:443", "2001:db8::1:443"),
            ("2001:db8::/32", "2001:db8::/32"),
        ] {
            let pattern: DestinationPattern = written.parse().unwrap();
            assert_eq!(pattern.to_string(), understood);
            assert_eq!(understood.parse(), Ok(pattern));
        }
    }

    #[test]
    fn a_list_is_read_as_advisories_publish_it() {
        let text =
            "# IoCs\r\n\r\n- evil[.]test  # C2\r\n\"198.51.100.7\",`b.test`\thxxp://c.test/#x\n";
        assert_eq!(
            list_of_hosts(text),
            ["evil[.]test", "198.51.100.7", "b.test", "hxxp://c.test/#x"]
        );
    }

    #[test]
    fn what_could_only_find_nothing_is_refused() {
        let destinations = "|*|*.|a.test:0|a.test:65536|a..test|evil.t*|a b.test|a.test,b.test|a\0.test|a\u{200b}.test|\
                            198.51.100|198.51.100.256|198.51.100.0/33|198.51.100.*|2001:db8:::1";
        for bad in destinations.split('|') {
            assert!(bad.parse::<DestinationPattern>().is_err(), "{bad:?}");
        }
        assert!(Criteria::try_from(&v1::Criteria::default()).is_err());
    }
}
