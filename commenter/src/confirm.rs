//! Checks what agents say of a run's jobs against what GitHub says.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use jiff::Timestamp;
use runprint_github as github;
use runprint_model::v1::{Confirmation, Run, Standing};
use runprint_store::{
    RepoId,
    github::{CheckedClaim, Place, Task, TaskLease},
};

use crate::{Commenter, Error, Next, from_ms, jobs::Claim, origin::open_pulls_of, sooner};

/// How far a runner's clock may be from GitHub's.
const CLOCK_SLACK: Duration = Duration::from_mins(2);

/// A run as GitHub shows it.
pub(crate) struct RunOnGitHub {
    run: github::Run,
    jobs: Vec<github::WorkflowJob>,
}

impl Commenter {
    pub(crate) async fn confirm_run(&self, lease: &TaskLease, id: u64) -> Result<Next, Error> {
        let (facts, is_outstanding) = self.confirm_claims(lease, id).await?;
        let drift = self
            .follow_drift(lease, id, facts.map(|it| (it.run, it.jobs)))
            .await?;
        let waits = &self.settings.waits;
        let woken = from_ms(lease.woken_ms);
        let next = self.back_off(woken, waits.recheck, waits.poll);
        let is_awaited = is_outstanding && next < woken + waits.deadline + waits.profile;
        Ok(sooner(is_awaited.then_some(next), drift))
    }

    /// Also returns whether GitHub has yet to say its last on some claim.
    pub(crate) async fn confirm_claims(
        &self,
        lease: &TaskLease,
        id: u64,
    ) -> Result<(Option<RunOnGitHub>, bool), Error> {
        let claims = self.claims(&lease.repo, id).await?;
        // Each under the name that it gave, to which an agent's token may be limited.
        let mut facts = BTreeMap::new();
        for claim in &claims {
            let name = claim.job.run.repository.as_str();
            if !facts.contains_key(name) {
                facts.insert(name, self.facts(lease, name, id).await?);
            }
        }
        let mut findings = Vec::new();
        for claim in &claims {
            let facts = &facts[claim.job.run.repository.as_str()];
            findings.push(self.examine(&lease.repo, claim, facts.as_ref()).await?);
        }
        mark_conflicts(&mut findings);

        let outstanding = claims.iter().zip(&findings).any(|(claim, finding)| {
            let found = &finding.confirmation;
            let ending = claim.job.revision > 0 && found.run.is_some() && !found.job_completed;
            ending || found.standing() == Standing::Unconfirmed
        });
        let facts = facts.into_values().find_map(Result::ok);
        self.store_findings(lease, &claims, findings, facts.as_ref().map(|it| &it.run))
            .await?;
        Ok((facts, outstanding))
    }

    pub(crate) async fn claims(&self, repo: &RepoId, run: u64) -> Result<Vec<Claim>, Error> {
        let claims = self.store.claims_on_run(repo, run).await?.into_iter();
        let claim = |(job, confirmation)| Claim { job, confirmation };
        Ok(claims.map(claim).collect())
    }

    /// The inner error says why GitHub has no such run.
    async fn facts(
        &self,
        lease: &TaskLease,
        name: &str,
        id: u64,
    ) -> Result<Result<RunOnGitHub, String>, Error> {
        let api = match name.parse() {
            Ok(name) => self.github.repository(name),
            Err(error) => return Ok(Err(format!("{error}"))),
        };
        Ok(match api.run(id).await {
            Ok(Some(run)) if run.repository.id == lease.repo.id => {
                let jobs = crate::jobs::list(&api, id, lease).await?;
                let found = jobs.map(|jobs| RunOnGitHub { run, jobs });
                found.ok_or_else(|| "GitHub does not list the run's jobs".to_owned())
            }
            Ok(Some(_)) => Err(format!("{name} has another id")),
            Ok(None) => Err(format!("GitHub shows no such run in {name}")),
            Err(error @ github::Error::NotInstalled { .. }) => Err(error.to_string()),
            Err(error) => return Err(error.into()),
        })
    }

