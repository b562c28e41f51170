//! What workflow runs and their jobs do.

use runprint_proto::v1;

use crate::{FakeGitHub, repository::MAIN, state};

#[derive(Clone)]
pub struct Run {
    github: FakeGitHub,
    id: u64,
}

#[derive(Clone)]
pub struct Job {
    github: FakeGitHub,
    id: u64,
}

impl Run {
    pub(crate) fn start(github: &FakeGitHub, run: state::Run) -> Self {
        let mut state = github.state();
        let id = state.next_id();
        state.runs.insert(id, run);
        state.announce_run(id, "requested");
        let github = github.clone();
        Self { github, id }
    }

    pub fn id(&self) -> u64 {
        self.id
    }

    /// Those of its commit, oldest first.
    pub fn check_runs(&self) -> Vec<state::CheckRun> {
        let state = self.github.state();
        let checks = state.check_runs.values();
        let here = checks.filter(|check| check.head_sha == state.runs[&self.id].head_sha);
        here.cloned().collect()
    }

    /// As any of its jobs can.
    pub fn upload(&self, name: &str, zip: Vec<u8>) {
        let mut state = self.github.state();
        let artifact = state::Artifact {
            run: self.id,
            name: name.to_owned(),
            zip: zip.into(),
            created_at: state.now(),
            has_expired: false,
        };
        let id = state.next_id();
        state.artifacts.insert(id, artifact);
    }

    pub fn expire_artifacts(&self) {
        for artifact in self.github.state().artifacts.values_mut() {
            artifact.has_expired |= artifact.run == self.id;
        }
    }

    /// Queues a job. One that `needs:` others is not listed before this is called.
    pub fn job(&self, key: &str) -> Job {
        self.matrix_job(key, &[])
    }

    /// Queues one leg of a matrix, named as GitHub names it.
    pub fn matrix_job(&self, key: &str, matrix: &[(&str, &str)]) -> Job {
        let values: Vec<_> = matrix.iter().map(|(_, value)| *value).collect();
        let name = match values.as_slice() {
            [] => key.to_owned(),
            values => format!("{key} ({})", values.join(", ")),
        };
        let pairs = matrix
            .iter()
            .map(|&(key, value)| (key.into(), value.into()));
        let state = self.github.state();
        let job = state::Job {
            run: self.id,
            attempt: state.runs[&self.id].attempt,
            key: key.to_owned(),
            matrix: pairs.collect(),
            name,
            labels: vec!["self-hosted".to_owned()],
            runner: None,
            status: "queued",
            conclusion: None,
            steps: Vec::new(),
            copied: false,
            created_at: state.now(),
            // GitHub fills this in before the job starts.
            started_at: state.now(),
            completed_at: None,
        };
        drop(state);
        self.add(job, "queued")
    }

    pub fn complete(&self) {
        self.change("completed", "completed", Some("success"));
    }

    /// Deletes it, as anyone with write access can. No webhook tells of that.
    pub fn delete(self) {
        self.github.state().runs.remove(&self.id);
    }

    /// Leaves it as a fork's run that nobody has approved.
    pub fn require_approval(&self) {
        self.change("completed", "completed", Some("action_required"));
    }

    /// Starts the next attempt, with no jobs yet.
    pub fn rerun(&self) {
        let mut state = self.github.state();
        let now = state.now();
        let run = state.runs.get_mut(&self.id).expect("the run exists");
        run.attempt += 1;
        run.started_at = now;
        drop(state);
        self.change("in_progress", "in_progress", None);
    }

    /// Starts the next attempt with this job alone, and returns it queued. The others are
    /// copied into the attempt with new ids and their old times.
    pub fn rerun_job(&self, job: &Job) -> Job {
        let again = job.get();
        self.rerun();
        let state = self.github.state();
        let (attempt, now) = (state.runs[&self.id].attempt, state.now());
        let jobs = state.jobs.values();
        let last = jobs.filter(|job| job.run == self.id && job.attempt + 1 == attempt);
        let is_other = |job: &&state::Job| (&job.key, &job.matrix) != (&again.key, &again.matrix);
        let others: Vec<_> = last.filter(is_other).cloned().collect();
        drop(state);
        for mut copy in others {
            (copy.attempt, copy.created_at, copy.copied) = (attempt, now, true);
            self.add(copy, "completed");
        }
        let pairs = again.matrix.iter();
        let matrix: Vec<_> = pairs.map(|(key, value)| (&**key, &**value)).collect();
        let job = self.matrix_job(&again.key, &matrix).named(&again.name);
        job.change(None, |job| job.labels.clone_from(&again.labels));
        job
    }

