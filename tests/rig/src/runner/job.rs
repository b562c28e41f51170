//! A job as a test writes it, and as GitHub's job service hands it to a runner.

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use runprint_model::v1::Run;
use serde_json::{Value, json};
use uuid::Uuid;

use crate::registry::tarball;

/// By default, the job `test` of the workflow CI, on pull request 7 of acme/app.
#[derive(Debug, Clone)]
pub struct Job {
    /// What the job service tells the runner. The matrix is apart, since it may hold any JSON.
    pub identity: Run,
    pub matrix: Value,
    /// Scripts for the runner's job-started and job-completed hooks.
    pub hooks: [Option<String>; 2],
    /// The runner is pid 1 of a namespace, as in a pod.
    pub has_own_pid_namespace: bool,
    /// It is cancelled while "Set up job" waits for an action's archive.
    pub is_cancelled_in_set_up: bool,
    /// The runner listens on .NET's diagnostics sockets, in `$RIG`.
    pub has_diagnostics: bool,
    pub secrets: Vec<String>,
    /// Where it gets an OIDC token, if it has the permission.
    pub id_token_url: Option<String>,
    /// The runner's own environment.
    pub runner_env: Vec<(&'static str, &'static str)>,
    steps: Vec<Value>,
    container: Option<String>,
    services: Vec<(String, String)>,
    pub(super) actions: Vec<Action>,
}

#[derive(Debug, Clone)]
pub(super) struct Action {
    pub repository: String,
    pub git_ref: String,
    pub commit: String,
    pub archive: Vec<u8>,
}

impl Action {
    pub fn route(&self) -> String {
        format!("repos/{}/tarball/{}", self.repository, self.commit)
    }
}

impl Default for Job {
    fn default() -> Self {
        Self {
            identity: Run {
                server_url: "https://github.test".into(),
                repository_id: 100,
                repository: "acme/app".into(),
                run_id: 9_000_000_001,
                run_attempt: 1,
                github_job_id: 70_000_000_001,
                workflow: "CI".into(),
                workflow_path: ".github/workflows/ci.yml".into(),
                job: "test".into(),
                job_name: "test".into(),
                matrix: Vec::new(),
                event: "pull_request".into(),
                git_ref: "refs/pull/7/merge".into(),
                commit_sha: "a".repeat(40),
                checkout_sha: "e".repeat(40),
                pull_request: 7,
                head_ref: "feature".into(),
                base_ref: "main".into(),
                runner_name: super::RUNNER_NAME.into(),
            },
            matrix: Value::Null,
            hooks: [None, None],
            has_own_pid_namespace: false,
            is_cancelled_in_set_up: false,
            has_diagnostics: false,
            secrets: Vec::new(),
            id_token_url: None,
            runner_env: Vec::new(),
            steps: Vec::new(),
            container: None,
            services: Vec::new(),
            actions: Vec::new(),
        }
    }
}

impl Job {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn with_run_id(run_id: u64) -> Self {
        let mut job = Self::default();
        job.identity.run_id = run_id;
        job
    }

    /// A `run` step. An empty name leaves it unnamed, and one in `${{ }}` is an expression.
    #[must_use]
    pub fn run(self, name: &str, script: &str) -> Self {
        self.step(name, &json!({ "type": "script" }), &[("script", script)])
    }

    /// A step that uses the action `owner/name@ref`, which is made of these files. Without a ref it
    /// is `v1`.
    #[must_use]
    pub fn uses(self, name: &str, action: &str, files: &[(&str, &str)]) -> Self {
        let job = self.offering(action, files);
        let used = job.actions.last().expect("an action");
        let reference = json!({ "type": "repository", "name": used.repository, "ref": used.git_ref, "repositoryType": "GitHub" });
        job.step(name, &reference, &[])
    }

