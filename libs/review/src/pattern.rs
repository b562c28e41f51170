//! Host patterns, and the aliases that make rotating hosts compare equal.

use std::{ops::RangeInclusive, str::FromStr};

use runprint_model::text;

use crate::{destination::ascii_label, escape::CUT, masks::is_stand_in};

/// GitHub's storage accounts for logs, caches and artifacts, and its numbered job services.
/// The first range ends where GitHub's accounts do: anyone may register the next one.
const BUILT_IN: [&str; 2] = [
    "productionresultssa{0-19}.blob.core.windows.net",
    "pipelinesghubeus{0-99}.actions.githubusercontent.com",
];

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("the pattern \"{pattern}\" {cause}")]
pub struct PatternError {
    pattern: String,
    cause: &'static str,
}

impl PatternError {
    pub(crate) fn new(pattern: &str, cause: &'static str) -> Self {
        let pattern = text::visible(&pattern.chars().take(100).collect::<String>());
        Self { pattern, cause }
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

/// A host name in which `*` stands for any part of one label, `{N-M}` for a number, and a
/// leading `**` for one or more labels.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct HostPattern {
    text: String,
    any_depth: bool,
    labels: Vec<Vec<Piece>>,
}

impl HostPattern {
    pub fn is_exact(&self) -> bool {
        !self.text.contains(['*', '{'])
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.text
    }

    /// A label that a comment has cut is unknown, so only `**` takes it.
    pub fn matches(&self, host: &str) -> bool {
        self.has_labels_left(host) == Some(self.any_depth)
    }

    /// Whether it matches the host or a domain above it.
    pub(crate) fn matches_end(&self, host: &str) -> bool {
        let left = self.has_labels_left(host);
        left.is_some_and(|left| left || !self.any_depth)
    }

    /// `None` unless the host ends in the pattern's labels.
    fn has_labels_left(&self, host: &str) -> Option<bool> {
        let mut labels = host.rsplit('.');
        let fits = self.labels.iter().rev().all(|pieces| {
            let known = labels.next().filter(|label| !label.contains(CUT));
            known.is_some_and(|label| label_matches(pieces, label.as_bytes()))
        });
        fits.then(|| labels.next().is_some())
    }

    /// Whether a `*` reaches the part of the name that says who owns it.
    fn spans_owners(&self) -> bool {
        let sample = self.text.replace(['*', '{', '}'], "x");
        self.spans_owner_of(&sample)
    }

    /// The same for one matching host, which may lie under a shared suffix further down:
    /// `**.amazonaws.com` matches every tenant of `s3.amazonaws.com`.
    fn spans_owner_of(&self, host: &str) -> bool {
        let owned = psl::domain_str(host).unwrap_or(host).split('.').count();
        let mut labels = self.text.rsplit('.').take(owned);
        labels.any(|label| label.contains('*'))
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
        let texts: Vec<_> = plain.split('.').map(ascii_label).collect();
        let any_depth = texts[0] == "**";
        let labels = texts[usize::from(any_depth)..].iter();
        let labels: Result<_, _> = labels.map(|label| parse_label(label)).collect();
        Ok(Self {
            labels: labels.map_err(refuse)?,
            text: texts.join("."),
            any_depth,
        })
    }
}

fn parse_label(mut label: &str) -> Result<Vec<Piece>, &'static str> {
    if label.is_empty() {
        return Err("has an empty label; for all subdomains write **.example.org");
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

/// Patterns whose hosts count as one destination when two records are compared.
#[derive(Debug, Clone)]
pub struct Aliases(Vec<HostPattern>);

impl Aliases {
    /// The operator's patterns, ahead of the built-in ones.
    pub fn new(patterns: &[impl AsRef<str>]) -> Result<Self, PatternError> {
        let written = patterns.iter().map(AsRef::as_ref).chain(BUILT_IN);
        let parsed = written.map(|written| {
            let pattern: HostPattern = written.parse()?;
            if pattern.spans_owners() {
                let cause = "covers hosts that anyone can register; \
                             name your own domain, or use a range such as store{0-19}";
                return Err(PatternError::new(written, cause));
            }
            Ok(pattern)
        });
        parsed.collect::<Result<_, _>>().map(Self)
    }

    /// The first pattern that takes the host, or the host itself.
    pub(crate) fn resolve<'a>(&'a self, host: &'a str) -> &'a str {
        let takes = |pattern: &&HostPattern| pattern.matches(host) && !pattern.spans_owner_of(host);
        // A mask's stand-in was made of the alias already.
        let alias = self.0.iter().find(takes).filter(|_| !is_stand_in(host));
        alias.map_or(host, |pattern| &pattern.text)
    }
}

impl Default for Aliases {
    fn default() -> Self {
        Self::new(&[""; 0]).expect("the built-in patterns are valid")
    }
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
            ".a.test",
            "a.**.test",
            "https://a.test",
            "a.test:1",
            "s{9-1}",
            "s{1",
        ] {
            assert!(bad.parse::<HostPattern>().is_err(), "{bad}");
        }
    }

    #[test]
    fn an_alias_cannot_cover_a_shared_suffix() {
        for shared in [
            "**",
            "*.com",
            "example.*",
            "*.github.io",
            "**.blob.core.windows.net",
            "acme*.s3.amazonaws.com",
        ] {
            assert!(Aliases::new(&[shared]).is_err(), "{shared}");
        }
        assert!(Aliases::new(&["*.cache.example.org", "acme{1-4}.s3.amazonaws.com"]).is_ok());
    }
}
