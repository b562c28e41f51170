//! What the gate decided, and why: as text, Markdown and JSON.

use std::fmt::{self, Write};

use runprint_model::{CommitSha, text::visible};
use serde::Serialize;

use super::Policy;
use crate::{
    Masks,
    comment::{BUDGET, wording::counted},
    destination::Tag,
    escape::in_html,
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

/// What the gate read.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Basis {
    Comment,
    Profiles,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Kind {
    /// A workload chain that the baseline lacks.
    #[default]
    Added,
    /// A workload chain of a job with nothing to compare against.
    Uncompared,
    /// A name that was looked up and never contacted, and that the baseline lacks.
    Lookup,
    /// A destination of the substrate that the baseline lacks.
    Substrate,
}

/// Its strings are a job's text. Fields that a comment does not state are `None`.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[non_exhaustive]
pub struct Finding {
    pub kind: Kind,
    pub workflow: String,
    pub job: String,
    pub step: Option<String>,
    /// Where a comment does not prove the step: those that it names for the job.
    pub candidate_steps: Vec<String>,
    /// Process names from the job's root down, as a comment shows them.
    pub chain: Vec<String>,
    /// Such as `npm:esbuild@0.25.0`.
    pub package: Option<String>,
    pub destination: String,
    pub port: Option<u32>,
    /// Only the job vouches for the name.
    pub claimed: bool,
    pub instance_metadata: bool,
    /// The latest attempt that did it.
    pub attempt: Option<u32>,
    /// The number, from 1, of the policy's rule that allows it.
    pub rule: Option<usize>,
    /// What the head's walkthrough says of it, where the policy asks.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub explanation: Option<Explanation>,
    /// The policy wants it explained, and no block does so.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub unexplained: bool,
    #[serde(skip)]
    pub(super) workflow_path: String,
    /// The package's name, alone and after its ecosystem.
    #[serde(skip)]
    pub(super) package_names: Vec<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Explanation {
    /// The numbers, such as `2.1`, of the blocks whose runtime proofs cite the finding.
    pub blocks: Vec<String>,
    /// Who has marked one of them as reviewed, with write access and not as an author.
    pub reviewed_by: Vec<String>,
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
    /// New substrate destinations, which hold nothing.
    pub reported: Vec<Finding>,
    /// What this verdict does and does not cover.
    pub notes: Vec<String>,
}

impl Verdict {
    /// The verdict when the record could not be had at all.
    pub fn no_evidence(head: &CommitSha, basis: Basis, reason: String) -> Self {
        let mut verdict = Self::new(head, basis);
        verdict.lacks(reason);
        verdict
    }

    pub(super) fn new(head: &CommitSha, basis: Basis) -> Self {
        Self {
            outcome: Outcome::Pass,
            head: head.clone(),
            basis,
            reasons: Vec::new(),
            findings: Vec::new(),
            allowed: Vec::new(),
            reported: Vec::new(),
            notes: Vec::new(),
        }
    }

    /// Jobs that have yet to land can still supply what is lacking.
    pub(super) fn waits(&mut self) {
        self.outcome = Outcome::Pending;
        self.reasons
            .push("jobs are still being recorded".to_owned());
    }

    pub(crate) fn lacks(&mut self, reason: String) {
        if self.outcome != Outcome::Pending {
            self.outcome = Outcome::NoEvidence;
        }
        self.reasons.push(reason);
    }

    pub(super) fn weigh(&mut self, mut finding: Finding, policy: &Policy) {
        if finding.kind == Kind::Substrate {
            return self.reported.push(finding);
        }
        finding.rule = policy.rule_for(&finding);
        finding.unexplained = policy.holds_unexplained() && finding.explanation.is_none();
        if finding.rule.is_some() && !finding.unexplained {
            return self.allowed.push(finding);
        }
        if self.outcome == Outcome::Pass {
            self.outcome = Outcome::Hold;
        }
        self.findings.push(finding);
    }

    /// The same verdict, as it may be shown in public.
    #[must_use]
    pub fn masked(mut self, masks: &Masks) -> Self {
        masks.mask_texts(self.reasons.iter_mut().chain(&mut self.notes));
        let lists = [&mut self.findings, &mut self.allowed, &mut self.reported];
        for finding in lists.into_iter().flatten() {
            finding.destination = masks.destination(&finding.destination);
            masks.mask_texts([&mut finding.workflow, &mut finding.job]);
            masks.mask_texts(finding.step.iter_mut().chain(&mut finding.candidate_steps));
        }
        self
    }

    /// Weighs the findings again, with what the head's walkthrough says of each. Without this
    /// step nothing is explained or reviewed, so leaving it out can only hold.
    #[must_use]
    pub fn explained(
        mut self,
        policy: &Policy,
        explain: impl Fn(&Finding) -> Option<Explanation>,
    ) -> Self {
        if self.outcome == Outcome::Hold {
            self.outcome = Outcome::Pass;
        }
        let mut findings = std::mem::take(&mut self.findings);
        findings.append(&mut self.allowed);
        findings.sort();
        for mut finding in findings {
            finding.explanation = explain(&finding);
            self.weigh(finding, policy);
        }
        self
    }

    /// One line, with none of a job's text.
    pub fn title(&self) -> String {
        let head = self.head.short();
        match self.outcome {
            Outcome::Pass => format!("pass: no finding for {head}"),
            Outcome::Hold => {
                let findings = counted(self.findings.len(), " ", "finding");
                format!("hold: {findings} for {head}")
            }
            Outcome::NoEvidence => format!("no evidence for {head}"),
            Outcome::Pending => format!("pending: the record of {head} is not finished"),
        }
    }

    /// The text form, inert and at most 60,000 bytes, for a check run's summary.
    pub fn markdown(&self) -> String {
        const ROOM: usize = BUDGET - 100;
        let text = self.to_string();
        let mut html = String::from("<pre>\n");
        let mut left_out = 0;
        for line in text.lines() {
            let line = in_html(line);
            if left_out == 0 && html.len() + line.len() < ROOM {
                let _ = writeln!(html, "{line}");
            } else {
                left_out += 1;
            }
        }
        if left_out > 0 {
            let _ = writeln!(html, "… {} not shown", counted(left_out, " ", "line"));
        }
        html + "</pre>\n"
    }

    fn describe(&self, f: &mut fmt::Formatter<'_>, finding: &Finding) -> fmt::Result {
        let what = match finding.kind {
            Kind::Added => "new chain to",
            Kind::Uncompared => "chain with nothing to compare against, to",
            Kind::Lookup => "new lookup, never contacted, of",
            Kind::Substrate => "new substrate destination",
        };
        let mut heading = format!("{what} {}", finding.destination);
        if let Some(port) = finding.port {
            let _ = write!(heading, " port {port}");
        }
        if finding.claimed {
            heading.push_str(" (claimed by the job, unverified)");
        }
        if finding.instance_metadata {
            let _ = write!(heading, " {}", Tag::InstanceMetadata.text());
        }
        if finding.unexplained {
            heading.push_str(", which no block of the walkthrough explains");
        } else if let Some(rule) = finding.rule {
            let _ = write!(heading, ", allowed by rule {rule}");
        }
        let absent = match self.basis {
            Basis::Comment => "not stated by the comment",
            Basis::Profiles => "none",
        };
        let mut step = finding.step.as_deref().unwrap_or(absent).to_owned();
        if !finding.candidate_steps.is_empty() {
            let _ = write!(step, "; it names {}", finding.candidate_steps.join(", "));
        }
        let mut job = job_label(&finding.workflow, &finding.job);
        if let Some(attempt) = finding.attempt {
            let _ = write!(job, ", attempt {attempt}");
        }
        writeln!(f, "\n{}", visible(&heading))?;
        for (label, value) in [
            ("job:", job.as_str()),
            ("step:", &step),
            ("chain:", &finding.chain.join(" → ")),
            ("package:", finding.package.as_deref().unwrap_or(absent)),
        ] {
            writeln!(f, "  {label:9}{}", visible(value))?;
        }
        if let Some(explanation) = &finding.explanation {
            let marks = match explanation.reviewed_by.join(", ").as_str() {
                "" => "no reviewer has marked it".to_owned(),
                reviewers => format!("marked by {reviewers}"),
            };
            let blocks = explanation.blocks.join(", ");
            writeln!(f, "  block:   {}", visible(&format!("{blocks}; {marks}")))?;
        }
        Ok(())
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.title())?;
        for reason in &self.reasons {
            writeln!(f, "- {}", visible(reason))?;
        }
        for finding in [&self.findings, &self.reported, &self.allowed]
            .into_iter()
            .flatten()
        {
            self.describe(f, finding)?;
        }
        for (index, note) in self.notes.iter().enumerate() {
            let gap = if index == 0 { "\n" } else { "" };
            writeln!(f, "{gap}note: {}", visible(note))?;
        }
        Ok(())
    }
}

pub fn job_label(workflow: &str, job: &str) -> String {
    match workflow {
        "" => job.to_owned(),
        _ => format!("{workflow} / {job}"),
    }
}
