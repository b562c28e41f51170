//! A pattern for the end of a path, and the one name by which the probes select for it.

use std::str::FromStr;

use wildmatch::WildMatch;

use crate::kernel::{Marks, abi::MARKED_LEVELS};

#[derive(Debug, Clone)]
pub struct PathPattern {
    names: Vec<WildMatch>,
    /// It ends in `**`, which is not among its names.
    is_deep: bool,
    /// The place of the name that the probes know.
    anchor: usize,
}

impl PathPattern {
    pub fn matches(&self, path: &[String]) -> bool {
        if !self.is_deep {
            return ends_with(path, &self.names);
        }
        let deepest = MARKED_LEVELS - (self.names.len() - self.anchor);
        (1..=deepest.min(path.len()))
            .any(|below| ends_with(&path[..path.len() - below], &self.names))
    }

    /// Whether the path is a folder that holds what it matches. One such as `etc` says too little.
    pub fn leads_through(&self, path: &[String]) -> bool {
        let is_telling =
            self.names[0].pattern().len() > 4 || self.names[0].pattern().starts_with('.');
        let shortest = (self.anchor + 1).max(if is_telling { 1 } else { 2 });
        (shortest..self.names.len() + usize::from(self.is_deep))
            .any(|length| ends_with(path, &self.names[..length]))
    }

    /// `mark` is that for a name at a path's end.
    pub fn add_to(&self, marks: &mut Marks, mark: u16) {
        let last = self.names.len() - 1 - self.anchor;
        let levels = if self.is_deep {
            last + 1..MARKED_LEVELS
        } else {
            last..last + 1
        };
        for level in levels {
            marks.add(self.names[self.anchor].pattern(), mark << level);
        }
    }
}

fn ends_with(path: &[String], names: &[WildMatch]) -> bool {
    let mut pairs = path.iter().rev().zip(names.iter().rev());
    path.len() >= names.len() && pairs.all(|(name, pattern)| pattern.matches(name))
}

impl FromStr for PathPattern {
    type Err = &'static str;

    fn from_str(written: &str) -> Result<Self, Self::Err> {
        let written = written.trim();
        let names = written
            .split('/')
            .filter(|name| !["", ".", "~", "$HOME"].contains(name));
        let mut names: Vec<_> = names.collect();
        let is_deep = names.pop_if(|last| *last == "**").is_some() || written.ends_with('/');
        if names
            .iter()
            .any(|name| name.contains("**") || *name == "..")
        {
            return Err("it may have ** only as its last name, and no ..");
        }
        let is_plain = |place: &usize| {
            !Marks::key(names[*place].as_bytes())
                .iter()
                .any(|it| b"*?".contains(it))
        };
        let reach = MARKED_LEVELS - usize::from(is_deep);
        let mut plain = (names.len().saturating_sub(reach)..names.len()).filter(is_plain);
        // The first names of an absolute path, such as `etc`, would select a great deal.
        let anchor = if written.starts_with('/') {
            plain.next_back()
        } else {
            plain.next()
        };
        Ok(Self {
            anchor: anchor.ok_or("one of its last three names must have no wildcard")?,
            names: names.into_iter().map(WildMatch::new).collect(),
            is_deep,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_is_for_the_end_of_a_path() {
        for (pattern, path, matches, leads) in [
            ("~/.corp/*.key", "home/me/.corp/a.key", true, false),
            ("~/.corp/*.key", "home/me/.corp/a.pem", false, false),
            ("~/.corp/*.key", "home/me/.corp", false, true),
            ("/srv/keys/**", "srv/keys/a/b/c", true, false),
            ("/srv/keys/", "srv/keys/a", true, false),
            ("/srv/keys/**", "srv/keys", false, true),
            ("/srv/keys/**", "keys/a", false, false),
            ("etc/profile", "opt/tool/etc", false, false),
        ] {
            let names: Vec<_> = path.split('/').map(str::to_owned).collect();
            let parsed: PathPattern = pattern.parse().unwrap();
            assert_eq!(
                (parsed.matches(&names), parsed.leads_through(&names)),
                (matches, leads),
                "{pattern} {path}"
            );
        }
        for bad in ["", "*.pem", "**", "a/**/b", "../a"] {
            assert!(bad.parse::<PathPattern>().is_err(), "{bad}");
        }
    }
}
