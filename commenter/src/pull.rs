//! One look at a pull request: read its head's runs, store the review, and publish it.

use std::{collections::HashSet, sync::Arc, time::Duration};

use jiff::Timestamp;
use prost::Message;
use runprint_github::{Error::Refused, PullRequest, Repository, Run};
use runprint_model::v1::{JobState, Review, ReviewState};
use runprint_render::{Masks, Rules};
use runprint_store::{
    StoreError,
    github::{KnownPull, Place, TaskLease},
};

use crate::{
    Commenter, Error, Next,
    baselines::Baselines,
    jobs::{self, ListedJob, ListedRun},
    landed::{Landing, Rule},
    memory::{HeadMemory, Memory, digest},
    origin::is_from_branch_of,
    sooner,
    sweep::MONTH,
};

pub(crate) const EVENTS: [&str; 3] = ["pull_request", "pull_request_target", "push"];
/// The longest time between two looks at an open pull request whose jobs have landed.
const LONGEST_RECHECK: Duration = Duration::from_mins(30);

pub(crate) struct Look<'a> {
    pub commenter: &'a Commenter,
    pub lease: &'a TaskLease,
    pub api: Repository<'a>,
    pub pull: PullRequest,
    pub memory: Memory,
    pub rules: Arc<Rules>,
    /// When the head's last job completed, by GitHub's clock.
    pub jobs_ended_at: Option<Timestamp>,
    /// Of its walkthroughs, marks and threads, when this look began.
    pub walkthrough_version: Option<i64>,
    saved: Option<KnownPull>,
}

pub(crate) async fn runs_of_head(
    api: &Repository<'_>,
    pull: &PullRequest,
) -> Result<Vec<Run>, Error> {
    let mut runs = api.runs(&pull.head.sha).await?;
    runs.retain(|run| EVENTS.contains(&&*run.event) && is_from_branch_of(run, pull));
    Ok(runs)
}

impl Commenter {
    pub(crate) async fn update_pull(&self, lease: &TaskLease, number: u64) -> Result<Next, Error> {
        let Some(known) = self.store.repository(&lease.repo).await? else {
            return Ok(None);
        };
        let Some(pull) = self.api(&known)?.pull_request(number).await? else {
            let cause = format!("GitHub shows no such pull request in {}", known.name);
            // A new one may not have reached all of GitHub's replicas.
            return match lease.failures {
                ..10 => Err(Error::Inconsistent(cause)),
                _ => Ok(None),
            };
        };
        // The name may have passed to another repository.
        let base = pull.base.repo.as_ref();
        let Some(base) = base.filter(|base| base.id == lease.repo.id) else {
            return Ok(None);
        };
        let saved = self.store.pull(&lease.repo, number).await?;
        let memory = saved
            .as_ref()
            .map(|saved| serde_json::from_slice(&saved.memory));
        let mut look = Look {
            commenter: self,
            lease,
            api: self.github.repository(base.full_name.clone()),
            // Without it the comment is found again by its marker.
            memory: memory.and_then(Result::ok).unwrap_or_default(),
            rules: Rules::of_stored(self.store.rules().await?)?,
            jobs_ended_at: None,
            walkthrough_version: None,
            pull,
            saved,
        };
        if look.has_expired().await? {
            look.save().await?;
            return Ok(None);
        }
        look.follow_head().await?;
        look.take_rechecks().await?;
        let walked = look.keep_walkthrough().await;
        let outcome = look.update(known.first_run_ms).await;
        look.save().await?;
        match (walked, outcome) {
            // Refused tasks are slowed and then given up, which the comment must not be.
            (Err(Error::GitHub(error @ Refused { .. })), Ok(next @ Some(_))) => {
                tracing::warn!(%error, "cannot write the walkthrough's check run");
                Ok(next)
            }
            (walked, outcome) => walked.and(outcome),
        }
    }
}

