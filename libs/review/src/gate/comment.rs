//! The gate on a comment alone.

use std::collections::{BTreeSet, HashSet};

use runprint_model::CommitSha;

use super::{Basis, Finding, Kind, Policy, Verdict, thread, verdict::job_label};
use crate::{
    Layout,
    comment::wording::counted,
    destination::LOCALHOST,
    facts::{self, Facts, JobFacts, Leaf, Mark, Tag},
    names,
};

/// Judges the comment in `file`: a body, or GitHub's JSON for one comment or a list of them.
/// `name` is what diagnostics call the file. With an `author`, nobody else's comment counts.
pub fn judge_comment(
    name: &str,
    file: &[u8],
    head: &CommitSha,
    author: Option<&str>,
    policy: &Policy,
) -> Verdict {
    let body = thread::select(file, head, author);
    let facts = body.and_then(|body| facts::parse(body.as_bytes()).map_err(|e| e.to_string()));
    let mut verdict = match facts {
        Ok(facts) => judge_facts(&facts, head, policy),
        Err(cause) => Verdict::no_evidence(head, Basis::Comment, format!("{name}: {cause}")),
    };
    verdict.notes.push(
        "a comment covers one push: what an earlier push or attempt added is not judged here"
            .to_owned(),
    );
    if author.is_none() {
        let note = "the comment's author was not checked; anyone can post the marker";
        verdict.notes.push(note.to_owned());
    }
    if policy.needs_profiles() && !verdict.findings.is_empty() {
        let note = "a comment states no package or port, and not always the step, \
                    so a rule that asks for one allows nothing where it is unknown";
        verdict.notes.push(note.to_owned());
    }
    if policy.reads_walkthrough() && !verdict.findings.is_empty() {
        let note = "a comment states nothing of a walkthrough, \
                    so here no finding is explained or reviewed";
        verdict.notes.push(note.to_owned());
    }
    verdict
}

fn judge_facts(facts: &Facts, head: &CommitSha, policy: &Policy) -> Verdict {
    let (covered, is_current) = match &facts.commit {
        Some(commit) => (commit.as_str(), commit == head),
        None => (&*facts.short_commit, facts.short_commit == head.short()),
    };
    if !is_current {
        let reason = format!("the record is stale: it covers {covered}, not {head}");
        return Verdict::no_evidence(head, Basis::Comment, reason);
    }
    let mut verdict = Verdict::new(head, Basis::Comment);
    if facts.pending {
        verdict.waits();
    }
    if facts.incomplete {
        verdict.lacks("the record is incomplete".to_owned());
    } else if facts.recorded_jobs == Some(0) {
        verdict.lacks("no job was recorded".to_owned());
    }
    for notice in &facts.notices {
        let words = notice.text.trim_end_matches('.');
        let text = match job_label(&notice.workflow, &notice.job).as_str() {
            "" => words.to_owned(),
            job => format!("{job}: {words}"),
        };
        if notice.incomplete {
            verdict.lacks(text);
        } else {
            verdict.notes.push(text);
        }
    }
    if facts.hidden_others.jobs > 0 {
        let jobs = counted(facts.hidden_others.jobs, " ", "job");
        verdict.lacks(format!("the comment was cut, and leaves out {jobs}"));
    }
    for job in &facts.jobs {
        judge_job(&mut verdict, facts, job, policy);
    }
    verdict
}

fn judge_job(verdict: &mut Verdict, facts: &Facts, job: &JobFacts, policy: &Policy) {
    // An incomplete job never says `no change`, so its silence is no sign of a first record.
    let incomplete = facts.notices.iter().any(|notice| {
        notice.incomplete && (&notice.workflow, &notice.job) == (&job.workflow, &job.job)
    });
    let (kind, hidden) = match job.delta {
        Some(_) => (Kind::Added, job.hidden_additions),
        None if job.unchanged || incomplete => return,
        None => (Kind::Uncompared, job.tree.cut),
    };
    if hidden > 0 {
        let label = job_label(&job.workflow, &job.job);
        let chains = counted(hidden, " ", "chain");
        verdict.lacks(format!(
            "{label}: the comment was cut, and hides {chains} to judge"
        ));
    }
    let only_step = only_step(facts, job);
    let mut findings = BTreeSet::new();
    for leaf in job.tree.present() {
        let judged = match facts.layout {
            Layout::Contract => kind == Kind::Uncompared || leaf.mark == Mark::Added,
            Layout::Lineage => may_be_workload(leaf),
        };
        if !judged {
            continue;
        }
        let (step, candidate_steps) = match (only_step, &leaf.steps[..]) {
            (Some(step), _) | (_, [step]) => (Some(step.clone()), Vec::new()),
            (_, []) => (None, job.steps.iter().map(|(s, _)| s.clone()).collect()),
            (_, steps) => (None, steps.to_vec()),
        };
        findings.insert(Finding {
            kind,
            workflow: job.workflow.clone(),
            job: job.job.clone(),
            step,
            candidate_steps,
            chain: leaf.path[names::job_root(&leaf.path).unwrap_or(0)..].to_vec(),
            destination: leaf.destination.clone(),
            instance_metadata: leaf.tag == Some(Tag::InstanceMetadata),
            ..Finding::default()
        });
    }
    for finding in findings {
        verdict.weigh(finding, policy);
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
fn only_step<'a>(facts: &Facts, job: &'a JobFacts) -> Option<&'a String> {
    let [(step, reached)] = &job.steps[..] else {
        return None;
    };
    // Among several jobs, a row has counts unless its sentence covers every leaf.
    let covered = if facts.recorded_jobs > Some(1) {
        job.counts.is_none()
    } else {
        let names: HashSet<_> = job.tree.present().map(|leaf| &leaf.destination).collect();
        let children: HashSet<_> = job.tree.present().map(|leaf| leaf.path.get(..2)).collect();
        job.tree.cut == 0 && names.len() == *reached && children.len() == 1
    };
    covered.then_some(step)
}
