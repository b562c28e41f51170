//! A search's conditions, as people type them or copy them from an advisory.

use std::{fmt, net::IpAddr, str::FromStr};

use ipnet::{IpNet, Ipv4Net};
use runprint_model::{
    text::{ip_literal, visible},
    v1::{self, ActivityKind},
};

use super::keys::{self, KeyRange};
use crate::destination::Destination;

const MAX_BYTES: usize = 2048;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct InvalidCriterion(String);

impl InvalidCriterion {
    fn new(field: &str, written: &str, cause: &str) -> Self {
        let shown = visible(&written.chars().take(100).collect::<String>());
        Self(format!("the {field} \"{shown}\" {cause}"))
    }
}

/// All that are set must hold for one activity.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Criteria {
    pub destination: Option<DestinationPattern>,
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
            program: optional(&asked.program)?,
            package: optional(&asked.package)?,
            kinds: asked.kinds.iter().map(kind).collect::<Result<_, _>>()?,
        };
        criteria.kinds.sort();
        criteria.kinds.dedup();
        if [&asked.destination, &asked.program, &asked.package] == ["", "", ""] {
            let cause = "name a destination, a program or a package";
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
        Self {
            destination: text(criteria.destination.as_ref()),
            program: text(criteria.program.as_ref()),
            package: text(criteria.package.as_ref()),
            kinds: criteria.kinds.iter().map(|&kind| kind.into()).collect(),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum DestinationPattern {
    Host(String),
    /// The name and every name below it.
    Domain(String),
    Addresses(IpNet),
}

impl DestinationPattern {
    pub fn keys(&self) -> KeyRange {
        match self {
            Self::Host(name) => KeyRange::only(keys::host(name)),
            Self::Domain(name) => KeyRange::starting_with(keys::host(name)),
            Self::Addresses(range) => KeyRange {
                first: keys::address(range.network()),
                last: keys::address(range.broadcast()),
            },
        }
    }
}

impl FromStr for DestinationPattern {
    type Err = InvalidCriterion;

    fn from_str(written: &str) -> Result<Self, InvalidCriterion> {
        let refuse = |cause| InvalidCriterion::new("destination", written, cause);
        if written.len() > MAX_BYTES {
            return Err(refuse("is longer than any host name"));
        }
        let plain = written.trim().replace("[.]", ".").replace("(.)", ".");
        let plain = plain.replace("[:]", ":").replace("[://]", "://");
        if let Some((address, length)) = plain.split_once('/')
            && let Some(address) = ip_literal(address)
            && length.bytes().all(|byte| byte.is_ascii_digit())
            && !length.is_empty()
        {
            let is_mapped = address.is_ipv4() && plain.contains(':');
            let range = length
                .parse()
                .ok()
                .and_then(|n| range(address, n, is_mapped));
            let range = range.ok_or_else(|| refuse("has a prefix length that is out of range"));
            return range.map(Self::Addresses);
        }
        let host = host_of(&plain);
        if let Some(address) = ip_literal(host) {
            return Ok(Self::Addresses(address.into()));
        }
        let domain = ["**.", "*.", "."].iter().find_map(|p| host.strip_prefix(p));
        let name = host_name(domain.unwrap_or(host)).map_err(refuse)?;
        Ok(match domain {
            Some(_) => Self::Domain(name),
            None => Self::Host(name),
        })
    }
}

/// Profiles hold an IPv4-mapped address as IPv4.
fn range(address: IpAddr, length: u8, is_mapped: bool) -> Option<IpNet> {
    let range = match address {
        IpAddr::V4(v4) if is_mapped => Ipv4Net::new(v4, length.checked_sub(96)?).map(IpNet::V4),
        _ => IpNet::new(address, length),
    };
    Some(range.ok()?.trunc())
}

/// Without a URL's other parts.
fn host_of(text: &str) -> &str {
    let rest = text.split_once("://").map_or(text, |(_, rest)| rest);
    let authority = rest.split(['/', '?', '#']).next().unwrap_or(rest);
    let host = authority.rsplit('@').next().unwrap_or(authority);
    match host.rsplit_once(':') {
        Some((host, port))
            if port.parse::<u16>().is_ok() && (host.ends_with(']') || !host.contains(':')) =>
        {
            host
        }
        _ => host,
    }
}

fn host_name(text: &str) -> Result<String, &'static str> {
    let text = text.strip_suffix('.').unwrap_or(text);
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-_.\\".contains(c) || !c.is_ascii();
    let is_number = |label: &str| label.bytes().all(|byte| byte.is_ascii_digit());
    if text.contains(['*', '{']) {
        return Err("may have * only as its whole first label, as in *.example.org");
    }
    if text.split('.').any(str::is_empty) || !text.chars().all(is_allowed) || visible(text) != text
    {
        return Err("is no host, *.domain, address or CIDR range");
    }
    if text.contains('.') && text.split('.').all(is_number) {
        return Err("is no address; write a range as 198.51.100.0/24");
    }
    // Copied from a result, a name has its odd bytes escaped already.
    if text.is_ascii() && text.contains("\\x") {
        return Ok(text.to_ascii_lowercase());
    }
    Ok(Destination::new(text).to_string())
}

impl fmt::Display for DestinationPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Host(name) => f.write_str(name),
            Self::Domain(name) => write!(f, "*.{name}"),
            Self::Addresses(one) if one.prefix_len() == one.max_prefix_len() => one.addr().fmt(f),
            Self::Addresses(range) => range.fmt(f),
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

#[derive(Debug, Clone, PartialEq, Eq)]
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

impl fmt::Display for ProgramPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.0)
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
            ("hxxps[:]//user@evil(.)test:8443/a/b?c=d.test", "evil.test"),
            ("evil.test/payload.sh", "evil.test"),
            ("**.evil.test", "*.evil.test"),
            (".evil.test", "*.evil.test"),
            ("bücher.test", "xn--bcher-kva.test"),
            ("198.51.100[.]7:443", "198.51.100.7"),
            ("http://198.51.100.7/24", "198.51.100.7"),
            ("198.51.100.7/24", "198.51.100.0/24"),
            ("::ffff:198.51.100.7/120", "198.51.100.0/24"),
            ("[2001:DB8::1]:443", "2001:db8::1"),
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
        let destinations = "|*|*.|a..test|ev*l.test|a b.test|a.test,b.test|a\0.test|a\u{200b}.test|\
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
