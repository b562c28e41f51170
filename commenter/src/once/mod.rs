//! One report with no server. A store in memory is filled from the runs' artifacts, and then the
//! commenter's own tasks decide and write everything.

mod artifact;
mod gather;

use std::time::Duration;

use runprint_github::{Client, PullRequest, RepoName, Run};
use runprint_model::v1;
use runprint_store::{
    RepoId, Store,
    github::{KnownPull, Task},
};

use self::gather::Gathering;
use crate::{
    Commenter, Error, Settings, Waits, drift::has_no_pull_request, memory::Memory,
    origin::open_pulls_of, pull::runs_of_head, sweep::known,
};

/// How often a pull request that changes while it is reported is looked at.
const MAX_LOOKS: usize = 5;

/// Brings all that this run bears on up to date, and returns what that was, in words.
pub async fn report_once(
    github: Client,
    settings: Settings,
    rules: &v1::Rules,
    (name, run_id): (RepoName, u64),
) -> Result<Vec<String>, Error> {
    // An artifact is there when its job has completed, or never.
    let waits = Waits {
        settle: Duration::ZERO,
        profile: Duration::ZERO,
        no_run: Duration::ZERO,
        edit: Duration::ZERO,
        ..Waits::default()
    };
    let store = Store::in_memory().await?;
    store.put_rules(&["report"], rules).await?;
    let commenter = Commenter {
        runs_once: true,
        ..Commenter::new(store, github.in_workflow(), Settings { waits, ..settings })
    };
    let run = commenter
        .github
        .repository(name.clone())
        .run(run_id)
        .await?;
    let run =
        run.ok_or_else(|| Error::Inconsistent(format!("GitHub shows no run {run_id} in {name}")))?;
    Box::pin(commenter.report(&run)).await
}

impl Commenter {
    async fn report(&self, run: &Run) -> Result<Vec<String>, Error> {
        let (host, id, now) = (self.host().to_owned(), run.repository.id, self.now_ms());
        let (repo, api) = (RepoId { host, id }, self.api_of(run));
        self.store
            .note_recording(&repo, api.name().as_str(), 0, now)
            .await?;
        self.store.wake(&repo, Task::Sweep, now).await?;
        let lease = self
            .store
            .take_task(self.host(), &[], now, i64::MAX)
            .await?;
        let lease = lease.expect("a new store's one task is free");
        let mut gathering = Gathering::new(self, &lease, self.api_of(run));

        let mut pulls = Vec::new();
        if crate::pull::EVENTS.contains(&&*run.event) {
            pulls = open_pulls_of(&api, run).await?;
        }
        let mut done = Vec::new();
        if has_no_pull_request(run) {
            let default = api.default_branch().await?;
            if pulls.is_empty() || run.head_branch == default {
                gathering.report_drift(run, &default).await?;
                done.push(format!(
                    "compared run {} with its workflow's earlier runs",
                    run.id
                ));
            }
        }
        for pull in pulls {
            gathering.report_pull(pull.number).await?;
            done.push(format!("brought pull request #{} up to date", pull.number));
        }
        Ok(done)
    }
}

impl Gathering<'_> {
    async fn report_drift(&mut self, run: &Run, default_branch: &str) -> Result<(), Error> {
        for pull in self.commenter.merged_near(run).await? {
            if pull.base.name == run.head_branch {
                let runs = runs_of_head(&self.api, &pull).await?;
                self.look_at(&pull, &runs).await?;
            }
        }
        self.gather_with_lines(run, default_branch).await?;
        self.commenter
            .confirm_run(self.lease, run.id)
            .await
            .map(drop)
    }

    /// Reports run side by side and share no lock. So each looks again after it has written, and
    /// the last to write has then seen the last change.
    async fn report_pull(&mut self, number: u64) -> Result<(), Error> {
        let mut reported = None;
        for _ in 0..MAX_LOOKS {
            let Some(pull) = self.api.pull_request(number).await? else {
                break;
            };
            let runs = runs_of_head(&self.api, &pull).await?;
            let states = runs.iter().map(|it| (it.id, it.attempt, it.is_completed()));
            let state = Some((pull.head.sha.clone(), states.collect::<Vec<_>>()));
            if reported == state && !self.delete_doubles(number).await? {
                break;
            }
            self.look_at(&pull, &runs).await?;
            reported = state;
        }
        Ok(())
    }

    /// Every report keeps the oldest, so that two cannot delete each other's.
    async fn delete_doubles(&self, number: u64) -> Result<bool, Error> {
        let own = self.commenter.own_comments(&self.api, number).await?;
        for double in own.iter().skip(1) {
            self.api.delete_comment(double.id).await?;
        }
        Ok(own.len() > 1)
    }

    async fn look_at(&mut self, pull: &PullRequest, runs: &[Run]) -> Result<(), Error> {
        let store = &self.commenter.store;
        let saved = store.pull(&self.lease.repo, pull.number).await?;
        let saved = saved.and_then(|it| serde_json::from_slice::<Memory>(&it.memory).ok());
        let mut memory = Memory {
            is_followed: true,
            comment: saved.unwrap_or_default().comment,
            ..Memory::default()
        };
        // Another report may have written since, so the comment is compared anew.
        memory.comment.written.source.clear();
        for run in runs {
            let expired = self.gather_with_base(run, pull).await?;
            memory.head.base_has_expired |= !expired.is_empty();
            memory.head.expected.extend(expired);
        }
        let memory = serde_json::to_vec(&memory).expect("the memory's keys are text");
        store
            .put_pull(
                self.lease,
                &KnownPull {
                    memory,
                    ..known(pull)
                },
            )
            .await?;
        Box::pin(self.commenter.update_pull(self.lease, pull.number))
            .await
            .map(drop)
    }
}
