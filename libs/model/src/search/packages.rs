//! A search for a program, a package or an action.

use std::{fmt, str::FromStr};

use super::{
    invalid::{InvalidCriterion, MAX_BYTES},
    keys::{self, KeyRange},
    versions::Versions,
};
use crate::inventory::{ACTION, is_pinned};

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
    /// As it was written, and what that means.
    version: Option<(String, Wanted)>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
enum Wanted {
    Versions(Versions),
    /// An action's ref, or the start of its commit.
    Revision,
}

/// Splits `name@1.0`, `name==1.0` and `name >= 1.0`. npm's scopes start with an @ too.
fn name_and_version(text: &str) -> (&str, Option<&str>) {
    let mut characters = text.char_indices().skip(1);
    let end = characters.find(|(_, it)| " @=<>~!^".contains(*it));
    end.map_or((text, None), |(end, _)| {
        let version = text[end..].trim_start_matches([' ', '@']);
        (&text[..end], Some(version.trim_start_matches("==").trim()))
    })
}

impl PackagePattern {
    /// From `OWNER/NAME[/PATH][@REF]`, where a commit or a range may stand for the ref.
    pub fn action(written: &str) -> Result<Self, InvalidCriterion> {
        let refuse = |cause| InvalidCriterion::new("action", written, cause);
        let text = written.trim().trim_start_matches("uses:").trim_start();
        // A workflow notes a commit's version in a comment.
        let (path, version) = name_and_version(text.split(" #").next().unwrap_or(text).trim_end());
        let names: Vec<_> = path.split('/').take(2).collect();
        if names.len() < 2 || names.contains(&"") || path.contains(':') || version == Some("") {
            return Err(refuse(
                "must be OWNER/NAME, or that with @ and a ref or a commit",
            ));
        }
        let wanted = |text: &str| {
            if text.contains([' ', ',', '<', '>', '=', '^', '~', '*']) {
                text.parse().map(Wanted::Versions).map_err(refuse)
            } else {
                Ok(Wanted::Revision)
            }
        };
        let version = version.map(|it| Ok((it.to_owned(), wanted(it)?)));
        Ok(Self {
            ecosystem: Some(ACTION.to_owned()),
            name: Name::new(&names.join("/")).map_err(refuse)?,
            version: version.transpose()?,
        })
    }

    pub fn is_action(&self) -> bool {
        self.ecosystem_key() == Some(ACTION)
    }

    pub fn keys(&self) -> KeyRange {
        self.name.keys(keys::package)
    }

    pub fn ecosystem_key(&self) -> Option<&str> {
        self.ecosystem.as_deref()
    }

    pub fn has_version(&self) -> bool {
        self.version.is_some()
    }

    /// Whether a version's key may be one that is asked for. What is unknown may be any.
    pub fn takes_version(&self, key: &str) -> bool {
        let (version, commit) = key.rsplit_once('@').unwrap_or((key, ""));
        match &self.version {
            None => true,
            // A range says nothing of where `v4` or a commit stood.
            Some((_, Wanted::Versions(_))) if self.is_action() && !is_pinned(version) => true,
            Some((_, Wanted::Versions(versions))) => versions.may_hold(version),
            Some((written, Wanted::Revision)) => {
                let asked = keys::text(written);
                let is_commit = asked.len() >= 7 && asked.bytes().all(|it| it.is_ascii_hexdigit());
                asked.trim_start_matches('v') == version.trim_start_matches('v')
                    || (is_commit && (commit.is_empty() || commit.starts_with(&asked)))
            }
        }
    }
}

impl FromStr for PackagePattern {
    type Err = InvalidCriterion;

    fn from_str(written: &str) -> Result<Self, InvalidCriterion> {
        const ECOSYSTEMS: [&str; 3] = ["npm", "pypi", "cargo"];
        let refuse = |cause| InvalidCriterion::new("package", written, cause);
        let text = written.trim();
        let (ecosystem, rest) = match text.split_once(':') {
            Some((ecosystem, rest)) => (Some(ecosystem.to_ascii_lowercase()), rest),
            None => (None, text),
        };
        if ecosystem.as_deref() == Some(ACTION) {
            return Self::action(rest);
        } else if ecosystem
            .as_ref()
            .is_some_and(|it| !ECOSYSTEMS.contains(&&**it))
        {
            return Err(refuse(
                "is of no ecosystem that is recorded: npm, pypi or cargo",
            ));
        }
        let (name, version) = name_and_version(rest);
        if name.contains([',', '|']) {
            return Err(refuse("must be one name"));
        }
        let version = version.map(|it| Ok((it.to_owned(), Wanted::Versions(it.parse()?))));
        Ok(Self {
            ecosystem,
            name: Name::new(name).map_err(refuse)?,
            version: version.transpose().map_err(refuse)?,
        })
    }
}

impl fmt::Display for PackagePattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(ecosystem) = self.ecosystem.as_ref().filter(|_| !self.is_action()) {
            write!(f, "{ecosystem}:")?;
        }
        f.write_str(&self.name.0)?;
        match &self.version {
            Some((version, _)) => write!(f, "@{version}"),
            None => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_could_only_find_nothing_is_refused() {
        for bad in [
            "*",
            "a*b",
            "gem:rails",
            "a@latest",
            "a@",
            "a b",
            "a,b",
            "a>=",
            "a@1 -",
        ] {
            assert!(bad.parse::<PackagePattern>().is_err(), "{bad}");
        }
        for bad in [
            "checkout",
            "acme/",
            "acme/tool@",
            "https://example.org/acme/tool",
        ] {
            assert!(PackagePattern::action(bad).is_err(), "{bad}");
        }
        assert!("/usr/bin/".parse::<ProgramPattern>().is_err());
    }

    #[test]
    fn an_action_is_found_by_its_ref_its_commit_or_a_range() {
        let keys = [
            "v4@0e58ed8aa",
            "v4.1.0@1111111aa",
            "v5.0.0@2222222aa",
            "main@",
        ];
        for (written, expected) in [
            ("acme/tool", "0123"),
            ("uses: Acme/Tool/inner@0E58ED8 # v4", "03"),
            ("acme/tool@v4", "0"),
            ("acme/tool@4.1.0", "1"),
            ("acme/tool <= 4.9.9", "013"),
        ] {
            let pattern = PackagePattern::action(written).unwrap();
            assert_eq!(pattern.keys().first, "acme/tool");
            let taken = (0..keys.len()).filter(|it| pattern.takes_version(keys[*it]));
            assert_eq!(
                taken.map(|it| it.to_string()).collect::<String>(),
                expected,
                "{written}"
            );
        }
    }
}
