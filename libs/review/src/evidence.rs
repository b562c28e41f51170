//! A stored review with its profiles, as the comment and the gate take it.

use std::collections::HashMap;

use runprint_model::{
    CommitSha,
    v1::{JobState, Profile, ProfileRef, Review, ReviewState, ReviewedJob},
};

use crate::{
    Aliases, Baseline, Head, Job, JobName, Masks,
    gate::{Basis, Policy, Verdict, judge_profiles},
    is_purged,
};

pub struct Evidence<'a> {
    review: &'a Review,
    profiles: HashMap<String, Profile>,
}

impl<'a> Evidence<'a> {
    pub fn new(review: &'a Review, profiles: Vec<Profile>) -> Self {
        let by_id = profiles.into_iter().map(|it| (it.id.clone(), it));
        let profiles = by_id.collect();
        Self { review, profiles }
    }

    /// The profiles that [`Self::head`] needs: the jobs' and their baselines.
    pub fn wanted_for_comment(review: &Review) -> Vec<&ProfileRef> {
        let jobs = review.jobs.iter();
        let wanted = jobs.flat_map(|job| job.profile.iter().chain(&job.baseline));
        wanted.collect()
    }

    /// The profiles that [`Self::judge`] needs: every attempt's, and the base branch's.
    pub fn wanted_for_gate(review: &Review) -> Vec<&ProfileRef> {
        let latest = review.jobs.iter().flat_map(|job| &job.profile);
        let wanted = latest.chain(&review.replaced).chain(&review.base_records);
        wanted.collect()
    }

    /// To be shown in public, with the review masked too. A verdict is made of the real ones.
    #[must_use]
    pub fn masked(mut self, masks: &Masks) -> Self {
        for profile in self.profiles.values_mut() {
            *profile = masks.apply(profile);
        }
        self
    }

    /// The first of `wanted` that is not here.
    pub fn lacking<'r>(&self, wanted: &[&'r ProfileRef]) -> Option<&'r ProfileRef> {
        let mut wanted = wanted.iter().copied();
        wanted.find(|profile| self.profile(profile).is_none())
    }

    /// The gate's verdict. It has no evidence if an attempt's profile is not here.
    pub fn judge(&self, commit: &CommitSha, policy: &Policy, aliases: &Aliases) -> Verdict {
        let review = self.review;
        let latest = review.jobs.iter().flat_map(|job| &job.profile);
        let attempts: Vec<_> = latest.chain(&review.replaced).collect();
        let lack = match (review.state(), self.lacking(&attempts)) {
            (ReviewState::Superseded, _) => {
                Some("the pull request moved on before this commit's jobs had landed".to_owned())
            }
            (ReviewState::Unspecified, _) => Some("the review's state is unknown".to_owned()),
            (_, gone) => gone.map(|gone| format!("profile {} was withdrawn", gone.id)),
        };
        if let Some(reason) = lack {
            return Verdict::no_evidence(commit, Basis::Profiles, reason);
        }
        let loaded = |refs: &[ProfileRef]| -> Vec<_> {
            refs.iter().filter_map(|it| self.profile(it)).collect()
        };
        let (replaced, base) = (loaded(&review.replaced), loaded(&review.base_records));
        let mut verdict = judge_profiles(&self.head(commit, ""), &replaced, &base, policy, aliases);
        // No job shows it if, say, a second claim on one could not be checked in time.
        if review.state() == ReviewState::Incomplete && verdict.reasons.is_empty() {
            verdict.lacks("the review is incomplete".to_owned());
        }
        verdict
    }

    /// `web_url` is GitHub's. A recorded job whose profile is not here counts as missing.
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
                profile: self.profile(baseline).filter(|it| !is_purged(it))?,
            })
        });
        let expected = job.state() == JobState::Missing;
        Some(match job.state() {
            JobState::Recorded => match job.profile.as_ref().and_then(|it| self.profile(it)) {
                Some(profile) => Job::Recorded { profile, baseline },
                None => Job::NotRecorded {
                    name,
                    expected: true,
                },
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
