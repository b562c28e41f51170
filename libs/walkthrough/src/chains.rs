//! What the head's jobs did, as far as a walkthrough must answer for it.

use runprint_diff::{Aliases, Head, Status};
use runprint_model::{
    actor::{package_label, package_name},
    kind::Kind,
    v1::{ActivityKind, Package},
};
use runprint_policy::{Evidence, Finding, FindingKind};

use crate::{key::Key, model::Citation};

/// The chains of one head. The default is that of a head of which nothing is known yet.
#[derive(Debug, Clone, Default)]
pub struct HeadChains {
    pub extent: Extent,
    /// Every chain of every attempt, by its object.
    pub(crate) recorded: Vec<Finding>,
    /// Those that the gate would judge: what the base branch's runs lack.
    pub added: Vec<Finding>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub enum Extent {
    #[default]
    Pending,
    Whole,
    /// Nothing more is waited for, and these are the reasons why it may lack chains.
    Lacking(Vec<String>),
}

/// What the record says of a runtime proof.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    Recorded,
    NotRecorded,
    Pending,
}

impl Standing {
    pub fn text(self) -> &'static str {
        match self {
            Self::Recorded => "recorded",
            Self::NotRecorded => "not recorded",
            Self::Pending => "pending",
        }
    }
}

impl HeadChains {
    /// What is added is what the gate would judge, so the two agree.
    pub fn of(head: &Head, aliases: &Aliases) -> Self {
        let recorded = head.jobs.iter().flat_map(|job| {
            Finding::all_of(job, &job.diff(aliases), |status| status != Status::Gone)
        });
        let mut recorded: Vec<_> = recorded.collect();
        recorded.sort_by_cached_key(Finding::object);
        Self {
            recorded,
            ..Self::added_in(Evidence::of(head, aliases))
        }
    }

    pub(crate) fn added_in(mut evidence: Evidence) -> Self {
        evidence
            .findings
            .retain(|finding| finding.holds() && finding.kind.activity().has_object());
        Self {
            extent: match evidence.lacks {
                _ if evidence.is_pending => Extent::Pending,
                reasons if reasons.is_empty() => Extent::Whole,
                reasons => Extent::Lacking(reasons),
            },
            recorded: Vec::new(),
            added: evidence.findings,
        }
    }

    pub fn cited<'a>(&'a self, citation: &'a Citation) -> impl Iterator<Item = &'a Finding> {
        let first = self
            .recorded
            .partition_point(|it| it.object() < citation.destination);
        let same = self.recorded[first..]
            .iter()
            .take_while(|it| it.object() == citation.destination);
        same.filter(|chain| cites(citation, chain))
    }

    pub fn standing(&self, citation: &Citation) -> Standing {
        match (self.cited(citation).next(), &self.extent) {
            (Some(_), _) => Standing::Recorded,
            (None, Extent::Pending) => Standing::Pending,
            (None, _) => Standing::NotRecorded,
        }
    }

    /// Why an empty list of added chains is no proof that none was added.
    pub fn caveat(&self) -> Option<String> {
        match &self.extent {
            Extent::Whole => None,
            Extent::Pending => {
                Some("the record of this commit is not finished, so more chains may come".into())
            }
            Extent::Lacking(reasons) => Some(format!(
                "the record of this commit is incomplete, so it may lack chains: {}",
                reasons.join("; ")
            )),
        }
    }
}

/// There are no wildcards: an author names each destination that they answer for.
pub fn cites(citation: &Citation, chain: &Finding) -> bool {
    let is_job = || {
        let prefixed = citation
            .job
            .strip_prefix(&format!("{} / ", chain.job.workflow));
        let mut names = chain.job.spellings().into_iter();
        names.any(|name| name == citation.job || Some(&*name) == prefixed)
    };
    let is_package = |it: &Package| {
        let versioned = format!("{}@{}", it.name, it.version);
        [&it.name, &versioned, &package_name(it), &package_label(it)].contains(&&citation.package)
    };
    citation.destination == chain.object()
        && chain.chain.ends_with(&citation.chain)
        && (citation.job.is_empty() || is_job())
        && (citation.package.is_empty() || chain.package.as_ref().is_some_and(is_package))
        && (citation.port == 0 || chain.port == Some(citation.port))
}

/// The narrowest citation of a chain, but for its package's version.
pub(crate) fn citation_of(chain: &Finding) -> Citation {
    Citation {
        destination: chain.object(),
        chain: chain.chain.clone(),
        job: chain.job.to_string(),
        package: chain.package.as_ref().map(package_name).unwrap_or_default(),
        port: chain.port.unwrap_or(0),
    }
}

/// What sets it apart from a plain new contact.
pub fn chain_remark(chain: &Finding) -> Option<&'static str> {
    match chain.kind {
        FindingKind::ADDED | FindingKind::Substrate => None,
        FindingKind::New(class) => Some(Kind::of(class).deed),
        FindingKind::Uncompared => Some("no base run to compare with"),
    }
}

/// One line of a job's text, such as `bash → node → a.test:443 (npm:b@1.0.0; CI / test)`.
pub fn chain_label(chain: &Finding) -> String {
    let port = chain.port.map(|port| format!(" port {port}"));
    let (job, package) = (
        chain.job.to_string(),
        chain.package.as_ref().map(package_label),
    );
    let facts = [
        package.as_deref(),
        Some(&job),
        chain_remark(chain),
        chain.claimed.then_some("claimed by the job, unverified"),
        chain.instance_metadata.then_some("instance metadata"),
    ];
    let facts: Vec<_> = facts.into_iter().flatten().collect();
    let (path, port) = (chain.chain.join(" → "), port.unwrap_or_default());
    format!("{path} → {}{port} ({})", chain.object(), facts.join("; "))
}

/// A reviewer accepts a chain for the code that its block covers. So a mark outlasts a rebase
/// and a re-run, but not a change to the chain, to its package's version or to that code.
pub(crate) fn chain_key(chain: &Finding, code: &Key) -> Key {
    let facts = format!(
        "{} {} {} {}",
        chain.port.unwrap_or(0),
        chain.kind == FindingKind::New(ActivityKind::LookedUp),
        chain.claimed,
        chain.instance_metadata
    );
    let package = chain
        .package
        .as_ref()
        .map(package_label)
        .unwrap_or_default();
    let (job, object) = (chain.job.to_string(), chain.object());
    let fixed = ["chain", code.as_str(), &job, &package, &object, &facts];
    Key::of(
        fixed
            .into_iter()
            .chain(chain.chain.iter().map(String::as_str)),
    )
}
