//! Shares out the frequent looks at pull requests whose end no agent will announce.

use std::{
    sync::{Mutex, PoisonError},
    time::Duration,
};

use jiff::Timestamp;

/// Soon enough for a comment to be final within five seconds.
const SHORTEST: Duration = Duration::from_secs(3);
/// A third of the 900 a minute that GitHub allows, where "not modified" counts too.
const PER_REQUEST: Duration = Duration::from_millis(200);

/// Holds the time until which the allowance is spent.
#[derive(Default)]
pub(crate) struct Pace(Mutex<Timestamp>);

impl Pace {
    /// Books a look of so many requests, unless there is no room for one within `longest`.
    pub fn book(&self, now: Timestamp, requests: usize, longest: Duration) -> Option<Timestamp> {
        let mut spent = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let cost = PER_REQUEST * u32::from(u16::try_from(requests).unwrap_or(u16::MAX));
        let paid = (*spent).max(now) + cost;
        (paid < now + longest).then(|| {
            *spent = paid;
            paid.max(now + SHORTEST)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn many_pull_requests_share_one_allowance() {
        let (pace, now) = (Pace::default(), Timestamp::UNIX_EPOCH);
        let booked = (0..100).filter_map(|_| pace.book(now, 10, Duration::from_secs(10)));
        let seconds: Vec<_> = booked.map(Timestamp::as_second).collect();
        assert_eq!(seconds, [3, 4, 6, 8]);
    }
}
