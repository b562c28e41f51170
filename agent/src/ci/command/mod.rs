//! `record`'s own job: one command on this machine, with no server.

mod caller;
mod cgroup;
mod job;
mod record;

pub use caller::Caller;
pub use record::{CannotRun, RecordedCommand, record};
