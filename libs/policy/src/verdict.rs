//! What the gate decided, and why.

use runprint_model::{CommitSha, destination::Destination, text::counted};
use serde::Serialize;

use crate::{
    evidence::{Basis, Evidence},
    finding::Finding,
    policy::Policy,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Pass,
    Hold,
    NoEvidence,
    Pending,
}

impl Outcome {
    /// 2 is left for usage errors.
    pub fn exit_code(self) -> u8 {
        match self {
            Self::Pass => 0,
            Self::Hold => 1,
            Self::NoEvidence => 3,
            Self::Pending => 4,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Verdict {
    pub outcome: Outcome,
    pub head: CommitSha,
    pub basis: Basis,
    /// Why there is no evidence, or none yet.
    pub reasons: Vec<String>,
    /// What holds the merge. Listed as far as it is known, whatever the outcome.
    pub findings: Vec<Finding>,
    /// What would hold it without the policy.
    pub allowed: Vec<Finding>,
    /// What is new and holds nothing, such as install scripts and what the base branch does too.
    pub reported: Vec<Finding>,
    /// What this verdict does and does not cover.
    pub notes: Vec<String>,
}

impl Verdict {
    pub fn new(evidence: Evidence, policy: &Policy) -> Self {
        let (mut findings, mut allowed, mut reported) = (Vec::new(), Vec::new(), Vec::new());
        for mut finding in evidence.findings {
            if !finding.holds() {
                reported.push(finding);
                continue;
            }
            finding.rule = policy.rule_for(&finding);
            finding.unexplained = policy.holds_unexplained() && finding.explanation.is_none();
            if finding.rule.is_some() && !finding.unexplained {
                allowed.push(finding);
            } else {
                findings.push(finding);
            }
        }
        let (mut reasons, mut notes) = (evidence.lacks, evidence.notes);
        if evidence.unlisted > 0 {
            let more = counted(evidence.unlisted, "more finding");
            // One that holds settles it, whatever the others are.
            let list = if findings.is_empty() {
                &mut reasons
            } else {
                &mut notes
            };
            list.push(format!("the comment had no room for {more}"));
        }
        let outcome = if evidence.is_pending {
            reasons.insert(0, "jobs are still being recorded".to_owned());
            Outcome::Pending
        } else if !reasons.is_empty() {
            Outcome::NoEvidence
        } else if findings.is_empty() {
            Outcome::Pass
        } else {
            Outcome::Hold
        };
        if evidence.basis != Basis::Profiles && !findings.is_empty() {
            let mut destinations = findings.iter().filter_map(|it| it.destination.as_ref());
            notes.extend(destinations.any(Destination::is_stand_in).then(|| {
                "a comment masks internal hosts, so no rule for their real names allows them here"
                    .to_owned()
            }));
            notes.extend(
                (evidence.basis == Basis::Comment && policy.needs_profiles()).then(|| {
                    "a comment states no package or port, and not always the step, \
                 so a rule that asks for one allows nothing where it is unknown"
                        .to_owned()
                }),
            );
            notes.extend(policy.reads_walkthrough().then(|| {
                "a comment states nothing of a walkthrough, \
                 so here no finding is explained or reviewed"
                    .to_owned()
            }));
        }
        Self {
            outcome,
            head: evidence.head,
            basis: evidence.basis,
            reasons,
            findings,
            allowed,
            reported,
            notes,
        }
    }

    /// With its findings [as they are shown](Finding::bundled).
    #[must_use]
    pub fn bundled(&self) -> Self {
        Self {
            head: self.head.clone(),
            reasons: self.reasons.clone(),
            findings: Finding::bundled(&self.findings),
            allowed: Finding::bundled(&self.allowed),
            reported: Finding::bundled(&self.reported),
            notes: self.notes.clone(),
            ..*self
        }
    }
}
