//! Folds one partition, from claiming it until it is lost or a fault occurs.

mod commit;
mod turn;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::{Duration, Instant},
};

use metrics::{Gauge, counter, gauge};
use runprint_eventlog::{Entry, Topic};
use runprint_model::ProfileId;
use runprint_store::{Lease, Position};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::{
    ProfilerError, Shared,
    backlog::Backlog,
    dead_letters::{DeadLetters, Poison},
    feed::Feed,
    silence::Silence,
};

const TICK: Duration = Duration::from_millis(250);
/// So many changed jobs are checkpointed without waiting for the interval.
const MAX_CHANGED_JOBS: usize = 1_000;

pub async fn run(
    shared: &Arc<Shared>,
    number: u32,
    stop: &CancellationToken,
) -> Result<(), ProfilerError> {
    let lease = shared
        .store
        .claim_partition(shared.log.id(), number)
        .await?;
    let open = shared.store.open_jobs(&lease).await?;
    let resumed = Feed::resume(&shared.log, number, lease.claimed_at());
    let Some((mut feed, start)) = stop.run_until_cancelled(resumed).await.transpose()? else {
        return Ok(());
    };
    tracing::info!(
        partition = number,
        offset = start.next_offset,
        open_jobs = open.len(),
        "reading"
    );
    let now = Instant::now();
    let mut partition = Partition {
        shared: shared.clone(),
        number,
        committed: lease.claimed_at(),
        commit_wait: Duration::ZERO,
        lease,
        backlog: Backlog::new(start),
        changed: BTreeMap::new(),
        awaited: BTreeSet::new(),
        dead_letters: DeadLetters::new(number),
        silence: Silence::new(shared.settings.silence_deadline, open, now),
        ticked_at: now,
        checkpointed_at: now,
        open_jobs: gauge!("runprint_profiler_open_jobs", "partition" => number.to_string()),
        lag: gauge!("runprint_profiler_lag_records", "partition" => number.to_string()),
    };
    while !stop.is_cancelled() {
        if partition.backlog.jobs() == 0 {
            tokio::select! {
                () = stop.cancelled() => break,
                entries = feed.next() => partition.queue(entries?).await,
                () = sleep(TICK.saturating_sub(partition.ticked_at.elapsed())) => {}
            }
        }
        while partition.backlog.has_room()
            && let Some(entries) = feed.next_if_ready()
        {
            partition.queue(entries?).await;
        }
        partition.round().await?;
        if partition.ticked_at.elapsed() >= TICK {
            partition.tick(stop).await?;
        }
    }
    partition.commit_all().await
}

struct Partition {
    shared: Arc<Shared>,
    number: u32,
    lease: Lease,
    committed: Position,
    /// How long the store took over the last commit.
    commit_wait: Duration,
    backlog: Backlog,
    /// Jobs that are ahead of their checkpoints.
    changed: BTreeMap<ProfileId, Unsaved>,
    /// Those of them that have reached a milestone.
    awaited: BTreeSet<ProfileId>,
    dead_letters: DeadLetters,
    silence: Silence,
    ticked_at: Instant,
    checkpointed_at: Instant,
    open_jobs: Gauge,
    lag: Gauge,
}

/// The oldest record of a job that its checkpoint lacks.
struct Unsaved {
    before: Position,
    folded_at: Instant,
}

impl Partition {
    async fn queue(&mut self, entries: Vec<Entry>) {
        counter!("runprint_profiler_records_total").increment(entries.len() as u64);
        for entry in entries {
            if let Err(entry) = self.backlog.push(entry) {
                let poison = Poison::new("key", "it names no job");
                self.dead_letters.add(entry, None, poison);
            }
        }
        self.dead_letters.send(&self.shared.log).await;
    }

    /// Gives jobs a turn each, and commits what people are waiting for. The slower the store, the
    /// longer the round, or a store that is behind would get a commit for every job.
    async fn round(&mut self) -> Result<(), ProfilerError> {
        let (started, allowed) = (Instant::now(), TICK.max(self.commit_wait * 4));
        for _ in 0..self.backlog.jobs() {
            self.take_turn().await?;
            self.make_room().await?;
            if self.changed.len() >= MAX_CHANGED_JOBS {
                self.commit_all().await?;
            }
            if started.elapsed() >= allowed {
                break;
            }
        }
        self.dead_letters.send(&self.shared.log).await;
        // With more to fold, a job would be sealed again and again.
        let awaited = self.awaited.iter().filter(|id| !self.backlog.has(**id));
        let awaited: Vec<_> = awaited.copied().collect();
        if !awaited.is_empty() {
            self.commit(awaited, Vec::new()).await?;
        }
        Ok(())
    }

    async fn tick(&mut self, stop: &CancellationToken) -> Result<(), ProfilerError> {
        self.probe(stop).await;
        self.seal_silent().await?;
        if self.checkpointed_at.elapsed() >= self.shared.settings.checkpoint_interval {
            self.commit_due().await?;
            self.checkpointed_at = Instant::now();
        }
        self.make_room().await?;
        self.open_jobs
            .set(gauge_value(self.silence.open_jobs() as u64));
        #[expect(clippy::cast_precision_loss, reason = "gauges are floats")]
        gauge!("runprint_profiler_memory_bytes").set(self.shared.jobs.bytes() as f64);
        self.ticked_at = Instant::now();
        Ok(())
    }

    async fn probe(&mut self, stop: &CancellationToken) {
        let now = Instant::now();
        if !self.silence.wants_probe(now) {
            return;
        }
        let end = self.shared.log.end_offset(Topic::Events, self.number);
        match stop.run_until_cancelled(end).await {
            Some(Ok(end)) => {
                let unread = end.saturating_sub(self.backlog.read().next_offset);
                self.lag
                    .set(gauge_value(unread + self.backlog.records() as u64));
                self.silence.probed(now, end);
            }
            Some(Err(error)) => {
                tracing::warn!(partition = self.number, %error, "cannot find the log's end");
                self.silence.probe_failed(Instant::now());
            }
            None => {}
        }
    }

    async fn seal_silent(&mut self) -> Result<(), ProfilerError> {
        let mut overdue = self.silence.silent(self.backlog.read().next_offset);
        overdue.retain(|id| !self.backlog.has(*id));
        let mut silent = Vec::new();
        for id in overdue.into_iter().take(MAX_CHANGED_JOBS) {
            if !self.load(id, None).await? {
                self.silence.close(id);
                continue;
            }
            silent.push(id);
            // The rest are still overdue at the next tick.
            if self.shared.jobs.bytes() > self.shared.settings.memory_bytes {
                break;
            }
        }
        if !silent.is_empty() {
            self.commit(Vec::new(), silent).await?;
        }
        Ok(())
    }
}

impl Drop for Partition {
    fn drop(&mut self) {
        self.open_jobs.set(0);
        self.lag.set(0);
    }
}

fn gauge_value(count: u64) -> u32 {
    u32::try_from(count).unwrap_or(u32::MAX)
}
