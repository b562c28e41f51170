//! Runs jobs through the whole product while its parts are killed, cut off or left without
//! disk space, and judges what came of them against an undisturbed run.

mod alerts;
mod chaos;
mod jobs;
mod lock;
mod outcome;
mod parts;
mod process;
mod run;
mod tap;
mod topic;
mod verdict;
mod world;

pub use alerts::NEW_HOSTS;
pub use jobs::Workload;
pub use outcome::Outcome;
pub use run::{Faults, Scenario};
pub use topic::{EVENTS_TOPIC, add_partitions};
pub use verdict::violations;
pub use world::Backends;
