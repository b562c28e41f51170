//! From a permalink to all that its visitor may see of the job.

use runprint_diff::{Baseline, Diff, Head, HeadJob};
use runprint_model::{
    ProfileId,
    capture::is_purged,
    confirmation::summarize,
    job::{Attempt, JobKey, JobName, latest_attempt},
    review::BASELINE_RUNS,
    v1::{Comparison, Confirmation, GapKind, Identity, JobState, Profile, Review, Standing},
};
use runprint_render::{Mask, Masks, mask_all};
use runprint_store::{RepoId, ReportedJob, github_host};

use crate::{
    access::Reader,
    web::{Failure, Repo, View, Visitor},
};

/// A job whose permalink is exact, and that the visitor may see.
pub struct Permitted {
    job: ReportedJob,
    confirmation: Option<Confirmation>,
    /// `None` for a job that names no repository.
    pub repo: Option<Repo>,
}

/// Another job of the same commit or run, or the job itself.
pub struct Sibling {
    pub name: JobName,
    pub run_id: u64,
    pub run_attempt: u32,
    /// Its profile's id, or else why it has none.
    pub profile: Result<String, &'static str>,
}

pub struct Loaded {
    pub repo: Option<Repo>,
    pub standing: Standing,
    pub from_fork: bool,
    /// The id of the profile that is shown, which is one of the job's attempts.
    id: String,
    pub job: HeadJob,
    /// It has been compared, with a base branch or with its own recent runs.
    pub has_base: bool,
    /// It is a job of a pull request's head, whose jobs are its siblings.
    pub is_reviewed: bool,
    pub siblings: Vec<Sibling>,
}

impl Loaded {
    pub fn alone(profile: Profile) -> Self {
        Self {
            repo: None,
            standing: Standing::Unspecified,
            from_fork: false,
            id: profile.id.clone(),
            job: HeadJob::recorded([profile]),
            has_base: false,
            is_reviewed: false,
            siblings: Vec::new(),
        }
    }

    pub fn profile(&self) -> &Profile {
        let own = self.job.attempts().find(|it| it.id == self.id);
        own.expect("the job was chosen for it")
    }

    pub fn is_compared(&self) -> bool {
        self.has_base && !is_purged(self.profile())
    }

    pub fn comparison(&self, visitor: &Visitor) -> Option<Comparison> {
        // A review has only profiles of jobs that GitHub knows.
        let summary = |profile: &Profile| {
            let mut summary = summarize(profile);
            let conflicts = summary.gaps().any(|gap| gap == GapKind::ConflictingClaims);
            summary.set_identity(if conflicts {
                Identity::Conflicting
            } else {
                Identity::Confirmed
            });
            summary
        };
        self.is_compared()
            .then(|| self.job.comparison(visitor.aliases(), summary))
    }

    pub fn diff(&self, visitor: &Visitor) -> Diff<'_> {
        if self.is_compared() {
            return self.job.diff(visitor.aliases());
        }
        Diff::alone([self.profile()])
    }
}

impl Mask for Loaded {
    fn mask(&mut self, masks: &Masks) {
        self.job.mask(masks);
        mask_all(self.siblings.iter_mut().map(|it| &mut it.name), masks);
    }
}

fn is_confirmed(confirmation: Option<&Confirmation>) -> bool {
    confirmation.is_some_and(|found| found.standing() == Standing::Confirmed)
}

impl Permitted {
    pub async fn find(visitor: &Visitor, run_id: &str, id: ProfileId) -> Result<Self, Failure> {
        let store = visitor.site().store();
        let job = store.job(id).await?;
        let job = job.filter(|job| job.revision > 0 && job.run.run_id.to_string() == run_id);
        let job = job.ok_or(Failure::NotFound)?;
        let confirmation = store.confirmation(id).await?;
        let claimed = RepoId {
            host: github_host(&job.run.server_url),
            id: job.run.repository_id,
        };
        let reads_all = visitor.reader().is_some_and(Reader::reads_everything);
        // The name that is stored for the id may be its former owner's.
        let is_beyond_token = visitor
            .reader()
            .is_some_and(|it| !it.may_read(&job.run.repository));
        let repo = match visitor
            .claimed_repository(claimed, &job.run.repository)
            .await
        {
            Ok(repo) if repo.view == View::Full && is_beyond_token => {
                return Err(Failure::NotFound);
            }
            Ok(repo) if repo.view == View::Full || is_confirmed(confirmation.as_ref()) => {
                Some(repo)
            }
            Err(Failure::NotFound) if reads_all => None,
            Ok(_) => return Err(Failure::NotFound),
            Err(failure) => return Err(failure),
        };
        Ok(Self {
            job,
            confirmation,
            repo,
        })
    }

    pub fn view(&self) -> View {
        self.repo.as_ref().map_or(View::Full, |repo| repo.view)
    }

    /// As yet without masks.
    async fn profile(&self, visitor: &Visitor) -> Result<Profile, Failure> {
        let store = visitor.site().store();
        let confirmed = self.confirmation.as_ref().and_then(|c| c.run.as_ref());
        let profile = match confirmed {
            Some(_) => store.reviewed_profile(self.job.id).await?,
            None => store.profile(self.job.id).await?,
        };
        // Access was judged on a claim that the agent may have changed since.
        let judged = confirmed.unwrap_or(&self.job.run);
        let is_judged = |profile: &Profile| {
            let run = profile.run.clone().unwrap_or_default();
            (run.repository_id, run.repository) == (judged.repository_id, judged.repository.clone())
        };
        profile.filter(is_judged).ok_or(Failure::NotFound)
    }

