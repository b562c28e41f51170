//! One job's turn at being folded.

use std::time::{Duration, Instant};

use metrics::counter;
use runprint_model::{ProfileId, record_key};
use runprint_store::{ReadRecord, SavedJob};
use tokio::task::{coop::consume_budget, spawn_blocking};

use super::state::{Partition, Unsaved};
use crate::{
    fold::{JobFold, RestoreError},
    service::{
        backlog::Queue,
        dead_letters::count_undecodable,
        open_job::{Effect, Missing, OpenJob, place_in_job},
        shared::ProfilerError,
    },
};

/// A turn ends with the first record past this.
const TURN: Duration = Duration::from_millis(20);

/// Whether a job could be brought into memory.
#[derive(PartialEq, Eq)]
pub enum Loaded {
    Yes,
    /// It belongs to another partition.
    Elsewhere,
    /// There is nothing of it to add to.
    No,
}

impl Partition {
    pub async fn take_turn(&mut self) -> Result<(), ProfilerError> {
        let Some((id, mut queue)) = self.backlog.begin_turn() else {
            return Ok(());
        };
        let started = Instant::now();
        let must_park = match self.load(id, &queue).await? {
            Loaded::Yes => {
                // A job that memory has no room for would otherwise do little but load and save.
                let allowed = TURN.max(started.elapsed() * 2);
                !self.fold(id, &mut queue, allowed, Missing::Await).await?
            }
            Loaded::Elsewhere => true,
            Loaded::No => {
                let repeats = queue.len() as u64;
                counter!("runprint_profiler_records_after_completion_total").increment(repeats);
                return Ok(());
            }
        };
        if must_park {
            let placed = |(_, record): (_, ReadRecord)| (id, place_in_job(&record.value), record);
            self.next_commit.parked.extend(queue.drain(..).map(placed));
        }
        self.backlog.end_turn(id, queue);
        self.release_if_idle(id);
        Ok(())
    }

    /// A sealed job that only got repeats need not stay in memory.
    pub fn release_if_idle(&self, id: ProfileId) {
        if !self.silence.is_open(id) && !self.backlog.has(id) {
            self.shared.jobs.evict((self.number, id));
        }
    }

    /// Folds a loaded job's records from the front of the queue. False if it stopped at one that
    /// has to wait for a missing batch, and for which the job has no room.
    pub async fn fold(
        &mut self,
        id: ProfileId,
        queue: &mut Queue,
        allowed: Duration,
        missing: Missing,
    ) -> Result<bool, ProfilerError> {
        let (shared, key) = (self.shared.clone(), (self.number, id));
        let values = queue.iter().map(|(_, record)| &record.value[..]);
        let is_quick = shared.jobs.with(key, |job| job.folds_quickly(values));
        let mut left = std::mem::take(queue);
        let fold = move || {
            let (started, mut folded) = (Instant::now(), Vec::new());
            let has_room = shared.jobs.with(key, |job| {
                while let Some((_, record)) = left.front() {
                    let Some(outcome) = job.accept(&record.value, missing) else {
                        return false;
                    };
                    folded.extend(left.pop_front().map(|queued| (queued, outcome)));
                    if started.elapsed() >= allowed {
                        break;
                    }
                }
                true
            });
            (left, folded, has_room)
        };
        // Handing a second's events to another thread would cost more than folding them.
        let (left, folded, has_room) = if is_quick {
            consume_budget().await;
            fold()
        } else {
            spawn_blocking(fold).await?
        };
        *queue = left;

        let (now, interval) = (Instant::now(), self.shared.settings.checkpoint_interval);
        for ((before, record), (effect, poison)) in folded {
            if let Some(poison) = poison {
                self.dead_letters.add(record, Some(id), poison);
            }
            if effect != Effect::Repeat {
                let unsaved = self
                    .changed
                    .entry(id)
                    .or_insert(Unsaved::new(before, now, interval));
                unsaved.is_awaited |= effect == Effect::Milestone;
                self.silence.hear(id, now);
            }
        }
        Ok(has_room)
    }

    /// Brings a job into memory from its checkpoint or, failing that, as new for its `records`.
    pub async fn load(&self, id: ProfileId, records: &Queue) -> Result<Loaded, ProfilerError> {
        let key = (self.number, id);
        if self.shared.jobs.bytes_of(key).is_some() {
            return Ok(Loaded::Yes);
        }
        let restored = match self.shared.store.saved_job(&self.lease, id).await? {
            SavedJob::Unknown => None,
            SavedJob::Elsewhere => return Ok(Loaded::Elsewhere),
            SavedJob::Closed => return Ok(Loaded::No),
            SavedJob::Checkpoint(saved) => {
                match spawn_blocking(move || JobFold::restore(&saved)).await? {
                    Ok(restored) => Some(restored),
                    Err(RestoreError::Complete) => return Ok(Loaded::No),
                    // The release that wrote it can go on with it, so it must not be replaced.
                    Err(error @ RestoreError::Newer(_)) => return Err(error.into()),
                    // A job that starts again lacks its first batches, and its profile says so.
                    Err(error) => {
                        tracing::error!(%id, %error, "a job's checkpoint is damaged");
                        count_undecodable("checkpoint");
                        None
                    }
                }
            }
        };
        let new = || {
            let (agent, job) = record_key::decode(&records.front()?.1.key)?;
            Some(JobFold::new(agent, job))
        };
        let Some(fold) = restored.or_else(new) else {
            return Ok(Loaded::No);
        };
        self.shared.jobs.insert(key, OpenJob::new(fold));
        Ok(Loaded::Yes)
    }
}
