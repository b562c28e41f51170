//! Which records are of the same job, what it is called, and which of them is the latest.

use std::{collections::BTreeMap, fmt};

use serde::{Serialize, Serializer, ser::SerializeMap};

use crate::v1::{Identity, JobResult, Profile, ProfileSummary, Run};

/// GitHub puts this between the name of a job that calls a workflow and that of the called one.
const CALL: &str = " / ";

/// What makes two records the same job: the workflow's file, the chain of jobs that called
/// reusable workflows on the way to it, its YAML key, and its matrix values.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct JobKey(String);

impl JobKey {
    /// Display names stand in where the file or the key is unknown.
    pub fn of(run: &Run) -> Self {
        let legs = run.matrix.iter().map(|leg| [&leg.key, &leg.value]);
        let mut matrix: Vec<_> = legs.collect();
        matrix.sort();
        let workflow = first_set(&run.workflow_path, &run.workflow);
        let job = [callers(run), first_set(&run.job, &run.job_name)].concat();
        Self(serde_json::json!([workflow, job, matrix]).to_string())
    }

    pub fn of_profile(profile: &Profile) -> Self {
        Self::of(profile.run.as_ref().unwrap_or(&Run::default()))
    }

    /// The store finds baselines by its digest, so a change needs a migration.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// Such as `api / `. A called job's YAML key and matrix are its own, and neither its runner nor
/// GitHub's API tells more of its callers than their display names, which start its own.
fn callers(run: &Run) -> &str {
    if run.job.is_empty() {
        return "";
    }
    split_callers(&run.job_name).0
}

/// Matrix values stand in brackets, and may hold anything.
fn split_callers(name: &str) -> (&str, &str) {
    let (mut open, mut own) = (0_usize, 0);
    for (at, character) in name.char_indices() {
        match character {
            '(' => open += 1,
            ')' => open = open.saturating_sub(1),
            ' ' if open == 0 && name[at..].starts_with(CALL) => own = at + CALL.len(),
            _ => {}
        }
    }
    name.split_at(own)
}

/// Such as ` (linux, 20)`.
fn leg(run: &Run) -> String {
    if run.matrix.is_empty() || run.job.is_empty() {
        return String::new();
    }
    let values: Vec<_> = run.matrix.iter().map(|leg| leg.value.as_str()).collect();
    format!(" ({})", values.join(", "))
}

fn first_set<'a>(preferred: &'a str, fallback: &'a str) -> &'a str {
    if preferred.is_empty() {
        fallback
    } else {
        preferred
    }
}

/// What a job is called. It shows as `CI / api / build (linux, 20)`.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct JobName {
    pub workflow: String,
    /// Such as `api / `, for a job of a reusable workflow.
    pub callers: String,
    /// Its YAML key, where that is known.
    pub key: String,
    /// Such as ` (linux, 20)`, for a leg of a matrix.
    pub leg: String,
    /// Empty if unknown.
    pub workflow_path: String,
}

impl JobName {
    pub fn of(run: &Run) -> Self {
        Self {
            workflow: first_set(&run.workflow, &run.workflow_path).to_owned(),
            callers: callers(run).to_owned(),
            key: first_set(first_set(&run.job, &run.job_name), "job").to_owned(),
            leg: leg(run),
            workflow_path: run.workflow_path.clone(),
        }
    }

    /// A profile that `runprint record` made is named after its step.
    pub fn of_profile(profile: &Profile) -> Self {
        let unknown = Run::default();
        let run = profile.run.as_ref().unwrap_or(&unknown);
        let mut name = Self::of(run);
        if run.job.is_empty()
            && run.job_name.is_empty()
            && let Some(step) = profile.steps.iter().find(|step| !step.name.is_empty())
        {
            name.key.clone_from(&step.name);
        }
        name
    }

    /// From the text of a comment, or of GitHub's list of jobs.
    pub fn from_labels(workflow: &str, job: &str) -> Self {
        let (callers, own) = split_callers(job);
        let (key, leg) = own.split_at(own.find(" (").unwrap_or(own.len()));
        Self {
            workflow: workflow.to_owned(),
            callers: callers.to_owned(),
            key: key.to_owned(),
            leg: leg.to_owned(),
            workflow_path: String::new(),
        }
    }

    /// Without the workflow.
    pub fn label(&self) -> String {
        [&*self.callers, &self.key, &self.leg].concat()
    }

    /// The label of all legs.
    pub fn family(&self) -> String {
        [&*self.callers, &self.key].concat()
    }

    /// What a person may call it: with or without its callers, and with or without its leg.
    pub fn spellings(&self) -> [String; 4] {
        let own = [&*self.key, &self.leg].concat();
        [self.label(), self.family(), own, self.key.clone()]
    }
}

impl fmt::Display for JobName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.workflow.is_empty() {
            write!(f, "{} / ", self.workflow)?;
        }
        f.write_str(&self.label())
    }
}

impl Serialize for JobName {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut fields = serializer.serialize_map(Some(2))?;
        fields.serialize_entry("workflow", &self.workflow)?;
        fields.serialize_entry("job", &self.label())?;
        fields.end()
    }
}

/// Who vouches that a record is of its job.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Witness {
    Nobody,
    #[default]
    Agent,
    GitHub,
}

