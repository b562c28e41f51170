//! One new activity, as the gate judges and cites it.

use std::collections::{BTreeMap, BTreeSet};

use runprint_diff::{Diff, HeadJob, Status};
use runprint_model::{
    CommitSha,
    actor::package_label,
    bundle::{Bundle, bundles},
    destination::Destination,
    inert::shown_name,
    job::JobName,
    kind::{KINDS, Kind},
    particulars::Particulars,
    v1::{ActivityKind, Package},
};
use serde::{Deserialize, Serialize, Serializer};

/// Of each of a finding's lists. The profile has them all.
const MAX_PARTICULARS: usize = 8;

/// Its strings are a job's text. Fields that a comment does not state are `None`.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[expect(clippy::struct_excessive_bools, reason = "they are the JSON's")]
pub struct Finding {
    pub kind: FindingKind,
    #[serde(flatten)]
    pub job: JobName,
    pub step: Option<String>,
    /// Where a comment does not prove the step: those that it names for the job.
    pub candidate_steps: Vec<String>,
    /// Process names from the job's root down, as a comment shows them.
    pub chain: Vec<String>,
    #[serde(serialize_with = "as_label")]
    pub package: Option<Package>,
    pub destination: Option<Destination>,
    /// What it was done to, where that is no destination.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub name: String,
    pub port: Option<u32>,
    /// Only the job vouches for the name.
    pub claimed: bool,
    pub instance_metadata: bool,
    #[serde(flatten)]
    pub particulars: Particulars,
    /// The latest attempt that did it.
    pub attempt: Option<u32>,
    /// An earlier push of the pull request that did it too.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub since: Option<CommitSha>,
    /// Of an action: the commit that its ref led to before.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub moved_from: Option<String>,
    /// The base branch does it too, in an alert that is open. The pull request is not to blame.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub unaccepted: bool,
    /// Where it stands for many names under one domain. `destination` is then their pattern.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub names: Option<Names>,
    /// The number, from 1, of the policy's rule that allows it.
    pub rule: Option<usize>,
    /// What the head's walkthrough says of it, where the policy asks.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub explanation: Option<Explanation>,
    /// The policy wants it explained, and no block does so.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub unexplained: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Names {
    pub count: usize,
    /// All of them, up to [`Self::LISTED`].
    pub first: Vec<String>,
}

impl Names {
    pub const LISTED: usize = 32;
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum FindingKind {
    /// The workload's, of this class of activity.
    New(ActivityKind),
    /// A contact of a job with nothing to compare against.
    Uncompared,
    Substrate,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Explanation {
    /// The numbers, such as `2.1`, of the blocks whose runtime proofs cite the finding.
    pub blocks: Vec<String>,
    /// Who has marked one of them as reviewed, with write access and not as an author.
    pub reviewed_by: Vec<String>,
}

impl FindingKind {
    pub const ADDED: Self = Self::New(ActivityKind::Contacted);

    pub fn activity(self) -> &'static Kind {
        Kind::of(match self {
            Self::New(class) => class,
            Self::Uncompared | Self::Substrate => ActivityKind::Contacted,
        })
    }

    fn holds(self) -> bool {
        match self {
            Self::New(class) => Kind::of(class).holds,
            Self::Uncompared => true,
            Self::Substrate => false,
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::New(class) => Kind::of(class).finding,
            Self::Uncompared => "uncompared",
            Self::Substrate => "substrate",
        }
    }

    /// Stands before its object.
    pub fn news(self) -> &'static str {
        match self {
            Self::New(class) => Kind::of(class).news,
            Self::Uncompared => "chain with nothing to compare against, to",
            Self::Substrate => "new background destination",
        }
    }
}

impl Default for FindingKind {
    fn default() -> Self {
        Self::ADDED
    }
}

impl Serialize for FindingKind {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

/// A kind that only a later release knows is taken for one that holds.
impl<'de> Deserialize<'de> for FindingKind {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let name = String::deserialize(deserializer)?;
        let new = KINDS.iter().map(|kind| Self::New(kind.class));
        let mut all = new.chain([Self::Uncompared, Self::Substrate]);
        Ok(all.find(|kind| kind.name() == name).unwrap_or_default())
    }
}