    fn add(&self, job: state::Job, action: &str) -> Job {
        let mut state = self.github.state();
        let id = state.next_id();
        state.jobs.insert(id, job);
        state.announce_job(id, action);
        let github = self.github.clone();
        Job { github, id }
    }

    fn change(&self, action: &str, status: &'static str, conclusion: Option<&'static str>) {
        let mut state = self.github.state();
        let run = state.runs.get_mut(&self.id).expect("the run exists");
        (run.status, run.conclusion) = (status, conclusion);
        state.announce_run(self.id, action);
    }
}

impl Job {
    pub fn id(&self) -> u64 {
        self.id
    }

    /// Sets its `runs-on` labels, which are `self-hosted` unless told.
    #[must_use]
    pub fn runs_on(self, labels: &[&str]) -> Self {
        let labels = labels.iter().map(|&label| label.to_owned()).collect();
        self.change(None, |job| job.labels = labels);
        self
    }

    /// Sets its display name.
    #[must_use]
    pub fn named(self, name: &str) -> Self {
        self.change(None, |job| name.clone_into(&mut job.name));
        self
    }

    #[must_use]
    pub fn start(self, runner: &str) -> Self {
        let (github, id) = (self.github.clone(), self.get().run);
        if github.state().runs[&id].status != "in_progress" {
            Run { github, id }.change("in_progress", "in_progress", None);
        }
        let now = self.github.state().now();
        self.change(Some("in_progress"), |job| {
            (job.status, job.started_at) = ("in_progress", now);
            job.runner = Some(runner.to_owned());
        });
        self
    }

    /// Leaves it as a deployment that waits for approval.
    pub fn await_approval(&self) {
        self.change(Some("queued"), |job| job.status = "waiting");
    }

    /// Completes it with the final names of its own steps.
    pub fn complete(&self, steps: &[&str]) {
        self.finish("success", steps);
    }

    pub fn fail(&self, steps: &[&str]) {
        self.finish("failure", steps);
    }

    pub fn cancel(&self) {
        self.finish("cancelled", &[]);
    }

    pub fn skip(&self) {
        self.finish("skipped", &[]);
    }

    /// What its runner is told about it, and an agent would report.
    pub fn identity(&self) -> v1::Run {
        let job = self.get();
        let state = self.github.state();
        let run = &state.runs[&job.run];
        let (pull_request, commit_sha) = run.trigger.clone().unwrap_or((0, run.head_sha.clone()));
        let mut pulls = state.pulls.values();
        let pull = pulls.find(|pull| pull.repo == run.repo && pull.number == pull_request);
        let matrix = job.matrix.into_iter();
        v1::Run {
            server_url: state.url.clone(),
            repository_id: run.repo,
            repository: state.repos[&run.repo].name.clone(),
            run_id: job.run,
            run_attempt: job.attempt,
            github_job_id: if state.enterprise { 0 } else { self.id },
            workflow: run.workflow.clone(),
            workflow_path: run.path(),
            job: job.key,
            job_name: job.name,
            matrix: matrix
                .map(|(key, value)| v1::MatrixValue { key, value })
                .collect(),
            event: run.event.to_owned(),
            git_ref: match run.event {
                "pull_request" => format!("refs/pull/{pull_request}/merge"),
                _ if run.is_tag => format!("refs/tags/{}", run.head_branch),
                _ => format!("refs/heads/{}", run.head_branch),
            },
            checkout_sha: match run.event {
                "pull_request" => commit_sha.chars().rev().collect(),
                _ => run.head_sha.clone(),
            },
            commit_sha,
            pull_request,
            head_ref: pull.map(|pull| pull.head_ref.clone()).unwrap_or_default(),
            base_ref: pull.map(|_| MAIN.to_owned()).unwrap_or_default(),
            runner_name: job.runner.unwrap_or_default(),
        }
    }

    fn finish(&self, conclusion: &'static str, steps: &[&str]) {
        let now = self.github.state().now();
        self.change(Some("completed"), |job| {
            (job.status, job.conclusion) = ("completed", Some(conclusion));
            job.completed_at = Some(now);
            if job.runner.is_some() {
                let all = [&["Set up job"], steps, &["Complete job"]].concat();
                job.steps = all.into_iter().map(str::to_owned).collect();
            }
        });
    }

    fn get(&self) -> state::Job {
        self.github.state().jobs[&self.id].clone()
    }

    fn change(&self, action: Option<&str>, change: impl FnOnce(&mut state::Job)) {
        let mut state = self.github.state();
        change(state.jobs.get_mut(&self.id).expect("the job exists"));
        if let Some(action) = action {
            state.announce_job(self.id, action);
        }
    }
}
