//! Results' parts as inert text.

use std::collections::BTreeSet;

use runprint_model::{
    Timestamp,
    inert::shown_name,
    job::JobName,
    time,
    v1::{Identity, ProfileSummary},
};

use super::table::{Cell, PLAIN, WARNING};

/// A longer list ends in a count.
pub const LISTED: usize = 4;
pub const NONE: &str = "-";

/// A job's text, cut if it is long.
pub fn name(text: &str) -> String {
    match text {
        "" => NONE.to_owned(),
        text => shown_name(text),
    }
}

pub fn commit(sha: &str) -> String {
    name(&sha.chars().take(7).collect::<String>())
}

pub fn pull_request(number: u64) -> String {
    match number {
        0 => NONE.to_owned(),
        number => format!("#{number}"),
    }
}

pub fn moment(at: Option<Timestamp>) -> String {
    time::to_minute(at).unwrap_or(NONE.to_owned())
}

pub fn list<T: Ord + ToString>(items: impl IntoIterator<Item = T>) -> String {
    let items: BTreeSet<_> = items.into_iter().collect();
    let shown: Vec<_> = items.iter().take(LISTED).map(T::to_string).collect();
    match items.len().saturating_sub(LISTED) {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

pub fn identity(identity: Identity) -> Cell {
    let word = match identity {
        Identity::Confirmed => return (PLAIN, "confirmed".to_owned()),
        Identity::Unconfirmed | Identity::Unspecified => "unconfirmed",
        Identity::Refuted => "refuted",
        Identity::Conflicting => "conflicting",
        Identity::Imported => "imported",
    };
    (WARNING, word.to_owned())
}

/// What an identity means, after "identity:".
pub fn vouching(identity: Identity) -> &'static str {
    match identity {
        Identity::Confirmed => "confirmed by GitHub",
        Identity::Unconfirmed | Identity::Unspecified => {
            "unconfirmed: GitHub has not confirmed this job"
        }
        Identity::Refuted => "refuted: GitHub shows no such job",
        Identity::Conflicting => "conflicting: another profile claims the same job",
        Identity::Imported => "imported from a file, and never confirmed",
    }
}

pub fn job_in(workflow: &str, job: &str) -> String {
    match workflow {
        "" => name(job),
        _ => format!("{} / {}", name(workflow), name(job)),
    }
}

pub fn job(summary: &ProfileSummary) -> String {
    let run = summary.run.clone().unwrap_or_default();
    let named = JobName::of(&run);
    let job = job_in(&named.workflow, &named.label());
    match run.run_attempt {
        0 | 1 => job,
        attempt => format!("{job}, attempt {attempt}"),
    }
}
