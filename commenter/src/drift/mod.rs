//! Runs with no pull request. Each job is compared with its recent runs, and what is new becomes an
//! alert before the job's record joins any baseline.

mod check;
mod judge;
mod lapses;
mod lines;
mod raise;

use std::time::Duration;

use runprint_github::{Run, WorkflowJob};
use runprint_store::github::{FollowedRun, TaskLease};

use self::lines::Lines;
pub(crate) use self::lines::{has_no_pull_request, own_line};
use crate::{
    Commenter, Error, Next, from_ms,
    jobs::{self, ListedRun},
    sooner,
};

/// Between two looks at a run that has not completed, or at one whose record is overdue.
const LONGEST_PAUSE: Duration = Duration::from_mins(5);

impl Commenter {
    /// `listed` is the run with its jobs, if an agent's claim has led to it.
    pub(crate) async fn follow_drift(
        &self,
        lease: &TaskLease,
        id: u64,
        listed: Option<(Run, Vec<WorkflowJob>)>,
    ) -> Result<Next, Error> {
        let found = match listed {
            Some(listed) => Some(listed),
            None => self.unclaimed_run(lease, id).await?,
        };
        let Some((run, jobs)) = found.filter(|(run, _)| has_no_pull_request(run)) else {
            return Ok(None);
        };
        let followed = self.store.followed_run(&lease.repo, id).await?;
        let made_ms = run.created_at.as_millisecond();
        let memory = followed.clone().unwrap_or(FollowedRun {
            made_ms,
            ..FollowedRun::default()
        });
        if followed.is_none() {
            self.store.follow_run(&lease.repo, id, &memory).await?;
        }
        let claims = self.claims(&lease.repo, id).await?;
        let listed = ListedRun { run, jobs, claims };
        let mut lines = Lines::default();
        let unjudged = self.judge_jobs(lease, &listed, &mut lines).await?;
        let overdue = self.find_lapses(lease, &listed, &mut lines).await?;
        let is_over = listed.run.is_completed() && unjudged.is_none();
        self.keep_drift_check(lease, &listed, memory, is_over)
            .await?;

        let (waits, woken) = (&self.settings.waits, from_ms(lease.woken_ms));
        let poll = self.back_off(woken, waits.poll, LONGEST_PAUSE);
        let is_running = !listed.run.is_completed() && poll < woken + waits.deadline;
        Ok(sooner(
            sooner(unjudged, overdue),
            is_running.then_some(poll),
        ))
    }

    /// One that no agent has reported matters only if its workflow used to be recorded.
    async fn unclaimed_run(
        &self,
        lease: &TaskLease,
        id: u64,
    ) -> Result<Option<(Run, Vec<WorkflowJob>)>, Error> {
        let repo = &lease.repo;
        let (Some(known), true) = (
            self.store.repository(repo).await?,
            self.store.has_judged(repo, None).await?,
        ) else {
            return Ok(None);
        };
        let api = self.api(&known)?;
        let run = api
            .run(id)
            .await?
            .filter(|run| run.repository.id == repo.id);
        let Some(run) = run.filter(has_no_pull_request) else {
            return Ok(None);
        };
        if !self
            .store
            .has_judged(repo, Some(run.workflow_path()))
            .await?
        {
            return Ok(None);
        }
        Ok(jobs::list(&api, id, lease).await?.map(|jobs| (run, jobs)))
    }
}
