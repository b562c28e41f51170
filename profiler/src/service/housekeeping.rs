//! What belongs to no partition: retention, and jobs that another log left open.
//! Every replica does it, and none minds the others.

use std::{
    convert::Infallible,
    time::{Duration, SystemTime},
};

use metrics::counter;
use runprint_store::ExpiryCursor;
use tokio::{task::spawn_blocking, time::sleep};

use super::{ProfilerError, Shared};
use crate::JobFold;

const SHORTEST_INTERVAL: Duration = Duration::from_secs(1);
const LONGEST_INTERVAL: Duration = Duration::from_hours(1);
/// Between two deletions, so that others get SQLite's one lock.
const BREATH: Duration = Duration::from_millis(100);

pub async fn run(shared: &Shared) -> Infallible {
    let settings = shared.settings;
    let shortest = settings.retention.unwrap_or(Duration::MAX);
    let shortest = shortest.min(settings.event_retention);
    tokio::select! {
        never = repeat(shortest / 10, "delete what has expired", || expire(shared)) => never,
        never = repeat(settings.silence_deadline, "seal another log's jobs", || seal_stranded(shared)) => never,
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
    Ok(())
}

async fn note_expired(what: &'static str, count: u64) {
    counter!("runprint_profiler_expired_total", "what" => what).increment(count);
    sleep(BREATH).await;
}

async fn seal_stranded(shared: &Shared) -> Result<(), ProfilerError> {
    let (store, before_ms) = (&shared.store, ms_ago(shared.settings.silence_deadline));
    for id in store.stranded_jobs(shared.log.id(), before_ms).await? {
        let saved = store.checkpoint(id).await?.unwrap_or_default();
        match spawn_blocking(move || JobFold::restore(&saved).map(|fold| fold.profile())).await? {
            Ok(profile) if store.seal_stranded(before_ms, &profile).await? => {
                tracing::info!(%id, "sealed a job that another log left open");
            }
            Ok(_) => {}
            Err(error) => tracing::warn!(%id, %error, "cannot seal a job of another log"),
        }
    }
    Ok(())
}

fn ms_ago(age: Duration) -> i64 {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    i64::try_from(now.saturating_sub(age).as_millis()).unwrap_or(i64::MAX)
}