#[expect(clippy::ref_option, reason = "serde passes the field so")]
fn as_label<S: Serializer>(package: &Option<Package>, serializer: S) -> Result<S::Ok, S::Error> {
    package.as_ref().map(package_label).serialize(serializer)
}

impl Finding {
    /// The job's entries that have a status which is `wanted`: each once, and sorted.
    pub fn all_of(job: &HeadJob, diff: &Diff, wanted: impl Fn(Status) -> bool) -> Vec<Self> {
        let mut attempts = BTreeMap::<_, (u32, Particulars)>::new();
        for entry in diff.entries.iter().filter(|entry| wanted(entry.status)) {
            let (activity, actor) = (&entry.activity, &entry.activity.actor);
            let is_first = entry.status == Status::New && job.base.runs.is_empty();
            let finding = Self {
                kind: match activity.kind() {
                    _ if activity.is_substrate() => FindingKind::Substrate,
                    kind if kind.is_contact() && is_first => FindingKind::Uncompared,
                    kind => FindingKind::New(kind.class),
                },
                job: job.name.clone(),
                step: actor.step.as_deref().map(str::to_owned),
                chain: actor.path().iter().copied().map(shown_name).collect(),
                package: actor.package().cloned(),
                destination: activity.destination().cloned(),
                name: activity.name().to_owned(),
                port: entry.port,
                claimed: activity.is_claimed(),
                instance_metadata: activity.is_metadata(),
                moved_from: entry.moved_from.map(str::to_owned),
                unaccepted: entry.status == Status::Unaccepted,
                ..Self::default()
            };
            let attempt = entry.profile.run.as_ref().map_or(0, |run| run.run_attempt);
            let (latest, particulars) = attempts.entry(finding).or_default();
            *latest = attempt.max(*latest);
            particulars.add(activity);
        }
        let with_attempt = |(finding, (attempt, mut particulars)): (_, (u32, Particulars))| {
            for list in particulars.lists() {
                *list = std::mem::take(list)
                    .into_iter()
                    .take(MAX_PARTICULARS)
                    .collect();
            }
            Self {
                attempt: (attempt > 0).then_some(attempt),
                particulars,
                ..finding
            }
        };
        attempts.into_iter().map(with_attempt).collect()
    }

    /// As they are shown: with one for all that differ only in a name under one domain, if those
    /// are many. A policy judges each name by itself.
    pub fn bundled(findings: &[Self]) -> Vec<Self> {
        let rest = |it: &Self| Self {
            destination: None,
            attempt: None,
            since: None,
            particulars: Particulars::default(),
            ..it.clone()
        };
        let found = bundles(
            findings
                .iter()
                .map(|it| (it.destination.as_ref(), rest(it))),
        );
        let join = |bundle: Bundle| {
            let members = || bundle.members.iter().map(|place| &findings[*place]);
            let mut joined = findings[bundle.members[0]].clone();
            if bundle.pattern.is_some() {
                let names: BTreeSet<_> = members().map(Self::object).collect();
                joined.names = Some(Names {
                    count: names.len(),
                    first: names.into_iter().take(Names::LISTED).collect(),
                });
                joined.attempt = members().map(|it| it.attempt).max().flatten();
                joined.since = members().map(|it| it.since.clone()).max().flatten();
                joined.destination = bundle.pattern;
            }
            joined
        };
        found.into_iter().map(join).collect()
    }

    /// Otherwise it is only reported.
    pub fn holds(&self) -> bool {
        self.kind.holds() && !self.unaccepted
    }

    /// Whether it comes first where not all can be shown.
    pub fn is_grave(&self) -> bool {
        self.instance_metadata || self.kind == FindingKind::New(ActivityKind::ReadMemory)
    }

    /// The destination or else the name. That of a file or process says which, as in `read:aws`.
    pub fn object(&self) -> String {
        match (&self.destination, self.kind.activity()) {
            (Some(destination), _) => destination.to_string(),
            (None, kind) if kind.is_access() => format!("{}:{}", kind.key, self.name),
            (None, _) => self.name.clone(),
        }
    }
}
