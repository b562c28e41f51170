//! What belongs to no partition: retention, stranded jobs, and waking the commenter.
//! Every replica does it, and none minds the others.

use std::{convert::Infallible, sync::Arc, time::Duration};

use metrics::counter;
use runprint_eventlog::{LogRecord, Topic};
use runprint_store::ExpiryCursor;
use tokio::time::sleep;

use super::shared::{ProfilerError, Shared, ms_ago};

const SHORTEST_INTERVAL: Duration = Duration::from_secs(1);
const LONGEST_INTERVAL: Duration = Duration::from_hours(1);
/// Between two deletions, so that others get SQLite's one lock.
const BREATH: Duration = Duration::from_millis(100);

pub async fn run(shared: Arc<Shared>) -> Infallible {
    let (shared, settings) = (&*shared, shared.settings);
    let shortest = settings.retention.unwrap_or(Duration::MAX);
    let shortest = shortest.min(settings.event_retention);
    tokio::select! {
        never = repeat(shortest / 10, "delete what has expired", || forget(shared)) => never,
        never = repeat(settings.silence_deadline, "adopt stranded jobs", || adopt(shared)) => never,
        never = wake_commenter(shared) => never,
    }
}

/// The outbox holds the news, so a wake that is lost only delays it by a second, and no
/// partition waits for one.
async fn wake_commenter(shared: &Shared) -> Infallible {
    loop {
        shared.landed.notified().await;
        let wake = vec![LogRecord::default()];
        if let Err(error) = shared.log.append(Topic::Landed, wake).await {
            tracing::warn!(%error, "cannot wake the commenter");
        }
    }
}

async fn repeat<F>(interval: Duration, purpose: &str, work: impl Fn() -> F) -> Infallible
where
    F: Future<Output = Result<(), ProfilerError>>,
{
    loop {
        if let Err(error) = work().await {
            tracing::warn!(%error, "cannot {purpose}");
        }
        sleep(interval.clamp(SHORTEST_INTERVAL, LONGEST_INTERVAL)).await;
    }
}

async fn forget(shared: &Shared) -> Result<(), ProfilerError> {
    expire(shared).await?;
    Ok(shared.store.empty_write_ahead_log().await?)
}

async fn expire(shared: &Shared) -> Result<(), ProfilerError> {
    let (log, store, settings) = (&shared.log, &shared.store, shared.settings);
    let folded = store.folded_offset(log.id(), 0).await?;
    while let count @ 1.. = log.expire(settings.event_retention, folded).await? {
        note_expired("records", count).await;
    }
    let before_ms = ms_ago(settings.event_retention);
    while let count @ 1.. = store.expire_checkpoints(before_ms).await? {
        note_expired("checkpoints", count).await;
    }
    let Some(before_ms) = settings.retention.map(ms_ago) else {
        return Ok(());
    };
    // Reviews first, since they keep jobs.
    while let count @ 1.. = store.expire_reviews(before_ms).await? {
        note_expired("reviews", count).await;
    }
    let mut cursor = ExpiryCursor::default();
    while let Some(count) = store.expire_jobs(before_ms, &mut cursor).await? {
        note_expired("jobs", count).await;
    }
    while let count @ 1.. = store.expire_alerts(before_ms).await? {
        note_expired("alerts", count).await;
    }
    Ok(())
}

async fn note_expired(what: &'static str, count: u64) {
    counter!("runprint_profiler_expired_total", "what" => what).increment(count);
    sleep(BREATH).await;
}

async fn adopt(shared: &Shared) -> Result<(), ProfilerError> {
    let (log, before_ms) = (&shared.log, ms_ago(shared.settings.silence_deadline));
    let partitions = log.partitions(Topic::Events).await?;
    let adopted = (shared.store).adopt_stranded_jobs(log.id(), partitions, before_ms);
    if let count @ 1.. = adopted.await? {
        tracing::info!(count, "took up jobs that an earlier log left open");
    }
    Ok(())
}
