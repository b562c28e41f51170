//! Folds a job's events into its profile.
