//! The rule for "all jobs have landed". Nothing here does I/O.

use std::collections::BTreeMap;

use jiff::Timestamp;
use runprint_github::WorkflowJob;
use runprint_model::{
    time::from_instant,
    v1::{JobState, OpenRun, RemainingWork, ReviewState, ReviewedJob, Standing, UnfinishedJob},
};

use crate::{
    Settings,
    jobs::{Claim, ListedJob, ListedRun},
    memory::{HeadMemory, digest},
};

pub(crate) struct Landing {
    pub state: ReviewState,
    /// One for each job that was given, then what unfinished runs have not listed.
    pub jobs: Vec<ReviewedJob>,
    pub remaining: Option<RemainingWork>,
    /// When the answer changes though nothing else does.
    pub changes_at: Option<Timestamp>,
    /// No job is at work, so GitHub should report the end at any moment.
    pub is_ending: bool,
    /// Jobs are at work, and no agent will tell when the last of them ends.
    pub ends_unannounced: bool,
}

pub(crate) struct Rule<'a> {
    pub settings: &'a Settings,
    pub now: Timestamp,
    pub runs: &'a [ListedRun],
    /// A usual workflow has none. It may be filtered out, or GitHub's list may lag.
    pub expects_more_runs: bool,
}

impl Rule<'_> {
    pub fn apply(&self, jobs: &[ListedJob], memory: &mut HeadMemory) -> Landing {
        let waits = &self.settings.waits;
        let runs = self.runs_digest();
        if memory.runs != runs {
            (memory.runs, memory.runs_changed_at) = (runs, self.now);
        }
        let mut unrecorded = BTreeMap::new();
        let review = |job| reviewed(job, self.state(job, memory, &mut unrecorded));
        let mut reviewed: Vec<_> = jobs.iter().map(review).collect();
        memory.unrecorded_since = unrecorded;
        reviewed.extend(self.deleted_runs(memory));

        let open: Vec<_> = self.runs.iter().filter(|run| !self.is_done(run)).collect();
        let mut claims = self.runs.iter().flat_map(|listed| &listed.claims);
        let is_unfinished =
            |job: &ReviewedJob| matches!(job.state(), JobState::Running | JobState::Awaited);
        let is_waiting = !open.is_empty() || reviewed.iter().any(is_unfinished);
        // A claim that nobody has looked at may be a second one on a recorded job.
        let is_unchecked = claims.any(|claim| claim.confirmation.is_none());
        let quiet = if self.runs.is_empty() || self.expects_more_runs {
            waits.no_run.max(waits.settle)
        } else {
            waits.settle
        };
        let settled_at = memory.runs_changed_at + quiet;
        let deadline = memory.runs_changed_at + waits.deadline;
        let is_pending =
            self.now < settled_at || ((is_waiting || is_unchecked) && self.now < deadline);

        let state = if is_pending {
            ReviewState::Pending
        } else if is_waiting || is_unchecked || is_lacking(jobs, &reviewed) {
            ReviewState::Incomplete
        } else {
            ReviewState::Complete
        };
        for listed in open.iter().filter(|_| !is_pending) {
            let mut own = reviewed.iter().filter(|job| job.run_id == listed.run.id);
            if !own.any(is_unfinished) {
                reviewed.push(unlisted(listed));
            }
        }
        let expiries = memory
            .unrecorded_since
            .values()
            .map(|at| *at + waits.profile);
        let moments = expiries.chain([settled_at, deadline]);
        let is_sealed = |claim: &Claim| claim.job.revision > 0;
        let at_work = |(job, reviewed): (&ListedJob, &ReviewedJob)| {
            reviewed.state() == JobState::Running && !job.claim.is_some_and(is_sealed)
        };
        let working: Vec<_> = jobs
            .iter()
            .zip(&reviewed)
            .filter(|it| at_work(*it))
            .collect();
        let has_agent = working.iter().any(|(job, _)| job.claim.is_some());
        let is_settled = self.now >= settled_at && !is_unchecked;
        Landing {
            state,
            remaining: (is_pending && is_settled).then(|| self.remaining(&open)),
            changes_at: moments.filter(|at| is_pending && *at > self.now).min(),
            is_ending: !open.is_empty() && working.is_empty(),
            ends_unannounced: !working.is_empty() && !has_agent,
            jobs: reviewed,
        }
    }

    fn state(
        &self,
        each: &ListedJob,
        memory: &HeadMemory,
        unrecorded: &mut BTreeMap<u64, Timestamp>,
    ) -> JobState {
        let ListedJob { listed, job, claim } = *each;
        let unless_ignored = |state| {
            if !self.is_ignored(listed, job) {
                state
            } else if job.runner_name.is_empty() {
                JobState::NotRun
            } else {
                JobState::NotAwaited
            }
        };
        if !job.is_completed() && !each.never_ran() {
            return unless_ignored(JobState::Running);
        }
        if claim.is_some_and(Claim::is_settled) {
            return JobState::Recorded;
        }
        if each.never_ran() {
            return JobState::NotRun;
        }
        let is_undecided = |claim: &Claim| {
            matches!(
                claim.standing(),
                Standing::Unspecified | Standing::Unconfirmed
            )
        };
        let is_being_confirmed = match claim {
            Some(claim) => claim.job.revision > 0,
            None => (listed.claims.iter())
                .any(|claim| is_undecided(claim) && claim.job.run.runner_name == job.runner_name),
        };
        if is_being_confirmed {
            return unless_ignored(JobState::Awaited);
        }
        if !memory.expected.contains(&job.id) {
            return JobState::NoAgent;
        }
        let since = memory.unrecorded_since.get(&job.id).unwrap_or(&self.now);
        unrecorded.insert(job.id, *since);
        if self.now < *since + self.settings.waits.profile {
            return unless_ignored(JobState::Awaited);
        }
        JobState::Missing
    }

    fn remaining(&self, open: &[&ListedRun]) -> RemainingWork {
        let describe = |listed: &&ListedRun| {
            let jobs = listed.jobs.iter();
            let awaited = jobs.filter(|job| !job.is_completed() && !self.is_ignored(listed, job));
            let unfinished = awaited.map(|job| UnfinishedJob {
                github_job_id: job.id,
                name: job.name.clone(),
                runner_name: job.runner_name.clone(),
            });
            OpenRun {
                run_id: listed.run.id,
                run_attempt: listed.run.attempt,
                workflow_path: listed.workflow_path().to_owned(),
                jobs: unfinished.collect(),
            }
        };
        RemainingWork {
            runs: open.iter().map(describe).collect(),
        }
    }

    /// Deleting a run must not make its findings go away unnoticed.
    fn deleted_runs(&self, memory: &HeadMemory) -> Vec<ReviewedJob> {
        let seen = memory.seen_runs.iter();
        let gone = seen.filter(|(id, _)| self.runs.iter().all(|listed| listed.run.id != **id));
        let missing = |(id, workflow): (&u64, &String)| ReviewedJob {
            state: JobState::Missing.into(),
            workflow: workflow.clone(),
            name: "(deleted or unlisted run)".to_owned(),
            run_id: *id,
            ..ReviewedJob::default()
        };
        gone.map(missing).collect()
    }

    fn is_ignored(&self, listed: &ListedRun, job: &WorkflowJob) -> bool {
        let ignored = &self.settings.ignored_jobs;
        ignored.cover(&job.name) || ignored.cover(&format!("{} / {}", listed.run.name, job.name))
    }

    /// Jobs that need others are listed late, so only the run's own status closes the set,
    /// unless an ignored job is what holds the run open.
    fn is_done(&self, listed: &ListedRun) -> bool {
        let mut unfinished = listed.jobs.iter().filter(|job| !job.is_completed());
        listed.run.is_completed()
            || (unfinished.clone().next().is_some()
                && unfinished.all(|job| self.is_ignored(listed, job)))
    }

    /// Changes when a run appears or starts anew, and when an ignored job comes to hold one
    /// open, since its next stage may be about to appear.
    fn runs_digest(&self) -> String {
        let describe = |listed: &ListedRun| {
            let run = &listed.run;
            let held = (!run.is_completed() && self.is_done(listed)).then_some(listed.jobs.len());
            format!(
                "{} {} {} {held:?};",
                run.id,
                run.attempt,
                run.needs_approval()
            )
        };
        digest(self.runs.iter().map(describe).collect::<String>())
    }
}

