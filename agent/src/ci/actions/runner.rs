//! The runner's programs, its settings file, and the variables that it gives a step.

use crate::{procfs::Proc, sensors::processes::Environment};

pub const WORKER: &str = "Runner.Worker";
pub const LISTENER: &str = "Runner.Listener";
pub const LOG_PREFIX: &[u8; 7] = b"Worker_";
/// What the runner puts in place of a secret.
pub const MASK: &str = "***";

/// The step's id. A workflow cannot override it at the step's first exec.
pub const STEP_ID_VARIABLE: &str = "GITHUB_ACTION";
/// A path that is new for each step, and that the runner's own helpers lack.
pub const STEP_OUTPUT_VARIABLE: &str = "GITHUB_OUTPUT";
/// Set where the runner hands containers to a script, as in Kubernetes mode.
pub const CONTAINER_HOOKS_VARIABLE: &str = "ACTIONS_RUNNER_CONTAINER_HOOKS";

/// All that is kept of a step's environment. The rest of them mend a job's identity.
pub const VARIABLES: &[&str] = &[
    STEP_ID_VARIABLE,
    STEP_OUTPUT_VARIABLE,
    CONTAINER_HOOKS_VARIABLE,
    "GITHUB_BASE_REF",
    "GITHUB_EVENT_NAME",
    "GITHUB_HEAD_REF",
    "GITHUB_JOB",
    "GITHUB_REF",
    "GITHUB_REPOSITORY",
    "GITHUB_REPOSITORY_ID",
    "GITHUB_RUN_ATTEMPT",
    "GITHUB_RUN_ID",
    "GITHUB_SERVER_URL",
    "GITHUB_SHA",
    "GITHUB_WORKFLOW_REF",
    "RUNNER_NAME",
];

/// The part of a step's output path that is the same inside a container.
pub fn step_token(environment: &Environment) -> Option<String> {
    let path = environment.text(STEP_OUTPUT_VARIABLE);
    let token = path.rsplit('/').next()?;
    (!token.is_empty()).then(|| token.to_owned())
}

/// From the settings file beside the Worker's `bin` directory.
pub fn name(worker: Proc) -> Option<String> {
    let file = worker.read(worker.executable()?.parent()?.parent()?.join(".runner"))?;
    let (json, ..) = encoding_rs::UTF_8.decode(&file);
    let settings: serde_json::Map<_, _> = serde_json::from_str(&json).ok()?;
    let (_, name) = settings
        .iter()
        .find(|(key, _)| key.eq_ignore_ascii_case("agentName"))?;
    name.as_str().map(str::to_owned)
}
