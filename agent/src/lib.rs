//! Records what CI jobs execute and reach.
//!
//! `kernel` loads the probes and reads their ring. `tracker` gives each record to its job, whose
//! `sensors` make events of it, in batches for a `sink`. `ci` tells the tracker what a job is.

mod batcher;
pub mod ci;
pub mod daemon;
pub mod enrol;
mod folder;
mod handoff;
pub mod kernel;
pub mod kubernetes;
mod masking;
pub mod one_job;
mod procfs;
pub mod sensors;
pub mod sink;
pub mod tracker;
mod wiped;
