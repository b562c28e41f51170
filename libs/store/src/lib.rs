//! Jobs, profiles and checkpoints, in SQLite or PostgreSQL. Rows go in and out: what they mean is
//! decided in the model.
//!
//! Both run the same SQL, with `$1` placeholders and the column types `BIGINT` (also for
//! booleans), `TEXT` (never with a NUL) and `BYTEA`.

pub mod alerts;
mod backup;
mod checkpoints;
mod database_url;
mod error;
pub mod github;
mod jobs;
mod migrate;
pub mod pages;
mod progress;
mod purge;
mod repo_id;
mod retention;
mod rows;
mod rules;
pub mod search;
mod store;
pub mod tokens;

pub use backup::{BackupError, back_up, restore};
pub use checkpoints::{Commit, JobUpdate, Lease, Position, ReadRecord, SavedJob};
pub use database_url::{DatabaseUrl, InvalidDatabaseUrl};
pub use error::StoreError;
pub use jobs::{Notice, ReportedJob};
pub use progress::{PROGRESS_LIFE_MS, Progress};
pub use repo_id::RepoId;
pub use retention::ExpiryCursor;
pub use rows::github_host;
pub use store::Store;
