//! The patterns in which policies, aliases, masks and searches name hosts and addresses.

use std::{fmt, net::IpAddr, ops::RangeInclusive, str::FromStr};

use ipnet::IpNet;

use crate::{
    destination::{Destination, ascii_label},
    inert::CUT,
    text::{self, ip_literal},
};

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("the pattern \"{pattern}\" {cause}")]
pub struct PatternError {
    pattern: String,
    pub cause: &'static str,
}

impl PatternError {
    pub fn new(pattern: &str, cause: &'static str) -> Self {
        let pattern = text::visible(&pattern.chars().take(100).collect::<String>());
        Self { pattern, cause }
    }
}

/// Names match only names and addresses only addresses, so that no name which a job claims can
/// vouch for the address beside it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Pattern {
    Hosts(HostPattern),
    Addresses(IpNet),
}

impl Pattern {
    pub fn matches(&self, destination: &Destination) -> bool {
        match (self, destination) {
            (Self::Hosts(pattern), Destination::Host(host)) => pattern.matches(host),
            (Self::Addresses(range), Destination::Address(address)) => range.contains(address),
            _ => false,
        }
    }

    /// The one destination that it matches, if it matches no other.
    pub fn exact(&self) -> Option<Destination> {
        match self {
            Self::Hosts(it) => it.is_exact().then(|| Destination::Host(it.text.clone())),
            Self::Addresses(range) => (range.prefix_len() == range.max_prefix_len())
                .then(|| Destination::Address(range.addr())),
        }
    }
}

impl FromStr for Pattern {
    type Err = PatternError;

    fn from_str(written: &str) -> Result<Self, PatternError> {
        let text = written.trim().replace("[.]", ".");
        let (address, length) = text.split_once('/').unwrap_or((&text, ""));
        if let Some(address) = ip_literal(address) {
            let range = match length {
                "" => Some(address.into()),
                _ => range(address, length, text.contains(':')),
            };
            let refuse = || PatternError::new(written, "has no valid prefix length");
            return range.map(Self::Addresses).ok_or_else(refuse);
        }
        let is_numeric = |byte: u8| byte.is_ascii_digit() || b"./*".contains(&byte);
        if text.starts_with(char::is_numeric) && text.contains('.') && text.bytes().all(is_numeric)
        {
            let cause = "is no address; write a range as 198.51.100.0/24";
            return Err(PatternError::new(written, cause));
        }
        written.parse().map(Self::Hosts)
    }
}

/// Profiles hold an IPv4-mapped address as IPv4.
fn range(address: IpAddr, length: &str, is_written_as_v6: bool) -> Option<IpNet> {
    let mapping = if address.is_ipv4() && is_written_as_v6 {
        96
    } else {
        0
    };
    let length = length.parse::<u8>().ok()?.checked_sub(mapping)?;
    Some(IpNet::new(address, length).ok()?.trunc())
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self, self.exact()) {
            (_, Some(one)) => one.fmt(f),
            (Self::Hosts(pattern), _) => f.write_str(&pattern.text),
            (Self::Addresses(range), _) => range.fmt(f),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
enum Piece {
    Byte(u8),
    /// `*`
    Any,
    /// `{0-19}`
    Number(RangeInclusive<u32>),
}

/// Which hosts that end in a pattern's labels it takes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Depth {
    /// Those with no other label.
    Exact,
    /// A leading `**.`: those with more.
    Below,
    /// A leading `.`: all.
    Domain,
}

/// A host name in which `*` stands for any part of one label and `{N-M}` for a number.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct HostPattern {
    text: String,
    pub depth: Depth,
    labels: Vec<Vec<Piece>>,
}

impl HostPattern {
    pub fn is_exact(&self) -> bool {
        self.depth == Depth::Exact && !self.text.contains(['*', '{'])
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// Its labels as they are written, from the right, without any that gives its depth.
    pub fn labels(&self) -> impl Iterator<Item = &str> {
        self.text.rsplit('.').take(self.labels.len())
    }

    /// Those of [`Self::labels`] that come before any wildcard.
    pub fn literal_end(&self) -> impl Iterator<Item = &str> {
        self.labels().take_while(|it| !it.contains(['*', '{']))
    }

    /// A label that a comment has cut is unknown, so only a depth takes it.
    pub fn matches(&self, host: &str) -> bool {
        let mut labels = host.rsplit('.');
        let fits = self.labels.iter().rev().all(|pieces| {
            let label = labels.next();
            label.is_some_and(|it| label_matches(pieces, it.as_bytes()) && !it.contains(CUT))
        });
        fits && match self.depth {
            Depth::Exact => labels.next().is_none(),
            Depth::Below => labels.next().is_some(),
            Depth::Domain => true,
        }
    }

    /// Whether a wildcard reaches the part of the name that says who owns it.
    pub fn spans_owners(&self) -> bool {
        let sample = self.text.replace(['*', '{', '}'], "x");
        self.spans_owner_of(&["x", &sample].concat()[usize::from(self.depth != Depth::Domain)..])
    }

    /// The same for one matching host, which may lie under a shared suffix further down:
    /// `**.amazonaws.com` matches every tenant of `s3.amazonaws.com`.
    pub fn spans_owner_of(&self, host: &str) -> bool {
        let owned = psl::domain_str(host).unwrap_or(host).split('.').count();
        let mut labels = self.text.rsplit('.').take(owned);
        labels.any(|label| label.is_empty() || label.contains('*'))
    }
}

impl FromStr for HostPattern {
    type Err = PatternError;

