//! Folds one partition, from claiming it until it is lost or a fault occurs.

use std::{
    collections::{BTreeMap, BTreeSet},
    mem,
    sync::Arc,
    time::{Duration, Instant},
};

use metrics::{Gauge, counter, gauge, histogram};
use runprint_eventlog::{Entry, Record, Topic};
use runprint_model::{ProfileId, record_key};
use runprint_store::{JobUpdate, Lease};
use tokio::{task::spawn_blocking, time::MissedTickBehavior};
use tokio_util::sync::CancellationToken;

use super::{
    ProfilerError, Shared,
    open_jobs::{Effect, count_undecodable},
    silence::Silence,
};
use crate::{JobFold, RestoreError};

const TICK: Duration = Duration::from_millis(250);
/// Past this many folds in memory, a job leaves it whenever it is checkpointed.
const MAX_CACHED_JOBS: usize = 20_000;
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
    let offset = lease.resume_at();
    tracing::info!(
        partition = number,
        offset,
        open_jobs = open.len(),
        "reading"
    );
    let mut reader = shared.log.read(Topic::Events, number, offset)?;
    let mut partition = Partition {
        shared: shared.clone(),
        number,
        lease,
        next_offset: offset,
        committed: (offset, Instant::now()),
        changed: BTreeSet::new(),
        silence: Silence::new(shared.settings.silence_deadline, open, Instant::now()),
        open_jobs: gauge!("runprint_profiler_open_jobs", "partition" => number.to_string()),
        lag: gauge!("runprint_profiler_lag_records", "partition" => number.to_string()),
    };
    let mut ticks = tokio::time::interval(TICK);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        tokio::select! {
            () = stop.cancelled() => return partition.commit(Vec::new()).await,
            entries = reader.next() => partition.fold(entries?).await?,
            _ = ticks.tick() => partition.tick(stop).await?,
        }
    }
}

struct Partition {
    shared: Arc<Shared>,
    number: u32,
    lease: Lease,
    next_offset: u64,
    /// The last commit's offset and time.
    committed: (u64, Instant),
    /// Jobs that are ahead of their checkpoints.
    changed: BTreeSet<ProfileId>,
    silence: Silence,
    open_jobs: Gauge,
    lag: Gauge,
}

impl Partition {
    async fn fold(&mut self, entries: Vec<Entry>) -> Result<(), ProfilerError> {
        counter!("runprint_profiler_records_total").increment(entries.len() as u64);
        let mut values: BTreeMap<ProfileId, Vec<Vec<u8>>> = BTreeMap::new();
        for Entry { offset, record } in entries {
            self.next_offset = offset + 1;
            let Some((agent, job)) = record_key::decode(&record.key) else {
                count_undecodable("key", 1);
                continue;
            };
            let new = JobFold::new(agent, job);
            let id = new.profile_id();
            self.load(id, Some(new)).await?;
            values.entry(id).or_default().push(record.value);
        }

        let (shared, number) = (self.shared.clone(), self.number);
        let effects: Vec<_> = spawn_blocking(move || {
            let accept_all = |(id, values): (ProfileId, Vec<Vec<u8>>)| {
                let effects = values
                    .iter()
                    .map(|value| shared.jobs.accept((number, id), value));
                (id, effects.fold(Effect::Repeat, Effect::max))
            };
            values.into_iter().map(accept_all).collect()
        })
        .await?;

        for &(id, effect) in &effects {
            if effect != Effect::Repeat {
                self.changed.insert(id);
                self.silence.hear(id, Instant::now());
            } else if !self.silence.is_open(id) {
                self.shared.jobs.evict((self.number, id));
            }
        }
        let awaited = effects
            .iter()
            .any(|(_, effect)| *effect == Effect::Milestone);
        if awaited || self.changed.len() >= MAX_CHANGED_JOBS {
            self.commit(Vec::new()).await?;
        }
        Ok(())
    }

    /// Brings a job into memory from its checkpoint or, failing that, as `new`. False if
    /// there is neither.
    async fn load(&self, id: ProfileId, mut new: Option<JobFold>) -> Result<bool, ProfilerError> {
        if self.shared.jobs.contains((self.number, id)) {
            return Ok(true);
        }
        if let Some(checkpoint) = self.shared.store.checkpoint(id).await? {
            match spawn_blocking(move || JobFold::restore(&checkpoint)).await? {
                Ok(restored) => new = Some(restored),
                // The release that wrote it can go on with it, so it must not be replaced.
                Err(error @ RestoreError::Newer(_)) => return Err(error.into()),
                // A job that starts again lacks its first batches, and its profile says so.
                Err(error) => {
                    tracing::error!(%id, %error, "a job's checkpoint is damaged");
                    count_undecodable("checkpoint", 1);
                }
            }
        }
        let loaded = new.map(|fold| self.shared.jobs.insert((self.number, id), fold));
        Ok(loaded.is_some())
    }

