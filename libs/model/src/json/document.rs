//! One profile in our JSON, to and from protobuf.

use serde::{Deserialize, Serialize};

use super::{
    SCHEMA_VERSION,
    scalars::{Count, Id, Spelled, Time},
    traffic::{Association, InstallScript, Lineage, Lookup, StepLabels, adopt_steps},
};
use crate::v1;

#[derive(Default, Serialize, Deserialize)]
#[serde(default, expecting = "a profile")]
pub struct Document {
    schema_version: String,
    timestamp: Time,
    started_at: Time,
    revision: Count,
    result: String,
    run: Run,
    recorder: Recorder,
    capture: Capture,
    steps: Vec<Step>,
    associations: Vec<Association>,
    lookups: Vec<Lookup>,
    install_scripts: Vec<InstallScript>,
    survivors: Vec<Lineage>,
}

impl From<&v1::Profile> for Document {
    fn from(profile: &v1::Profile) -> Self {
        let labels = &StepLabels::new(&profile.steps);
        let associations = profile.associations.iter();
        let (lookups, scripts) = (profile.lookups.iter(), profile.install_scripts.iter());
        let survivors = profile.survivors.iter();
        Self {
            schema_version: SCHEMA_VERSION.to_owned(),
            timestamp: Time(profile.ended_at),
            started_at: Time(profile.started_at),
            revision: Count(profile.revision),
            result: v1::JobResult::spell(profile.result),
            run: Run::new(&profile.id, profile.run.clone().unwrap_or_default()),
            recorder: profile.recorder.clone().unwrap_or_default().into(),
            capture: profile.capture.clone().unwrap_or_default().into(),
            steps: convert(profile.steps.clone()),
            associations: associations.map(|a| Association::new(a, labels)).collect(),
            lookups: lookups.map(|l| Lookup::new(l, labels)).collect(),
            install_scripts: scripts.map(|s| InstallScript::new(s, labels)).collect(),
            survivors: survivors.map(|s| Lineage::new(Some(s), labels)).collect(),
        }
    }
}

impl From<Document> for v1::Profile {
    fn from(mut document: Document) -> Self {
        let mut steps = convert(document.steps);
        let lineages = (document.associations.iter_mut().map(|a| &mut a.lineage))
            .chain(document.lookups.iter_mut().map(|l| &mut l.lineage))
            .chain(document.install_scripts.iter_mut().map(|s| &mut s.lineage))
            .chain(&mut document.survivors);
        adopt_steps(&mut steps, lineages);
        Self {
            id: std::mem::take(&mut document.run.profile_id),
            revision: document.revision.0,
            run: unless_empty(document.run),
            recorder: unless_empty(document.recorder),
            started_at: document.started_at.0,
            ended_at: document.timestamp.0,
            result: v1::JobResult::value(&document.result),
            capture: unless_empty(document.capture),
            steps,
            associations: convert(document.associations),
            lookups: convert(document.lookups),
            install_scripts: convert(document.install_scripts),
            survivors: convert(document.survivors),
        }
    }
}

fn convert<T, U: From<T>>(items: Vec<T>) -> Vec<U> {
    items.into_iter().map(U::from).collect()
}

/// The JSON has one spelling for a message that is absent and one that is empty.
pub fn unless_empty<M: Default + PartialEq>(fields: impl Into<M>) -> Option<M> {
    Some(fields.into()).filter(|message| *message != M::default())
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, expecting = "an object")]
#[expect(clippy::struct_field_names, reason = "the names are the JSON's")]
struct Run {
    profile_id: String,
    run_id: Id,
    repository: String,
    workflow: String,
    job: String,
    commit_sha: String,
    server_url: String,
    repository_id: Id,
    run_attempt: Count,
    github_job_id: Id,
    workflow_path: String,
    job_name: String,
    matrix: Vec<MatrixValue>,
    event: String,
    git_ref: String,
    checkout_sha: String,
    pull_request: u64,
    head_ref: String,
    base_ref: String,
    runner_name: String,
}

