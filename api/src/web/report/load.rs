//! From a permalink to all that its visitor may see of the job.

use runprint_model::{
    ProfileId,
    v1::{Confirmation, JobState, Profile, Review, Run, Standing},
};
use runprint_review::{JobName, can_be_baseline, is_purged, report::Basis};
use runprint_store::{Job, github::RepoId, github_host};

use crate::{
    access::Reader,
    web::{Failure, Repo, View, Visitor},
};

/// A job whose permalink is exact, and that the visitor may see.
pub struct Permitted {
    job: Job,
    confirmation: Option<Confirmation>,
    /// `None` for a job that names no repository.
    pub repo: Option<Repo>,
}

pub enum Comparison {
    With {
        commit: String,
        baseline: Box<Profile>,
    },
    /// The review's baseline was removed, or has turned out incomplete.
    BaselineGone,
    Purged,
    NewJob,
    FirstRecord,
    Replaced,
    /// It is no job of a pull request's head.
    Unreviewed,
}

/// Another job of the same commit or run, or the job itself.
pub struct Sibling {
    pub name: JobName,
    /// Its profile's id, or else why it has none.
    pub profile: Result<String, &'static str>,
}

pub struct Loaded {
    pub repo: Option<Repo>,
    pub standing: Standing,
    pub from_fork: bool,
    pub profile: Profile,
    pub comparison: Comparison,
    pub siblings: Vec<Sibling>,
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

    /// As yet without masks.
    pub async fn profile(&self, visitor: &Visitor) -> Result<Profile, Failure> {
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
        let review = match run.commit_sha.parse() {
            Ok(head) => {
                store
                    .review_with(self.job.id, &head, run.pull_request)
                    .await?
            }
            Err(_) => None,
        };
        let own_id = self.repo.as_ref().map(|repo| repo.id.id);
        let review = review.filter(|review| Some(review.repository_id) == own_id);
        let (comparison, mut siblings) = match &review {
            Some(review) => (compare(visitor, review, &profile).await?, reviewed(review)),
            None => (Comparison::Unreviewed, self.of_run(visitor).await?),
        };
        if self.repo.as_ref().is_some_and(|r| r.view == View::Public) {
            let masks = visitor.site().masks();
            for JobName { workflow, job, .. } in siblings.iter_mut().map(|s| &mut s.name) {
                (*workflow, *job) = (masks.text(workflow), masks.text(job));
            }
        }
        siblings.sort_by(|a, b| a.name.cmp(&b.name));
        let confirmation = self.confirmation.unwrap_or_default();
        Ok(Loaded {
            repo: self.repo,
            standing: confirmation.standing(),
            from_fork: confirmation.from_fork,
            profile,
            comparison,
            siblings,
        })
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
        let sibling = |(job, confirmation): (Job, Option<Confirmation>)| {
            let is_own = repo.view == View::Full && job.run.repository == self.job.run.repository;
            (is_own || is_confirmed(confirmation.as_ref())).then(|| Sibling {
                name: name_of(confirmation.and_then(|c| c.run).unwrap_or(job.run)),
                profile: match job.revision {
                    0 => Err("running"),
                    _ => Ok(job.id.to_string()),
                },
            })
        };
        Ok(claims.into_iter().filter_map(sibling).collect())
    }
}

pub fn name_of(run: Run) -> JobName {
    JobName::of(&Profile {
        run: Some(run),
        ..Profile::default()
    })
}

async fn compare(
    visitor: &Visitor,
    review: &Review,
    profile: &Profile,
) -> Result<Comparison, Failure> {
    if is_purged(profile) {
        return Ok(Comparison::Purged);
    }
    let chosen = match Basis::of(review, &profile.id) {
        Basis::Baseline(chosen) => chosen,
        Basis::NewJob => return Ok(Comparison::NewJob),
        Basis::FirstRecord => return Ok(Comparison::FirstRecord),
        Basis::Replaced => return Ok(Comparison::Replaced),
    };
    let baseline = match chosen.id.parse() {
        Ok(id) => visitor.site().store().reviewed_profile(id).await?,
        Err(_) => None,
    };
    let usable = |baseline: &Profile| {
        let repository = baseline.run.as_ref().map(|run| run.repository_id);
        can_be_baseline(baseline) && repository == Some(review.repository_id)
    };
    Ok(match baseline.filter(usable) {
        Some(baseline) => Comparison::With {
            commit: chosen.commit_sha.clone(),
            baseline: Box::new(baseline),
        },
        None => Comparison::BaselineGone,
    })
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
            name: JobName {
                workflow: job.workflow.clone(),
                job: job.name.clone(),
                run_id: job.run_id,
                run_attempt: job.run_attempt,
            },
            profile: job.profile.as_ref().map(|p| p.id.clone()).ok_or(lacking),
        })
    });
    siblings.collect()
}