/// One of the times that a job was run for one commit.
#[derive(Debug, Clone, Copy, Default)]
#[expect(clippy::struct_excessive_bools, reason = "they are independent")]
pub struct Attempt {
    pub witness: Witness,
    pub run_id: u64,
    pub number: u32,
    /// It was skipped, or cancelled in the queue.
    pub never_ran: bool,
    /// Its run tests the merge of another pull request from the same branch.
    pub is_for_other_pull: bool,
    pub was_cancelled: bool,
    pub is_for_push: bool,
}

impl Attempt {
    pub fn of(run: Option<&Run>, result: JobResult) -> Self {
        Self {
            run_id: run.map_or(0, |run| run.run_id),
            number: run.map_or(0, |run| run.run_attempt).max(1),
            was_cancelled: result == JobResult::Cancelled,
            is_for_push: run.is_some_and(|run| run.event == "push"),
            ..Self::default()
        }
    }

    pub fn of_summary(summary: &ProfileSummary) -> Self {
        let witness = match summary.identity() {
            Identity::Confirmed | Identity::Conflicting => Witness::GitHub,
            Identity::Imported | Identity::Refuted => Witness::Nobody,
            Identity::Unconfirmed | Identity::Unspecified => Witness::Agent,
        };
        Self {
            witness,
            ..Self::of(summary.run.as_ref(), summary.result())
        }
    }
}

/// Parts one job's attempts into the latest and the earlier ones. Within a run, that is the last
/// attempt that ran. One commit can also get several runs of a workflow, as for its push and its
/// pull request, and of those the one that says most counts. Attempts that nothing tells apart,
/// such as matrix legs in Garnet's format, are all the latest.
pub fn latest_attempt<T>(all: Vec<T>, attempt: impl Fn(&T) -> Attempt) -> (Vec<T>, Vec<T>) {
    let within_run = |it: &Attempt| (it.witness, !it.never_ran, it.number);
    let among_runs = |it: &Attempt| {
        let says = (!it.is_for_other_pull, !it.was_cancelled, !it.is_for_push);
        (it.witness, !it.never_ran, says, it.run_id)
    };
    let mut attempts: Vec<_> = all.iter().map(&attempt).collect();
    attempts.sort_by_key(within_run);
    let last_of_runs: BTreeMap<_, _> = attempts.into_iter().map(|it| (it.run_id, it)).collect();
    let place = |it: Attempt| (it.run_id, within_run(&it));
    let latest = last_of_runs.into_values().max_by_key(among_runs).map(place);
    (all.into_iter()).partition(|each| Some(place(attempt(each))) == latest)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::v1::MatrixValue;

    fn run(job_name: &str, values: &[(&str, &str)]) -> Run {
        let leg = |&(key, value): &(&str, &str)| MatrixValue {
            key: key.into(),
            value: value.into(),
        };
        Run {
            workflow: "CI".into(),
            workflow_path: ".github/workflows/ci.yml".into(),
            job: "test".into(),
            job_name: job_name.into(),
            matrix: values.iter().map(leg).collect(),
            ..Run::default()
        }
    }

    // Stored reviews depend on this value.
    #[test]
    fn a_key_is_stable_and_ignores_display_names_and_matrix_order() {
        assert_eq!(
            JobKey::of(&run("Tests", &[("os", "linux"), ("node", "20")])).as_str(),
            r#"[".github/workflows/ci.yml","test",[["node","20"],["os","linux"]]]"#
        );
    }

    #[test]
    fn each_call_of_a_reusable_workflow_is_another_job() {
        let key = |name| JobKey::of(&run(name, &[]));
        assert_ne!(key("api / test"), key("web / test"));
        assert_ne!(key("api (arm) / test"), key("api (x64) / test"));
        assert_ne!(key("eu / api / test"), key("us / api / test"));
        assert_eq!(key("api / test"), key("api / Renamed"));
        let called = JobName::of(&run("api / Tests (a / b)", &[("path", "a / b")]));
        assert_eq!(called.to_string(), "CI / api / test (a / b)");
    }

    #[test]
    fn the_latest_attempt_is_the_last_of_the_run_that_says_most() {
        let attempt = |run_id, number| Attempt {
            run_id,
            number,
            ..Attempt::default()
        };
        let latest = |all: &[Attempt]| -> Vec<_> {
            let (latest, earlier) = latest_attempt(all.to_vec(), |it| *it);
            assert_eq!(latest.len() + earlier.len(), all.len());
            latest.iter().map(|it| (it.run_id, it.number)).collect()
        };
        let (mut cancelled, mut pushed, mut imported) =
            (attempt(1, 2), attempt(2, 1), attempt(3, 1));
        (cancelled.was_cancelled, pushed.is_for_push) = (true, true);
        imported.witness = Witness::Nobody;
        assert_eq!(latest(&[cancelled, attempt(1, 1)]), [(1, 2)]);
        assert_eq!(latest(&[pushed, attempt(1, 1), imported]), [(1, 1)]);
        assert_eq!(latest(&[pushed, attempt(1, 1), cancelled]), [(2, 1)]);
        assert_eq!(latest(&[attempt(1, 1), attempt(1, 1)]), [(1, 1); 2]);
    }
}