impl Run {
    fn new(profile_id: &str, run: v1::Run) -> Self {
        Self {
            profile_id: profile_id.to_owned(),
            run_id: Id(run.run_id),
            repository_id: Id(run.repository_id),
            run_attempt: Count(run.run_attempt),
            github_job_id: Id(run.github_job_id),
            matrix: convert(run.matrix),
            repository: run.repository,
            workflow: run.workflow,
            job: run.job,
            commit_sha: run.commit_sha,
            server_url: run.server_url,
            workflow_path: run.workflow_path,
            job_name: run.job_name,
            event: run.event,
            git_ref: run.git_ref,
            checkout_sha: run.checkout_sha,
            pull_request: run.pull_request,
            head_ref: run.head_ref,
            base_ref: run.base_ref,
            runner_name: run.runner_name,
        }
    }
}

impl From<Run> for v1::Run {
    fn from(json: Run) -> Self {
        Self {
            server_url: json.server_url,
            repository_id: json.repository_id.0,
            repository: json.repository,
            run_id: json.run_id.0,
            run_attempt: json.run_attempt.0,
            github_job_id: json.github_job_id.0,
            workflow: json.workflow,
            workflow_path: json.workflow_path,
            job: json.job,
            job_name: json.job_name,
            matrix: convert(json.matrix),
            event: json.event,
            git_ref: json.git_ref,
            commit_sha: json.commit_sha,
            checkout_sha: json.checkout_sha,
            pull_request: json.pull_request,
            head_ref: json.head_ref,
            base_ref: json.base_ref,
            runner_name: json.runner_name,
        }
    }
}

/// Declares the twin of a message whose fields are all strings.
macro_rules! strings {
    ($message:ident: $($field:ident),*) => {
        #[derive(Default, Serialize, Deserialize)]
        #[serde(default, expecting = "an object")]
        pub struct $message {
            $($field: String),*
        }

        impl From<v1::$message> for $message {
            fn from(v1::$message { $($field),* }: v1::$message) -> Self {
                Self { $($field),* }
            }
        }

        impl From<$message> for v1::$message {
            fn from($message { $($field),* }: $message) -> Self {
                Self { $($field),* }
            }
        }
    };
}

strings!(MatrixValue: key, value);
strings!(Package: ecosystem, name, version);
strings!(Recorder: agent, agent_version, kernel_release);

#[derive(Default, Serialize, Deserialize)]
#[serde(default, expecting = "an object")]
struct Capture {
    complete: bool,
    gaps: Vec<Gap>,
    attempted: u64,
    recorded: u64,
    folded: u64,
    lost: u64,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, expecting = "an object")]
struct Gap {
    kind: String,
    count: u64,
    detail: String,
}

impl From<v1::Capture> for Capture {
    fn from(capture: v1::Capture) -> Self {
        let gaps = capture.gaps.into_iter().map(|gap| Gap {
            kind: v1::GapKind::spell(gap.kind),
            count: gap.count,
            detail: gap.detail,
        });
        Self {
            complete: capture.complete,
            gaps: gaps.collect(),
            attempted: capture.attempted,
            recorded: capture.recorded,
            folded: capture.folded,
            lost: capture.lost,
        }
    }
}

impl From<Capture> for v1::Capture {
    fn from(json: Capture) -> Self {
        let gaps = json.gaps.into_iter().map(|gap| v1::Gap {
            kind: v1::GapKind::value(&gap.kind),
            count: gap.count,
            detail: gap.detail,
        });
        Self {
            complete: json.complete,
            gaps: gaps.collect(),
            attempted: json.attempted,
            recorded: json.recorded,
            folded: json.folded,
            lost: json.lost,
        }
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, expecting = "an object")]
struct Step {
    id: Count,
    number: Count,
    name: String,
    name_source: String,
    action: String,
    scaffolding: bool,
    started_at: Time,
    ended_at: Time,
    programs: Vec<String>,
}

impl From<v1::Step> for Step {
    fn from(step: v1::Step) -> Self {
        Self {
            id: Count(step.id),
            number: Count(step.number),
            name: step.name,
            name_source: v1::StepNameSource::spell(step.name_source),
            action: step.action,
            scaffolding: step.scaffolding,
            started_at: Time(step.started_at),
            ended_at: Time(step.ended_at),
            programs: step.programs,
        }
    }
}

impl From<Step> for v1::Step {
    fn from(json: Step) -> Self {
        Self {
            id: json.id.0,
            number: json.number.0,
            name: json.name,
            name_source: v1::StepNameSource::value(&json.name_source),
            action: json.action,
            scaffolding: json.scaffolding,
            started_at: json.started_at.0,
            ended_at: json.ended_at.0,
            programs: json.programs,
        }
    }
}
