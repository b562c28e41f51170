//! The job's identity from a step's environment: for `record`, and for when masking has damaged
//! the job message's. A workflow cannot override these variables at a step's first exec.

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
    texts.iter().all(|text| !text.contains(MASK)) && has_ids(run)
}

/// Display names stay as they were logged, masked or not.
pub fn mend(logged: Run, environment: &Environment) -> Option<Run> {
    let run = of_variables(|name| environment.text(name));
    has_ids(&run).then(|| Run {
        // No variable has a pull request's head. The commenter gets it from GitHub.
        commit_sha: if logged.commit_sha.contains(MASK) {
            String::new()
        } else {
            logged.commit_sha
        },
        github_job_id: logged.github_job_id,
        workflow: logged.workflow,
        job_name: logged.job_name,
        matrix: logged.matrix,
        pull_request: logged.pull_request,
        ..run
    })
}

/// What a command can learn of the job that it runs in, from its variables and the file of the
/// event. All is empty outside a job.
pub fn of_step(text: impl Fn(&str) -> String, read: impl Fn(&str) -> Option<Vec<u8>>) -> Run {
    let event = read(&text("GITHUB_EVENT_PATH")).and_then(|it| serde_json::from_slice(&it).ok());
    let event: serde_json::Value = event.unwrap_or_default();
    let (pull, run) = (&event["pull_request"], of_variables(&text));
    Run {
        workflow: text("GITHUB_WORKFLOW"),
        pull_request: pull["number"].as_u64().unwrap_or(0),
        // For a pull request, what is checked out is GitHub's test merge.
        commit_sha: pull["head"]["sha"]
            .as_str()
            .unwrap_or(&run.checkout_sha)
            .to_owned(),
        ..run
    }
}

fn of_variables(text: impl Fn(&str) -> String) -> Run {
    let repository = text("GITHUB_REPOSITORY");
    Run {
        server_url: text("GITHUB_SERVER_URL"),
        repository_id: text("GITHUB_REPOSITORY_ID").parse().unwrap_or(0),
        run_id: text("GITHUB_RUN_ID").parse().unwrap_or(0),
        run_attempt: text("GITHUB_RUN_ATTEMPT").parse().unwrap_or(0),
        workflow_path: workflow_path(&text("GITHUB_WORKFLOW_REF"), &repository),
        repository,
        job: text("GITHUB_JOB"),
        event: text("GITHUB_EVENT_NAME"),
        git_ref: text("GITHUB_REF"),
        checkout_sha: text("GITHUB_SHA"),
        head_ref: text("GITHUB_HEAD_REF"),
        base_ref: text("GITHUB_BASE_REF"),
        runner_name: text("RUNNER_NAME"),
        ..Run::default()
    }
}

fn has_ids(run: &Run) -> bool {
    ![run.repository_id, run.run_id, run.run_attempt.into()].contains(&0)
}