    async fn tick(&mut self, stop: &CancellationToken) -> Result<(), ProfilerError> {
        let now = Instant::now();
        if self.silence.wants_probe(now) {
            let end = self.shared.log.end_offset(Topic::Events, self.number);
            match stop.run_until_cancelled(end).await {
                Some(Ok(end)) => {
                    self.lag
                        .set(gauge_value(end.saturating_sub(self.next_offset)));
                    self.silence.probed(now, end);
                }
                Some(Err(error)) => {
                    tracing::warn!(partition = self.number, %error, "cannot find the log's end");
                    self.silence.probe_failed(Instant::now());
                }
                None => {}
            }
        }
        let mut silent = Vec::new();
        for id in self
            .silence
            .silent(self.next_offset)
            .into_iter()
            .take(MAX_CHANGED_JOBS)
        {
            if self.load(id, None).await? {
                silent.push(id);
            } else {
                self.silence.close(id);
            }
        }
        let due = self.committed.1.elapsed() >= self.shared.settings.checkpoint_interval;
        if due || !silent.is_empty() {
            self.commit(silent).await?;
        }
        self.open_jobs
            .set(gauge_value(self.silence.open_jobs() as u64));
        Ok(())
    }

    /// Checkpoints every changed job with the offset, and seals the finished and `silent` ones.
    async fn commit(&mut self, silent: Vec<ProfileId>) -> Result<(), ProfilerError> {
        if silent.is_empty() && self.changed.is_empty() && self.committed.0 == self.next_offset {
            return Ok(());
        }
        let started = Instant::now();
        let changed = mem::take(&mut self.changed).into_iter();
        let mut jobs: BTreeMap<_, _> = changed.map(|id| (id, false)).collect();
        jobs.extend(silent.into_iter().map(|id| (id, true)));
        let (shared, number) = (self.shared.clone(), self.number);
        let updates: Vec<_> = spawn_blocking(move || {
            let update = |(id, silent)| shared.jobs.update((number, id), silent);
            jobs.into_iter().map(update).collect()
        })
        .await?;
        let outcomes: Vec<_> = updates.iter().map(Outcome::of).collect();
        let store = &self.shared.store;
        store
            .commit_partition(&self.lease, self.next_offset, updates)
            .await?;
        self.committed = (self.next_offset, Instant::now());
        histogram!("runprint_profiler_commit_seconds").record(started.elapsed());
        self.follow_up(&outcomes).await;
        Ok(())
    }

    async fn follow_up(&mut self, outcomes: &[Outcome]) {
        let crowded = self.shared.jobs.len() > MAX_CACHED_JOBS;
        let mut landed = Vec::new();
        for outcome in outcomes {
            let id = outcome.id;
            if let Some(complete) = outcome.sealed_complete {
                tracing::info!(%id, complete, "sealed a profile");
                counter!("runprint_profiler_sealed_total", "complete" => complete.to_string())
                    .increment(1);
                self.silence.close(id);
            }
            if crowded || outcome.sealed_complete.is_some() {
                self.shared.jobs.evict((self.number, id));
            }
            if outcome.identified || outcome.sealed_complete.is_some() {
                landed.push(Record {
                    key: id.to_string().into_bytes(),
                    value: Vec::new(),
                });
            }
        }
        // The outbox holds the news, so a failure here only delays it.
        if !landed.is_empty()
            && let Err(error) = self.shared.log.append(Topic::Landed, landed).await
        {
            tracing::warn!(%error, "cannot wake the commenter");
        }
    }
}

impl Drop for Partition {
    fn drop(&mut self) {
        self.open_jobs.set(0);
        self.lag.set(0);
    }
}

/// What a commit did to one job.
struct Outcome {
    id: ProfileId,
    identified: bool,
    /// Set if it was sealed.
    sealed_complete: Option<bool>,
}

impl Outcome {
    fn of(update: &JobUpdate) -> Self {
        let capture = update
            .sealed
            .as_ref()
            .and_then(|profile| profile.capture.as_ref());
        Self {
            id: update.id,
            identified: update.identified.is_some(),
            sealed_complete: capture.map(|capture| capture.complete),
        }
    }
}

fn gauge_value(count: u64) -> u32 {
    u32::try_from(count).unwrap_or(u32::MAX)
}
