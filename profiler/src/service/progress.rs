//! Tells the store how far a partition is folded, so that a search knows what it has not seen.

use std::time::Duration;

use metrics::{Gauge, gauge};
use runprint_eventlog::Topic;
use runprint_store::{Lease, PROGRESS_LIFE_MS, Progress};
use tokio::time::Instant;

use super::shared::{ProfilerError, Shared, ms_ago};

/// A record that waits for longer is a backlog.
const LOOK_INTERVAL: Duration = Duration::from_secs(1);
const NOTE_INTERVAL: Duration = Duration::from_millis(PROGRESS_LIFE_MS.unsigned_abs() / 3);

/// Where a partition's owner is. All records before each offset have come that far.
#[derive(Clone, Copy, Default)]
pub struct Offsets {
    pub read: u64,
    pub folded: u64,
    pub saved: u64,
}

/// It outlasts faults, during which the lag grows.
pub struct Reporter {
    partition: u32,
    lag: Gauge,
    offsets: Offsets,
    /// When it last looked, and where the log ended then.
    looked: Option<(Instant, u64)>,
    /// The same in milliseconds since 1970, for the oldest look whose end is not saved yet.
    horizon: Option<(i64, u64)>,
    /// When it last wrote to the store, what, and how far the log had been read.
    noted: Option<(Instant, Progress, u64)>,
}

impl Reporter {
    pub fn new(partition: u32) -> Self {
        Self {
            partition,
            lag: gauge!("runprint_profiler_lag_records", "partition" => partition.to_string()),
            offsets: Offsets::default(),
            looked: None,
            horizon: None,
            noted: None,
        }
    }

    /// The store or the log may be another than before.
    pub fn resume_at(&mut self, offset: u64) {
        (self.offsets.read, self.offsets.folded, self.offsets.saved) = (offset, offset, offset);
        (self.looked, self.horizon, self.noted) = (None, None, None);
    }

    /// Returns where the log ends.
    pub async fn measure_lag(&self, shared: &Shared) -> Result<u64, ProfilerError> {
        let end = shared.log.end_offset(Topic::Events, self.partition).await?;
        let lag = end.saturating_sub(self.offsets.folded);
        self.lag.set(u32::try_from(lag).unwrap_or(u32::MAX));
        Ok(end)
    }

    pub async fn report(
        &mut self,
        shared: &Shared,
        lease: &Lease,
        offsets: Offsets,
    ) -> Result<(), ProfilerError> {
        if self
            .looked
            .is_some_and(|(at, _)| at.elapsed() < LOOK_INTERVAL)
        {
            return Ok(());
        }
        let read_before = self.noted.map_or(self.offsets.read, |(.., read)| read);
        self.offsets = offsets;
        let now_ms = ms_ago(Duration::ZERO);
        let end = self.measure_lag(shared).await?;
        let earlier_end = self
            .looked
            .replace((Instant::now(), end))
            .map_or(end, |(_, end)| end);
        let is_behind = offsets.folded < earlier_end;

        let (noted_at, noted, _) = self
            .noted
            .unwrap_or((Instant::now(), Progress::default(), 0));
        let is_due = self.noted.is_none() || noted_at.elapsed() >= NOTE_INTERVAL;
        if !(is_due || is_behind || noted.waiting > 0 || noted.folded_ms == 0) {
            return Ok(());
        }
        let (log, store) = (&shared.log, &shared.store);
        // Kafka deletes by age, and a reader that is too slow skips what is gone.
        if log.expired_offset(Topic::Events, self.partition).await? > read_before {
            store.note_loss().await?;
        }
        let mut folded_ms = noted.folded_ms;
        for (at_ms, end) in self.horizon.take().into_iter().chain([(now_ms, end)]) {
            if offsets.saved >= end {
                folded_ms = at_ms;
            } else {
                self.horizon.get_or_insert((at_ms, end));
            }
        }
        let progress = Progress {
            partitions: log.partitions(Topic::Events).await?,
            folded_ms,
            waiting: if is_behind {
                end.saturating_sub(offsets.folded).max(1)
            } else {
                0
            },
        };
        store.note_progress(lease, progress).await?;
        if self.partition == 0 {
            store
                .forget_other_partitions(log.id(), progress.partitions)
                .await?;
        }
        self.noted = Some((Instant::now(), progress, offsets.read));
        Ok(())
    }
}

impl Drop for Reporter {
    fn drop(&mut self) {
        self.lag.set(0);
    }
}
