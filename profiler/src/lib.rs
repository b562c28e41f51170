//! Folds a job's events into a process tree, and seals its profile.

mod fold;
#[cfg(feature = "service")]
pub mod service;

pub use fold::{JobFold, RestoreError, limits};
