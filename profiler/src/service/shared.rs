//! What every task of the profiler works with.

use std::time::{Duration, SystemTime};

use runprint_eventlog::{EventLog, LogError};
use runprint_store::{Store, StoreError};
use tokio::{sync::Notify, task::JoinError};

use super::open_jobs::OpenJobs;
use crate::fold::RestoreError;

#[derive(Debug, Clone, Copy)]
pub struct Settings {
    /// A job with no batch for this long, heartbeats included, is sealed as it stands.
    pub silence_deadline: Duration,
    /// The longest that an open job goes unsaved, and so how much a crash has to replay.
    pub checkpoint_interval: Duration,
    /// What the folds of all partitions may hold together. Past it, the largest wait in the store.
    pub memory_bytes: usize,
    /// How long jobs and reviews that are not in use are kept. `None` is for ever.
    pub retention: Option<Duration>,
    /// How long folded records stay in the embedded log, and complete jobs' marks in the store.
    pub event_retention: Duration,
}

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ProfilerError {
    #[error(transparent)]
    Log(#[from] LogError),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Checkpoint(#[from] RestoreError),
    #[error(transparent)]
    Task(#[from] JoinError),
    #[error("the event log has ended this profiler's membership of its group")]
    Expelled,
}

pub struct Shared {
    pub log: EventLog,
    pub store: Store,
    pub settings: Settings,
    pub jobs: OpenJobs,
    /// Notified when a commit has added to the store's outbox.
    pub landed: Notify,
}

pub fn ms_ago(age: Duration) -> i64 {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    i64::try_from(now.saturating_sub(age).as_millis()).unwrap_or(i64::MAX)
}
