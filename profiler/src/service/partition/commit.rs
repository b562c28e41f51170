//! Which jobs are saved when. The offset goes with them, and stays behind every record that
//! the store does not have yet, so a small job is never held up by saving a large one.

use std::{
    collections::BTreeSet,
    mem,
    time::{Duration, Instant},
};

use metrics::{counter, histogram};
use runprint_model::{ProfileId, v1::GapKind};
use runprint_store::{JobUpdate, Position};
use tokio::task::spawn_blocking;

use super::state::{Partition, Unsaved};
use crate::service::shared::ProfilerError;

/// A large job waits a second for each MiB before it is saved again, and at most this long.
const LONGEST_UNSAVED: Duration = Duration::from_mins(1);

impl Partition {
    pub async fn commit_changed(
        &mut self,
        wanted: impl Fn(ProfileId, &Unsaved) -> bool,
    ) -> Result<(), ProfilerError> {
        self.commit(self.changed_jobs(wanted), None).await
    }

    fn changed_jobs(&self, wanted: impl Fn(ProfileId, &Unsaved) -> bool) -> BTreeSet<ProfileId> {
        let jobs = self.changed.iter().filter(|(id, job)| wanted(**id, job));
        jobs.map(|(id, _)| *id).collect()
    }

    pub async fn commit_awaited(&mut self) -> Result<(), ProfilerError> {
        // With more to fold, a job would be sealed again and again.
        let awaited = self.changed_jobs(|id, job| job.is_awaited && !self.backlog.has(id));
        if awaited.is_empty() && self.next_commit.parked.is_empty() {
            return Ok(());
        }
        self.commit(awaited, None).await
    }

    pub async fn commit_due(&mut self) -> Result<(), ProfilerError> {
        let due = self.changed_jobs(|id, job| {
            let waited = job.folded_at.elapsed();
            waited >= job.wait && {
                let bytes = self.shared.jobs.bytes_of((self.number, id)).unwrap_or(0);
                waited >= Duration::from_secs((bytes >> 20) as u64).min(LONGEST_UNSAVED)
            }
        });
        self.commit(due, None).await
    }

    /// Past the memory limit, moves this partition's largest jobs to the store, until a quarter
    /// of it is free.
    pub async fn make_room(&mut self) -> Result<(), ProfilerError> {
        let (used, limit) = (self.shared.jobs.bytes(), self.shared.settings.memory_bytes);
        if used <= limit {
            return Ok(());
        }
        let mut excess = used - limit / 4 * 3;
        let mut leaving = BTreeSet::new();
        for (id, bytes) in self.shared.jobs.largest_first(self.number) {
            leaving.insert(id);
            excess = excess.saturating_sub(bytes);
            if excess == 0 {
                break;
            }
        }
        let changed = self.changed_jobs(|id, _| leaving.contains(&id));
        if !changed.is_empty() {
            self.commit(changed, None).await?;
        }
        counter!("runprint_profiler_evictions_total").increment(leaving.len() as u64);
        for id in leaving {
            self.shared.jobs.evict((self.number, id));
        }
        Ok(())
    }

    /// Checkpoints these jobs, and seals the finished ones and the `silent` one.
    pub async fn commit(
        &mut self,
        mut jobs: BTreeSet<ProfileId>,
        silent: Option<ProfileId>,
    ) -> Result<(), ProfilerError> {
        let mut commit = mem::take(&mut self.next_commit);
        // A record can only be parked beside a checkpoint.
        let parking = commit.parked.iter().map(|(id, ..)| *id);
        jobs.extend(parking.filter(|id| self.changed.contains_key(id)));
        jobs.extend(silent);
        self.changed.retain(|id, _| !jobs.contains(id));
        commit.position = self.resumable_at();
        let is_idle = jobs.is_empty() && commit.parked.is_empty() && commit.unparked.is_empty();
        if is_idle && commit.position == self.lease.position {
            return Ok(());
        }
        // First, since a record is not read again once its job has been saved.
        self.dead_letters.send(&self.shared.log).await;

        let started = Instant::now();
        let (shared, number) = (self.shared.clone(), self.number);
        let update =
            move |id| (shared.jobs).with((number, id), |job| job.update(silent == Some(id)));
        commit.jobs = spawn_blocking(|| jobs.into_iter().map(update).collect()).await?;
        let (store, asked_at) = (&self.shared.store, Instant::now());
        store.commit_partition(&mut self.lease, &commit).await?;
        self.commit_wait = asked_at.elapsed();
        histogram!("runprint_profiler_commit_seconds").record(started.elapsed());
        counter!("runprint_profiler_parked_records_total").increment(commit.parked.len() as u64);
        commit.jobs.iter().for_each(|update| self.follow_up(update));
        Ok(())
    }

    pub fn resumable_at(&self) -> Position {
        let unsaved = self.changed.values().map(|unsaved| unsaved.before);
        let needed = unsaved.chain(self.backlog.starts());
        let oldest = needed.min_by_key(|position| position.next_offset);
        oldest.unwrap_or(self.backlog.read())
    }

    fn follow_up(&mut self, update: &JobUpdate) {
        let (id, sealed) = (update.id, update.sealed.as_ref());
        if let Some(capture) = sealed.and_then(|profile| profile.capture.as_ref()) {
            let mut gaps = capture.gaps.iter();
            if let Some(gap) = gaps.find(|gap| gap.kind() == GapKind::NotAuthorized) {
                tracing::warn!(%id, objection = ?gap.detail, "a job is outside its token's patterns");
                counter!("runprint_profiler_unauthorized_jobs_total").increment(1);
            }
            let complete = capture.complete;
            tracing::info!(%id, complete, "stored a profile");
            counter!("runprint_profiler_sealed_total", "complete" => complete.to_string())
                .increment(1);
            self.silence.close(id);
            self.shared.jobs.evict((self.number, id));
        }
        if update.identified.is_some() || sealed.is_some() {
            self.shared.landed.notify_one();
        }
    }
}
