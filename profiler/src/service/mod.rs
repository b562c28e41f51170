//! The profiler service: one task for each partition of the events topic that is ours.

mod backlog;
mod dead_letters;
mod feed;
mod housekeeping;
mod open_job;
mod open_jobs;
mod partition;
mod progress;
mod shared;
mod silence;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

pub use dead_letters::read_dead_letters;
use metrics::counter;
use open_jobs::OpenJobs;
use runprint_eventlog::{EventLog, Topic};
use runprint_store::{Store, StoreError};
use shared::Shared;
pub use shared::{ProfilerError, Settings};
use tokio::{sync::Notify, task::JoinError, time::sleep};
use tokio_util::{sync::CancellationToken, task::AbortOnDropHandle};

const GROUP: &str = "profiler";
const RETRY_PAUSE: Duration = Duration::from_secs(1);

/// By partition.
type Tasks = BTreeMap<u32, (CancellationToken, AbortOnDropHandle<()>)>;

/// Runs until `shutdown`, and then checkpoints. It waits out faults of the log and the store.
pub async fn run(
    log: EventLog,
    store: Store,
    settings: Settings,
    shutdown: CancellationToken,
) -> Result<(), ProfilerError> {
    let mut assignment = log.join(Topic::Events, GROUP)?;
    let shared = Arc::new(Shared {
        log,
        store,
        settings,
        jobs: OpenJobs::default(),
        landed: Notify::new(),
    });
    let _housekeeping = AbortOnDropHandle::new(tokio::spawn(housekeeping::run(shared.clone())));
    let mut tasks = Tasks::new();
    let outcome = loop {
        let partitions = assignment.borrow_and_update().clone();
        keep_only(&mut tasks, &partitions).await?;
        for number in partitions {
            tasks.entry(number).or_insert_with(|| {
                let stop = CancellationToken::new();
                let task = tokio::spawn(own(shared.clone(), number, stop.clone()));
                (stop, AbortOnDropHandle::new(task))
            });
        }
        match shutdown.run_until_cancelled(assignment.changed()).await {
            Some(Ok(())) => {}
            Some(Err(_)) => break Err(ProfilerError::Expelled),
            None => break Ok(()),
        }
    };
    keep_only(&mut tasks, &BTreeSet::new()).await?;
    outcome
}

async fn keep_only(tasks: &mut Tasks, partitions: &BTreeSet<u32>) -> Result<(), JoinError> {
    let lost = tasks.extract_if(.., |number, _| !partitions.contains(number));
    let lost: Vec<_> = lost.inspect(|(_, (stop, _))| stop.cancel()).collect();
    for (_, (_, task)) in lost {
        task.await?;
    }
    Ok(())
}

/// Every fault has the cure of a crash: forget what is in memory, and resume from the store.
async fn own(shared: Arc<Shared>, number: u32, stop: CancellationToken) {
    let mut reporter = progress::Reporter::new(number);
    while !stop.is_cancelled() {
        let outcome = partition::run(&shared, number, &mut reporter, &stop).await;
        shared.jobs.evict_partition(number);
        match outcome {
            Ok(()) => break,
            Err(error @ ProfilerError::Store(StoreError::Fenced(_))) => tracing::info!("{error}"),
            Err(error) => {
                counter!("runprint_profiler_faults_total").increment(1);
                tracing::warn!(partition = number, %error, "resuming from the last checkpoint");
            }
        }
        let pause = async { tokio::join!(reporter.measure_lag(&shared), sleep(RETRY_PAUSE)) };
        stop.run_until_cancelled(pause).await;
    }
}
