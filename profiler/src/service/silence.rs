//! Decides which of a partition's open jobs have fallen silent.
//!
//! A job is silent when the log had nothing of it for the whole deadline. Its records may be in
//! any partition, so that is known only once all of them have been read to where they ended
//! after that time. So a profiler that lags has nothing sealed early.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use runprint_model::ProfileId;

pub struct Silence {
    deadline: Duration,
    heard: HashMap<ProfileId, Instant>,
    /// A time, and where each partition ended then. The last is dropped once it is read that far.
    horizon: Option<(Instant, Vec<u64>)>,
}

impl Silence {
    pub fn new(deadline: Duration) -> Self {
        Self {
            deadline,
            heard: HashMap::new(),
            horizon: None,
        }
    }

    pub fn open_jobs(&self) -> usize {
        self.heard.len()
    }

    pub fn is_open(&self, id: ProfileId) -> bool {
        self.heard.contains_key(&id)
    }

    /// Starts the time of a job that is open in the store, unless it runs already.
    pub fn notice(&mut self, id: ProfileId, now: Instant) {
        self.heard.entry(id).or_insert(now);
    }

    pub fn hear(&mut self, id: ProfileId, now: Instant) {
        self.heard.insert(id, now);
    }

    pub fn close(&mut self, id: ProfileId) {
        self.heard.remove(&id);
    }

    /// While the log is away no agent can be heard, so every job's time starts again.
    pub fn restart(&mut self, now: Instant) {
        self.heard.values_mut().for_each(|heard| *heard = now);
        self.horizon = None;
    }

    pub fn wants_horizon(&self, now: Instant) -> bool {
        self.horizon.is_none() && self.overdue(now).next().is_some()
    }

    pub fn set_horizon(&mut self, asked_at: Instant, ends: Vec<u64>) {
        self.horizon = Some((asked_at, ends));
    }

    /// One that has yet to be read to the horizon.
    pub fn unread_partition(&self) -> Option<u32> {
        let (_, ends) = self.horizon.as_ref()?;
        ends.len().checked_sub(1)?.try_into().ok()
    }

    /// Takes how far [`Self::unread_partition`] has been read, and says whether that is enough.
    pub fn note_read(&mut self, next_offset: u64) -> bool {
        let ends = self.horizon.as_mut().map(|(_, ends)| ends);
        ends.is_some_and(|ends| ends.pop_if(|end| next_offset >= *end).is_some())
    }

    pub fn take_silent(&mut self) -> Vec<ProfileId> {
        let passed = self.horizon.take_if(|(_, ends)| ends.is_empty());
        passed.map_or_else(Vec::new, |(at, _)| self.overdue(at).collect())
    }

    fn overdue(&self, at: Instant) -> impl Iterator<Item = ProfileId> {
        let jobs = self.heard.iter();
        jobs.filter(move |(_, heard)| at - **heard >= self.deadline)
            .map(|(id, _)| *id)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    fn two_jobs() -> (Silence, [ProfileId; 2], Instant) {
        let ids = [1, 2].map(|job| ProfileId::derive(&"a".parse().unwrap(), [job; 16].into()));
        let (mut silence, start) = (Silence::new(SECOND * 2), Instant::now());
        for id in ids {
            silence.notice(id, start);
        }
        (silence, ids, start)
    }

    #[test]
    fn nothing_is_silent_while_any_partition_lags() {
        let (mut silence, [quiet, late], start) = two_jobs();
        assert!(!silence.wants_horizon(start + SECOND));
        assert!(silence.wants_horizon(start + SECOND * 2));
        silence.set_horizon(start + SECOND * 2, vec![100, 7]);
        assert!(silence.note_read(7) && !silence.note_read(99));
        assert_eq!(silence.unread_partition(), Some(0));
        assert_eq!(silence.take_silent(), []);
        silence.hear(late, start + SECOND * 3);
        assert!(silence.note_read(100));
        assert_eq!(silence.take_silent(), [quiet]);
    }

    #[test]
    fn an_outage_of_the_log_is_not_silence() {
        let (mut silence, _, start) = two_jobs();
        silence.set_horizon(start + SECOND * 2, Vec::new());
        silence.restart(start + SECOND * 9);
        assert_eq!(silence.take_silent(), []);
        assert!(!silence.wants_horizon(start + SECOND * 10));
        assert!(silence.wants_horizon(start + SECOND * 11));
    }
}
