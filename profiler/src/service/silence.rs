//! Decides which of a partition's open jobs have fallen silent.
//!
//! A job is silent when the log had nothing of it for the whole deadline. That is known
//! only once the partition has been read to where it ended after that time, so a profiler
//! that lags seals nothing early.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use runprint_model::ProfileId;

/// The log's end is asked for at least this often, to learn of lag and of outages.
const PROBE_INTERVAL: Duration = Duration::from_secs(5);

pub struct Silence {
    deadline: Duration,
    heard: HashMap<ProfileId, Instant>,
    probed_at: Instant,
    /// Where the partition ended at `probed_at`, until it has been read that far.
    horizon: Option<u64>,
}

impl Silence {
    pub fn new(deadline: Duration, open: Vec<ProfileId>, now: Instant) -> Self {
        Self {
            deadline,
            heard: open.into_iter().map(|id| (id, now)).collect(),
            probed_at: now,
            horizon: None,
        }
    }

    pub fn open_jobs(&self) -> usize {
        self.heard.len()
    }

    pub fn is_open(&self, id: ProfileId) -> bool {
        self.heard.contains_key(&id)
    }

    pub fn hear(&mut self, id: ProfileId, now: Instant) {
        self.heard.insert(id, now);
    }

    pub fn close(&mut self, id: ProfileId) {
        self.heard.remove(&id);
    }

    pub fn wants_probe(&self, now: Instant) -> bool {
        now - self.probed_at >= PROBE_INTERVAL
            || (self.horizon.is_none() && self.overdue(now).next().is_some())
    }

    /// `end` is the partition's end, as asked for at `asked_at`.
    pub fn probed(&mut self, asked_at: Instant, end: u64) {
        self.probed_at = asked_at;
        self.horizon = Some(end);
    }

    /// While the log is away no agent can be heard, so every job's time starts again.
    pub fn probe_failed(&mut self, now: Instant) {
        self.heard.values_mut().for_each(|heard| *heard = now);
        self.probed_at = now;
        self.horizon = None;
    }

    /// `next_offset` is how far the partition has been read.
    pub fn silent(&mut self, next_offset: u64) -> Vec<ProfileId> {
        match self.horizon.take_if(|end| next_offset >= *end) {
            Some(_) => self.overdue(self.probed_at).collect(),
            None => Vec::new(),
        }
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
        let start = Instant::now();
        (Silence::new(SECOND * 2, ids.into(), start), ids, start)
    }

    #[test]
    fn nothing_is_silent_while_the_reader_lags() {
        let (mut silence, [quiet, late], start) = two_jobs();
        assert!(!silence.wants_probe(start + SECOND));
        assert!(silence.wants_probe(start + SECOND * 2));
        silence.probed(start + SECOND * 2, 100);
        assert_eq!(silence.silent(99), []);
        silence.hear(late, start + SECOND * 3);
        assert_eq!(silence.silent(100), [quiet]);
    }

    #[test]
    fn an_end_from_before_the_deadline_proves_nothing() {
        let (mut silence, _, start) = two_jobs();
        silence.probed(start + SECOND, 100);
        assert_eq!(silence.silent(100), []);
    }

    #[test]
    fn an_outage_of_the_log_is_not_silence() {
        let (mut silence, _, start) = two_jobs();
        silence.probe_failed(start + SECOND * 9);
        silence.probed(start + SECOND * 10, 0);
        assert_eq!(silence.silent(0), []);
        silence.probed(start + SECOND * 11, 0);
        assert_eq!(silence.silent(0).len(), 2);
    }
}
