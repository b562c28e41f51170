//! The user's policy: which findings are allowed.

use runprint_model::{
    actor::package_name,
    destination::Destination,
    pattern::{Pattern, PatternError},
    saved,
    text::visible,
    v1::Package,
};
use serde::Deserialize;
use toml::Value;
use wildmatch::WildMatch;

use crate::finding::Finding;

pub const MAX_POLICY_BYTES: usize = 1 << 20;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum PolicyError {
    #[error(transparent)]
    Decode(#[from] saved::DecodeError),
    #[error("line {line}, column {column}: {cause}")]
    Invalid {
        line: usize,
        column: usize,
        cause: String,
    },
}

/// The default allows nothing.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Policy {
    #[serde(default)]
    allow: Vec<Rule>,
    #[serde(default)]
    walkthrough: WalkthroughRules,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [walkthrough] table")]
struct WalkthroughRules {
    /// Holds on a finding that no block explains, even if a rule allows it.
    #[serde(default)]
    hold_unexplained: bool,
}

/// A mistyped condition would widen the rule, so unknown keys are refused.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an [[allow]] table")]
struct Rule {
    #[serde(alias = "destinations")]
    destination: AnyOf<Target>,
    workflow: Option<AnyOf<Glob>>,
    job: Option<AnyOf<Glob>>,
    step: Option<AnyOf<Glob>>,
    process: Option<AnyOf<Glob>>,
    package: Option<AnyOf<Glob>>,
    #[serde(alias = "ports")]
    port: Option<AnyOf<Port>>,
    /// One of these has marked a block that explains the finding. No condition asks for an
    /// explanation alone, which would let an author allow their own destination.
    reviewed_by: Option<AnyOf<Login>>,
    /// For the policy's readers.
    #[serde(rename = "reason")]
    _reason: Option<String>,
}

impl Policy {
    pub fn parse(bytes: &[u8]) -> Result<Self, PolicyError> {
        let text = saved::decode(bytes, MAX_POLICY_BYTES)?;
        toml::from_str(&text).map_err(|error| {
            let start = error.span().map_or(0, |span| span.start);
            let before = text.get(..start).unwrap_or("");
            let cause = error.message().trim().replace('\n', "; ");
            let cause = cause.replace("map, expected a sequence", "[allow], expected [[allow]]");
            PolicyError::Invalid {
                line: before.split('\n').count(),
                column: before.chars().rev().take_while(|&c| c != '\n').count() + 1,
                cause: visible(&cause),
            }
        })
    }

    /// The number, from 1, of the first rule that allows the finding.
    pub(crate) fn rule_for(&self, finding: &Finding) -> Option<usize> {
        let index = self.allow.iter().position(|rule| rule.allows(finding));
        index.map(|index| index + 1)
    }

    /// Whether a verdict under this policy depends on the head's walkthrough.
    pub fn reads_walkthrough(&self) -> bool {
        self.holds_unexplained() || self.allow.iter().any(|rule| rule.reviewed_by.is_some())
    }

    pub(crate) fn holds_unexplained(&self) -> bool {
        self.walkthrough.hold_unexplained
    }

    /// Whether some rule asks for what a comment may not state.
    pub(crate) fn needs_profiles(&self) -> bool {
        let narrow =
            |rule: &Rule| rule.step.is_some() || rule.package.is_some() || rule.port.is_some();
        self.allow.iter().any(narrow)
    }
}

impl Rule {
    /// A condition on something unknown is not met.
    fn allows(&self, finding: &Finding) -> bool {
        fn meets(condition: Option<&AnyOf<Glob>>, names: &[impl AsRef<str>]) -> bool {
            condition.is_none_or(|AnyOf(globs)| {
                let mut known = names.iter().map(AsRef::as_ref).filter(|it| !it.is_empty());
                known.any(|name| globs.iter().any(|glob| glob.0.matches(name)))
            })
        }
        let (job, path) = (&finding.job, finding.job.workflow_path.as_str());
        let file = path.rsplit('/').next().unwrap_or(path);
        let packages = |it: &Package| [package_name(it), it.name.clone()];
        let on_port = |AnyOf(ports): &AnyOf<Port>| ports.iter().any(|p| Some(p.0) == finding.port);
        let reviewed = |AnyOf(logins): &AnyOf<Login>| {
            let mut reviewers = finding.explanation.iter().flat_map(|it| &it.reviewed_by);
            reviewers.any(|reviewer| logins.iter().any(|login| login.0.matches(reviewer)))
        };
        self.destination
            .0
            .iter()
            .any(|target| target.takes(finding))
            && meets(self.workflow.as_ref(), &[&job.workflow, path, file])
            && meets(self.job.as_ref(), &job.spellings())
            && meets(self.step.as_ref(), finding.step.as_slice())
            && meets(self.process.as_ref(), finding.chain.last().as_slice())
            && meets(
                self.package.as_ref(),
                &finding.package.as_ref().map(packages).unwrap_or_default(),
            )
            && self.port.as_ref().is_none_or(on_port)
            && self.reviewed_by.as_ref().is_none_or(reviewed)
    }
}

/// One value, or a list of them.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "Value", bound = "T: TryFrom<Value, Error = String>")]
struct AnyOf<T>(Vec<T>);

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
struct Target(Pattern);

impl Target {
    fn takes(&self, finding: &Finding) -> bool {
        // Whoever owns a name under a wildcard can point it at the metadata service,
        // and a mask's stand-in has nothing of the name that a wildcard was meant for.
        let needs_exact = |it: &Destination| {
            it.address().is_none() && (finding.instance_metadata || it.is_stand_in())
        };
        let mut matched = finding.destination.iter().filter(|it| self.0.matches(it));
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
struct Port(u32);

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
struct Glob(WildMatch);

impl TryFrom<Value> for Glob {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        string(value).map(|text| Self(WildMatch::new(&text)))
    }
}

/// A glob for GitHub logins, which have no letter case.
#[derive(Debug, Clone)]
struct Login(WildMatch);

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
