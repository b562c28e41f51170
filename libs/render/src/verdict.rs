//! A verdict as text, Markdown and JSON.

use std::fmt::{self, Write};

use runprint_model::{
    actor::package_label,
    destination::Tag,
    text::{counted, visible, visible_json},
};
use runprint_policy::{Basis, Finding, Outcome, Verdict};

use crate::{comment::BUDGET, escape::in_html, public::Public};

impl Public<Verdict> {
    /// One line, with none of a job's text.
    pub fn title(&self) -> String {
        let head = self.head.short();
        match self.outcome {
            Outcome::Pass => format!("pass: no finding for {head}"),
            Outcome::Hold => {
                let findings = counted(Finding::bundled(&self.findings).len(), "finding");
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
            let _ = writeln!(html, "… {} not shown", counted(left_out, "line"));
        }
        html + "</pre>\n"
    }

    pub fn json(&self) -> String {
        let json = serde_json::to_string_pretty(&self.bundled()).expect("its keys are text");
        visible_json(&json) + "\n"
    }

    fn describe(&self, f: &mut fmt::Formatter<'_>, finding: &Finding) -> fmt::Result {
        let object = finding.destination.as_ref().map(ToString::to_string);
        let mut heading = format!(
            "{} {}",
            finding.kind.news(),
            object.as_ref().unwrap_or(&finding.name)
        );
        if let Some(names) = &finding.names {
            let _ = write!(heading, " ({})", counted(names.count, "name"));
        }
        if let Some(port) = finding.port {
            let _ = write!(heading, " port {port}");
        }
        if finding.claimed {
            heading.push_str(" (claimed by the job, unverified)");
        }
        if finding.instance_metadata {
            let _ = write!(heading, " ({})", Tag::InstanceMetadata.text());
        }
        if let Some(commit) = &finding.moved_from {
            let _ = write!(heading, " from {commit}");
        }
        if finding.unaccepted {
            heading.push_str(", also on the base branch, not accepted");
        } else if finding.unexplained {
            heading.push_str(", which no block of the walkthrough explains");
        } else if let Some(rule) = finding.rule {
            let _ = write!(heading, ", allowed by rule {rule}");
        }
        let absent = match self.basis {
            Basis::Comment => "not stated by the comment",
            Basis::Marker | Basis::Profiles => "none",
        };
        let mut step = finding.step.as_deref().unwrap_or(absent).to_owned();
        if !finding.candidate_steps.is_empty() {
            let _ = write!(step, "; it names {}", finding.candidate_steps.join(", "));
        }
        let mut job = finding.job.to_string();
        if let Some(attempt) = finding.attempt {
            let _ = write!(job, ", attempt {attempt}");
        }
        let package = finding.package.as_ref().map(package_label);
        writeln!(f, "\n{}", visible(&heading))?;
        for (label, value) in [
            ("job:", job.as_str()),
            ("step:", &step),
            ("chain:", &finding.chain.join(" → ")),
            ("package:", package.as_deref().unwrap_or(absent)),
        ] {
            writeln!(f, "  {label:9}{}", visible(value))?;
        }
        for phrase in finding.particulars.phrases(usize::MAX, visible) {
            writeln!(f, "  detail:  {phrase}")?;
        }
        if let Some(first) = finding.names.as_ref().and_then(|it| it.first.first()) {
            writeln!(f, "  such as: {}", visible(first))?;
        }
        if let Some(commit) = &finding.since {
            writeln!(f, "  also in: {}, an earlier push", commit.short())?;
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

impl fmt::Display for Public<Verdict> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.title())?;
        for reason in &self.reasons {
            writeln!(f, "- {:.1000}", visible(reason))?;
        }
        let shown = self.bundled();
        for (heading, findings) in [
            ("", &shown.findings),
            ("\nAlso new. These never block a merge:\n", &shown.reported),
            ("\nAllowed by the policy:\n", &shown.allowed),
        ] {
            f.write_str(if findings.is_empty() { "" } else { heading })?;
            findings.iter().try_for_each(|it| self.describe(f, it))?;
        }
        for (index, note) in self.notes.iter().enumerate() {
            let gap = if index == 0 { "\n" } else { "" };
            writeln!(f, "{gap}note: {}", visible(note))?;
        }
        Ok(())
    }
}
