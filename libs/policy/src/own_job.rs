//! A gate that runs inside the workflow that it judges, and so keeps the review pending itself.

use runprint_model::v1::{JobState, OpenRun, Review, ReviewState, ReviewedJob, UnfinishedJob};

/// The job that the gate runs in.
#[derive(Debug, Clone)]
pub struct OwnJob {
    pub run_id: u64,
    pub run_attempt: u32,
    /// A runner has one job at a time. A job's name would not do, since any job can take it.
    pub runner_name: String,
    /// Its run is known to be one of the gated pull request's.
    pub is_of_pull_request: bool,
}

impl OwnJob {
    /// Makes the review final if only this job holds it open, and returns a note that says so.
    /// Makes it pending if it is from before this job's run or attempt.
    pub fn step_aside(&self, review: &mut Review) -> Option<String> {
        if review.state() != ReviewState::Pending {
            if review.state() != ReviewState::Superseded && self.is_later_than(review) {
                review.set_state(ReviewState::Pending);
            }
            return None;
        }
        let gates = self.only_gates(&review.remaining.as_ref()?.runs)?;
        let is_gate = |job: &ReviewedJob| gates.contains(&job.github_job_id);
        let is_awaited =
            |job: &ReviewedJob| matches!(job.state(), JobState::Running | JobState::Awaited);
        if review
            .jobs
            .iter()
            .any(|job| is_awaited(job) && !is_gate(job))
        {
            return None;
        }
        review.jobs.retain(|job| !is_gate(job));
        // What is lacking shows in the jobs' own states.
        review.set_state(ReviewState::Complete);
        let others = if gates.len() > 1 {
            " in each run of its workflow,"
        } else {
            ""
        };
        Some(format!(
            "not judged: the gate's own job,{others} and any job that starts after it"
        ))
    }

    fn is_later_than(&self, review: &Review) -> bool {
        let own_run = review.jobs.iter().filter(|job| job.run_id == self.run_id);
        match own_run.map(|job| job.run_attempt).max() {
            Some(attempt) => attempt < self.run_attempt,
            None => {
                self.is_of_pull_request && review.jobs.iter().all(|job| job.run_id < self.run_id)
            }
        }
    }

    /// The ids of all unfinished jobs, if each is this one or its twin in another run of the
    /// workflow, as for a push and its pull request. Twins would wait for each other.
    fn only_gates(&self, open: &[OpenRun]) -> Option<Vec<u64>> {
        let is_own =
            |run: &&OpenRun| (run.run_id, run.run_attempt) == (self.run_id, self.run_attempt);
        let own_run = open.iter().find(is_own)?;
        let [own] = &own_run.jobs[..] else {
            return None;
        };
        let gate_of = |run: &OpenRun| match &run.jobs[..] {
            [
                UnfinishedJob {
                    github_job_id,
                    name,
                    ..
                },
            ] if *name == own.name && run.workflow_path == own_run.workflow_path => {
                Some(*github_job_id)
            }
            _ => None,
        };
        let gates: Option<Vec<_>> = open.iter().map(gate_of).collect();
        gates.filter(|_| own.runner_name == self.runner_name)
    }
}

#[cfg(test)]
mod tests {
    use runprint_model::v1::RemainingWork;

    use super::*;

    fn job(run_id: u64, github_job_id: u64, state: JobState) -> ReviewedJob {
        ReviewedJob {
            state: state.into(),
            run_id,
            run_attempt: 1,
            github_job_id,
            ..ReviewedJob::default()
        }
    }

    fn open(review: &mut Review) -> &mut Vec<OpenRun> {
        &mut review.remaining.get_or_insert_default().runs
    }

    fn state_after(change: fn(&mut Review, &mut OwnJob)) -> ReviewState {
        let run = OpenRun {
            run_id: 5,
            run_attempt: 1,
            workflow_path: "ci.yml".into(),
            jobs: vec![UnfinishedJob {
                github_job_id: 2,
                name: "gate".into(),
                runner_name: "vm-1".into(),
            }],
        };
        let mut review = Review {
            state: ReviewState::Pending.into(),
            jobs: vec![job(5, 1, JobState::Recorded), job(5, 2, JobState::Running)],
            remaining: Some(RemainingWork { runs: vec![run] }),
            ..Review::default()
        };
        let mut own = OwnJob {
            run_id: 5,
            run_attempt: 1,
            runner_name: "vm-1".into(),
            is_of_pull_request: true,
        };
        change(&mut review, &mut own);
        own.step_aside(&mut review);
        review.state()
    }

    #[test]
    fn anything_but_the_gate_itself_keeps_the_review_pending() {
        assert_eq!(state_after(|_, _| {}), ReviewState::Complete);
        let changes: [fn(&mut Review, &mut OwnJob); 6] = [
            |review, _| review.remaining = None,
            |review, _| review.jobs[0].set_state(JobState::Awaited),
            |_, own| own.run_attempt = 2,
            |_, own| own.runner_name = "vm-2".into(),
            |review, _| open(review)[0].jobs.extend_from_within(..),
            |review, _| {
                open(review).extend_from_within(..);
                (open(review)[1].run_id, open(review)[1].workflow_path) = (6, "other.yml".into());
            },
        ];
        assert_eq!(changes.map(state_after), [ReviewState::Pending; 6]);
    }

    #[test]
    fn a_final_review_from_before_the_gates_run_is_not_taken() {
        let changes: [fn(&mut Review, &mut OwnJob); 4] = [
            |review, _| review.set_state(ReviewState::Complete),
            |review, own| (review.state, own.run_attempt) = (ReviewState::Complete.into(), 2),
            |review, own| (review.state, own.run_id) = (ReviewState::Complete.into(), 6),
            |review, own| {
                review.set_state(ReviewState::Complete);
                (own.run_id, own.is_of_pull_request) = (6, false);
            },
        ];
        let is_taken = changes.map(|change| state_after(change) == ReviewState::Complete);
        assert_eq!(is_taken, [true, false, false, true]);
    }
}
