//! The job's identity from a step's environment, for when masking has damaged the job
//! message's. A workflow cannot override these variables at a step's first exec.

use runprint_model::v1::Run;

use super::{job_message::workflow_path, runner::MASK};
use crate::sensors::processes::Environment;

/// Whether all that finds the job on GitHub, and matches it with its baseline, is intact.
pub fn is_intact(run: &Run) -> bool {
    let texts = [
        &run.server_url,
        &run.repository,
        &run.workflow_path,
        &run.job,
        &run.commit_sha,
        &run.event,
    ];
    texts.iter().all(|text| !text.contains(MASK))
        && ![run.repository_id, run.run_id, run.run_attempt.into()].contains(&0)
}

/// Display names stay as they were logged, masked or not.
pub fn mend(logged: Run, environment: &Environment) -> Option<Run> {
    let text = |name| environment.text(name);
    let repository = text("GITHUB_REPOSITORY");
    Some(Run {
        server_url: text("GITHUB_SERVER_URL"),
        repository_id: text("GITHUB_REPOSITORY_ID").parse().ok()?,
        run_id: text("GITHUB_RUN_ID").parse().ok()?,
        run_attempt: text("GITHUB_RUN_ATTEMPT").parse().ok()?,
        workflow_path: workflow_path(&text("GITHUB_WORKFLOW_REF"), &repository),
        repository,
        job: text("GITHUB_JOB"),
        event: text("GITHUB_EVENT_NAME"),
        git_ref: text("GITHUB_REF"),
        // No variable has a pull request's head. The commenter gets it from GitHub.
        commit_sha: if logged.commit_sha.contains(MASK) {
            String::new()
        } else {
            logged.commit_sha
        },
        checkout_sha: text("GITHUB_SHA"),
        head_ref: text("GITHUB_HEAD_REF"),
        base_ref: text("GITHUB_BASE_REF"),
        runner_name: text("RUNNER_NAME"),
        ..logged
    })
}
