//! Results' parts as inert text.

use runprint_model::{
    Timestamp, time,
    v1::{Identity, Profile, ProfileSummary},
};
use runprint_review::{JobName, terminal_name};

use super::table::{Cell, FAINT, PLAIN, WARNING};

pub const NONE: &str = "-";

/// A job's text, cut if it is long.
pub fn name(text: &str) -> String {
    match text {
        "" => NONE.to_owned(),
        text => terminal_name(text),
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
    let at = at.and_then(time::to_instant);
    at.map_or(NONE.to_owned(), |at| {
        at.strftime("%Y-%m-%d %H:%M UTC").to_string()
    })
}

pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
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
            "unconfirmed: only its agent vouches for it"
        }
        Identity::Refuted => "refuted: GitHub shows no such job",
        Identity::Conflicting => "conflicting: another profile claims the same job",
        Identity::Imported => "imported from a file: nobody vouches for it",
    }
}

pub fn job_in(workflow: &str, job: &str) -> String {
    match workflow {
        "" => name(job),
        _ => format!("{} / {}", name(workflow), name(job)),
    }
}

pub fn job(summary: &ProfileSummary) -> String {
    let named = JobName::of(&Profile {
        run: summary.run.clone(),
        ..Profile::default()
    });
    let job = job_in(&named.workflow, &named.job);
    match named.run_attempt {
        0 | 1 => job,
        attempt => format!("{job}, attempt {attempt}"),
    }
}

pub fn profile_heading() -> Vec<Cell> {
    let titles = [
        "PROFILE",
        "ENDED",
        "COMMIT",
        "PR",
        "REACHED",
        "CAPTURE",
        "IDENTITY",
        "REPOSITORY",
        "JOB",
    ];
    titles.map(|title| (FAINT, title.to_owned())).into()
}

/// What a job chose comes last, where it cannot shift another column.
pub fn profile_row(summary: &ProfileSummary) -> Vec<Cell> {
    let run = summary.run.clone().unwrap_or_default();
    let capture = if summary.complete {
        (PLAIN, "complete")
    } else {
        (WARNING, "incomplete")
    };
    vec![
        (PLAIN, name(&summary.id)),
        (PLAIN, moment(summary.ended_at)),
        (PLAIN, commit(&run.commit_sha)),
        (PLAIN, pull_request(run.pull_request)),
        (PLAIN, summary.destinations.to_string()),
        (capture.0, capture.1.to_owned()),
        identity(summary.identity()),
        (PLAIN, name(&run.repository)),
        (PLAIN, job(summary)),
    ]
}
