//! What a stored review refers to.

use std::collections::BTreeSet;

use crate::v1::{JobState, Review, ReviewedJob};

/// How many of the base branch's latest complete runs of a job make its baseline.
pub const BASELINE_RUNS: u32 = 10;

/// The ids of its profiles: every attempt's, and every baseline's.
pub fn profile_ids(review: &Review) -> BTreeSet<&str> {
    let of_jobs = review.jobs.iter();
    let of_jobs = of_jobs.flat_map(|job| job.profile.iter().chain(&job.baseline));
    let all = of_jobs.chain(&review.replaced).chain(&review.base_records);
    all.map(|profile| profile.id.as_str()).collect()
}

/// Its jobs that ran and of which it has no profile.
pub fn unrecorded_jobs(review: &Review) -> impl Iterator<Item = &ReviewedJob> + Clone {
    use JobState::{Awaited, Missing, NoAgent, NotAwaited};
    let jobs = review.jobs.iter();
    jobs.filter(|job| matches!(job.state(), NoAgent | Missing | Awaited | NotAwaited))
}
