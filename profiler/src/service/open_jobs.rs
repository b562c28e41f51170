//! The folds that are in memory, and how much of it they take. Those that are not have a
//! checkpoint in the store.

use std::{
    cmp::Reverse,
    sync::{
        Arc, Mutex, PoisonError,
        atomic::{AtomicUsize, Ordering},
    },
};

use dashmap::DashMap;
use runprint_model::ProfileId;

use super::open_job::OpenJob;

/// What keeping a job costs besides its fold.
const ENTRY_BYTES: usize = 1024;

/// A job's partition and id. Only that partition's task touches the job.
pub type Key = (u32, ProfileId);

struct Held {
    /// Apart from the map's lock, which other partitions must not wait for while it is folded.
    job: Arc<Mutex<OpenJob>>,
    bytes: usize,
}

#[derive(Default)]
pub struct OpenJobs {
    jobs: DashMap<Key, Held>,
    bytes: AtomicUsize,
}

impl OpenJobs {
    pub fn bytes(&self) -> usize {
        self.bytes.load(Ordering::Relaxed)
    }

    /// `None` if the job is not in memory.
    pub fn bytes_of(&self, key: Key) -> Option<usize> {
        self.jobs.get(&key).map(|held| held.bytes)
    }

    pub fn insert(&self, key: Key, job: OpenJob) {
        let bytes = job.memory_bytes() + ENTRY_BYTES;
        let job = Arc::new(Mutex::new(job));
        let replaced = self.jobs.insert(key, Held { job, bytes });
        self.account(replaced.map_or(0, |held| held.bytes), bytes);
    }

    pub fn evict(&self, key: Key) {
        if let Some((_, held)) = self.jobs.remove(&key) {
            self.account(held.bytes, 0);
        }
    }

    pub fn evict_partition(&self, partition: u32) {
        for (id, _) in self.largest_first(partition) {
            self.evict((partition, id));
        }
    }

    pub fn largest_first(&self, partition: u32) -> Vec<(ProfileId, usize)> {
        let own = self.jobs.iter().filter(|held| held.key().0 == partition);
        let mut sizes: Vec<_> = own.map(|held| (held.key().1, held.bytes)).collect();
        sizes.sort_unstable_by_key(|(_, bytes)| Reverse(*bytes));
        sizes
    }

    /// Works on a job, which must have been inserted.
    pub fn with<T>(&self, key: Key, work: impl FnOnce(&mut OpenJob) -> T) -> T {
        let job = Arc::clone(&self.jobs.get(&key).expect("the job was loaded").job);
        let mut job = job.lock().unwrap_or_else(PoisonError::into_inner);
        let outcome = work(&mut job);
        let bytes = job.memory_bytes() + ENTRY_BYTES;
        if let Some(mut held) = self.jobs.get_mut(&key) {
            self.account(std::mem::replace(&mut held.bytes, bytes), bytes);
        }
        outcome
    }

    fn account(&self, before: usize, after: usize) {
        self.bytes
            .fetch_add(after.wrapping_sub(before), Ordering::Relaxed);
    }
}
