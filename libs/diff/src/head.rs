//! What is known about one commit's jobs: the input of every reader.

use std::{collections::BTreeMap, sync::Arc};

use runprint_model::{
    BaseUrl, CommitSha,
    capture::is_complete,
    job::{JobKey, JobName},
    v1::{JobState, Profile, ProfileRef, Review, ReviewState, ReviewedJob},
};

use crate::{
    aliases::Aliases,
    baseline::Baseline,
    diff::{Diff, Status},
    key::KeySpec,
};

/// One commit and its jobs, in any order.
#[derive(Debug, Clone, Default)]
pub struct Head {
    pub commit: CommitSha,
    /// Such as `https://github.com/owner/name`. Without it, commits and runs are not linked.
    pub repository_url: Option<BaseUrl>,
    /// Empty if unknown.
    pub base_branch: String,
    /// Some job has no baseline because the base branch's records have expired.
    pub base_has_expired: bool,
    /// Some job has yet to land.
    pub pending: bool,
    /// Why it may lack something that none of its jobs shows.
    pub doubts: Vec<String>,
    pub jobs: Vec<HeadJob>,
}

#[derive(Debug, Clone, Default)]
pub struct HeadJob {
    pub name: JobName,
    /// Of its latest attempt.
    pub state: JobState,
    /// 0 if unknown.
    pub run_id: u64,
    pub run_attempt: u32,
    /// Of its latest attempt. There are several where nothing tells them apart.
    pub latest: Vec<Arc<Profile>>,
    /// Of the attempts and runs that the latest replaced.
    pub earlier: Vec<Arc<Profile>>,
    /// The base branch's recent runs. An earlier push of the pull request is never among them,
    /// since it must not vouch for a later one.
    pub base: Baseline,
    /// Its previous record. It tells what came with this push, and the comment's contract compares
    /// with it.
    pub previous: Baseline,
}

impl HeadJob {
    /// Named after the first of `latest`, and with nothing to compare with.
    pub fn recorded(latest: impl IntoIterator<Item = impl Into<Arc<Profile>>>) -> Self {
        let latest: Vec<Arc<Profile>> = latest.into_iter().map(Into::into).collect();
        let run = latest.first().and_then(|profile| profile.run.as_ref());
        Self {
            name: (latest.first().map(|it| JobName::of_profile(it))).unwrap_or_default(),
            state: JobState::Recorded,
            run_id: run.map_or(0, |run| run.run_id),
            run_attempt: run.map_or(0, |run| run.run_attempt),
            latest,
            ..Self::default()
        }
    }

    pub fn no_longer_run(previous: Baseline) -> Self {
        let newest = previous.newest().map(|run| Arc::clone(&run.profile));
        Self {
            state: JobState::NoLongerRun,
            latest: Vec::new(),
            base: previous.clone(),
            previous,
            ..Self::recorded(newest)
        }
    }

    pub fn latest(&self) -> impl Iterator<Item = &Profile> + Clone {
        self.latest.iter().map(|profile| &**profile)
    }

    pub fn attempts(&self) -> impl Iterator<Item = &Profile> + Clone {
        self.latest().chain(self.earlier.iter().map(|it| &**it))
    }

    /// What is new. A re-run hides nothing, since every attempt counts.
    pub fn diff(&self, aliases: &Aliases) -> Diff<'_> {
        Diff::new(&self.base, self.attempts(), KeySpec::exact(aliases))
    }

    /// What is new in its [`Self::diff`], and was in its previous record already.
    pub fn repeated<'d>(&self, diff: &Diff<'d>, aliases: &Aliases) -> Diff<'d> {
        let before = Diff::by_keys(&self.previous, self.attempts(), KeySpec::exact(aliases));
        // Both begin with the same entries, which are the head's.
        let both = diff
            .entries
            .iter()
            .zip(before.entries)
            .filter(|(now, then)| {
                now.status == Status::New && matches!(then.status, Status::Known { .. })
            });
        Diff {
            entries: both.map(|(now, _)| now.clone()).collect(),
            ..Diff::default()
        }
    }

    /// Whether it may have done something that its records lack.
    pub fn is_incomplete(&self, is_pending: bool) -> bool {
        match self.state {
            JobState::Recorded => !self.latest().all(is_complete),
            JobState::Missing => true,
            JobState::Running | JobState::Awaited | JobState::Unspecified => !is_pending,
            JobState::NotRun | JobState::NoAgent | JobState::NotAwaited | JobState::NoLongerRun => {
                false
            }
        }
    }

    /// What there is to say of a job with no record, after its name.
    pub fn absence(&self, is_pending: bool) -> Option<&'static str> {
        absence(self.state, is_pending)
    }
}

