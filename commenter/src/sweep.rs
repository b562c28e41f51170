//! Finds the pull requests and runs of a repository that no webhook has told of.

use std::time::Duration;

use runprint_github::{PullRequest, Repository};
use runprint_store::{
    RepoId,
    github::{KnownPull, KnownRepository, Task, TaskLease},
};

use crate::{Commenter, Error, Next, OVERLAP, drift::has_no_pull_request, from_ms};

/// What has been idle this long is no longer looked at unasked.
pub(crate) const MONTH: Duration = Duration::from_hours(30 * 24);

impl Commenter {
    /// Notes a confirmed job. From its first, a repository's pull requests get comments.
    pub(crate) async fn start_sweeping(
        &self,
        repo: &RepoId,
        name: &str,
        run_ms: i64,
    ) -> Result<(), Error> {
        let now = self.now_ms();
        // Sweeps that were given up start again, and a busy repository gets no extra ones.
        let hour_ago = now - 3_600_000;
        let known = self.store.repository(repo).await?;
        if known.is_none_or(|known| known.name != name || known.last_recorded_ms < hour_ago) {
            // The re-run of an old run must not bring comments to all that came after it.
            let first = run_ms.max(hour_ago);
            self.store.note_recording(repo, name, first, now).await?;
            self.store.wake(repo, Task::Sweep, now).await?;
        }
        Ok(())
    }

    pub(crate) async fn sweep(&self, lease: &TaskLease) -> Result<Next, Error> {
        let (repo, now) = (&lease.repo, self.now());
        let Some(repository) = self.store.repository(repo).await? else {
            return Ok(None);
        };
        let since = from_ms(repository.swept_ms.max(repository.first_run_ms)) - OVERLAP;
        let mut latest = repository.swept_ms;
        for pull in self.api(&repository)?.pull_requests_since(since).await? {
            let listed = known(&pull);
            latest = latest.max(listed.updated_ms);
            if pull.updated_at >= since {
                let stored = self.store.pull(repo, pull.number).await?;
                let state = |pull: KnownPull| (pull.head, pull.is_open, pull.updated_ms);
                if stored.map(state) != Some(state(listed)) {
                    let task = Task::PullRequest(pull.number);
                    self.store.wake(repo, task, now.as_millisecond()).await?;
                }
            } else if repository.swept_ms == 0 && listed.is_open {
                // So that its next push is seen to be one, even if no workflow runs.
                self.store.add_pull(lease, &listed).await?;
            }
        }
        let latest_run = self.sweep_runs(repo, &repository).await?;
        if (latest, latest_run) != (repository.swept_ms, repository.runs_swept_ms) {
            self.store.note_sweep(repo, latest, latest_run).await?;
        }
        let is_live = now < from_ms(repository.last_recorded_ms.max(latest)) + MONTH;
        Ok(is_live.then(|| now + self.settings.waits.sweep))
    }

    /// Finds the runs of recorded workflows that no agent has reported. Returns when the latest was made.
    async fn sweep_runs(&self, repo: &RepoId, repository: &KnownRepository) -> Result<i64, Error> {
        let mut latest = repository.runs_swept_ms;
        if !self.store.has_judged(repo, None).await? {
            return Ok(latest);
        } else if latest == 0 {
            latest = (self.now() - self.settings.waits.sweep).as_millisecond();
        }
        for run in self
            .api(repository)?
            .runs_since(from_ms(latest) - OVERLAP)
            .await?
        {
            latest = latest.max(run.created_at.as_millisecond());
            if has_no_pull_request(&run)
                && self.store.followed_run(repo, run.id).await?.is_none()
                && self
                    .store
                    .has_judged(repo, Some(run.workflow_path()))
                    .await?
            {
                self.store
                    .wake(repo, Task::Run(run.id), self.now_ms())
                    .await?;
            }
        }
        Ok(latest)
    }

    pub(crate) fn api(&self, repository: &KnownRepository) -> Result<Repository<'_>, Error> {
        let name = repository.name.parse();
        let name = name.map_err(|error| Error::Inconsistent(format!("{error}")))?;
        Ok(self.github.repository(name))
    }
}

pub(crate) fn known(pull: &PullRequest) -> KnownPull {
    KnownPull {
        number: pull.number,
        head: pull.head.sha.clone(),
        is_open: pull.is_open(),
        updated_ms: pull.updated_at.as_millisecond(),
        memory: Vec::new(),
    }
}
