//! The values that a rule's conditions take.

use runprint_model::{
    destination::Destination,
    pattern::{Depth, Pattern, PatternError},
};
use serde::Deserialize;
use toml::Value;
use wildmatch::WildMatch;

use crate::{
    finding::Finding,
    index::{ANY, Index},
};

/// One value, or a list of them.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "Value", bound = "T: TryFrom<Value, Error = String>")]
pub struct AnyOf<T>(pub Vec<T>);

impl<T: TryFrom<Value, Error = String>> TryFrom<Value> for AnyOf<T> {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        let values = match value {
            Value::Array(values) if values.is_empty() => return Err("the list is empty".into()),
            Value::Array(values) => values,
            value => vec![value],
        };
        let items: Result<_, _> = values.into_iter().map(T::try_from).collect();
        items.map(Self)
    }
}

fn string(value: Value) -> Result<String, String> {
    match value {
        Value::String(text) if text.trim().is_empty() => Err("the pattern is empty".into()),
        Value::String(text) => Ok(text),
        other => Err(format!("expected a string, found {}", other.type_str())),
    }
}

#[derive(Debug, Clone)]
pub struct Target(Pattern);

impl Target {
    pub fn takes(&self, finding: &Finding) -> bool {
        // Whoever owns a name under a wildcard can point it at the metadata service,
        // and a mask's stand-in has nothing of the name that a wildcard was meant for.
        let needs_exact = |it: &Destination| {
            it.address().is_none() && (finding.instance_metadata || it.is_stand_in())
        };
        // A pattern for names at any depth is taken only by another such.
        let is_deep_enough = |it: &&Destination| match (&self.0, it) {
            (Pattern::Hosts(own), Destination::Host(host)) if host.starts_with("**.") => {
                own.depth != Depth::Exact
            }
            _ => true,
        };
        let matched = finding.destination.iter().filter(|it| self.0.matches(it));
        let mut matched = matched.filter(is_deep_enough);
        matched.any(|it| !needs_exact(it) || self.0.exact().is_some())
    }
}

impl TryFrom<Value> for Target {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        let pattern = string(value)?.parse().map(Self);
        pattern.map_err(|error: PatternError| error.to_string())
    }
}

#[derive(Debug, Clone)]
pub struct Port(pub u32);

impl TryFrom<Value> for Port {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        let port: Option<u16> = match &value {
            Value::Integer(number) => (*number).try_into().ok(),
            Value::String(digits) => digits.parse().ok(),
            _ => None,
        };
        let port = port.filter(|port| *port != 0).map(|port| Self(port.into()));
        port.ok_or_else(|| format!("{value} is not a port from 1 to 65535"))
    }
}

/// Text in which `*` stands for any run of characters and `?` for one.
#[derive(Debug, Clone)]
pub struct Glob(pub WildMatch);

impl TryFrom<Value> for Glob {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        string(value).map(|text| Self(WildMatch::new(&text)))
    }
}

/// A glob for GitHub logins, which have no letter case.
#[derive(Debug, Clone)]
pub struct Login(pub WildMatch);

impl TryFrom<Value> for Login {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        let text = string(value)?;
        let login = text.trim().trim_start_matches('@');
        if login.contains('/') {
            return Err(format!(
                "{login:?} is a team; list logins, or \"*\" for anyone"
            ));
        }
        Ok(Self(WildMatch::new_case_insensitive(login)))
    }
}

/// As [`AnyOf`], for a list that may be long.
#[derive(Debug, Clone, Deserialize)]
#[serde(
    from = "AnyOf<T>",
    bound = "T: TryFrom<Value, Error = String> + HasKey"
)]
pub struct Keyed<T>(pub Index<T>);

pub trait HasKey {
    /// All that it matches has this key.
    fn key(&self) -> String;
}

impl<T: HasKey> From<AnyOf<T>> for Keyed<T> {
    fn from(AnyOf(items): AnyOf<T>) -> Self {
        let mut index = Index::default();
        for item in items {
            index.add(&item.key(), item);
        }
        Self(index)
    }
}

impl HasKey for Glob {
    fn key(&self) -> String {
        let text = self.0.pattern();
        if text.contains(['*', '?']) {
            ANY.to_owned()
        } else {
            text
        }
    }
}

impl HasKey for Target {
    fn key(&self) -> String {
        match &self.0 {
            Pattern::Hosts(hosts) => hosts.literal_end().flat_map(|it| [it, "."]).collect(),
            Pattern::Addresses(_) => self.0.exact().map_or(ANY.to_owned(), |it| it.to_string()),
        }
    }
}

/// Those of every [`Target`] that may take the finding, or else the key of its kind.
pub fn object_keys(finding: &Finding) -> Vec<String> {
    if finding.kind.activity().is_access() {
        return vec![finding.kind.activity().key.to_owned()];
    }
    let Some(Destination::Host(host)) = &finding.destination else {
        return finding
            .destination
            .iter()
            .map(ToString::to_string)
            .collect();
    };
    let ends = host.rsplit('.').scan(String::new(), |end, label| {
        end.extend([label, "."]);
        Some(end.clone())
    });
    ends.collect()
}