/// The comment's parser knows these words, so they never change.
pub fn absence(state: JobState, is_pending: bool) -> Option<&'static str> {
    match state {
        JobState::Recorded | JobState::NotRun => None,
        JobState::Missing => Some("ran with no record, though one was expected"),
        JobState::NoAgent | JobState::NotAwaited => Some("ran with no record"),
        _ if is_pending => None,
        JobState::NoLongerRun => Some("no longer run"),
        _ => Some("had not finished when the wait for it ended"),
    }
}

impl Head {
    /// `profiles` are those that the review refers to, as GitHub confirmed them. A recorded job
    /// whose profile is not among them counts as missing.
    pub fn of_review(review: &Review, profiles: Vec<Profile>) -> Self {
        let profiles = profiles.into_iter().map(|it| (it.id.clone(), Arc::new(it)));
        let profiles: BTreeMap<_, _> = profiles.collect();
        let find = |wanted: &ProfileRef| profiles.get(&wanted.id).cloned();
        let mut bases = BTreeMap::<_, Baseline>::new();
        for record in &review.base_records {
            if let Some(profile) = find(record) {
                let base = bases.entry(JobKey::of_profile(&profile)).or_default();
                base.add(record, profile);
            }
        }
        let base_of = |profile: &Profile| bases.get(&JobKey::of_profile(profile)).cloned();

        let job = |listed: &ReviewedJob| {
            let mut previous = Baseline::default();
            if let Some((record, profile)) = listed
                .baseline
                .as_ref()
                .and_then(|it| Some((it, find(it)?)))
            {
                previous.add(record, profile);
            }
            match (listed.state(), listed.profile.as_ref().and_then(find)) {
                (JobState::NoLongerRun, _) if previous.runs.is_empty() => None,
                (JobState::NoLongerRun, _) => Some(HeadJob::no_longer_run(previous)),
                (JobState::Recorded, Some(profile)) => Some(HeadJob {
                    base: base_of(&profile).unwrap_or_default(),
                    previous,
                    ..HeadJob::recorded([profile])
                }),
                (state, _) => Some(HeadJob {
                    name: JobName::from_labels(&listed.workflow, &listed.name),
                    state: if state == JobState::Recorded {
                        JobState::Missing
                    } else {
                        state
                    },
                    run_id: listed.run_id,
                    run_attempt: listed.run_attempt,
                    ..HeadJob::default()
                }),
            }
        };
        let mut head = Self {
            commit: review.head_sha.parse().unwrap_or_default(),
            repository_url: None,
            base_branch: review.base_ref.clone(),
            base_has_expired: review.base_has_expired,
            pending: review.state() == ReviewState::Pending,
            doubts: Vec::new(),
            jobs: review.jobs.iter().filter_map(job).collect(),
        };

        let keys = head
            .jobs
            .iter()
            .map(|job| job.latest().next().map(JobKey::of_profile));
        let mut places: BTreeMap<_, _> = keys.zip(0..).collect();
        for replaced in &review.replaced {
            let Some(profile) = find(replaced) else {
                head.doubts
                    .push(format!("profile {} was withdrawn", replaced.id));
                continue;
            };
            // Its latest attempt may have left no record.
            let place = places
                .entry(Some(JobKey::of_profile(&profile)))
                .or_insert_with(|| {
                    head.jobs.push(HeadJob {
                        state: JobState::NotRun,
                        latest: Vec::new(),
                        base: base_of(&profile).unwrap_or_default(),
                        ..HeadJob::recorded([Arc::clone(&profile)])
                    });
                    head.jobs.len() - 1
                });
            head.jobs[*place].earlier.push(profile);
        }
        head.doubts.extend(
            match review.state() {
                ReviewState::Superseded => {
                    Some("the pull request moved on before this commit's jobs had finished")
                }
                ReviewState::Unspecified => Some("the review's state is unknown"),
                // No job shows it if, say, a second claim on one could not be checked in time.
                ReviewState::Incomplete if !head.is_incomplete() => {
                    Some("the review is incomplete")
                }
                _ => None,
            }
            .map(str::to_owned),
        );
        head
    }

    /// Whether a job may have done something that the record lacks.
    pub fn is_incomplete(&self) -> bool {
        let mut jobs = self.jobs.iter();
        self.has_no_record()
            || !self.doubts.is_empty()
            || jobs.any(|it| it.is_incomplete(self.pending))
    }

    /// No one job need have a record, but a final head with none is no evidence.
    pub fn has_no_record(&self) -> bool {
        !self.pending && self.jobs.iter().all(|job| job.latest.is_empty())
    }

    pub fn nothing_ran(&self) -> bool {
        let is_idle = |job: &HeadJob| matches!(job.state, JobState::NoLongerRun | JobState::NotRun);
        !self.pending && self.jobs.iter().all(is_idle)
    }
}