    pub async fn load(self, visitor: &Visitor) -> Result<Loaded, Failure> {
        let store = visitor.site().store();
        let profile = self.profile(visitor).await?;
        let run = profile.run.clone().unwrap_or_default();
        let head = run.commit_sha.parse().unwrap_or_default();
        let review = store
            .review_with(self.job.id, &head, run.pull_request)
            .await?;
        let own_id = self.repo.as_ref().map(|repo| repo.id.id);
        let review = review.filter(|review| Some(review.repository_id) == own_id);
        let id = profile.id.clone();
        let (job, siblings) = match &review {
            Some(review) => {
                let mut profiles = store.reviewed_beside(self.job.id, &head).await?;
                profiles.retain(|it| it.run.as_ref().map(|run| run.repository_id) == own_id);
                profiles.push(profile.clone());
                let mut jobs = Head::of_review(review, profiles).jobs.into_iter();
                (
                    jobs.find(|job| job.attempts().any(|it| it.id == id)),
                    reviewed(review),
                )
            }
            None => (
                self.drifted(visitor, &profile).await?,
                self.of_run(visitor).await?,
            ),
        };
        let confirmation = self.confirmation.unwrap_or_default();
        Ok(Loaded {
            repo: self.repo,
            standing: confirmation.standing(),
            from_fork: confirmation.from_fork,
            id,
            has_base: job.is_some(),
            is_reviewed: review.is_some() && job.is_some(),
            job: job.unwrap_or_else(|| HeadJob::recorded([profile])),
            siblings,
        })
    }

    /// With all its attempts and its recent runs, if it has been compared with those.
    async fn drifted(&self, visitor: &Visitor, own: &Profile) -> Result<Option<HeadJob>, Failure> {
        let store = visitor.site().store();
        let judgement = store
            .judgement(self.job.id)
            .await?
            .filter(|it| !it.lines.is_empty());
        let (Some(repo), Some(run), Some(judgement)) = (&self.repo, &own.run, judgement) else {
            return Ok(None);
        };
        let lines: Vec<_> = judgement.lines.iter().map(String::as_str).collect();
        let records = store
            .recent_records(&repo.id, &lines, (run, judgement.made_ms), BASELINE_RUNS)
            .await?;
        let profiles = store
            .reviewed_profiles(&records.iter().map(|it| &*it.id).collect())
            .await?;
        let mut attempts = vec![own.clone()];
        for (job, confirmation) in store.claims_on_run(&repo.id, run.run_id).await? {
            let other = confirmation
                .filter(|it| is_confirmed(Some(it)))
                .and_then(|it| it.run);
            if job.id != self.job.id && other.is_some_and(|it| JobKey::of(&it) == JobKey::of(run)) {
                attempts.extend(store.reviewed_profile(job.id).await?);
            }
        }
        let (latest, earlier) =
            latest_attempt(attempts, |it| Attempt::of(it.run.as_ref(), it.result()));
        Ok(Some(HeadJob {
            earlier: earlier.into_iter().map(Into::into).collect(),
            base: Baseline::of_records(&records, profiles),
            ..HeadJob::recorded(latest)
        }))
    }

    async fn of_run(&self, visitor: &Visitor) -> Result<Vec<Sibling>, Failure> {
        let (Some(repo), run_id @ 1..) = (&self.repo, self.job.run.run_id) else {
            return Ok(Vec::new());
        };
        let claims = visitor
            .site()
            .store()
            .claims_on_run(&repo.id, run_id)
            .await?;
        let sibling = |(job, confirmation): (ReportedJob, Option<Confirmation>)| {
            let is_own = repo.view == View::Full && job.run.repository == self.job.run.repository;
            let is_shown = is_own || is_confirmed(confirmation.as_ref());
            let run = confirmation.and_then(|it| it.run).unwrap_or(job.run);
            is_shown.then(|| Sibling {
                name: JobName::of(&run),
                run_id: run.run_id,
                run_attempt: run.run_attempt,
                profile: match job.revision {
                    0 => Err("running"),
                    _ => Ok(job.id.to_string()),
                },
            })
        };
        Ok(claims.into_iter().filter_map(sibling).collect())
    }
}

fn reviewed(review: &Review) -> Vec<Sibling> {
    let siblings = review.jobs.iter().filter_map(|job| {
        let lacking = match job.state() {
            JobState::NotRun => return None,
            JobState::Recorded | JobState::Missing => "record missing",
            JobState::Running | JobState::Unspecified => "not finished",
            JobState::Awaited => "record on its way",
            JobState::NoAgent | JobState::NotAwaited => "not recorded",
            JobState::NoLongerRun => "no longer run",
        };
        Some(Sibling {
            name: JobName::from_labels(&job.workflow, &job.name),
            run_id: job.run_id,
            run_attempt: job.run_attempt,
            profile: job.profile.as_ref().map(|p| p.id.clone()).ok_or(lacking),
        })
    });
    siblings.collect()
}