    async fn examine(
        &self,
        repo: &RepoId,
        claim: &Claim,
        facts: Result<&RunOnGitHub, &String>,
    ) -> Result<CheckedClaim, Error> {
        let known = claim.confirmation.clone().unwrap_or_default();
        let mut finding = match facts {
            Ok(facts) => match self.job_of(claim, facts).await? {
                Some(job) => self.describe(repo, claim, &facts.run, job).await?,
                None => doubted("GitHub shows no such job on that runner in that attempt"),
            },
            Err(reason) => doubted(reason),
        };
        let found = &mut finding.confirmation;
        // GitHub forgets old runs and its replicas lag, which takes back nothing that it said.
        let is_behind = found.run.is_none() || (known.job_completed && !found.job_completed);
        if known.run.is_some() && is_behind {
            *found = known;
            return Ok(finding);
        }
        let now = self.now();
        let first = known.first_checked_at.map(|first| first.seconds);
        let first = first.unwrap_or(now.as_second());
        found.first_checked_at = Some(runprint_model::Timestamp {
            seconds: first,
            nanos: 0,
        });
        if found.run.is_none() && now >= from_ms(first * 1000) + self.settings.waits.profile {
            found.set_standing(Standing::Refuted);
        }
        Ok(finding)
    }

    async fn job_of<'a>(
        &self,
        claim: &Claim,
        facts: &'a RunOnGitHub,
    ) -> Result<Option<&'a github::WorkflowJob>, Error> {
        let claimed = &claim.job.run;
        let mut candidates = facts.jobs.iter().filter(|job| {
            job.attempt == claimed.run_attempt
                && !job.runner_name.is_empty()
                && job.runner_name == claimed.runner_name
        });
        if claimed.github_job_id != 0 {
            return Ok(candidates.find(|job| job.id == claimed.github_job_id));
        }
        // GitHub Enterprise Server does not tell the runner the job's id.
        let is_known = |job: &&github::WorkflowJob| Some(job.id) == claim.github_job_id();
        let known = candidates.clone().find(is_known);
        if claim.is_settled() {
            return Ok(known);
        }
        // Without the name, the runner's last job would pass for one that is not yet listed.
        let is_masked = claimed.job_name.is_empty() || claimed.job_name.contains("***");
        let mut named = candidates.filter(|job| is_masked || job.name == claimed.job_name);
        let Some(profile) = self.store.profile(claim.job.id).await? else {
            // A guess, which is not final until the profile gives a time.
            return Ok(named.find(|job| !job.is_completed()));
        };
        let started = profile.started_at.unwrap_or_default().seconds;
        let started = from_ms(started.saturating_mul(1000));
        Ok(by_time(named, started, self.now()).or(known))
    }

    async fn describe(
        &self,
        repo: &RepoId,
        claim: &Claim,
        run: &github::Run,
        job: &github::WorkflowJob,
    ) -> Result<CheckedClaim, Error> {
        let origin = self.origin(repo, claim, run).await?;
        if origin.is_none() && run.event == "pull_request_target" {
            return Ok(doubted(
                "its commit is no head of the pull request that it names",
            ));
        }
        let mut confirmed = Run {
            server_url: self.github.endpoints().web_url().to_owned(),
            repository: run.repository.full_name.to_string(),
            github_job_id: job.id,
            workflow_path: run.workflow_path().to_owned(),
            job_name: job.name.clone(),
            event: run.event.clone(),
            commit_sha: run.head_sha.to_string(),
            pull_request: 0,
            head_ref: String::new(),
            base_ref: String::new(),
            ..claim.job.run.clone()
        };
        let mut from_fork = run.head_repository_id() != Some(repo.id);
        if let Some(origin) = origin {
            (confirmed.pull_request, from_fork) = (origin.number, origin.from_fork);
            confirmed.commit_sha = origin.head.to_string();
            (confirmed.head_ref, confirmed.base_ref) = (origin.head_ref, origin.base_ref);
        }
        let has_place = confirmed.pull_request != 0 || (run.event == "push" && !from_fork);
        let steps = job.steps.iter().filter(|step| !step.was_skipped());
        let is_purged = !claim.job.complete && self.store.is_purged(claim.job.id).await?;
        let steps = steps.filter(|_| job.is_completed() && !is_purged);
        let place = Place {
            runner: job.runner_name.clone(),
            labels: job.labels.clone(),
        };
        // That one job has the action says nothing of the others on such runners.
        let has_agent = claim.job.agent != runprint_model::artifact::AGENT;
        Ok(CheckedClaim {
            place: if has_agent { place } else { Place::default() },
            comparable: has_place && job.is_completed() && !job.was_cancelled(),
            confirmation: Confirmation {
                standing: Standing::Confirmed.into(),
                run: Some(confirmed),
                from_fork,
                job_completed: job.is_completed(),
                cancelled: job.was_cancelled(),
                step_names: steps.map(|step| step.name.clone()).collect(),
                ..Confirmation::default()
            },
        })
    }

    async fn store_findings(
        &self,
        lease: &TaskLease,
        claims: &[Claim],
        findings: Vec<CheckedClaim>,
        run: Option<&github::Run>,
    ) -> Result<(), Error> {
        let (repo, now) = (&lease.repo, self.now_ms());
        let confirmed = findings.iter().filter_map(|f| f.confirmation.run.as_ref());
        let mut pulls: BTreeSet<_> = confirmed.map(|run| run.pull_request).collect();
        let all = claims.iter().zip(findings);
        let changed = all.filter(|(claim, f)| claim.confirmation.as_ref() != Some(&f.confirmation));
        let changed: Vec<_> = changed.map(|(claim, f)| (&claim.job, f)).collect();
        for (job, CheckedClaim { confirmation, .. }) in &changed {
            if confirmation.standing() == Standing::Refuted {
                let (profile, reason) = (job.id, &confirmation.reason);
                tracing::warn!(%profile, agent = job.agent, reason, "GitHub does not confirm a job");
                metrics::counter!("runprint_commenter_refuted_claims_total").increment(1);
            }
        }

        // Before the findings, so that a failure here is made good by the next try.
        let is_news = changed.iter().any(|(_, f)| f.confirmation.run.is_some());
        if let Some(run) = run.filter(|_| is_news) {
            let made = run.created_at.as_millisecond();
            let name = run.repository.full_name.as_str();
            self.start_sweeping(repo, name, made).await?;
            if run.event == "push" {
                let open = open_pulls_of(&self.api_of(run), run).await?;
                pulls.extend(open.iter().map(|pull| pull.number));
            }
        }
        if !changed.is_empty() {
            self.store.put_checked_claims(lease, &changed, now).await?;
        }
        if let Some(run) = run {
            pulls.extend(self.store.pulls_at(repo, &run.head_sha).await?);
        }
        for number in pulls.into_iter().filter(|number| *number != 0) {
            let task = Task::PullRequest(number);
            self.store.wake(repo, task, now).await?;
        }
        Ok(())
    }
}

