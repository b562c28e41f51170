//! What a partition's owner holds in memory. All of it can be had again from the store and the log.

use std::{
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, Instant},
};

use metrics::{Gauge, gauge};
use runprint_model::ProfileId;
use runprint_store::{Commit, Lease, Position};

use crate::service::{
    backlog::Backlog, dead_letters::DeadLetters, shared::Shared, silence::Silence,
};

pub struct Partition {
    pub shared: Arc<Shared>,
    pub number: u32,
    pub lease: Lease,
    /// What has been parked and unparked since the last commit.
    pub next_commit: Commit,
    /// How long the store took over the last commit.
    pub commit_wait: Duration,
    pub backlog: Backlog,
    /// Jobs that are ahead of their checkpoints.
    pub changed: BTreeMap<ProfileId, Unsaved>,
    pub dead_letters: DeadLetters,
    pub silence: Silence,
    pub survey_at: Instant,
    pub open_jobs: Gauge,
}

pub struct Unsaved {
    /// Before the oldest record of the job that its checkpoint lacks.
    pub before: Position,
    /// When that record was folded.
    pub folded_at: Instant,
    /// How long after that it is saved.
    pub wait: Duration,
    /// The job has reached a milestone.
    pub is_awaited: bool,
}

impl Unsaved {
    /// Jobs that are taken up together fall due apart, over the second half of the interval, so
    /// that no one commit is long.
    pub fn new(before: Position, folded_at: Instant, interval: Duration) -> Self {
        let sixty_fourths = 33 + (before.next_offset % 32) as u32;
        Self {
            before,
            folded_at,
            wait: interval / 64 * sixty_fourths,
            is_awaited: false,
        }
    }
}

impl Partition {
    pub fn new(shared: Arc<Shared>, number: u32, lease: Lease, start: Position) -> Self {
        Self {
            silence: Silence::new(shared.settings.silence_deadline),
            shared,
            number,
            lease,
            next_commit: Commit::default(),
            commit_wait: Duration::ZERO,
            backlog: Backlog::new(start),
            changed: BTreeMap::new(),
            dead_letters: DeadLetters::default(),
            survey_at: Instant::now(),
            open_jobs: gauge!("runprint_profiler_open_jobs", "partition" => number.to_string()),
        }
    }
}

impl Drop for Partition {
    fn drop(&mut self) {
        self.open_jobs.set(0);
    }
}