    /// GitHub has this action too, for another to use.
    #[must_use]
    pub fn offering(mut self, action: &str, files: &[(&str, &str)]) -> Self {
        let (repository, git_ref) = action.split_once('@').unwrap_or((action, "v1"));
        self.actions.push(Action {
            repository: repository.to_owned(),
            git_ref: git_ref.to_owned(),
            commit: Self::commit_of(files),
            archive: tarball("action", files),
        });
        self
    }

    /// What the ref of an action with these files resolves to.
    pub fn commit_of(files: &[(&str, &str)]) -> String {
        let digest = ring::digest::digest(&ring::digest::SHA256, format!("{files:?}").as_bytes());
        hex::encode(&digest.as_ref()[..20])
    }

    /// A step that uses `docker://image`.
    #[must_use]
    pub fn uses_image(self, name: &str, image: &str, arguments: &str) -> Self {
        self.step(
            name,
            &json!({ "type": "containerRegistry", "image": image }),
            &[("args", arguments)],
        )
    }

    /// The same, with the entry point that the Kubernetes hooks insist on.
    #[must_use]
    pub fn uses_entrypoint(self, name: &str, image: &str, program: &str, arguments: &str) -> Self {
        self.step(
            name,
            &json!({ "type": "containerRegistry", "image": image }),
            &[("entrypoint", program), ("args", arguments)],
        )
    }

    /// Gives the last step `continue-on-error`.
    #[must_use]
    pub fn allowed_to_fail(mut self) -> Self {
        self.steps.last_mut().expect("a step")["continueOnError"] =
            json!({ "type": 5, "bool": true });
        self
    }

    /// Gives the last step a `with`.
    #[must_use]
    pub fn with_inputs(mut self, inputs: &[(&str, &str)]) -> Self {
        let inputs = inputs.iter().map(|(name, value)| (*name, literal(value)));
        self.steps.last_mut().expect("a step")["inputs"] = mapping(inputs);
        self
    }

    /// The last step's action is in this folder of its repository.
    #[must_use]
    pub fn in_folder(mut self, path: &str) -> Self {
        self.steps.last_mut().expect("a step")["reference"]["path"] = path.into();
        self
    }

    /// Gives the last step an `env`.
    #[must_use]
    pub fn with_env(mut self, variables: &[(&str, &str)]) -> Self {
        self.steps.last_mut().expect("a step")["environment"] = mapping(
            variables
                .iter()
                .map(|(name, value)| (*name, literal(value))),
        );
        self
    }

    #[must_use]
    pub fn in_container(mut self, image: &str) -> Self {
        self.container = Some(image.to_owned());
        self
    }

    #[must_use]
    pub fn with_service(mut self, name: &str, image: &str) -> Self {
        self.services.push((name.to_owned(), image.to_owned()));
        self
    }

    fn step(mut self, name: &str, reference: &Value, inputs: &[(&str, &str)]) -> Self {
        let id = format!("__step_{}", self.steps.len() + 1);
        let mut step = json!({
            "type": "action",
            "id": Uuid::new_v4(),
            "name": id,
            "contextName": id,
            "condition": "success()",
            "reference": reference,
            "inputs": mapping(inputs.iter().map(|(name, value)| (*name, literal(value)))),
        });
        if let Some(expression) = name
            .strip_prefix("${{")
            .and_then(|rest| rest.strip_suffix("}}"))
        {
            step["displayNameToken"] = json!({ "type": 3, "expr": expression.trim() });
        } else if !name.is_empty() {
            step["displayNameToken"] = literal(name);
        }
        self.steps.push(step);
        self
    }

