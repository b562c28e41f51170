//! One job's fold, guarded against whatever a record may hold.

use std::panic::{AssertUnwindSafe, catch_unwind};

use prost::Message;
use runprint_model::{
    batch,
    capture::is_complete,
    v1::{Envelope, EventRecord},
};
use runprint_store::JobUpdate;

use super::dead_letters::Poison;
use crate::fold::JobFold;

/// So much, expanded, is folded in well under a millisecond.
const QUICK_BYTES: usize = 16 << 10;

/// What a record did to its job.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    Repeat,
    Progress,
    /// The job is now identified or finished, which people are waiting to see.
    Milestone,
}

/// What to do about a missing batch, once the fold has no room for more that wait for it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Missing {
    /// It may be in a partition that lags.
    Await,
    GiveUp,
}

fn envelope_of(value: &[u8]) -> Envelope {
    let record = EventRecord::decode(value).unwrap_or_default();
    record.envelope.unwrap_or_default()
}

/// The epoch and sequence of a record's value. Poison comes first.
pub fn place_in_job(value: &[u8]) -> [u64; 2] {
    let envelope = envelope_of(value);
    [envelope.epoch, envelope.sequence]
}

pub struct OpenJob {
    fold: JobFold,
    identity_stored: bool,
}

impl OpenJob {
    /// `fold` is new, or as the store has it.
    pub fn new(fold: JobFold) -> Self {
        let identity_stored = fold.run().is_some();
        Self {
            fold,
            identity_stored,
        }
    }

    pub fn memory_bytes(&self) -> usize {
        self.fold.memory_bytes()
    }

    /// Whether these records' values are sure to be little work, whatever they hold.
    pub fn folds_quickly<'a>(&self, mut values: impl Iterator<Item = &'a [u8]>) -> bool {
        let expanded = |value| batch::expanded_size(&envelope_of(value));
        let room = values.try_fold(QUICK_BYTES, |room, value| {
            room.checked_sub(value.len())?.checked_sub(expanded(value))
        });
        room.is_some() && !self.fold.holds_any_back()
    }

    /// Folds a record's value. What is poison becomes a gap of the job. `None` if it has to wait
    /// for a missing batch, and cannot do so here.
    pub fn accept(&mut self, value: &[u8], missing: Missing) -> Option<(Effect, Option<Poison>)> {
        let opened = self.open(value);
        let fits = |envelope| missing == Missing::GiveUp || self.fold.has_room_for(envelope);
        if !opened.as_ref().map_or(true, fits) {
            return None;
        }
        let folded = opened.and_then(|envelope| {
            self.guarded(|fold| {
                let before = fold.undecodable_batches();
                let news = fold.accept(&envelope);
                // A batch that waits is opened only later, in the turn of another record.
                let is_suspect = fold.undecodable_batches() > before || fold.holds_back(&envelope);
                let opened = (news && is_suspect).then(|| batch::for_each_event(&envelope, drop));
                let error = opened.and_then(Result::err);
                (news, error.map(|error| Poison::new("payload", &error)))
            })
        });
        let (news, poison) =
            folded.unwrap_or_else(|poison| (self.fold.accept_undecodable(), Some(poison)));
        let fold = &self.fold;
        let effect = if !news {
            Effect::Repeat
        } else if fold.is_finished() || (fold.run().is_some() && !self.identity_stored) {
            Effect::Milestone
        } else {
            Effect::Progress
        };
        Some((effect, poison))
    }

    fn open(&self, value: &[u8]) -> Result<Envelope, Poison> {
        let record = EventRecord::decode(value).map_err(|error| Poison::new("record", &error))?;
        let is_own = |envelope: &Envelope| {
            record.agent == self.fold.agent().as_str()
                && envelope.job_id == self.fold.job_id().as_bytes()
                && envelope.sequence != 0
        };
        let stranger = || Poison::new("record", "it holds no batch of the job that its key names");
        record.envelope.filter(is_own).ok_or_else(stranger)
    }

    /// A panic would come again at each retry, and so stop every job of the partition for good.
    fn guarded<T>(&mut self, work: impl FnOnce(&mut JobFold) -> T) -> Result<T, Poison> {
        let outcome = catch_unwind(AssertUnwindSafe(|| work(&mut self.fold)));
        outcome.map_err(|_| Poison::new("fold", "the profiler panicked: see its log"))
    }

    /// What to commit for the job. If the commit fails, the job has to be evicted.
    pub fn update(&mut self, silent: bool) -> JobUpdate {
        self.update_with(|fold| {
            let sealed = (silent || fold.is_finished()).then(|| fold.profile());
            if sealed.as_ref().is_some_and(is_complete) {
                return (JobFold::completion_mark(), sealed);
            }
            (fold.checkpoint(), sealed)
        })
    }

    fn update_with(&mut self, save: impl FnOnce(&mut JobFold) -> Saved) -> JobUpdate {
        let run = self.fold.run().cloned();
        let identified = run.clone().filter(|_| !self.identity_stored);
        self.identity_stored |= identified.is_some();
        let (checkpoint, sealed) = self.guarded(save).unwrap_or_else(|_| {
            tracing::error!(id = %self.fold.profile_id(), "a job cannot be saved, and is given up");
            self.fold = JobFold::new(self.fold.agent().clone(), self.fold.job_id());
            self.fold.accept_undecodable();
            let mut profile = self.fold.profile();
            profile.run = run;
            (self.fold.checkpoint(), Some(profile))
        });
        JobUpdate {
            id: self.fold.profile_id(),
            agent: self.fold.agent().clone(),
            checkpoint,
            identified,
            sealed,
        }
    }
}

/// A checkpoint, and the profile if the job is to be sealed.
type Saved = (Vec<u8>, Option<runprint_model::v1::Profile>);

#[cfg(test)]
mod tests {
    use runprint_model::v1::{Batch, Event, GapKind};

    use super::*;

    #[test]
    fn a_small_record_is_quick_unless_it_expands_or_may_release_others() {
        let record = |sequence, events| {
            let (compression, payload) = batch::pack(&Batch {
                job_started_at: None,
                events: vec![Event::default(); events],
            });
            let envelope = Envelope {
                job_id: vec![7; 16],
                sequence,
                compression: compression.into(),
                payload,
                ..Envelope::default()
            };
            let record = EventRecord {
                agent: "vm-1".to_owned(),
                envelope: Some(envelope),
                ..EventRecord::default()
            };
            record.encode_to_vec()
        };
        let mut job = OpenJob::new(JobFold::new("vm-1".parse().unwrap(), [7; 16].into()));
        let (small, dense) = (record(1, 10), record(2, QUICK_BYTES));
        assert!(dense.len() < 100);
        assert!(job.folds_quickly([&small[..]].into_iter()));
        assert!(!job.folds_quickly([&dense[..]].into_iter()));
        assert!(!job.folds_quickly(std::iter::repeat_n(&small[..], 1000)));
        job.accept(&dense, Missing::Await);
        assert!(!job.folds_quickly([&small[..]].into_iter()));
    }

    #[test]
    fn a_job_that_makes_the_profiler_panic_is_sealed_with_a_gap() {
        let mut job = OpenJob::new(JobFold::new("vm-1".parse().unwrap(), [7; 16].into()));
        let update = job.update_with(|_| panic!("a planted fault"));
        let gaps = update.sealed.unwrap().capture.unwrap().gaps;
        assert!(
            gaps.iter()
                .any(|gap| gap.kind() == GapKind::UndecodableBatch)
        );
        let restored = JobFold::restore(&update.checkpoint).unwrap();
        assert_eq!(restored.profile_id(), update.id);
    }
}