impl Look<'_> {
    fn is_private(&self) -> bool {
        self.pull.base.repo.as_ref().is_some_and(|it| it.private)
    }

    pub fn masks(&self) -> &Masks {
        self.rules.masks_if(!self.is_private())
    }

    /// Changes when the stored review does, or how it is compared and shown.
    pub fn source(&self) -> String {
        let layout = self.commenter.settings.comment.layout;
        let shown = format!("{layout:?} {:?}", self.rules.patterns);
        self.memory.head.review.clone() + &digest(shown)
    }

    /// Fails if another replica has taken the task over.
    pub async fn save(&mut self) -> Result<(), StoreError> {
        let pull = KnownPull {
            memory: serde_json::to_vec(&self.memory).expect("the memory's keys are text"),
            ..crate::sweep::known(&self.pull)
        };
        if self.saved.as_ref() != Some(&pull) {
            self.commenter.store.put_pull(self.lease, &pull).await?;
            self.saved = Some(pull);
        }
        Ok(())
    }

    /// Whether it is closed and retention has taken its review. Its comment was right when it
    /// was written, and must not come to say that the jobs were never recorded.
    async fn has_expired(&mut self) -> Result<bool, StoreError> {
        let was_reviewed = !self.memory.head.review.is_empty();
        let Some(saved) = (self.saved.as_ref()).filter(|saved| was_reviewed && !saved.is_open)
        else {
            return Ok(false);
        };
        let review = (self.commenter.store).review(&self.lease.repo, saved.number, &saved.head);
        if review.await?.is_some() {
            return Ok(false);
        }
        if self.pull.is_open() {
            // So that it is stored again, even if it comes out the same.
            self.memory.head.review.clear();
        }
        Ok(!self.pull.is_open())
    }

    async fn follow_head(&mut self) -> Result<(), Error> {
        let (store, now) = (&self.commenter.store, self.commenter.now_ms());
        let Some(saved) = &self.saved else {
            return Ok(());
        };
        if saved.head == self.pull.head.sha {
            let latest = crate::from_ms(saved.updated_ms);
            self.pull.updated_at = self.pull.updated_at.max(latest);
            return Ok(());
        }
        if self.pull.updated_at.as_millisecond() < saved.updated_ms {
            let cause = "GitHub answered with an earlier head than before";
            return Err(Error::Inconsistent(cause.to_owned()));
        }
        let left = store.review(&self.lease.repo, saved.number, &saved.head);
        if let Some(mut left) = left.await?.filter(|r| r.state() == ReviewState::Pending) {
            left.set_state(ReviewState::Superseded);
            store.put_review(self.lease, &left, now).await?;
        }
        self.memory.head = HeadMemory::default();
        self.memory.is_followed = true;
        Ok(())
    }

    async fn update(&mut self, first_run_ms: i64) -> Result<Next, Error> {
        let runs = self.runs().await?;
        // Pull requests that lay idle before the first recording are left alone.
        let mut made = runs.iter().map(|listed| listed.run.created_at);
        let mut claims = runs.iter().flat_map(|listed| &listed.claims);
        self.memory.is_followed |= self.pull.created_at.as_millisecond() >= first_run_ms
            || made.any(|at| at.as_millisecond() >= first_run_ms)
            || claims.any(|claim| claim.confirmed().is_some());
        if !self.memory.is_followed {
            return Ok(None);
        }
        let jobs = runs.iter().flat_map(|listed| &listed.jobs);
        self.jobs_ended_at = jobs.filter_map(|job| job.completed_at).max();
        let (review, landing) = self.review(&runs).await?;
        self.store_review(&review).await?;
        self.remember_finished(&runs, landing.state);
        self.enter_base_branch(&review).await?;
        // It was read only for what it vouches for, and some of its artifacts may be gone by now.
        if self.commenter.runs_once && !self.pull.is_open() {
            return Ok(None);
        }

        let is_premature = runs.is_empty() && review.state() == ReviewState::Pending;
        let may_post = self.pull.is_open() && !is_premature;
        // The check must not wait on a comment that cannot be written, as on a locked thread.
        let comment = self.keep_comment(&review, may_post).await;
        let check = match &self.commenter.settings.check_run {
            Some(settings) => self.keep_check(&review, settings).await,
            None => Ok(()),
        };
        match check.and(comment) {
            Ok(comment) => Ok(sooner(comment, self.next_look(&landing, runs.len()))),
            // Refused tasks are slowed and then given up, which would leave the other pending.
            Err(Error::GitHub(error @ Refused { .. })) if landing.state == ReviewState::Pending => {
                tracing::warn!(%error, "cannot write the comment or the check run");
                let poll = self.commenter.now() + self.commenter.settings.waits.poll;
                Ok(sooner(Some(poll), landing.changes_at))
            }
            Err(error) => Err(error),
        }
    }

    async fn runs(&mut self) -> Result<Vec<ListedRun>, Error> {
        let (commenter, repo, pull) = (self.commenter, &self.lease.repo, &self.pull);
        let mut runs = runs_of_head(&self.api, pull).await?;
        let HeadMemory {
            seen_runs: seen,
            finished_runs: finished,
            ..
        } = &mut self.memory.head;
        let confirmed = commenter
            .store
            .confirmed_runs(repo, pull.number, &pull.head.sha);
        for id in confirmed.await? {
            seen.entry(id).or_default();
        }
        for id in seen.keys() {
            if runs.iter().all(|run| run.id != *id) {
                runs.extend(self.api.run(*id).await?);
            }
        }
        seen.extend(runs.iter().map(|run| (run.id, run.name.clone())));
        let mut found = finished.clone();
        for run in runs {
            // After the run, so that a run seen completed has all its jobs listed.
            if let Some(jobs) = jobs::list(&self.api, run.id, self.lease).await? {
                found.insert(run.id, (run, jobs));
            } else if found
                .get(&run.id)
                .is_some_and(|(known, _)| known.attempt != run.attempt)
            {
                found.remove(&run.id);
            }
        }
        let mut listed = Vec::new();
        for (run, jobs) in found.into_values() {
            let claims = commenter.claims(repo, run.id).await?;
            listed.push(ListedRun { run, jobs, claims });
        }
        Ok(listed)
    }

    fn remember_finished(&mut self, runs: &[ListedRun], state: ReviewState) {
        let finished = &mut self.memory.head.finished_runs;
        for ListedRun { run, jobs, .. } in runs {
            if !run.is_completed() {
                finished.remove(&run.id);
            } else if state != ReviewState::Pending {
                let mut jobs = jobs.clone();
                // Only whether there were any is of use here.
                for job in &mut jobs {
                    job.steps.truncate(1);
                }
                finished.insert(run.id, (run.clone(), jobs));
            }
        }
    }

    async fn review(&mut self, runs: &[ListedRun]) -> Result<(Review, Landing), Error> {
        let (commenter, repo) = (self.commenter, &self.lease.repo);
        let jobs = jobs::of_head(runs, self.pull.number);
        let baselines = commenter.baselines(repo, &self.pull, runs).await?;
        self.note_expected(&jobs, &baselines).await?;
        let pull = &self.pull;
        let rule = Rule {
            settings: &commenter.settings,
            now: commenter.now(),
            runs,
            expects_more_runs: baselines.has_other_workflow_than(runs),
        };
        let mut landing = rule.apply(&jobs, &mut self.memory.head);
        let mut reviewed = std::mem::take(&mut landing.jobs);
        for (job, reviewed) in jobs.iter().zip(&mut reviewed) {
            if reviewed.state() == JobState::Recorded {
                reviewed.baseline = baselines.of(job);
            }
        }
        if landing.state != ReviewState::Pending {
            reviewed.extend(baselines.no_longer_run(&jobs));
        }
        let shown: HashSet<_> = jobs
            .iter()
            .filter_map(|job| Some(job.claim?.job.id))
            .collect();
        let claims = runs.iter().flat_map(|listed| &listed.claims);
        let replaced = claims.filter(|claim| claim.is_settled() && !shown.contains(&claim.job.id));
        let review = Review {
            github_host: repo.host.clone(),
            repository_id: repo.id,
            repository: self.api.name().to_string(),
            pull_request: pull.number,
            head_sha: pull.head.sha.to_string(),
            base_ref: pull.base.name.clone(),
            from_fork: pull.is_from_fork(),
            state: landing.state.into(),
            jobs: reviewed,
            replaced: replaced.map(jobs::Claim::profile).collect(),
            base_records: baselines.base_records(&jobs),
            remaining: landing.remaining.take(),
            is_private: self.is_private(),
            base_has_expired: self.memory.head.base_has_expired,
        };
        Ok((review, landing))
    }

    async fn note_expected(
        &mut self,
        jobs: &[ListedJob<'_>],
        baselines: &Baselines,
    ) -> Result<(), Error> {
        let (commenter, expected) = (self.commenter, &mut self.memory.head.expected);
        let (settings, repo) = (&commenter.settings, &self.lease.repo);
        let since = (commenter.now() - MONTH).as_millisecond();
        for each @ ListedJob { job, claim, .. } in jobs {
            let has_run = job.is_completed() && !job.never_ran();
            if expected.contains(&job.id) || !(has_run || claim.is_some()) {
                continue;
            }
            let place = Place {
                runner: job.runner_name.clone(),
                labels: job.labels.clone(),
            };
            let claims = each.listed.claims.iter();
            let claims = claims.filter(|claim| !claim.is_foreign_to(&each.listed.run));
            let mut claimed = claims.map(|claim| &claim.job.run);
            if claim.is_some()
                || claimed
                    .any(|run| run.github_job_id == job.id || run.runner_name == job.runner_name)
                || settings.agent_runners.cover(&job.runner_name)
                || (job.labels.iter()).any(|label| settings.agent_labels.cover(label))
                || baselines.of(each).is_some()
                || commenter.store.has_recorded_at(repo, &place, since).await?
            {
                expected.insert(job.id);
            }
        }
        Ok(())
    }

    async fn store_review(&mut self, review: &Review) -> Result<(), Error> {
        let (now, digest) = (self.commenter.now(), digest(review.encode_to_vec()));
        if self.memory.head.review != digest {
            let (store, mut review) = (&self.commenter.store, review.clone());
            if review.state() != ReviewState::Pending {
                let head = self.commenter.head(&review).await?;
                head.add_deltas(&mut review, &self.rules.aliases);
            }
            store
                .put_review(self.lease, &review, now.as_millisecond())
                .await?;
            let head = &mut self.memory.head;
            (head.review, head.review_changed_at) = (digest, now);
            head.is_on_base_branch = false;
        }
        Ok(())
    }

    fn next_look(&self, landing: &Landing, runs: usize) -> Next {
        let (commenter, waits) = (self.commenter, &self.commenter.settings.waits);
        let idle_since = self.memory.head.review_changed_at;
        if landing.state == ReviewState::Pending {
            let least = if landing.is_ending {
                waits.recheck
            } else {
                waits.poll
            };
            let poll = commenter.back_off(idle_since, least, waits.poll);
            // The pull request, its runs, its comment, and each run's jobs.
            let book = || commenter.pace.book(commenter.now(), 3 + runs, waits.poll);
            let close = landing.ends_unannounced.then(book).flatten();
            return sooner(sooner(Some(poll), close), landing.changes_at);
        }
        // For a re-run or an edit of which no webhook tells.
        let is_live = self.pull.is_open() && commenter.now() < idle_since + MONTH;
        is_live.then(|| commenter.back_off(idle_since, waits.sweep, LONGEST_RECHECK))
    }
}
