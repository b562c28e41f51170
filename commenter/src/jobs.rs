//! Which of the jobs in a head's runs and attempts stand for it.

use std::collections::BTreeMap;

use runprint_github::{Error, Repository, Run, WorkflowJob};
use runprint_model::{
    job::{Attempt, JobKey, latest_attempt},
    v1::{self, Confirmation, ProfileRef, Standing},
};
use runprint_store::github::TaskLease;

/// Failed tries of a task, which take some hours, before it does without a run's jobs.
const PATIENCE: u32 = 40;

/// `None` if GitHub has failed to list them for so long that it is not going to.
pub(crate) async fn list(
    api: &Repository<'_>,
    run: u64,
    lease: &TaskLease,
) -> Result<Option<Vec<WorkflowJob>>, Error> {
    match api.jobs(run).await {
        Err(error @ (Error::Unavailable { .. } | Error::Unreadable { .. }))
            if lease.failures >= PATIENCE =>
        {
            tracing::warn!(%error, run, "doing without the run's jobs");
            Ok(None)
        }
        listed => listed.map(Some),
    }
}

/// An agent's report of a job, and GitHub's word on it.
pub(crate) struct Claim {
    pub job: runprint_store::ReportedJob,
    pub confirmation: Option<Confirmation>,
}

impl Claim {
    /// Set if GitHub has such a job.
    pub fn confirmed(&self) -> Option<&v1::Run> {
        self.confirmation.as_ref()?.run.as_ref()
    }

    pub fn github_job_id(&self) -> Option<u64> {
        self.confirmed().map(|run| run.github_job_id)
    }

    pub fn standing(&self) -> Standing {
        let confirmation = self.confirmation.as_ref();
        confirmation.map_or(Standing::Unspecified, Confirmation::standing)
    }

    /// It gave this repository's id under another name, and GitHub has not borne it out. A token
    /// is limited by names, so such a claim must not decide a review.
    pub fn is_foreign_to(&self, run: &Run) -> bool {
        let name = run.repository.full_name.as_str();
        self.confirmed().is_none() && !self.job.run.repository.eq_ignore_ascii_case(name)
    }

    /// It is sealed, and GitHub has said its last on the job.
    pub fn is_settled(&self) -> bool {
        let confirmation = self.confirmation.as_ref();
        self.job.revision > 0 && confirmation.is_some_and(|found| found.job_completed)
    }

    pub fn profile(&self) -> ProfileRef {
        let commit = self.confirmed().map(|run| run.commit_sha.clone());
        ProfileRef {
            id: self.job.id.to_string(),
            revision: self.job.revision,
            commit_sha: commit.unwrap_or_default(),
            unaccepted: Vec::new(),
        }
    }
}

/// A run with the jobs of all its attempts, oldest first.
pub(crate) struct ListedRun {
    pub run: Run,
    pub jobs: Vec<WorkflowJob>,
    pub claims: Vec<Claim>,
}

#[derive(Clone, Copy)]
pub(crate) struct ListedJob<'a> {
    pub listed: &'a ListedRun,
    pub job: &'a WorkflowJob,
    pub claim: Option<&'a Claim>,
}

impl ListedJob<'_> {
    pub fn never_ran(&self) -> bool {
        self.job.never_ran() || (!self.job.is_completed() && self.listed.has_abandoned(self.job))
    }

    pub fn key(&self) -> Option<JobKey> {
        self.claim?.confirmed().map(JobKey::of)
    }
}

impl ListedRun {
    pub fn workflow_path(&self) -> &str {
        self.run.workflow_path()
    }

    /// GitHub can complete a run, as when it is cancelled, and leave a job of it in the queue.
    fn has_abandoned(&self, job: &WorkflowJob) -> bool {
        self.run.is_completed() && job.attempt <= self.run.attempt && job.runner_name.is_empty()
    }

    /// A branch can have several pull requests, whose runs test merges into different bases.
    fn is_for_other_than(&self, pull: u64) -> bool {
        let mut confirmed = self.claims.iter().filter_map(Claim::confirmed);
        confirmed.any(|run| ![0, pull].contains(&run.pull_request))
    }

    fn with_claim<'a>(&'a self, job: &'a WorkflowJob) -> ListedJob<'a> {
        let claims = self.claims.iter();
        let claims = claims.filter(|claim| claim.github_job_id() == Some(job.id));
        ListedJob {
            listed: self,
            job,
            claim: claims.min_by_key(|claim| !claim.is_settled()),
        }
    }

    /// The jobs by name. A name can stand for several: GitHub cuts long ones short.
    fn by_name(&self) -> BTreeMap<&str, Vec<ListedJob<'_>>> {
        let mut attempts = BTreeMap::<_, BTreeMap<_, Vec<_>>>::new();
        for job in &self.jobs {
            let of_name = attempts.entry(job.name.as_str()).or_default();
            let of_attempt = of_name.entry(job.attempt).or_default();
            of_attempt.push(self.with_claim(job));
        }
        let fold = |(name, attempts): (_, BTreeMap<_, _>)| {
            (name, attempts.into_values().fold(Vec::new(), after_rerun))
        };
        attempts.into_iter().map(fold).collect()
    }
}

/// The jobs of one name after a further attempt.
fn after_rerun<'a>(
    mut earlier: Vec<ListedJob<'a>>,
    attempt: Vec<ListedJob<'a>>,
) -> Vec<ListedJob<'a>> {
    let count = earlier.len().max(attempt.len());
    let (idle, ran): (Vec<_>, Vec<_>) = attempt.into_iter().partition(ListedJob::never_ran);
    let mut jobs = Vec::new();
    for new in ran {
        // A partial re-run copies the other jobs with new ids, for which no profile comes.
        let times = |job: &WorkflowJob| (job.started_at, job.completed_at);
        let is_original = |old: &ListedJob| {
            new.claim.is_none() && new.job.is_completed() && times(old.job) == times(new.job)
        };
        let original = earlier.iter().position(is_original);
        jobs.push(original.map_or(new, |index| earlier.remove(index)));
    }
    // Or it leaves them out. And a re-run that is cancelled in the queue wipes out no record.
    earlier.retain(|old| old.claim.is_none() || jobs.iter().all(|new| new.key() != old.key()));
    earlier.sort_by_key(|old| (old.never_ran(), old.claim.is_none()));
    jobs.extend(earlier.into_iter().chain(idle));
    jobs.truncate(count);
    jobs
}

/// Of each job, the latest attempt among all the head's runs.
pub(crate) fn of_head(runs: &[ListedRun], pull: u64) -> Vec<ListedJob<'_>> {
    let attempt = |jobs: &Vec<ListedJob>| Attempt {
        run_id: jobs[0].listed.run.id,
        never_ran: jobs.iter().all(ListedJob::never_ran),
        is_for_other_pull: jobs[0].listed.is_for_other_than(pull),
        was_cancelled: jobs.iter().any(|each| each.job.was_cancelled()),
        is_for_push: jobs[0].listed.run.event == "push",
        ..Attempt::default()
    };
    let mut named = BTreeMap::<_, Vec<_>>::new();
    for listed in runs {
        for (name, jobs) in listed.by_name() {
            named
                .entry((listed.workflow_path(), name))
                .or_default()
                .push(jobs);
        }
    }
    let latest = named
        .into_values()
        .flat_map(|all| latest_attempt(all, attempt).0);
    latest.flatten().collect()
}
