//! Profiles, one a line.

use runprint_model::v1::ProfileSummary;

use super::{
    table::{Cell, FAINT, PLAIN, WARNING, table},
    words::{commit, identity, job, moment, name, pull_request},
};

pub fn profile_list(profiles: &[ProfileSummary]) -> String {
    let rows = profiles.iter().map(profile_row);
    table(
        &[profile_heading()]
            .into_iter()
            .chain(rows)
            .collect::<Vec<_>>(),
    )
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
