//! Folds one partition, from claiming it until it is lost or a fault occurs.

mod commit;
mod state;
mod survey;
mod turn;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use metrics::{counter, gauge};
use runprint_eventlog::{Entry, Topic};
use runprint_store::Lease;
use state::Partition;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::{
    dead_letters::Poison,
    feed::{Feed, Resumed},
    progress::{Offsets, Reporter},
    shared::{ProfilerError, Shared},
};

const TICK: Duration = Duration::from_millis(250);
/// So many changed jobs are checkpointed without waiting for the interval.
const MAX_CHANGED_JOBS: usize = 4_000;

pub async fn run(
    shared: &Arc<Shared>,
    number: u32,
    reporter: &mut Reporter,
    stop: &CancellationToken,
) -> Result<(), ProfilerError> {
    let resumed = stop.run_until_cancelled(resume(shared, number)).await;
    let Some((
        lease,
        Resumed {
            mut feed, start, ..
        },
    )) = resumed.transpose()?
    else {
        return Ok(());
    };
    reporter.resume_at(start.next_offset);
    let mut partition = Partition::new(shared.clone(), number, lease, start);
    let mut ticked_at = Instant::now();
    while !stop.is_cancelled() {
        if partition.backlog.jobs() == 0 {
            tokio::select! {
                () = stop.cancelled() => break,
                entries = feed.next() => partition.queue(entries?).await,
                () = sleep(TICK.saturating_sub(ticked_at.elapsed())) => {}
            }
        }
        while partition.backlog.has_room()
            && let Some(entries) = feed.next_if_ready()
        {
            partition.queue(entries?).await;
        }
        partition.round().await?;
        if ticked_at.elapsed() >= TICK {
            partition.tick(stop).await?;
            let report = reporter.report(shared, &partition.lease, partition.offsets());
            match stop.run_until_cancelled(report).await {
                // The survey says so, and the word that is not renewed runs out.
                None | Some(Err(ProfilerError::Log(_))) => {}
                Some(outcome) => outcome?,
            }
            ticked_at = Instant::now();
        }
    }
    partition.commit_changed(|_, _| true).await?;
    Ok(shared.store.withdraw_progress(&partition.lease).await?)
}

async fn resume(shared: &Shared, number: u32) -> Result<(Lease, Resumed), ProfilerError> {
    let (log, store) = (&shared.log, &shared.store);
    let partitions = log.partitions(Topic::Events).await?;
    store.forget_other_partitions(log.id(), partitions).await?;
    let lease = store.claim_partition(log.id(), number).await?;
    let resumed = Feed::resume(log, number, lease.position).await?;
    if resumed.may_have_lost {
        tracing::warn!(
            partition = number,
            offset = lease.position.next_offset,
            "unread records have expired or were replaced: reading from the oldest"
        );
        store.note_loss().await?;
    }
    tracing::info!(
        partition = number,
        offset = resumed.start.next_offset,
        "reading"
    );
    Ok((lease, resumed))
}

impl Partition {
    fn offsets(&self) -> Offsets {
        let read = self.backlog.read().next_offset;
        let queued = self.backlog.starts().map(|start| start.next_offset).min();
        Offsets {
            read,
            folded: queued.unwrap_or(read),
            saved: self.resumable_at().next_offset,
        }
    }

    async fn queue(&mut self, entries: Vec<Entry>) {
        counter!("runprint_profiler_records_total").increment(entries.len() as u64);
        for entry in entries {
            if let Err(record) = self.backlog.push(self.number, entry) {
                let poison = Poison::new("key", "it names no job");
                self.dead_letters.add(record, None, poison);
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
                self.commit_changed(|_, _| true).await?;
            }
            if started.elapsed() >= allowed {
                break;
            }
        }
        self.dead_letters.send(&self.shared.log).await;
        self.commit_awaited().await
    }

    async fn tick(&mut self, stop: &CancellationToken) -> Result<(), ProfilerError> {
        self.survey_if_due(stop).await?;
        self.commit_due().await?;
        self.make_room().await?;
        #[expect(clippy::cast_precision_loss, reason = "gauges are floats")]
        {
            self.open_jobs.set(self.silence.open_jobs() as f64);
            gauge!("runprint_profiler_memory_bytes").set(self.shared.jobs.bytes() as f64);
        }
        Ok(())
    }
}
