//! The user's policy: which findings are allowed.

use runprint_model::{actor::package_name, kind::Kind, saved, text::visible, v1::ActivityKind};
use serde::Deserialize;

use crate::{
    conditions::{AnyOf, Glob, Keyed, Login, Port, Target, object_keys},
    finding::Finding,
    index::{ANY, Index},
};

pub const MAX_POLICY_BYTES: usize = 16 << 20;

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
    allow: Vec<toml::Spanned<Rule>>,
    #[serde(default)]
    walkthrough: WalkthroughRules,
    /// Positions in `allow`, by the keys of what each allows and of each of [`Rule::on_names`].
    #[serde(skip)]
    by_object: Index<usize>,
    #[serde(skip)]
    by_names: [Index<usize>; 5],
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
    destination: Option<Keyed<Target>>,
    read: Option<Keyed<Glob>>,
    wrote: Option<Keyed<Glob>>,
    ran: Option<Keyed<Glob>>,
    memory_of: Option<Keyed<Glob>>,
    environment_of: Option<Keyed<Glob>>,
    workflow: Option<Keyed<Glob>>,
    job: Option<Keyed<Glob>>,
    step: Option<Keyed<Glob>>,
    process: Option<Keyed<Glob>>,
    package: Option<Keyed<Glob>>,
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
        let invalid = |start, cause: &str| {
            let before = text.get(..start).unwrap_or("");
            PolicyError::Invalid {
                line: before.split('\n').count(),
                column: before.chars().rev().take_while(|&c| c != '\n').count() + 1,
                cause: visible(cause),
            }
        };
        let mut policy: Self = toml::from_str(&text).map_err(|error| {
            let cause = error.message().trim().replace('\n', "; ");
            let cause = cause.replace("map, expected a sequence", "[allow], expected [[allow]]");
            invalid(error.span().map_or(0, |span| span.start), &cause)
        })?;
        for (position, placed) in policy.allow.iter().enumerate() {
            let rule = placed.get_ref();
            let accesses = Kind::of_accesses().filter(|it| rule.on_access(it.id).is_some());
            let destinations = rule.destination.iter().flat_map(|it| it.0.keys());
            let keys: Vec<_> = destinations.chain(accesses.map(|it| it.key)).collect();
            if keys.is_empty() {
                let cause = "missing field `destination`, `read`, `wrote`, `ran`, `memory_of` or `environment_of`";
                return Err(invalid(placed.span().start, cause));
            }
            for key in keys {
                policy.by_object.add(key, position);
            }
            for (index, condition) in policy.by_names.iter_mut().zip(rule.on_names()) {
                let keys = condition.map_or(vec![ANY], |it| it.0.keys().collect());
                for key in keys {
                    index.add(key, position);
                }
            }
        }
        Ok(policy)
    }

    /// The number, from 1, of the first rule that allows the finding.
    pub(crate) fn rule_for(&self, finding: &Finding) -> Option<usize> {
        let (ends, names) = (object_keys(finding), names(finding));
        let candidates = self
            .by_names
            .iter()
            .zip(&names)
            .chain([(&self.by_object, &ends)]);
        let candidates = candidates.map(|(index, keys)| index.under(keys));
        let size = |lists: &Vec<&[usize]>| lists.iter().map(|list| list.len()).sum::<usize>();
        let fewest = candidates.min_by_key(size)?.into_iter();
        let allows = |position: &&usize| {
            self.allow[**position]
                .get_ref()
                .allows(finding, &ends, &names)
        };
        let first = fewest.filter_map(|list| list.iter().find(allows)).min();
        first.map(|position| position + 1)
    }

    /// Whether a verdict under this policy depends on the head's walkthrough.
    pub fn reads_walkthrough(&self) -> bool {
        self.holds_unexplained() || self.rules().any(|rule| rule.reviewed_by.is_some())
    }

    fn rules(&self) -> impl Iterator<Item = &Rule> {
        self.allow.iter().map(toml::Spanned::get_ref)
    }

    pub(crate) fn holds_unexplained(&self) -> bool {
        self.walkthrough.hold_unexplained
    }

    /// Whether some rule asks for what a comment may not state.
    pub(crate) fn needs_profiles(&self) -> bool {
        let narrow =
            |rule: &Rule| rule.step.is_some() || rule.package.is_some() || rule.port.is_some();
        self.rules().any(narrow)
    }
}

/// What each of [`Rule::on_names`] may match. A condition on something unknown is not met.
fn names(finding: &Finding) -> [Vec<String>; 5] {
    let (job, path) = (&finding.job, finding.job.workflow_path.as_str());
    let file = path.rsplit('/').next().unwrap_or(path);
    let packages = finding
        .package
        .iter()
        .flat_map(|it| [package_name(it), it.name.clone()]);
    let mut names = [
        [&job.workflow, path, file].map(str::to_owned).into(),
        job.spellings().into(),
        Vec::from_iter(finding.step.clone()),
        Vec::from_iter(finding.chain.last().cloned()),
        packages.collect(),
    ];
    for known in &mut names {
        known.retain(|name| !name.is_empty());
    }
    names
}

impl Rule {
    fn on_access(&self, kind: ActivityKind) -> Option<&Keyed<Glob>> {
        match kind {
            ActivityKind::ReadCredential => self.read.as_ref(),
            ActivityKind::ChangedFile => self.wrote.as_ref(),
            ActivityKind::RanWritten => self.ran.as_ref(),
            ActivityKind::ReadMemory => self.memory_of.as_ref(),
            ActivityKind::ReadEnvironment => self.environment_of.as_ref(),
            _ => None,
        }
    }

    fn on_names(&self) -> [Option<&Keyed<Glob>>; 5] {
        [
            &self.workflow,
            &self.job,
            &self.step,
            &self.process,
            &self.package,
        ]
        .map(Option::as_ref)
    }

    fn allows(&self, finding: &Finding, ends: &[String], names: &[Vec<String>]) -> bool {
        let is_met = |(condition, names): (Option<&Keyed<Glob>>, &Vec<String>)| {
            let matches = |glob: &Glob| names.iter().any(|name| glob.0.matches(name));
            condition.is_none_or(|globs| globs.0.any(names, matches))
        };
        let on_port = |AnyOf(ports): &AnyOf<Port>| ports.iter().any(|p| Some(p.0) == finding.port);
        let reviewed = |AnyOf(logins): &AnyOf<Login>| {
            let mut reviewers = finding.explanation.iter().flat_map(|it| &it.reviewed_by);
            reviewers.any(|reviewer| logins.iter().any(|login| login.0.matches(reviewer)))
        };
        let is_of_object = match self.on_access(finding.kind.activity().id) {
            Some(globs) => is_met((Some(globs), &vec![finding.name.clone()])),
            None => self
                .destination
                .as_ref()
                .is_some_and(|it| it.0.any(ends, |target| target.takes(finding))),
        };
        is_of_object
            && self.on_names().into_iter().zip(names).all(is_met)
            && self.port.as_ref().is_none_or(on_port)
            && self.reviewed_by.as_ref().is_none_or(reviewed)
    }
}
