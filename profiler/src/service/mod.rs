//! The profiler service: one task for each partition of the events topic that is ours.

mod backlog;
mod dead_letters;
mod feed;
mod housekeeping;
mod open_job;
mod open_jobs;
mod partition;
mod silence;
mod waker;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use metrics::counter;
use runprint_eventlog::{EventLog, LogError, Topic};
use runprint_store::{Store, StoreError};
use tokio::task::{JoinError, JoinHandle};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

use crate::RestoreError;
pub use dead_letters::read_dead_letters;
use open_jobs::OpenJobs;
use waker::Waker;

const GROUP: &str = "profiler";
const RETRY_PAUSE: Duration = Duration::from_secs(1);

#[derive(Debug, Clone, Copy)]
pub struct Settings {
    /// A job with no batch for this long, heartbeats included, is sealed as it stands.
    pub silence_deadline: Duration,
    /// How often open jobs are checkpointed, and so how much a crash has to replay.
    pub checkpoint_interval: Duration,
    /// What the folds of all partitions may hold together. Past it, the largest wait in the store.
    pub memory_bytes: usize,
    /// How long jobs and reviews that are not in use are kept. `None` is for ever.
    pub retention: Option<Duration>,
    /// How long folded records stay in the embedded log, and complete jobs' checkpoints in the store.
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

/// What the partition tasks share.
struct Shared {
    log: EventLog,
    store: Store,
    settings: Settings,
    jobs: OpenJobs,
    waker: Waker,
}

/// Runs until `shutdown`, and then checkpoints. It waits out faults of the log and the store.
pub async fn run(
    log: EventLog,
    store: Store,
    settings: Settings,
    shutdown: CancellationToken,
) -> Result<(), ProfilerError> {
    let mut assignment = log.join(Topic::Events, GROUP)?;
    let mut tasks = Tasks {
        shared: Arc::new(Shared {
            waker: Waker::start(log.clone()),
            log,
            store,
            settings,
            jobs: OpenJobs::default(),
        }),
        running: BTreeMap::new(),
    };
    let shared = tasks.shared.clone();
    let housekeeping = tokio::spawn(async move { housekeeping::run(&shared).await });
    let _housekeeping = AbortOnDropHandle::new(housekeeping);
    let outcome = loop {
        let partitions = assignment.borrow_and_update().clone();
        tasks.keep_only(&partitions).await?;
        tasks.start(&partitions);
        match shutdown.run_until_cancelled(assignment.changed()).await {
            Some(Ok(())) => {}
            Some(Err(_)) => break Err(ProfilerError::Expelled),
            None => break Ok(()),
        }
    };
    tasks.keep_only(&BTreeSet::new()).await?;
    outcome
}

struct Tasks {
    shared: Arc<Shared>,
    running: BTreeMap<u32, (CancellationToken, JoinHandle<()>)>,
}

impl Tasks {
    fn start(&mut self, partitions: &BTreeSet<u32>) {
        for &number in partitions {
            self.running.entry(number).or_insert_with(|| {
                let stop = CancellationToken::new();
                let task = tokio::spawn(own(self.shared.clone(), number, stop.clone()));
                (stop, task)
            });
        }
    }

    async fn keep_only(&mut self, partitions: &BTreeSet<u32>) -> Result<(), JoinError> {
        let lost = self
            .running
            .extract_if(.., |number, _| !partitions.contains(number));
        let lost: Vec<_> = lost.map(|(_, task)| task).collect();
        for (stop, _) in &lost {
            stop.cancel();
        }
        for (_, task) in lost {
            task.await?;
        }
        Ok(())
    }
}

impl Drop for Tasks {
    fn drop(&mut self) {
        for (_, task) in self.running.values() {
            task.abort();
        }
    }
}

/// Every fault has the cure of a crash: forget what is in memory, and resume from the store.
async fn own(shared: Arc<Shared>, number: u32, stop: CancellationToken) {
    while !stop.is_cancelled() {
        let outcome = partition::run(&shared, number, &stop).await;
        shared.jobs.evict_partition(number);
        match outcome {
            Ok(()) => break,
            Err(error @ ProfilerError::Store(StoreError::Fenced(_))) => tracing::info!("{error}"),
            Err(error) => {
                counter!("runprint_profiler_faults_total").increment(1);
                tracing::warn!(partition = number, %error, "resuming from the last checkpoint");
            }
        }
        stop.run_until_cancelled(tokio::time::sleep(RETRY_PAUSE))
            .await;
    }
}
