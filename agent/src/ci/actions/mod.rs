//! All that the agent knows about the GitHub Actions runner.

mod container_hooks;
pub mod identity;
pub mod installed;
mod job;
mod job_message;
mod log;
mod masked_json;
mod pods;
mod runner;
pub mod summary;
mod used;
mod worker;
mod workers;

pub use job::ActionsJob;
pub use log::{Entry, LogReader};
pub use workers::{Caller, Workers};
