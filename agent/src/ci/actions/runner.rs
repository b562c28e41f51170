//! The runner's programs, its settings file, and the variables that it gives a step.

use std::path::{Path, PathBuf};

use crate::{procfs::Proc, sensors::processes::Environment};

pub const WORKER: &str = "Runner.Worker";
pub const LISTENER: &str = "Runner.Listener";
pub const LOG_PREFIX: &[u8; 7] = b"Worker_";
/// Both are .NET programs, which listen there unless `DOTNET_EnableDiagnostics` is 0.
pub const DIAGNOSTICS_SOCKET: &str = "dotnet-diagnostic-";
pub const ACTIONS_FOLDER: &str = "_actions";
/// What the runner puts in place of a secret.
pub const MASK: &str = "***";

/// The step's id. A workflow cannot override it at the step's first exec.
pub const STEP_ID_VARIABLE: &str = "GITHUB_ACTION";
/// A path that is new for each step, and that the runner's own helpers lack.
pub const STEP_OUTPUT_VARIABLE: &str = "GITHUB_OUTPUT";
/// Set where the runner hands containers to a script, as in Kubernetes mode.
pub const CONTAINER_HOOKS_VARIABLE: &str = "ACTIONS_RUNNER_CONTAINER_HOOKS";

/// The action that a step runs. Both are empty for a script.
pub const ACTION_REPOSITORY_VARIABLE: &str = "GITHUB_ACTION_REPOSITORY";
pub const ACTION_REF_VARIABLE: &str = "GITHUB_ACTION_REF";
/// The folder of the composite action that a step belongs to.
pub const ACTION_PATH_VARIABLE: &str = "GITHUB_ACTION_PATH";
pub const WORKSPACE_VARIABLE: &str = "GITHUB_WORKSPACE";

/// What later jobs of the runner would run or be steered by. Its folder may be the job's home too.
const OWN_FILES: [&str; 13] = [
    ".credentials",
    ".credentials_rsaparams",
    ".env",
    ".path",
    ".runner",
    "bin/**",
    "env.sh",
    "externals/**",
    "run-helper.sh",
    "run-helper.sh.template",
    "run.sh",
    "runsvc.sh",
    "svc.sh",
];

/// All that is kept of a step's environment. The rest of them mend a job's identity.
pub const VARIABLES: &[&str] = &[
    STEP_ID_VARIABLE,
    STEP_OUTPUT_VARIABLE,
    CONTAINER_HOOKS_VARIABLE,
    WORKSPACE_VARIABLE,
    ACTION_REPOSITORY_VARIABLE,
    ACTION_REF_VARIABLE,
    ACTION_PATH_VARIABLE,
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

/// Where a runner is installed, and what its settings file says.
pub struct Installation {
    pub folder: PathBuf,
    /// Patterns below the folder.
    pub own_files: Vec<String>,
    pub name: Option<String>,
    pub work_folder: Option<PathBuf>,
}

impl Installation {
    pub fn of(worker: Proc) -> Option<Self> {
        let program = worker.executable()?;
        let (bin, folder) = (program.parent()?, program.parent()?.parent()?);
        let file = worker.read(folder.join(".runner"))?;
        let (json, ..) = encoding_rs::UTF_8.decode(&file);
        let settings: serde_json::Map<_, _> = serde_json::from_str(&json).ok()?;
        let setting = |name| {
            settings
                .iter()
                .find(|(key, _)| key.eq_ignore_ascii_case(name))?
                .1
                .as_str()
        };
        // After it has updated itself, these two are links to folders with its version.
        let version = bin.file_name()?.to_str()?.trim_start_matches("bin");
        let versioned = ["bin", "externals"].map(|name| format!("{name}{version}/**"));
        Some(Self {
            own_files: OWN_FILES
                .map(str::to_owned)
                .into_iter()
                .chain(versioned)
                .collect(),
            name: setting("agentName").map(str::to_owned),
            work_folder: setting("workFolder").map(|it| folder.join(it)),
            folder: folder.to_owned(),
        })
    }
}

/// As the Worker sees it. A step in a container is told another path with the same last two names.
pub fn workspace(environment: &Environment, work_folder: Option<&Path>) -> Option<PathBuf> {
    let told = PathBuf::from(environment.text(WORKSPACE_VARIABLE));
    let own = told.strip_prefix(told.parent()?.parent()?).ok()?;
    match work_folder {
        _ if told == Path::new("/github/workspace") => None,
        Some(folder) => Some(folder.join(own)),
        None => Some(told),
    }
}
