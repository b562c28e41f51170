//! A stored review with its profiles loaded, as `runprint_review` takes it.

use std::collections::HashMap;

use runprint_model::{
    CommitSha,
    v1::{JobState, Profile, ProfileRef, Review, ReviewState, ReviewedJob},
};
use runprint_review::{Baseline, Head, Job, JobName};
use runprint_store::{Store, StoreError};

use crate::Error;

pub(crate) struct Evidence<'a> {
    review: &'a Review,
    profiles: HashMap<&'a str, Profile>,
}

impl<'a> Evidence<'a> {
    /// Loads the jobs' profiles and `others`.
    pub async fn load(
        store: &Store,
        review: &'a Review,
        others: Vec<&'a ProfileRef>,
    ) -> Result<Self, Error> {
        let mut wanted = others;
        wanted.extend(review.jobs.iter().flat_map(|job| &job.profile));
        let mut profiles = HashMap::new();
        for ProfileRef { id, .. } in wanted {
            let profile = store.reviewed_profile(id.parse().map_err(StoreError::from)?);
            let gone = || Error::Inconsistent(format!("profile {id} was withdrawn"));
            profiles.insert(id.as_str(), profile.await?.ok_or_else(gone)?);
        }
        Ok(Self { review, profiles })
    }

    pub fn head(&self, commit: &CommitSha, web_url: &str) -> Head<'_> {
        let jobs = self.review.jobs.iter();
        Head {
            commit: commit.clone(),
            repository_url: format!("{web_url}/{}", self.review.repository).parse().ok(),
            pending: self.review.state() == ReviewState::Pending,
            explainer_open: true,
            jobs: jobs.filter_map(|job| self.job(job)).collect(),
        }
    }

    pub fn profile(&self, profile: &ProfileRef) -> Option<&Profile> {
        self.profiles.get(profile.id.as_str())
    }

    fn job(&self, job: &ReviewedJob) -> Option<Job<'_>> {
        let name = JobName {
            workflow: job.workflow.clone(),
            job: job.name.clone(),
            run_id: job.run_id,
            run_attempt: job.run_attempt,
        };
        let baseline = job.baseline.as_ref().and_then(|baseline| {
            Some(Baseline {
                commit: baseline.commit_sha.parse().ok()?,
                profile: self.profile(baseline)?,
            })
        });
        let expected = job.state() == JobState::Missing;
        Some(match job.state() {
            JobState::Recorded => Job::Recorded {
                profile: self.profile(job.profile.as_ref()?)?,
                baseline,
            },
            JobState::NoLongerRun => Job::NoLongerRun {
                baseline: baseline?,
            },
            JobState::NoAgent | JobState::NotAwaited | JobState::Missing => {
                Job::NotRecorded { name, expected }
            }
            JobState::Running | JobState::Awaited | JobState::Unspecified => {
                Job::Outstanding { name }
            }
            JobState::NotRun => return None,
        })
    }
}
