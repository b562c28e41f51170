//! What is known about one commit's jobs: the input of the comment and of the gate.

use runprint_model::{
    CommitSha,
    v1::{GapKind, JobResult, Profile, Run},
};

use crate::BaseUrl;

/// One commit and its jobs, in any order.
#[derive(Debug, Clone)]
pub struct Head<'a> {
    pub commit: CommitSha,
    /// Such as `https://github.com/owner/name`. Without it, commits and runs are not linked.
    pub repository_url: Option<BaseUrl>,
    /// Some job has yet to land.
    pub pending: bool,
    /// True for a commit's first recorded body. While pending it is open regardless.
    pub explainer_open: bool,
    pub jobs: Vec<Job<'a>>,
}

#[derive(Debug, Clone)]
pub enum Job<'a> {
    /// Its latest attempt.
    Recorded {
        profile: &'a Profile,
        baseline: Option<Baseline<'a>>,
    },
    /// It ran and left no record. If one was `expected`, the head's record is incomplete.
    NotRecorded { name: JobName, expected: bool },
    /// It had not finished when the wait for it ended. Ignored while pending.
    Outstanding { name: JobName },
    /// It ran for the baseline's commit and not for this one. Ignored while pending.
    NoLongerRun { baseline: Baseline<'a> },
}

/// The record that a job is compared with.
#[derive(Debug, Clone)]
pub struct Baseline<'a> {
    pub commit: CommitSha,
    pub profile: &'a Profile,
}

impl<'a> Head<'a> {
    /// Whether a job may have done something that the record lacks.
    pub fn is_incomplete(&self) -> bool {
        self.has_no_record()
            || self.jobs.iter().any(|job| match job {
                Job::Recorded { profile, .. } => !is_complete(profile),
                Job::NotRecorded { expected, .. } => *expected,
                Job::Outstanding { .. } => !self.pending,
                Job::NoLongerRun { .. } => false,
            })
    }

    /// No one job need have a record, but a final head with none must not get the pin.
    pub(crate) fn has_no_record(&self) -> bool {
        !self.pending && self.profiles().next().is_none()
    }

    pub(crate) fn nothing_ran(&self) -> bool {
        let gone = |job: &Job| matches!(job, Job::NoLongerRun { .. });
        !self.pending && self.jobs.iter().all(gone)
    }

    pub(crate) fn profiles(&self) -> impl Iterator<Item = &'a Profile> {
        self.jobs.iter().filter_map(|job| match job {
            Job::Recorded { profile, .. } => Some(*profile),
            _ => None,
        })
    }
}

/// Completeness needs the profile's positive word, with nothing that contradicts it.
pub fn is_complete(profile: &Profile) -> bool {
    let capture = profile.capture.as_ref();
    capture.is_some_and(|capture| capture.complete && capture.gaps.is_empty() && capture.lost == 0)
}

pub fn is_purged(profile: &Profile) -> bool {
    let mut gaps = profile.capture.iter().flat_map(|capture| &capture.gaps);
    gaps.any(|gap| gap.kind() == GapKind::Purged)
}

/// A cancelled or incomplete job may lack chains that every full run has.
pub fn can_be_baseline(profile: &Profile) -> bool {
    is_complete(profile) && profile.result() != JobResult::Cancelled
}

/// How a job is labelled and linked.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct JobName {
    pub workflow: String,
    /// Its YAML key, followed by a matrix leg's values: `test (linux, 20)`.
    pub job: String,
    /// 0 if unknown.
    pub run_id: u64,
    pub run_attempt: u32,
}

impl JobName {
    /// A profile that `runprint record` made is named after its step.
    pub fn of(profile: &Profile) -> Self {
        let unknown = Run::default();
        let run = profile.run.as_ref().unwrap_or(&unknown);
        let step = profile.steps.iter().map(|step| &step.name);
        let mut candidates = [&run.job, &run.job_name].into_iter().chain(step);
        let mut job = candidates
            .find(|name| !name.is_empty())
            .map_or_else(|| "job".to_owned(), String::clone);
        if !run.matrix.is_empty() && !run.job.is_empty() {
            let values: Vec<_> = run.matrix.iter().map(|leg| leg.value.as_str()).collect();
            job = format!("{job} ({})", values.join(", "));
        }
        Self {
            workflow: first_set(&run.workflow, &run.workflow_path).to_owned(),
            job,
            run_id: run.run_id,
            run_attempt: run.run_attempt,
        }
    }
}

/// What makes two records the same job: workflow file, job key and matrix values.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct JobKey(String);

impl JobKey {
    /// Display names stand in where the file or the key is unknown.
    pub fn of(run: &Run) -> Self {
        let legs = run.matrix.iter().map(|leg| [&leg.key, &leg.value]);
        let mut matrix: Vec<_> = legs.collect();
        matrix.sort();
        let workflow = first_set(&run.workflow_path, &run.workflow);
        let job = first_set(&run.job, &run.job_name);
        Self(serde_json::json!([workflow, job, matrix]).to_string())
    }

    pub(crate) fn of_profile(profile: &Profile) -> Self {
        Self::of(profile.run.as_ref().unwrap_or(&Run::default()))
    }

    /// The same in every release, so it may be stored.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

fn first_set<'a>(preferred: &'a str, fallback: &'a str) -> &'a str {
    if preferred.is_empty() {
        fallback
    } else {
        preferred
    }
}

#[cfg(test)]
mod tests {
    use runprint_model::v1::MatrixValue;

    use super::*;

    // Stored reviews depend on this value.
    #[test]
    fn a_key_is_stable_and_ignores_display_names_and_matrix_order() {
        let leg = |key: &str, value: &str| MatrixValue {
            key: key.into(),
            value: value.into(),
        };
        let run = Run {
            workflow: "CI".into(),
            workflow_path: ".github/workflows/ci.yml".into(),
            job: "test".into(),
            job_name: "Tests".into(),
            matrix: vec![leg("os", "linux"), leg("node", "20")],
            ..Run::default()
        };
        assert_eq!(
            JobKey::of(&run).as_str(),
            r#"[".github/workflows/ci.yml","test",[["node","20"],["os","linux"]]]"#
        );
    }
}
