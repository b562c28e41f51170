//! The first lines of the `review` layout: what is new, and who did it.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt::Write,
};

use runprint_diff::Head;
use runprint_model::{
    actor::package_label,
    capture::sensor_names,
    destination::{Destination, Tag},
    inert::{cut, shown_name},
    kind::Kind,
    names::{process_key, program_family},
    particulars::Particulars,
    text::counted,
    v1::{ActivityKind, JobState, Sensor},
};
use runprint_policy::{Evidence, Finding, FindingKind};

use crate::escape::{in_html, in_paragraph};

const MAX_LINES: usize = 10;
const MAX_NAMES: usize = 12;
const MAX_PARTICULARS: usize = 2;
const MAX_PORTS: usize = 4;
/// It goes without saying.
const HTTPS: u32 = 443;

pub enum News {
    /// Blocks that stand above all else. There are none while nothing can be said yet.
    Told(Vec<String>),
    /// The one line below which all else is folded away.
    Quiet(String),
}

impl News {
    /// `findings` are the evidence's, bundled. Of the `uncompared` sensors, one side had none.
    pub fn new(
        head: &Head,
        evidence: &Evidence,
        findings: &[Finding],
        uncompared: BTreeSet<Sensor>,
    ) -> Self {
        let (on_base, own): (Vec<_>, Vec<_>) = findings.iter().partition(|it| it.unaccepted);
        let (new, on_base, basis) = (causes(head, &own), causes(head, &on_base), basis(head));
        let mut blocks = Vec::new();
        if !new.is_empty() {
            let (count, basis) = (counted(new.len(), "new finding"), basis(in_paragraph));
            blocks.extend([format!("**{count}**, {basis}:"), lines(&new)]);
        }
        if !on_base.is_empty() {
            let title =
                "**Also on the base branch, not accepted.** This pull request is not the cause:";
            blocks.extend([title.to_owned(), lines(&on_base)]);
        }
        if let Some((first, rest)) = evidence.lacks.split_first() {
            let first = in_paragraph(&format!("{first:.160}"));
            blocks.push(format!(
                "⚠️ **The record is incomplete**, so the jobs may have done more than this shows: \
                 <code>{first}</code>{}",
                and_more(rest.len(), "reason")
            ));
        }
        if head.pending || !blocks.is_empty() {
            return Self::Told(blocks);
        }
        let is_unseen = |state| matches!(state, JobState::NoAgent | JobState::NotAwaited);
        let unseen = match head.jobs.iter().filter(|job| is_unseen(job.state)).count() {
            0 => String::new(),
            count => format!(" · {} not recorded", counted(count, "job")),
        };
        let uncompared = match sensor_names(uncompared).as_str() {
            "" => String::new(),
            names => format!(" · {names} not compared"),
        };
        let actions = own.iter().filter(|it| it.moved_from.is_some());
        let moved = match actions.map(|it| &it.package).collect::<BTreeSet<_>>().len() {
            0 => String::new(),
            count => format!(" · {} moved to other code", counted(count, "action")),
        };
        Self::Quiet(format!(
            "Nothing new, {}{unseen}{uncompared}{moved}",
            basis(in_html)
        ))
    }
}

fn lines(causes: &[Vec<&Finding>]) -> String {
    let mut lines: Vec<_> = causes.iter().take(MAX_LINES).map(|it| line(it)).collect();
    if causes.len() > MAX_LINES {
        lines.push(format!("* and {} more", causes.len() - MAX_LINES));
    }
    lines.join("\n")
}

/// What the jobs were compared with, given how to make the branch's name inert.
fn basis(head: &Head) -> impl Fn(fn(&str) -> String) -> String {
    let recorded = head
        .jobs
        .iter()
        .filter(|job| job.attempts().next().is_some());
    let runs: BTreeSet<_> = recorded.map(|job| job.base.runs.len()).collect();
    move |inert| {
        let branch = match head.base_branch.as_str() {
            "" => "the base branch".to_owned(),
            name => format!("<code>{}</code>", inert(&cut(name))),
        };
        let expiry = if head.base_has_expired {
            ", where records have expired"
        } else {
            ""
        };
        let basis = match runs.last().copied().unwrap_or(0) {
            0 if head.base_has_expired => {
                return format!("not compared, since the records of {branch} have expired");
            }
            0 => format!("with no run on {branch} to compare with"),
            1 => format!("compared with the last run on {branch}"),
            most if runs.len() == 1 => format!("compared with the last {most} runs on {branch}"),
            most => format!("compared with up to {most} runs on {branch}"),
        };
        basis + expiry
    }
}

