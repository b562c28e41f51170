//! What the head's jobs did, as far as a walkthrough must answer for it.

use runprint_model::v1::Profile;
use runprint_review::gate::{self, Finding, Kind, Outcome, Verdict};

use crate::{Key, model::Citation};

/// The chains of one head. The default is that of a head of which nothing is known yet.
#[derive(Debug, Clone, Default)]
pub struct Record {
    pub extent: Extent,
    /// Every chain of every attempt.
    pub recorded: Vec<Finding>,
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

impl Record {
    /// `verdict` is the gate's under any policy, so that the two agree on what is added.
    /// `attempts` are all of the head's profiles.
    pub fn new<'a>(verdict: &Verdict, attempts: impl IntoIterator<Item = &'a Profile>) -> Self {
        let mut added = [&verdict.findings[..], &verdict.allowed].concat();
        for chain in &mut added {
            (chain.rule, chain.unexplained) = (None, false);
        }
        added.sort();
        Self {
            extent: match verdict.outcome {
                Outcome::Pass | Outcome::Hold => Extent::Whole,
                Outcome::Pending => Extent::Pending,
                Outcome::NoEvidence => Extent::Lacking(verdict.reasons.clone()),
            },
            recorded: gate::recorded_chains(attempts),
            added,
        }
    }

    pub fn cited<'a>(&'a self, citation: &'a Citation) -> impl Iterator<Item = &'a Finding> {
        self.recorded.iter().filter(|chain| cites(citation, chain))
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
    let is_job = |job: &str| {
        let job = job
            .strip_prefix(&format!("{} / ", chain.workflow))
            .unwrap_or(job);
        let leg = chain.job.strip_prefix(job);
        leg.is_some_and(|leg| leg.is_empty() || leg.starts_with(" ("))
    };
    let is_package = |label: &str| {
        let bare = label.split_once(':').map_or(label, |(_, bare)| bare);
        [label, bare].iter().any(|spelling| {
            let version = spelling.strip_prefix(&citation.package);
            version.is_some_and(|version| version.is_empty() || version.starts_with('@'))
        })
    };
    citation.destination == chain.destination
        && chain.chain.ends_with(&citation.chain)
        && (citation.job.is_empty() || is_job(&citation.job))
        && (citation.package.is_empty() || chain.package.as_deref().is_some_and(is_package))
        && (citation.port == 0 || chain.port == Some(citation.port))
}

/// The narrowest citation of a chain, but for its package's version.
pub(crate) fn citation_of(chain: &Finding) -> Citation {
    let label = chain.package.as_deref().unwrap_or_default();
    // The `@` of a scope follows the ecosystem's colon.
    let versioned = label
        .rsplit_once('@')
        .filter(|(name, _)| !name.ends_with(':'));
    Citation {
        destination: chain.destination.clone(),
        chain: chain.chain.clone(),
        job: job_label(chain),
        package: versioned.map_or(label, |(name, _)| name).to_owned(),
        port: chain.port.unwrap_or(0),
    }
}

/// As a citation names it, such as `CI / test`.
pub fn job_label(chain: &Finding) -> String {
    match chain.workflow.as_str() {
        "" => chain.job.clone(),
        workflow => format!("{workflow} / {}", chain.job),
    }
}

/// One line of a job's text, such as `bash → node → a.test:443 (npm:b@1.0.0; CI / test)`.
pub fn chain_label(chain: &Finding) -> String {
    let port = chain.port.map(|port| format!(" port {port}"));
    let kind = match chain.kind {
        Kind::Lookup => Some("looked up, never contacted"),
        Kind::Uncompared => Some("no base run to compare with"),
        _ => None,
    };
    let job = job_label(chain);
    let facts = [
        chain.package.as_deref(),
        Some(&job),
        kind,
        chain.claimed.then_some("claimed by the job, unverified"),
        chain.instance_metadata.then_some("instance metadata"),
    ];
    let facts: Vec<_> = facts.into_iter().flatten().collect();
    let (path, port) = (chain.chain.join(" → "), port.unwrap_or_default());
    format!(
        "{path} → {}{port} ({})",
        chain.destination,
        facts.join("; ")
    )
}

/// A reviewer accepts a chain for the code that its block covers. So a mark outlasts a rebase
/// and a re-run, but not a change to the chain, to its package's version or to that code.
pub(crate) fn chain_key(chain: &Finding, code: &Key) -> Key {
    let facts = format!(
        "{} {} {} {}",
        chain.port.unwrap_or(0),
        chain.kind == Kind::Lookup,
        chain.claimed,
        chain.instance_metadata
    );
    let package = chain.package.as_deref().unwrap_or_default();
    let (job, destination) = (job_label(chain), &chain.destination);
    let fixed = ["chain", code.as_str(), &job, package, destination, &facts];
    Key::of(
        fixed
            .into_iter()
            .chain(chain.chain.iter().map(String::as_str)),
    )
}