    fn from_str(written: &str) -> Result<Self, PatternError> {
        let refuse = |cause| PatternError::new(written, cause);
        // As copied from a comment, a name is defanged.
        let plain = written.trim().replace("[.]", ".");
        let plain = plain.strip_suffix('.').unwrap_or(&plain);
        if plain.len() > 1024 {
            return Err(refuse("is longer than any host name"));
        }
        if text::visible(plain) != plain {
            return Err(refuse("has a character that cannot be seen"));
        }
        let texts: Vec<_> = plain.split('.').map(ascii_label).collect();
        let depth = match texts[0].as_str() {
            "**" => Depth::Below,
            "" if texts.len() > 1 => Depth::Domain,
            _ => Depth::Exact,
        };
        let labels = texts[usize::from(depth != Depth::Exact)..].iter();
        let labels: Result<_, _> = labels.map(|label| parse_label(label)).collect();
        Ok(Self {
            labels: labels.map_err(refuse)?,
            text: texts.join("."),
            depth,
        })
    }
}

fn parse_label(mut label: &str) -> Result<Vec<Piece>, &'static str> {
    if label.is_empty() {
        return Err("has an empty label");
    }
    if label.contains("**") {
        return Err("may have ** only as its whole first label");
    }
    let mut pieces = Vec::new();
    while let Some(&byte) = label.as_bytes().first() {
        label = &label[1..];
        pieces.push(match byte {
            b'*' => Piece::Any,
            b'{' => {
                let range = label.split_once('}').and_then(|(range, rest)| {
                    label = rest;
                    let (low, high) = range.split_once('-')?;
                    Some(low.parse().ok()?..=high.parse().ok()?)
                });
                let range = range.filter(|range| !range.is_empty());
                Piece::Number(range.ok_or("has a brace that is no range such as {0-19}")?)
            }
            b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_' | b'\\' => Piece::Byte(byte),
            _ => return Err("is no host name: leave out any scheme, port, path or space"),
        });
    }
    Ok(pieces)
}

/// Tracks every position that the pieces so far can reach, so nothing is tried twice.
fn label_matches(pieces: &[Piece], label: &[u8]) -> bool {
    // Most hosts fail at a pattern's first byte, which needs no list.
    if matches!(pieces.first(), Some(Piece::Byte(byte)) if label.first() != Some(byte)) {
        return false;
    }
    let mut reached = vec![0];
    for piece in pieces {
        let Some(&first) = reached.first() else {
            return false;
        };
        match piece {
            Piece::Any => reached = (first..=label.len()).collect(),
            Piece::Byte(byte) => reached.retain_mut(|at| {
                *at += 1;
                label.get(*at - 1) == Some(byte)
            }),
            Piece::Number(range) => {
                let spans = reached
                    .iter()
                    .flat_map(|&at| (1..=10).map(move |n| at..at + n));
                let numbers = spans.filter(|span| {
                    let number = label.get(span.clone()).and_then(canonical_number);
                    number.is_some_and(|number| range.contains(&number))
                });
                reached = numbers.map(|span| span.end).collect();
                reached.sort_unstable();
                reached.dedup();
            }
        }
    }
    reached.contains(&label.len())
}

/// `store07` is another host than `store7`, and may have another owner.
fn canonical_number(digits: &[u8]) -> Option<u32> {
    let canonical = digits.iter().all(u8::is_ascii_digit) && !matches!(digits, [b'0', _, ..]);
    canonical.then(|| str::from_utf8(digits).ok()?.parse().ok())?
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_matches_whole_labels_only() {
        for (pattern, host, expected) in [
            ("Example[.]ORG.", "example.org", true),
            ("example.org", "a.example.org", false),
            ("example.org", "badexample.org", false),
            ("example.org", "example.org.evil.test", false),
            ("*.example.org", "a.example.org", true),
            ("*.example.org", "a.b.example.org", false),
            ("*.example.org", "example.org", false),
            ("**.example.org", "a.b.example.org", true),
            ("**.example.org", "example.org", false),
            (".example.org", "example.org", true),
            (".example.org", "a.b.example.org", true),
            (".example.org", "badexample.org", false),
            ("**", "postgres", true),
            ("e*-*1.test", "edge-a-1.test", true),
            ("s{0-19}.test", "s19.test", true),
            ("s{0-19}.test", "s20.test", false),
            ("s{0-19}.test", "s07.test", false),
            ("s{0-19}.test", "s.test", false),
            ("Bücher.test", "xn--bcher-kva.test", true),
            ("*.example.org", "a…b.example.org", false),
            ("**.example.org", "a…b.example.org", true),
        ] {
            let matched = pattern.parse::<HostPattern>().unwrap().matches(host);
            assert_eq!(matched, expected, "{pattern} {host}");
        }
    }

    #[test]
    fn what_is_no_host_pattern_is_refused() {
        for bad in [
            "",
            ".",
            "..a.test",
            "a.**.test",
            "https://a.test",
            "a.test:1",
            "s{9-1}",
            "s{1",
        ] {
            assert!(bad.parse::<HostPattern>().is_err(), "{bad}");
        }
    }
}
