//! Jobs that used to be recorded, and now are not.

use runprint_diff::{Cause, Deeds};
use runprint_github::{Run, WorkflowJob};
use runprint_model::v1::{self, AlertKind};
use runprint_store::{
    RepoId,
    github::{Judged, Judgement, TaskLease},
};

use super::lines::{Lines, own_line};
use crate::{
    Commenter, Error, Next,
    jobs::{self, ListedJob, ListedRun},
    sooner,
};

/// A pull request is waiting for its record, and an alert is not. So that an agent's spool can ride
/// out a restart of the services, this waits so many times longer.
const PATIENCE: u32 = 10;

impl Commenter {
    /// Returns when the next record is overdue.
    pub(super) async fn find_lapses(
        &self,
        lease: &TaskLease,
        listed: &ListedRun,
        lines: &mut Lines,
    ) -> Result<Next, Error> {
        let (repo, mut next) = (&lease.repo, None);
        for (ListedJob { job, .. }, last) in self.overdue_jobs(repo, listed).await? {
            let mut judged = Judged {
                run: self.run_of(&listed.run, job),
                line: own_line(&listed.run, false),
                ..Judged::default()
            };
            let due = job.completed_at.unwrap_or_default() + self.settings.waits.profile * PATIENCE;
            if self.now() < due {
                next = sooner(next, Some(due));
            } else if !lines.of(self, repo, &listed.run, false).await?.is_empty() {
                // An acceptance holds until the job has been recorded again.
                let deeds = Deeds::named(&[&last.profile_id]);
                let mut labels = job.labels.clone();
                labels.sort();
                let cause = Cause::of_record(AlertKind::NotRecorded, labels, deeds);
                judged.raised = self
                    .raised(&judged, listed.run.created_at, vec![cause])
                    .await?;
                self.store.put_judged(lease, &judged, self.now_ms()).await?;
            }
        }
        Ok(next)
    }

    /// Those that ran and have no record, each with its last one.
    pub(super) async fn overdue_jobs<'a>(
        &self,
        repo: &RepoId,
        listed: &'a ListedRun,
    ) -> Result<Vec<(ListedJob<'a>, Judgement)>, Error> {
        let mut overdue = Vec::new();
        for each @ ListedJob { job, claim, .. } in jobs::of_head(std::slice::from_ref(listed), 0) {
            // A job that is cancelled before its Worker starts has no record to leave.
            let has_run = job.is_completed() && !each.never_ran() && !job.was_cancelled();
            if has_run && claim.is_none_or(|it| it.job.revision == 0) {
                let mut before = self
                    .store
                    .judgements_before(repo, &self.run_of(&listed.run, job), false, 1)
                    .await?;
                overdue.extend(before.pop().map(|last| (each, last)));
            }
        }
        Ok(overdue)
    }

    /// All that GitHub tells of a job with no record.
    pub(crate) fn run_of(&self, run: &Run, job: &WorkflowJob) -> v1::Run {
        v1::Run {
            server_url: self.github.endpoints().web_url().to_owned(),
            repository_id: run.repository.id,
            repository: run.repository.full_name.to_string(),
            run_id: run.id,
            run_attempt: job.attempt,
            github_job_id: job.id,
            workflow: run.name.clone(),
            workflow_path: run.workflow_path().to_owned(),
            job_name: job.name.clone(),
            event: run.event.clone(),
            git_ref: format!("refs/heads/{}", run.head_branch),
            commit_sha: run.head_sha.to_string(),
            runner_name: job.runner_name.clone(),
            ..v1::Run::default()
        }
    }
}
