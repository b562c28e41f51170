//! The job's identity, from the message that the Worker logs before any job code runs.

use runprint_model::v1::{MatrixValue, Run};
use serde_json::{Map, Value};

use super::{masked_json, used::Reference};

const MAX_TEXT_CHARACTERS: usize = 1024;
const MAX_MATRIX_VALUES: usize = 64;
const MAX_STEPS: usize = 4096;

#[derive(Debug, Clone, PartialEq)]
pub struct JobMessage {
    pub run: Run,
    /// The steps that have a literal name, by id.
    pub step_names: Vec<(String, String)>,
    pub actions: Vec<Reference>,
    /// The repository of the first step that is no script. Empty for a local action or an image.
    pub first_action: Option<String>,
}

impl JobMessage {
    pub fn parse(json: &[u8]) -> Option<Self> {
        let message: Value = masked_json::parse(json);
        let contexts = &message["contextData"];
        let github = |key| entry(&contexts["github"], key);
        let pull_request = entry(github("event"), "pull_request");
        let repository = text(github("repository"));
        if repository.is_empty() {
            return None;
        }
        let checkout_sha = text(github("sha"));
        let head_sha = text(entry(entry(pull_request, "head"), "sha"));
        let matrix = pairs(&contexts["matrix"]).take(MAX_MATRIX_VALUES);
        let run = Run {
            server_url: text(github("server_url")),
            repository_id: number(github("repository_id")),
            run_id: number(github("run_id")),
            run_attempt: number(github("run_attempt")),
            github_job_id: number(entry(&contexts["job"], "check_run_id")),
            workflow: text(github("workflow")),
            workflow_path: workflow_path(&text(github("workflow_ref")), &repository),
            job: text(&message["variables"]["system.github.job"]["value"]),
            job_name: text(&message["jobDisplayName"]),
            matrix: matrix
                .map(|(key, value)| MatrixValue {
                    key: shorten(key),
                    value: text(&plain(value)),
                })
                .collect(),
            event: text(github("event_name")),
            git_ref: text(github("ref")),
            commit_sha: if head_sha.is_empty() {
                checkout_sha.clone()
            } else {
                head_sha
            },
            pull_request: number(entry(pull_request, "number")),
            head_ref: text(github("head_ref")),
            base_ref: text(github("base_ref")),
            runner_name: String::new(),
            repository,
            checkout_sha,
        };
        let steps = message["steps"]
            .as_array()
            .into_iter()
            .flatten()
            .take(MAX_STEPS);
        let mut references = steps.clone().map(|step| &step["reference"]);
        let first_action = references.find(|it| !text(&it["type"]).eq_ignore_ascii_case("script"));
        let step_names = steps.filter_map(|step| {
            let token = &step["displayNameToken"];
            let name = token.as_str().or(token["lit"].as_str())?;
            Some((text(&step["name"]), shorten(name)))
        });
        Some(Self {
            run,
            step_names: step_names.collect(),
            actions: Reference::all_in(&message["steps"]),
            first_action: first_action.map(|it| text(&it["name"])),
        })
    }
}

/// The entries of a context, which the runner writes as `{"t": 2, "d": [{"k": …, "v": …}]}`.
fn pairs(context: &Value) -> impl Iterator<Item = (&str, &Value)> {
    let entries = context["d"].as_array().into_iter().flatten();
    entries.filter_map(|entry| Some((entry["k"].as_str()?, &entry["v"])))
}

fn entry<'a>(context: &'a Value, key: &str) -> &'a Value {
    pairs(context)
        .find(|(name, _)| *name == key)
        .map_or(&Value::Null, |(_, value)| value)
}

/// A context value as ordinary JSON.
fn plain(value: &Value) -> Value {
    match value {
        Value::Object(_) if value["t"] == 1 => value["a"]
            .as_array()
            .into_iter()
            .flatten()
            .map(plain)
            .collect(),
        Value::Object(_) => {
            let mut entries: Vec<_> = pairs(value).collect();
            entries.sort_by_key(|(key, _)| *key);
            let entries = entries
                .into_iter()
                .map(|(key, value)| (key.to_owned(), plain(value)));
            entries.collect::<Map<_, _>>().into()
        }
        Value::Number(_) => text(value).parse().unwrap_or(Value::Null),
        _ => value.clone(),
    }
}

fn text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => shorten(text),
        // Every number is a float there; Rust prints a whole one without its fraction.
        Value::Number(number) => number.as_f64().unwrap_or_default().to_string(),
        other => shorten(&other.to_string()),
    }
}

fn shorten(text: &str) -> String {
    text.chars().take(MAX_TEXT_CHARACTERS).collect()
}

fn number<T: std::str::FromStr + Default>(value: &Value) -> T {
    text(value).parse().unwrap_or_default()
}

/// From `owner/name/.github/workflows/ci.yml@refs/heads/main`.
pub(super) fn workflow_path(reference: &str, repository: &str) -> String {
    let file = reference
        .split_once("@refs/")
        .or(reference.rsplit_once('@'));
    let file = file.map_or(reference, |(file, _)| file);
    let inside = file
        .strip_prefix(repository)
        .and_then(|path| path.strip_prefix('/'));
    inside.unwrap_or(file).to_owned()
}