/// Each is the findings, of any job, in which the same package or program did the same thing.
/// The runner's own traffic is left out, as is a script of a package that has more to answer for.
/// A ref that is meant to move is news only beside what its action newly does.
fn causes<'f>(head: &Head, findings: &[&'f Finding]) -> Vec<Vec<&'f Finding>> {
    let is_weighty = |it: &Finding| it.holds() || it.unaccepted;
    let holding = findings.iter().filter(|it| is_weighty(it));
    let blamed: BTreeSet<_> = holding.map(|it| &it.package).collect();
    let compared = head.jobs.iter().filter(|job| !job.base.runs.is_empty());
    let compared: BTreeSet<_> = compared.map(|job| &job.name).collect();
    let is_told = |it: &&Finding| {
        is_weighty(it)
            || (it.kind != FindingKind::Substrate
                && compared.contains(&it.job)
                && blamed.contains(&it.package) == it.moved_from.is_some())
    };
    let mut causes = BTreeMap::<_, Vec<_>>::new();
    for it in findings.iter().copied().filter(is_told) {
        let urgency = (
            !it.is_grave(),
            !is_weighty(it),
            it.kind == FindingKind::Uncompared,
        );
        let program = program(it).filter(|_| it.package.is_none());
        let who = (
            program.map(|it| program_family(&process_key(it)).to_owned()),
            &it.package,
        );
        // A sweep of many credentials is one deed.
        let name = Some(&it.name).filter(|_| !it.kind.activity().is_access());
        let what = (it.kind, &it.destination, name, it.claimed);
        causes.entry((urgency, who, what)).or_default().push(it);
    }
    // Those who did it take turns, so that a noisy one cannot crowd out the rest.
    let mut turns = BTreeMap::<_, usize>::new();
    let place = |((urgency, who, _), findings): (_, Vec<&'f Finding>)| {
        let turn = turns.entry((urgency, who, findings[0].kind)).or_default();
        *turn += 1;
        ((urgency, *turn), findings)
    };
    let mut placed: Vec<_> = causes.into_iter().map(place).collect();
    placed.sort_by_key(|(place, _)| *place);
    placed.into_iter().map(|(_, findings)| findings).collect()
}

/// The one that did it. Of a program that the job wrote, the one that started it.
fn program(finding: &Finding) -> Option<&String> {
    let is_ran = finding.kind == FindingKind::New(ActivityKind::RanWritten);
    let is_itself = is_ran && !finding.particulars.ways.contains("interpreted");
    finding
        .chain
        .iter()
        .nth_back(is_itself.into())
        .or(finding.chain.last())
}

/// In a code span GitHub makes no link, mention or formula.
fn code(text: &str) -> String {
    format!("`{}`", shown_name(text))
}

fn and_more(count: usize, noun: &str) -> String {
    match count {
        0 => String::new(),
        _ => format!(" and {}", counted(count, &format!("more {noun}"))),
    }
}

fn line(findings: &[&Finding]) -> String {
    let first = findings[0];
    let who = first.package.as_ref().map(package_label);
    let who = who.or(program(first).cloned()).unwrap_or_default();
    let mut line = format!(
        "* {} {} {}",
        code(&who),
        first.kind.activity().verb,
        what(findings)
    );
    let mut particulars = Particulars::default();
    for finding in findings {
        particulars.merge(&finding.particulars);
    }
    for phrase in particulars.phrases(MAX_PARTICULARS, code) {
        let _ = write!(line, " · {phrase}");
    }

    if let Some(commit) = &first.moved_from {
        let _ = write!(line, " · from {}", code(commit));
    }

    let steps: BTreeSet<_> = findings
        .iter()
        .filter_map(|it| it.step.as_deref())
        .collect();
    if let Some(step) = findings.iter().find_map(|it| it.step.as_deref()) {
        let _ = write!(
            line,
            " · step {}{}",
            code(step),
            and_more(steps.len() - 1, "step")
        );
    }
    let jobs: BTreeSet<_> = findings.iter().map(|it| &it.job).collect();
    let job = code(&first.job.to_string());
    let _ = write!(line, " · job {job}{}", and_more(jobs.len() - 1, "job"));
    let _ = match findings.iter().find_map(|it| it.since.as_ref()) {
        _ if first.unaccepted => Ok(()),
        Some(commit) => write!(line, " · already in `{}`", commit.short()),
        None => write!(line, " · new in this push"),
    };
    if first.kind == FindingKind::Uncompared {
        line.push_str(" · no run to compare with");
    }
    line
}

fn what(findings: &[&Finding]) -> String {
    let first = findings[0];
    let object = first.destination.as_ref().map(Destination::shown);
    let mut text = match object {
        Some(destination) => format!("**`{destination}`**"),
        None if first.name.is_empty() => "with no name".to_owned(),
        None => {
            let names: BTreeSet<_> = findings.iter().map(|it| &it.name).collect();
            let shown = names
                .iter()
                .take(MAX_NAMES)
                .map(|it| format!("**{}**", code(it)));
            shown.collect::<Vec<_>>().join(", ")
                + &and_more(names.len().saturating_sub(MAX_NAMES), "name")
        }
    };
    if let Some(count) = findings
        .iter()
        .filter_map(|it| Some(it.names.as_ref()?.count))
        .max()
    {
        text = format!("{} like {text}", counted(count, "name"));
    }
    let ports: BTreeSet<_> = findings.iter().filter_map(|it| it.port).collect();
    if ports.iter().any(|port| *port != HTTPS) {
        let named: Vec<_> = ports.iter().take(MAX_PORTS).map(u32::to_string).collect();
        let more = and_more(ports.len() - named.len(), "port");
        let _ = write!(text, " on port {}{more}", named.join(", "));
    }
    let remarks = [
        first
            .claimed
            .then_some(Kind::of(ActivityKind::Claimed).deed),
        first
            .instance_metadata
            .then_some(Tag::InstanceMetadata.text()),
    ];
    for remark in remarks.into_iter().flatten() {
        let _ = write!(text, " ({remark})");
    }
    text
}