    /// The message of `POST /acquirejob`, for a service at `url`.
    pub fn message(&self, url: &str) -> Value {
        let plan = Uuid::new_v4();
        let mut variables = json!({
            "system.github.job": { "value": self.identity.job },
            "system.github.token": { "value": "made-up-job-token", "isSecret": true },
            "system.github.launch_endpoint": { "value": url },
            "system.github.results_endpoint": { "value": url },
            "DistributedTask.AllowRunnerContainerHooks": { "value": "true" },
            "DistributedTask.NewActionMetadata": { "value": "true" },
            "DistributedTask.UploadStepSummary": { "value": "true" },
        });
        for (index, secret) in self.secrets.iter().enumerate() {
            variables[format!("SECRET_{index}")] = json!({ "value": secret, "isSecret": true });
        }
        let endpoint = json!({
            "name": "SystemVssConnection",
            "url": url,
            "data": { "ResultsServiceUrl": url, "GenerateIdTokenUrl": self.id_token_url.as_deref().unwrap_or_default() },
            "authorization": { "scheme": "OAuth", "parameters": { "AccessToken": unsigned_token() } },
        });
        let services = self
            .services
            .iter()
            .map(|(name, image)| (name.as_str(), literal(image)));
        json!({
            "messageType": "RunnerJobRequest",
            "plan": { "planId": plan, "planType": "actions" },
            "timeline": { "id": plan },
            "jobId": Uuid::new_v4(),
            "jobName": "__default",
            "jobDisplayName": self.identity.job_name,
            "requestId": 0,
            "fileTable": [self.identity.workflow_path],
            "mask": [],
            "variables": variables,
            "resources": { "endpoints": [endpoint] },
            "contextData": {
                "github": context(&self.github_context()),
                "job": context(&json!({ "check_run_id": self.identity.github_job_id })),
                "matrix": context(&self.matrix),
                "strategy": context(&json!({})),
            },
            "jobContainer": self.container.as_deref().map(literal),
            "jobServiceContainers": (!self.services.is_empty()).then(|| mapping(services)),
            "steps": self.steps,
        })
    }

    fn github_context(&self) -> Value {
        let run = &self.identity;
        json!({
            "server_url": run.server_url,
            "api_url": format!("{}/api/v3", run.server_url),
            "repository": run.repository,
            "repository_owner": run.repository.split('/').next(),
            "repository_id": run.repository_id.to_string(),
            "run_id": run.run_id.to_string(),
            "run_number": "1",
            "run_attempt": run.run_attempt.to_string(),
            "actor": "author",
            "workflow": run.workflow,
            "workflow_ref": format!("{}/{}@{}", run.repository, run.workflow_path, run.git_ref),
            "event_name": run.event,
            "ref": run.git_ref,
            "sha": run.checkout_sha,
            "head_ref": run.head_ref,
            "base_ref": run.base_ref,
            "event": if run.pull_request == 0 { json!({}) } else { json!({
                "number": run.pull_request,
                "pull_request": { "id": 1_424_299, "number": run.pull_request, "head": { "sha": run.commit_sha } },
            }) },
        })
    }
}

fn literal(text: &str) -> Value {
    json!({ "type": 0, "lit": text })
}

fn mapping<'a>(entries: impl Iterator<Item = (&'a str, Value)>) -> Value {
    let entries: Vec<_> = entries
        .map(|(key, value)| json!({ "key": key, "value": value }))
        .collect();
    json!({ "type": 2, "map": entries })
}

/// JSON as the runner's contexts encode it.
fn context(value: &Value) -> Value {
    match value {
        Value::Array(items) => {
            json!({ "t": 1, "a": items.iter().map(context).collect::<Vec<_>>() })
        }
        Value::Object(entries) => {
            let entries: Vec<_> = entries
                .iter()
                .map(|(key, value)| json!({ "k": key, "v": context(value) }))
                .collect();
            json!({ "t": 2, "d": entries })
        }
        scalar => scalar.clone(),
    }
}

/// The runner and the artifact client parse it, and verify nothing.
fn unsigned_token() -> String {
    let claims =
        r#"{"iss":"rig","aud":"rig","nbf":1,"exp":2100000000,"scp":"Actions.Results:run:job"}"#;
    [r#"{"typ":"JWT","alg":"None"}"#, claims, "unsigned"]
        .map(|part| BASE64_URL_SAFE_NO_PAD.encode(part))
        .join(".")
}
