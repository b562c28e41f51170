//! A search's conditions, as people type them or copy them from an advisory.

use std::{fmt, net::SocketAddr, num::NonZeroU16, str::FromStr};

use super::{
    access::AccessPattern,
    invalid::{InvalidCriterion, MAX_BYTES},
    keys::{self, KeyRange},
};
use crate::{
    destination::Destination,
    pattern::{Depth, Pattern, PatternError},
    text::ip_literal,
    v1::{self, ActivityKind},
};

/// All that are set must hold for one activity.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Criteria {
    pub destination: Option<DestinationPattern>,
    pub access: Option<AccessPattern>,
    pub program: Option<ProgramPattern>,
    pub package: Option<PackagePattern>,
    /// Empty for all.
    pub kinds: Vec<ActivityKind>,
}

impl Criteria {
    pub fn destination(text: &str) -> Result<Self, InvalidCriterion> {
        Ok(Self {
            destination: Some(text.parse()?),
            ..Self::default()
        })
    }

    /// Whether only a job whose files and memory were watched can match it.
    pub fn needs_files(&self) -> bool {
        self.access.is_some()
            || self
                .kinds
                .iter()
                .any(|it| crate::kind::Kind::of(*it).is_access())
    }

    /// The one destination that it asks for, if it asks for no other.
    pub fn exact_destination(&self) -> Option<Destination> {
        self.destination.as_ref()?.pattern.exact()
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
        let mut criteria = Self {
            destination: optional(&asked.destination)?,
            access: AccessPattern::of(asked)?,
            program: optional(&asked.program)?,
            package: optional(&asked.package)?,
            kinds: asked.kinds.iter().map(kind).collect::<Result<_, _>>()?,
        };
        criteria.kinds.sort();
        criteria.kinds.dedup();
        if [&asked.destination, &asked.program, &asked.package] == ["", "", ""]
            && criteria.access.is_none()
        {
            let cause = "name a destination, a program or a package, or what was read or written";
            return Err(InvalidCriterion(cause.to_owned()));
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
            destination: text(criteria.destination.as_ref()),
            program: text(criteria.program.as_ref()),
            package: text(criteria.package.as_ref()),
            kinds: criteria.kinds.iter().map(|&kind| kind.into()).collect(),
            ..Self::default()
        };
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

/// A name, or with a final `*` its beginning.
#[derive(Debug, Clone, PartialEq, Eq)]
struct Name(String);

impl Name {
    fn new(text: &str) -> Result<Self, &'static str> {
        let stem = text.strip_suffix('*').unwrap_or(text);
        match stem {
            "" => Err("has no name"),
            _ if stem.len() > MAX_BYTES => Err("is too long"),
            _ if stem.contains('*') => Err("may have * only at the end of its name"),
            _ => Ok(Self(text.to_owned())),
        }
    }

    fn keys(&self, key: fn(&str) -> String) -> KeyRange {
        match self.0.strip_suffix('*') {
            Some(stem) => KeyRange::starting_with(key(stem)),
            None => KeyRange::only(key(&self.0)),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, derive_more::Display)]
#[display("{}", _0.0)]
pub struct ProgramPattern(Name);

impl ProgramPattern {
    pub fn keys(&self) -> KeyRange {
        self.0.keys(keys::text)
    }
}

impl FromStr for ProgramPattern {
    type Err = InvalidCriterion;

    /// Only a program's file name is recorded.
    fn from_str(written: &str) -> Result<Self, InvalidCriterion> {
        let file = written.trim().rsplit('/').next().unwrap_or(written);
        let name = Name::new(file).map(Self);
        name.map_err(|cause| InvalidCriterion::new("program", written, cause))
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PackagePattern {
    ecosystem: Option<String>,
    name: Name,
    version: Option<String>,
}

impl PackagePattern {
    pub fn keys(&self) -> KeyRange {
        self.name.keys(keys::package)
    }

    pub fn ecosystem_key(&self) -> Option<&str> {
        self.ecosystem.as_deref()
    }

    pub fn version_key(&self) -> Option<String> {
        self.version.as_deref().map(keys::text)
    }
}

impl FromStr for PackagePattern {
    type Err = InvalidCriterion;

    fn from_str(written: &str) -> Result<Self, InvalidCriterion> {
        const ECOSYSTEMS: [&str; 3] = ["npm", "pypi", "cargo"];
        let refuse = |cause| InvalidCriterion::new("package", written, cause);
        let text = written.trim().replace("==", "@");
        let (ecosystem, rest) = match text.split_once(':') {
            Some((ecosystem, rest)) => (Some(ecosystem.to_ascii_lowercase()), rest),
            None => (None, text.as_str()),
        };
        if ecosystem
            .as_ref()
            .is_some_and(|it| !ECOSYSTEMS.contains(&&**it))
        {
            return Err(refuse(
                "is of no ecosystem that is recorded: npm, pypi or cargo",
            ));
        }
        // npm's scopes start with an @ too.
        let versioned = rest.rsplit_once('@').filter(|(name, _)| !name.is_empty());
        let (name, version) = versioned.map_or((rest, None), |(name, v)| (name, Some(v)));
        let is_plain = |text: &str| !text.contains([' ', '<', '>', '=', '^', '~', ',', '|']);
        let is_range =
            |v: &str| v.contains('*') || v.split('.').any(|part| matches!(part, "x" | "X"));
        let is_exact = |v: &str| v.starts_with(|c: char| c.is_ascii_digit()) && !is_range(v);
        if !is_plain(rest) || version.is_some_and(|v| !is_exact(v) || v.len() > MAX_BYTES) {
            return Err(refuse("must be one name, with one exact version or none"));
        }
        Ok(Self {
            ecosystem,
            name: Name::new(name).map_err(refuse)?,
            version: version.map(str::to_owned),
        })
    }
}

impl fmt::Display for PackagePattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(ecosystem) = &self.ecosystem {
            write!(f, "{ecosystem}:")?;
        }
        f.write_str(&self.name.0)?;
        match &self.version {
            Some(version) => write!(f, "@{version}"),
            None => Ok(()),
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
    fn what_could_only_find_nothing_is_refused() {
        let destinations = "|*|*.|a.test:0|a.test:65536|a..test|evil.t*|a b.test|a.test,b.test|a\0.test|a\u{200b}.test|\
                            198.51.100|198.51.100.256|198.51.100.0/33|198.51.100.*|2001:db8:::1";
        for bad in destinations.split('|') {
            assert!(bad.parse::<DestinationPattern>().is_err(), "{bad:?}");
        }
        for bad in [
            "*",
            "a*b",
            "gem:rails",
            "a@^1.2",
            "a>=1",
            "a@latest",
            "a@",
            "a@1.*",
            "a@1.x",
        ] {
            assert!(bad.parse::<PackagePattern>().is_err(), "{bad}");
        }
        assert!("/usr/bin/".parse::<ProgramPattern>().is_err());
        assert!(Criteria::try_from(&v1::Criteria::default()).is_err());
    }
}