fn doubted(reason: &str) -> CheckedClaim {
    let confirmation = Confirmation {
        standing: Standing::Unconfirmed.into(),
        reason: reason.to_owned(),
        ..Confirmation::default()
    };
    CheckedClaim {
        confirmation,
        ..CheckedClaim::default()
    }
}

/// Of the jobs that were running at about that time, the one that began nearest to it.
fn by_time<'a>(
    jobs: impl Iterator<Item = &'a github::WorkflowJob>,
    started: Timestamp,
    now: Timestamp,
) -> Option<&'a github::WorkflowJob> {
    let begin = |job: &github::WorkflowJob| job.started_at.unwrap_or_default();
    let span = |job: &github::WorkflowJob| {
        begin(job) - CLOCK_SLACK..=job.completed_at.unwrap_or(now) + CLOCK_SLACK
    };
    jobs.filter(|job| span(job).contains(&started))
        .min_by_key(|job| started.duration_since(begin(job)).abs())
}

fn mark_conflicts(findings: &mut [CheckedClaim]) {
    let job = |finding: &CheckedClaim| Some(finding.confirmation.run.as_ref()?.github_job_id);
    let jobs: Vec<_> = findings.iter().filter_map(job).collect();
    for finding in findings {
        let rivals = jobs.iter().filter(|id| Some(**id) == job(finding));
        if rivals.count() > 1 {
            finding.comparable = false;
            finding.confirmation.set_standing(Standing::Conflicting);
            "another profile claims the same job".clone_into(&mut finding.confirmation.reason);
        }
    }
}
