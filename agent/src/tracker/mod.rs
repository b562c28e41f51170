//! Follows jobs from their start to their end, and gives each of the ring's records to its job.
//! What a job is, and what its steps are called, it learns from a [`CiJob`].

mod ci_job;
mod jobs;
mod late;
mod polling;
mod rest;
mod serving;
mod units;
mod watched;

pub use ci_job::{CiJob, DeclaredStart, Sighting};
pub use jobs::{TrackerSettings, TrackerState};
pub use polling::Tracker;