/// Whether the comment will be incomplete, found without loading a profile.
fn is_lacking(jobs: &[ListedJob], reviewed: &[ReviewedJob]) -> bool {
    let is_whole = |claim: &Claim| claim.job.complete && claim.standing() == Standing::Confirmed;
    let has_gap = |(job, reviewed): (&ListedJob, &ReviewedJob)| {
        reviewed.state() == JobState::Recorded && !job.claim.is_some_and(is_whole)
    };
    let states = || reviewed.iter().map(ReviewedJob::state);
    states().all(|state| state != JobState::Recorded)
        || states().any(|state| state == JobState::Missing)
        || jobs.iter().zip(reviewed).any(has_gap)
}

fn reviewed(each: &ListedJob, state: JobState) -> ReviewedJob {
    let recorded = each.claim.filter(|_| state == JobState::Recorded);
    let completed_at = each.job.completed_at;
    ReviewedJob {
        state: state.into(),
        name: each.job.name.clone(),
        run_attempt: each.job.attempt,
        github_job_id: each.job.id,
        profile: recorded.map(Claim::profile),
        started_at: completed_at.and(each.job.started_at).map(from_instant),
        completed_at: completed_at.map(from_instant),
        ..unlisted(each.listed)
    }
}

fn unlisted(listed: &ListedRun) -> ReviewedJob {
    let name = if listed.run.needs_approval() {
        "(awaiting approval)"
    } else {
        "(remaining jobs)"
    };
    ReviewedJob {
        state: JobState::Running.into(),
        workflow: listed.run.name.clone(),
        workflow_path: listed.workflow_path().to_owned(),
        name: name.to_owned(),
        run_id: listed.run.id,
        run_attempt: listed.run.attempt,
        ..ReviewedJob::default()
    }
}
