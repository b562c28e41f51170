use jiff::Timestamp;
use tokio::time::Instant;

/// The time of day.
#[derive(Debug, Clone, Copy, Default)]
pub struct Clock(Option<(Timestamp, Instant)>);

impl Clock {
    /// A clock that reads `start` now and then follows tokio's, which tests can pause.
    /// The default is the system's.
    pub fn starting_at(start: Timestamp) -> Self {
        Self(Some((start, Instant::now())))
    }

    pub fn now(&self) -> Timestamp {
        match self.0 {
            Some((start, origin)) => start + origin.elapsed(),
            None => Timestamp::now(),
        }
    }
}
