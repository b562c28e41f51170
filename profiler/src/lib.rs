//! Folds a job's events into a process tree, and seals its profile.

mod fold;

pub use fold::{JobFold, RestoreError, limits};
