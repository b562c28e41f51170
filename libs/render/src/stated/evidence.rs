//! What a comment alone gives the gate to judge.

use std::collections::HashSet;

use runprint_model::{
    CommitSha,
    destination::{Destination, LOCALHOST, Tag},
    job::JobName,
    names,
    text::counted,
};
use runprint_policy::{Basis, Evidence, Finding, FindingKind};
use serde_json::Value;

use super::{
    cursor::between,
    document,
    statement::{Leaf, Mark, StatedComment, StatedJob},
    thread,
};
use crate::comment::{marker, wording::SUMMARY_MARKER};

/// Reads the comment in `file`: a body, or GitHub's JSON for one comment or a list of them.
/// `name` is what diagnostics call the file. With an `author`, nobody else's comment counts.
pub fn evidence(name: &str, file: &[u8], head: &CommitSha, author: Option<&str>) -> Evidence {
    let body = thread::select(file, head, author);
    let lacking = |cause| Evidence::lacking(head, Basis::Comment, format!("{name}: {cause}"));
    let mut evidence = body
        .and_then(|body| of_body(&body, head))
        .unwrap_or_else(lacking);
    if author.is_none() {
        let note = "the comment's author was not checked; anyone can post the marker";
        evidence.notes.push(note.to_owned());
    }
    evidence
}

/// What follows `opening` in one of the markers that a body starts with.
fn marked<'b>(body: &'b str, opening: &str) -> Option<&'b str> {
    let lines = body.trim_start().lines().map(str::trim);
    let mut markers = lines.take_while(|line| line.starts_with("<!--"));
    markers.find_map(|line| between(line, opening, " -->"))
}

fn of_body(body: &str, head: &CommitSha) -> Result<Evidence, String> {
    if let Some(json) = marked(body, SUMMARY_MARKER) {
        let evidence = marker::read(json)?;
        let is_current = evidence.head == *head;
        return Ok(if is_current {
            evidence
        } else {
            stale(evidence.head.as_str(), head)
        });
    }
    let stated = document::parse(body.as_bytes()).map_err(|error| {
        let summary = marked(body, "<!-- garnet:summary ").map(str::parse::<Value>);
        match summary
            .as_ref()
            .and_then(|it| it.as_ref().ok()?["contract"].as_str())
        {
            Some(version) => format!(
                "this gate cannot read version {version:.20} of Garnet's comment. \
                 Give it the jobs' profiles in its place: runprint gate FILE --previous FILE"
            ),
            None => error.to_string(),
        }
    })?;
    let mut evidence = of_comment(&stated, head);
    let note =
        "a comment covers one push: what an earlier push or attempt added is not judged here";
    evidence.notes.push(note.to_owned());
    Ok(evidence)
}

fn stale(covered: &str, head: &CommitSha) -> Evidence {
    let reason = format!("the record is stale: it covers {covered}, not {head}");
    Evidence::lacking(head, Basis::Comment, reason)
}

fn of_comment(stated: &StatedComment, head: &CommitSha) -> Evidence {
    let (covered, is_current) = match &stated.commit {
        Some(commit) => (commit.as_str(), commit == head),
        None => (&*stated.short_commit, stated.short_commit == head.short()),
    };
    if !is_current {
        return stale(covered, head);
    }
    let mut evidence = Evidence {
        head: head.clone(),
        basis: Basis::Comment,
        is_pending: stated.pending,
        ..Evidence::default()
    };
    if stated.incomplete {
        evidence.lacks.push("the record is incomplete".to_owned());
    } else if stated.recorded_jobs == Some(0) {
        evidence.lacks.push("no job was recorded".to_owned());
    }
    for notice in &stated.notices {
        let words = notice.text.trim_end_matches('.');
        let text = match JobName::from_labels(&notice.workflow, &notice.job)
            .to_string()
            .as_str()
        {
            "" => words.to_owned(),
            job => format!("{job}: {words}"),
        };
        if notice.incomplete {
            evidence.lacks.push(text);
        } else {
            evidence.notes.push(text);
        }
    }
    if stated.hidden_others.jobs > 0 {
        let jobs = counted(stated.hidden_others.jobs, "job");
        evidence
            .lacks
            .push(format!("the comment was cut, and leaves out {jobs}"));
    }
    for job in &stated.jobs {
        add_job(&mut evidence, stated, job);
    }
    evidence.findings.sort();
    evidence.findings.dedup();
    evidence
}

fn add_job(evidence: &mut Evidence, stated: &StatedComment, job: &StatedJob) {
    // An incomplete job never says `no change`, so its silence is no sign of a first record.
    let incomplete = stated.notices.iter().any(|notice| {
        notice.incomplete && (&notice.workflow, &notice.job) == (&job.workflow, &job.job)
    });
    let (kind, hidden) = match job.delta {
        Some(_) => (FindingKind::ADDED, job.hidden_additions),
        None if job.unchanged || incomplete => return,
        None => (FindingKind::Uncompared, job.tree.cut),
    };
    let name = JobName::from_labels(&job.workflow, &job.job);
    if hidden > 0 {
        let chains = counted(hidden, "chain");
        evidence.lacks.push(format!(
            "{name}: the comment was cut, and hides {chains} to judge"
        ));
    }
    let only_step = only_step(stated, job);
    let is_judged = |leaf: &&Leaf| {
        if stated.is_lineage {
            return may_be_workload(leaf);
        }
        kind == FindingKind::Uncompared || leaf.mark == Mark::Added
    };
    for leaf in job.tree.present().filter(is_judged) {
        let (step, candidate_steps) = match (only_step, &leaf.steps[..]) {
            (Some(step), _) | (_, [step]) => (Some(step.clone()), Vec::new()),
            (_, []) => (None, job.steps.iter().map(|(s, _)| s.clone()).collect()),
            (_, steps) => (None, steps.to_vec()),
        };
        evidence.findings.push(Finding {
            kind,
            job: name.clone(),
            step,
            candidate_steps,
            chain: leaf.path[names::job_root(&leaf.path).unwrap_or(0)..].to_vec(),
            destination: Some(Destination::from_shown(&leaf.destination)),
            instance_metadata: leaf.tag == Some(Tag::InstanceMetadata),
            ..Finding::default()
        });
    }
}

/// The lineage layout does not say what is workload, so only what cannot be is passed over.
fn may_be_workload(leaf: &Leaf) -> bool {
    let in_job = match names::job_root(&leaf.path) {
        // A process whose parents are unknown can call itself the Worker, but is bold.
        Some(root) => root + 1 < leaf.path.len() || leaf.bold,
        None => leaf.path[0] == names::UNKNOWN_PROCESS || leaf.bold || !leaf.steps.is_empty(),
    };
    let loopback = leaf
        .tag
        .map_or(leaf.destination == LOCALHOST, |tag| tag == Tag::DnsResolver);
    in_job && !loopback
}

/// The step behind every leaf, where the row shows that there is just one.
fn only_step<'a>(stated: &StatedComment, job: &'a StatedJob) -> Option<&'a String> {
    let [(step, reached)] = &job.steps[..] else {
        return None;
    };
    // Among several jobs, a row has counts unless its sentence covers every leaf.
    let covered = if stated.recorded_jobs > Some(1) {
        job.counts.is_none()
    } else {
        let names: HashSet<_> = job.tree.present().map(|leaf| &leaf.destination).collect();
        let children: HashSet<_> = job.tree.present().map(|leaf| leaf.path.get(..2)).collect();
        job.tree.cut == 0 && names.len() == *reached && children.len() == 1
    };
    covered.then_some(step)
}
