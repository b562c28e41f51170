//! What no record of the partition prompts: taking up parked records, and sealing silent jobs.

use std::time::{Duration, Instant};

use runprint_eventlog::{LogError, Topic};
use runprint_model::ProfileId;
use tokio_util::sync::CancellationToken;

use super::{state::Partition, turn::Loaded};
use crate::service::{backlog::Queue, open_job::Missing, shared::ProfilerError};

const LONGEST_INTERVAL: Duration = Duration::from_secs(5);

impl Partition {
    pub async fn survey_if_due(&mut self, stop: &CancellationToken) -> Result<(), ProfilerError> {
        if Instant::now() < self.survey_at {
            return Ok(());
        }
        let shared = self.shared.clone();
        for id in shared.store.open_jobs(&self.lease).await? {
            self.silence.notice(id, Instant::now());
        }
        if let Some(Err(error)) = stop.run_until_cancelled(self.probe()).await {
            tracing::warn!(partition = self.number, %error, "cannot find the log's end");
            self.silence.restart(Instant::now());
        }
        while let Some(partition) = self.silence.unread_partition() {
            let read = if partition == self.number {
                self.backlog.read().next_offset
            } else {
                shared
                    .store
                    .folded_offset(shared.log.id(), partition)
                    .await?
            };
            if !self.silence.note_read(read) {
                break;
            }
        }
        // After the offsets, so that all that was parked before them is heard.
        for id in shared.store.jobs_with_parked(&self.lease).await? {
            self.unpark(id, Missing::Await).await?;
        }
        for id in self.silence.take_silent() {
            if !self.backlog.has(id) && !stop.is_cancelled() {
                self.seal(id).await?;
            }
        }
        self.survey_at = Instant::now() + LONGEST_INTERVAL.min(shared.settings.silence_deadline);
        Ok(())
    }

    async fn probe(&mut self) -> Result<(), LogError> {
        let (log, now) = (&self.shared.log, Instant::now());
        // Only while the log answers can an agent be heard.
        log.end_offset(Topic::Events, self.number).await?;
        if self.silence.wants_horizon(now) {
            let mut ends = Vec::new();
            for partition in 0..log.partitions(Topic::Events).await? {
                ends.push(log.end_offset(Topic::Events, partition).await?);
            }
            self.silence.set_horizon(now, ends);
        }
        Ok(())
    }

    /// Folds as many of a job's parked records as it can take, and says whether there were any.
    async fn unpark(&mut self, id: ProfileId, missing: Missing) -> Result<bool, ProfilerError> {
        let mut took_any = false;
        loop {
            let parked = self.shared.store.parked(id).await?.into_iter();
            let before = self.lease.position;
            let (mut numbers, mut queue): (Vec<_>, Queue) = parked
                .map(|(number, record)| (number, (before, record)))
                .unzip();
            if !queue.is_empty() {
                match self.load(id, &queue).await? {
                    Loaded::Yes => _ = self.fold(id, &mut queue, Duration::MAX, missing).await?,
                    Loaded::No => queue.clear(),
                    Loaded::Elsewhere => {}
                }
            }
            numbers.truncate(numbers.len() - queue.len());
            if numbers.is_empty() {
                self.release_if_idle(id);
                self.make_room().await?;
                return Ok(took_any);
            }
            took_any = true;
            self.next_commit.unparked = numbers;
            self.commit_changed(|changed, _| changed == id).await?;
        }
    }

    /// No partition has what the job lacks, so its parked records need wait no longer. With
    /// those it may turn out to be running still, or be finished.
    async fn seal(&mut self, id: ProfileId) -> Result<(), ProfilerError> {
        if self.unpark(id, Missing::GiveUp).await? {
            return Ok(());
        }
        if self.load(id, &Queue::new()).await? == Loaded::Yes {
            return self.commit([].into(), Some(id)).await;
        }
        self.silence.close(id);
        Ok(())
    }
}
