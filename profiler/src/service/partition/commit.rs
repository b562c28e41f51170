//! Which jobs are saved when. The offset goes with them, and stays behind every record that
//! no checkpoint has yet, so a small job is never held up by saving a large one.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use metrics::{counter, histogram};
use runprint_model::{ProfileId, v1::GapKind};
use runprint_store::{JobUpdate, Position};
use tokio::task::spawn_blocking;

use super::Partition;
use crate::service::ProfilerError;

/// A large job waits a second for each MiB before it is saved again, and at most this long.
const LONGEST_UNSAVED: Duration = Duration::from_mins(1);

impl Partition {
    pub(super) async fn commit_all(&mut self) -> Result<(), ProfilerError> {
        let changed = self.changed.keys().copied().collect();
        self.commit(changed, Vec::new()).await
    }

    pub(super) async fn commit_due(&mut self) -> Result<(), ProfilerError> {
        let due = self.changed.iter().filter(|(id, unsaved)| {
            let bytes = self.shared.jobs.bytes_of((self.number, **id)).unwrap_or(0);
            let wait = Duration::from_secs((bytes >> 20) as u64);
            unsaved.folded_at.elapsed() >= wait.min(LONGEST_UNSAVED)
        });
        let due = due.map(|(id, _)| *id).collect();
        self.commit(due, Vec::new()).await
    }

    /// Past the memory limit, moves this partition's largest jobs to the store, until a quarter
    /// of it is free.
    pub(super) async fn make_room(&mut self) -> Result<(), ProfilerError> {
        let (used, limit) = (self.shared.jobs.bytes(), self.shared.settings.memory_bytes);
        if used <= limit {
            return Ok(());
        }
        let mut excess = used - limit / 4 * 3;
        let mut leaving = Vec::new();
        for (id, bytes) in self.shared.jobs.largest_first(self.number) {
            leaving.push(id);
            excess = excess.saturating_sub(bytes);
            if excess == 0 {
                break;
            }
        }
        let changed = leaving.iter().filter(|id| self.changed.contains_key(id));
        let changed: Vec<_> = changed.copied().collect();
        if !changed.is_empty() {
            self.commit(changed, Vec::new()).await?;
        }
        counter!("runprint_profiler_evictions_total").increment(leaving.len() as u64);
        for id in leaving {
            self.shared.jobs.evict((self.number, id));
        }
        Ok(())
    }

    /// Checkpoints these jobs, and seals the finished and the `silent` ones.
    pub(super) async fn commit(
        &mut self,
        changed: Vec<ProfileId>,
        silent: Vec<ProfileId>,
    ) -> Result<(), ProfilerError> {
        let mut jobs: BTreeMap<_, _> = changed.into_iter().map(|id| (id, false)).collect();
        jobs.extend(silent.into_iter().map(|id| (id, true)));
        for id in jobs.keys() {
            self.changed.remove(id);
            self.awaited.remove(id);
        }
        let position = self.resumable_at();
        if jobs.is_empty() && position == self.committed {
            return Ok(());
        }
        // First, since a record is not read again once its job has been saved.
        self.dead_letters.send(&self.shared.log).await;

        let started = Instant::now();
        let (shared, number) = (self.shared.clone(), self.number);
        let updates: Vec<_> = spawn_blocking(move || {
            let update = |(id, silent)| shared.jobs.with((number, id), |job| job.update(silent));
            jobs.into_iter().map(update).collect()
        })
        .await?;
        let outcomes: Vec<_> = updates.iter().map(Outcome::of).collect();
        let (store, asked_at) = (&self.shared.store, Instant::now());
        store
            .commit_partition(&self.lease, position, updates)
            .await?;
        (self.committed, self.commit_wait) = (position, asked_at.elapsed());
        histogram!("runprint_profiler_commit_seconds").record(started.elapsed());
        self.follow_up(&outcomes);
        Ok(())
    }

    fn resumable_at(&self) -> Position {
        let unsaved = self.changed.values().map(|unsaved| unsaved.before);
        let needed = unsaved.chain(self.backlog.starts());
        let oldest = needed.min_by_key(|position| position.next_offset);
        oldest.unwrap_or(self.backlog.read())
    }

    fn follow_up(&mut self, outcomes: &[Outcome]) {
        for outcome in outcomes {
            let id = outcome.id;
            if let Some(objection) = &outcome.objection {
                tracing::warn!(%id, ?objection, "a job is outside its token's patterns");
                counter!("runprint_profiler_unauthorized_jobs_total").increment(1);
            }
            if let Some(complete) = outcome.sealed_complete {
                tracing::info!(%id, complete, "sealed a profile");
                counter!("runprint_profiler_sealed_total", "complete" => complete.to_string())
                    .increment(1);
                self.silence.close(id);
                self.shared.jobs.evict((self.number, id));
            }
            if outcome.identified || outcome.sealed_complete.is_some() {
                self.shared.waker.wake(id);
            }
        }
    }
}

/// What a commit did to one job.
struct Outcome {
    id: ProfileId,
    identified: bool,
    /// Set if it was sealed.
    sealed_complete: Option<bool>,
    /// Why it was sealed without the identity that it claimed.
    objection: Option<String>,
}

impl Outcome {
    fn of(update: &JobUpdate) -> Self {
        let capture = update
            .sealed
            .as_ref()
            .and_then(|profile| profile.capture.as_ref());
        let mut gaps = capture.iter().flat_map(|capture| &capture.gaps);
        let refusal = gaps.find(|gap| gap.kind() == GapKind::NotAuthorized);
        Self {
            id: update.id,
            objection: refusal.map(|gap| gap.detail.clone()),
            identified: update.identified.is_some(),
            sealed_complete: capture.map(|capture| capture.complete),
        }
    }
}
