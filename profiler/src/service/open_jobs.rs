//! The folds that are in memory. Those that are not have a checkpoint in the store.

use dashmap::DashMap;
use metrics::counter;
use prost::Message;
use runprint_model::{ProfileId, v1::EventRecord};
use runprint_store::JobUpdate;

use crate::JobFold;

/// A job's partition and id. Only that partition's task touches the job.
pub type Key = (u32, ProfileId);

/// What a record did to its job.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effect {
    Repeat,
    Progress,
    /// The job is now identified or finished, which people are waiting to see.
    Milestone,
}

struct OpenJob {
    fold: JobFold,
    identity_stored: bool,
}

#[derive(Default)]
pub struct OpenJobs(DashMap<Key, OpenJob>);

impl OpenJobs {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn contains(&self, key: Key) -> bool {
        self.0.contains_key(&key)
    }

    /// `fold` is new, or as the store has it.
    pub fn insert(&self, key: Key, fold: JobFold) {
        let identity_stored = fold.run().is_some();
        self.0.insert(
            key,
            OpenJob {
                fold,
                identity_stored,
            },
        );
    }

    pub fn evict(&self, key: Key) {
        self.0.remove(&key);
    }

    pub fn evict_partition(&self, partition: u32) {
        self.0.retain(|key, _| key.0 != partition);
    }

    /// Folds a record's value into its job, which must have been inserted.
    pub fn accept(&self, key: Key, value: &[u8]) -> Effect {
        let mut job = self.0.get_mut(&key).expect("the job was loaded");
        let OpenJob {
            fold,
            identity_stored,
        } = &mut *job;
        let of_agent = |record: &EventRecord| record.agent == fold.agent().as_str();
        let record = EventRecord::decode(value).ok().filter(of_agent);
        let news = if let Some(envelope) = record.and_then(|record| record.envelope) {
            let before = fold.undecodable_batches();
            let news = fold.accept(&envelope);
            count_undecodable("payload", fold.undecodable_batches().saturating_sub(before));
            news
        } else {
            count_undecodable("record", 1);
            fold.accept_undecodable()
        };
        if !news {
            Effect::Repeat
        } else if fold.is_finished() || (fold.run().is_some() && !*identity_stored) {
            Effect::Milestone
        } else {
            Effect::Progress
        }
    }

    /// What to commit for a job, which must have been inserted. If the commit fails, the job
    /// has to be evicted.
    pub fn update(&self, key: Key, silent: bool) -> JobUpdate {
        let mut job = self.0.get_mut(&key).expect("the job was loaded");
        let identified = job.fold.run().filter(|_| !job.identity_stored).cloned();
        job.identity_stored |= identified.is_some();
        let fold = &job.fold;
        JobUpdate {
            id: key.1,
            agent: fold.agent().clone(),
            checkpoint: fold.checkpoint(),
            identified,
            sealed: (silent || fold.is_finished()).then(|| fold.profile()),
        }
    }
}

pub fn count_undecodable(part: &'static str, count: u64) {
    if count > 0 {
        counter!("runprint_profiler_undecodable_total", "part" => part).increment(count);
        tracing::warn!(part, count, "undecodable");
    }
}
