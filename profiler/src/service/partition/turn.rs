//! One job's turn at being folded.

use std::time::{Duration, Instant};

use metrics::counter;
use runprint_model::ProfileId;
use runprint_store::SavedJob;
use tokio::task::{coop::consume_budget, spawn_blocking};

use super::{Partition, Unsaved};
use crate::{
    JobFold, RestoreError,
    service::{
        ProfilerError,
        backlog::Queued,
        dead_letters::count_undecodable,
        open_job::{Effect, OpenJob},
    },
};

/// A turn ends with the first record past this.
const TURN: Duration = Duration::from_millis(20);

impl Partition {
    pub(super) async fn take_turn(&mut self) -> Result<(), ProfilerError> {
        let Some(mut queue) = self.backlog.begin_turn() else {
            return Ok(());
        };
        let (id, started) = (queue.id, Instant::now());
        let new = || JobFold::new(queue.agent.clone(), queue.job);
        let key = (self.number, id);
        if self.shared.jobs.bytes_of(key).is_none() && !self.load(id, Some(new())).await? {
            let repeats = queue.records.len() as u64;
            counter!("runprint_profiler_records_after_completion_total").increment(repeats);
            return Ok(());
        }
        // A job that memory has no room for would otherwise do little but load and save.
        let allowed = TURN.max(started.elapsed() * 2);

        let shared = self.shared.clone();
        let values = queue
            .records
            .iter()
            .map(|queued| &queued.entry.record.value[..]);
        let is_quick = shared.jobs.with(key, |job| job.folds_quickly(values));
        let fold = move || {
            let (mut effect, mut first_news, mut poisoned) = (Effect::Repeat, None, Vec::new());
            let started = Instant::now();
            shared.jobs.with(key, |job| {
                while let Some(Queued { before, entry }) = queue.records.pop_front() {
                    let (own, poison) = job.accept(queue.job, &entry.record.value);
                    effect = effect.max(own);
                    first_news = first_news.or((own != Effect::Repeat).then_some(before));
                    poisoned.extend(poison.map(|poison| (entry, poison)));
                    if started.elapsed() >= allowed {
                        break;
                    }
                }
            });
            (queue, effect, first_news, poisoned)
        };
        // Handing a second's events to another thread would cost more than folding them.
        let (queue, effect, first_news, poisoned) = if is_quick {
            consume_budget().await;
            fold()
        } else {
            spawn_blocking(fold).await?
        };
        self.backlog.end_turn(queue);

        for (entry, poison) in poisoned {
            self.dead_letters.add(entry, Some(id), poison);
        }
        if let Some(before) = first_news {
            let folded_at = Instant::now();
            let unsaved = Unsaved { before, folded_at };
            self.changed.entry(id).or_insert(unsaved);
            self.silence.hear(id, folded_at);
        } else if !self.silence.is_open(id) && !self.backlog.has(id) {
            self.shared.jobs.evict(key);
        }
        if effect == Effect::Milestone {
            self.awaited.insert(id);
        }
        Ok(())
    }

    /// Brings a job into memory from its checkpoint or, failing that, as `new`. False if
    /// there is neither, or if nothing can be added to the job any more.
    pub(super) async fn load(
        &self,
        id: ProfileId,
        mut new: Option<JobFold>,
    ) -> Result<bool, ProfilerError> {
        let key = (self.number, id);
        if self.shared.jobs.bytes_of(key).is_some() {
            return Ok(true);
        }
        match self.shared.store.saved_job(id).await? {
            SavedJob::Unknown => {}
            SavedJob::Closed => return Ok(false),
            SavedJob::Checkpoint(saved) => {
                match spawn_blocking(move || JobFold::restore(&saved)).await? {
                    Ok(restored) => new = Some(restored),
                    // The release that wrote it can go on with it, so it must not be replaced.
                    Err(error @ RestoreError::Newer(_)) => return Err(error.into()),
                    // A job that starts again lacks its first batches, and its profile says so.
                    Err(error) => {
                        tracing::error!(%id, %error, "a job's checkpoint is damaged");
                        count_undecodable("checkpoint");
                    }
                }
            }
        }
        let loaded = new.map(|fold| self.shared.jobs.insert(key, OpenJob::new(fold)));
        Ok(loaded.is_some())
    }
}
