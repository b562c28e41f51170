//! Compares one job with its recent runs.

use runprint_diff::{Baseline, Cause, Deeds, Diff, Entry, KeySpec, causes};
use runprint_github::{PullRequest, Run};
use runprint_model::{
    capture::{gap_kinds, is_complete, is_purged},
    job::JobKey,
    review::BASELINE_RUNS,
    v1::{AlertKind, JobResult, Profile},
};
use runprint_render::Rules;
use runprint_store::{
    RepoId,
    github::{Judged, Judgement, Task, TaskLease},
    search::Repositories,
};

use super::lines::{Lines, own_line};
use crate::{Commenter, Error, Next, OVERLAP, jobs::ListedRun, memory::Memory};

/// So many incomplete records of a job in a row are an alert.
const INCOMPLETE_RUNS: u32 = 3;

impl Commenter {
    /// Those whose record is final and has not been judged as it is now. Returns when to try the rest.
    pub(super) async fn judge_jobs(
        &self,
        lease: &TaskLease,
        listed: &ListedRun,
        lines: &mut Lines,
    ) -> Result<Next, Error> {
        let (repo, run) = (&lease.repo, &listed.run);
        let done = self.store.judgements_of_run(repo, run.id).await?;
        let mut next = None;
        for claim in listed.claims.iter().filter(|it| it.is_settled()) {
            let (id, revision) = (claim.job.id.to_string(), claim.job.revision);
            if done
                .iter()
                .any(|it| it.profile_id == id && it.revision == revision)
            {
                continue;
            }
            let Some(profile) = self.store.reviewed_profile(claim.job.id).await? else {
                continue;
            };
            let is_tag = claim.job.run.git_ref.starts_with("refs/tags/");
            let lines = lines.of(self, repo, run, is_tag).await?;
            let judged = self.judge(repo, (run, is_tag), &profile, lines).await?;
            let job = listed
                .jobs
                .iter()
                .find(|it| Some(it.id) == claim.github_job_id());
            let until = job.and_then(|it| it.completed_at).unwrap_or_default()
                + self.settings.waits.profile;
            if !judged.raised.is_empty()
                && self.now() < until
                && self.awaits_merge(repo, run).await?
            {
                next = Some(self.now() + self.settings.waits.recheck);
                continue;
            }
            self.store.put_judged(lease, &judged, self.now_ms()).await?;
            metrics::counter!("runprint_commenter_drift_jobs_total").increment(1);
        }
        Ok(next)
    }

    async fn judge(
        &self,
        repo: &RepoId,
        (run, is_tag): (&Run, bool),
        profile: &Profile,
        lines: Vec<String>,
    ) -> Result<Judged, Error> {
        let (made_ms, cancelled) = (
            run.created_at.as_millisecond(),
            profile.result() == JobResult::Cancelled,
        );
        let mut judged = Judged {
            run: profile.run.clone().unwrap_or_default(),
            profile_id: profile.id.clone(),
            line: own_line(run, is_tag),
            entered_ms: (!cancelled).then_some(made_ms),
            ..Judged::default()
        };
        let names: Vec<_> = lines.iter().map(String::as_str).collect();
        let records = self
            .store
            .recent_records(repo, &names, (&judged.run, made_ms), BASELINE_RUNS)
            .await?;
        let ids = records.iter().map(|it| &*it.id).collect();
        let baseline = Baseline::of_records(&records, self.store.reviewed_profiles(&ids).await?);
        if !lines.is_empty() {
            let (news, grave) = self.news(repo, &baseline, profile).await?;
            let is_learning = baseline.runs.is_empty();
            let (mut told, mut doubtful) = if is_learning {
                (grave, news)
            } else {
                (news, Vec::new())
            };
            doubtful
                .retain(|it| it.is_of_package() && told.iter().all(|other| other.key != it.key));
            told.extend(self.lack(repo, &judged, profile).await?);
            judged.raised = self.raised(&judged, run.created_at, told).await?;
            for alert in self.raised(&judged, run.created_at, doubtful).await? {
                if self.is_open(&alert.alert_id).await? {
                    judged.raised.push(alert);
                }
            }
        }
        judged.judgement = Some(Judgement {
            profile_id: profile.id.clone(),
            revision: profile.revision,
            complete: is_complete(profile),
            cancelled,
            made_ms,
            baseline_runs: baseline.runs.len(),
            lines,
        });
        Ok(judged)
    }

    /// All that is new and that no merged pull request vouches for, and of that what no job may learn.
    async fn news(
        &self,
        repo: &RepoId,
        baseline: &Baseline,
        profile: &Profile,
    ) -> Result<(Vec<Cause>, Vec<Cause>), Error> {
        let rules = Rules::of_stored(self.store.rules().await?)?;
        let vouched = Deeds::from_bytes(&self.store.vouched(repo).await?);
        let diff = Diff::new(baseline, [profile], KeySpec::exact(&rules.aliases));
        let is_unvouched = |it: &Entry| !vouched.has(&it.activity, it.port, it.profile);
        Ok((
            causes(&diff, &rules.aliases, is_unvouched),
            causes(&diff, &rules.aliases, |it| {
                is_unvouched(it) && it.activity.is_always_news()
            }),
        ))
    }

    /// A job that is learning must not learn what a package is suspected of elsewhere.
    async fn is_open(&self, alert_id: &str) -> Result<bool, Error> {
        let alert = self.store.alert(alert_id, &Repositories::All).await?;
        Ok(alert.is_some_and(|it| it.open))
    }

    async fn lack(
        &self,
        repo: &RepoId,
        judged: &Judged,
        profile: &Profile,
    ) -> Result<Option<Cause>, Error> {
        if is_complete(profile) || is_purged(profile) || judged.entered_ms.is_none() {
            return Ok(None);
        }
        let before = self
            .store
            .judgements_before(repo, &judged.run, false, INCOMPLETE_RUNS - 1)
            .await?;
        if before.iter().filter(|it| !it.complete).count() + 1 < INCOMPLETE_RUNS as usize {
            return Ok(None);
        }
        // An acceptance holds until the job has been complete again.
        let whole = self
            .store
            .judgements_before(repo, &judged.run, true, 1)
            .await?;
        let since = whole.first().map_or("", |it| &it.profile_id);
        let deeds = Deeds::named(&[JobKey::of(&judged.run).as_str(), since]);
        Ok(Some(Cause::of_record(
            AlertKind::Incomplete,
            gap_kinds(profile),
            deeds,
        )))
    }

    /// The pull requests whose merge may have started the run.
    pub(crate) async fn merged_near(&self, run: &Run) -> Result<Vec<PullRequest>, Error> {
        let near = run.created_at - OVERLAP..=run.created_at + OVERLAP;
        let mut pulls = self.api_of(run).pull_requests_since(*near.start()).await?;
        pulls.retain(|pull| pull.merged_at.is_some_and(|at| near.contains(&at)));
        Ok(pulls)
    }

    /// Whether a pull request was merged just before the run, and has yet to say what it vouches for.
    async fn awaits_merge(&self, repo: &RepoId, run: &Run) -> Result<bool, Error> {
        let mut awaits = false;
        for pull in self.merged_near(run).await? {
            let saved = self.store.pull(repo, pull.number).await?;
            let memory = saved.and_then(|it| serde_json::from_slice::<Memory>(&it.memory).ok());
            if memory.is_some_and(|it| it.is_followed && !it.head.is_on_base_branch) {
                self.store
                    .wake(repo, Task::PullRequest(pull.number), self.now_ms())
                    .await?;
                awaits = true;
            }
        }
        Ok(awaits)
    }
}
