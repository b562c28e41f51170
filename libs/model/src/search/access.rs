//! A search for what was done to a file or to another process.

use super::{
    invalid::{InvalidCriterion, MAX_BYTES},
    keys::{self, KeyRange},
};
use crate::{
    kind::Kind,
    v1::{self, ActivityKind},
    watched::{CREDENTIALS, PLACES, TARGETS},
};

/// A family, a place, a process or a program; the end of a path; or `*`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct AccessPattern {
    pub kind: ActivityKind,
    pub text: String,
}

fn fields(asked: &mut v1::Criteria) -> [(ActivityKind, &mut String); 5] {
    [
        (ActivityKind::ReadCredential, &mut asked.read),
        (ActivityKind::ChangedFile, &mut asked.wrote),
        (ActivityKind::RanWritten, &mut asked.ran),
        (ActivityKind::ReadMemory, &mut asked.memory_of),
        (ActivityKind::ReadEnvironment, &mut asked.environment_of),
    ]
}

/// Empty where any name may occur.
fn names(kind: ActivityKind) -> Vec<&'static str> {
    match kind {
        ActivityKind::ReadCredential => CREDENTIALS.map(|(name, _)| name).into(),
        ActivityKind::ChangedFile => PLACES.map(|(name, _)| name).into(),
        ActivityKind::RanWritten => Vec::new(),
        _ => TARGETS.into(),
    }
}

impl AccessPattern {
    /// What could only find nothing is refused, since an empty answer would look like a clean one.
    pub fn of(asked: &v1::Criteria) -> Result<Option<Self>, InvalidCriterion> {
        let mut copy = asked.clone();
        let mut given = fields(&mut copy)
            .into_iter()
            .filter(|(_, text)| !text.is_empty());
        let Some((kind, written)) = given.next() else {
            return Ok(None);
        };
        let Kind { key, has_paths, .. } = Kind::of(kind);
        let refuse = |cause: &str| Err(InvalidCriterion::new(key, written, cause));
        let (pattern, names) = (
            Self {
                kind,
                text: written.trim().to_owned(),
            },
            names(kind),
        );
        let looks_like_path = *has_paths && pattern.text.contains(['.', '/']);
        if given.next().is_some() || !asked.destination.is_empty() || !asked.destinations.is_empty()
        {
            refuse("needs a search of its own, with no destination or other file or process")
        } else if pattern.is_any() {
            Ok(Some(pattern))
        } else if written.contains('*') || written.len() > MAX_BYTES {
            refuse("must be one name or path, or * alone")
        } else if keys::access(kind, &pattern.text) == keys::access(kind, "") {
            refuse("has no name")
        } else if names.is_empty() || looks_like_path || !pattern.is_path() {
            Ok(Some(pattern))
        } else {
            let or_path = if *has_paths {
                ". Write a file with a dot or a slash, as in ./Makefile"
            } else {
                ""
            };
            refuse(&format!("is none of {}{or_path}", names.join(", ")))
        }
    }

    pub(super) fn fill(&self, asked: &mut v1::Criteria) {
        for (_, text) in fields(asked)
            .into_iter()
            .filter(|(kind, _)| *kind == self.kind)
        {
            text.clone_from(&self.text);
        }
    }

    pub fn is_any(&self) -> bool {
        self.text == "*"
    }

    fn is_path(&self) -> bool {
        let names = names(self.kind);
        !(self.is_any()
            || names.is_empty()
            || names.iter().any(|it| it.eq_ignore_ascii_case(&self.text)))
    }

    /// For a path: the key of those activities whose path was not kept, and so may be this one.
    pub fn pathless_key(&self) -> Option<String> {
        self.is_path().then(|| keys::access(self.kind, ""))
    }

    pub fn keys(&self) -> KeyRange {
        let text = if self.is_any() { "" } else { &self.text };
        KeyRange::starting_with(keys::access(self.kind, text))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_can_match_is_taken() {
        let read = |text: &str| {
            AccessPattern::of(&v1::Criteria {
                read: text.into(),
                ..v1::Criteria::default()
            })
        };
        for good in ["aws", " AWS ", "*", "~/.aws/credentials", "./token"] {
            assert!(read(good).unwrap().is_some(), "{good}");
        }
        for bad in ["awss", ".aws/*", "./", " "] {
            assert!(read(bad).is_err(), "{bad}");
        }
        assert!(
            read("awss")
                .unwrap_err()
                .to_string()
                .contains("none of aws, azure,")
        );
        assert_eq!(
            read("~/.aws//credentials").unwrap().unwrap().keys().first,
            "a6:credentials/.aws/"
        );
    }
}
