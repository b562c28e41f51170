//! Alerts: the jobs that show each, who accepted it, and the events that tell of both.

mod decide;
mod events;
mod raise;
mod read;

pub(crate) use self::raise::{forget_profile, raise};
pub use self::{decide::Decided, raise::Raised, read::JobCounts};
