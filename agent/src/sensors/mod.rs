//! Turns the ring's records into a job's events, with one module for each kind. None of them
//! knows a CI system. A new kind is a module here, and a field of [`JobSensors`].

mod args;
pub mod files;
mod job;
pub mod network;
pub mod processes;

pub use args::SensorArgs;
pub use job::{JobSensors, SENSORS};
