//! Jobs, profiles and checkpoints, in SQLite or PostgreSQL.
//!
//! Both run the same SQL, with `$1` placeholders and the column types `BIGINT` (also for
//! booleans), `TEXT` (never with a NUL) and `BYTEA`.

mod backup;
mod checkpoints;
mod database_url;
pub mod github;
mod jobs;
mod migrate;
pub mod pages;
mod privacy;
mod retention;
pub mod search;
pub mod tokens;

use std::time::{Duration, SystemTime};

use sqlx::{Any, AnyConnection, AnyPool, Connection, Executor, Transaction, any::AnyPoolOptions};

pub use backup::{BackupError, back_up};
pub use checkpoints::{Commit, JobUpdate, Lease, Position, ReadRecord, SavedJob};
pub use database_url::{DatabaseUrl, InvalidDatabaseUrl};
pub use jobs::{Job, Notice, github_host};
pub use retention::ExpiryCursor;

const CONNECTIONS: u32 = 8;
const CONNECTION_WAIT: Duration = Duration::from_secs(15);
const SQLITE_SESSION: &str = "PRAGMA busy_timeout = 15000; PRAGMA synchronous = FULL";
/// A replica that freezes inside a transaction must not hold its locks for ever.
const POSTGRES_SESSION: &str = "SET idle_in_transaction_session_timeout = '60s'";

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("database: {0}")]
    Database(#[from] sqlx::Error),
    #[error("migration: {0}")]
    Migration(#[from] sqlx::migrate::MigrateError),
    #[error("a stored message cannot be decoded: {0}")]
    Decode(#[from] prost::DecodeError),
    #[error("a stored id is invalid: {0}")]
    Id(#[from] runprint_model::InvalidId),
    #[error("another profiler has taken over partition {0}, or one of its jobs")]
    Fenced(u32),
    #[error("another commenter has taken over the task")]
    TaskTakenOver,
    #[error("profiles from before an upgrade are still being indexed")]
    Indexing,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Dialect {
    Sqlite,
    Postgres,
}

/// A handle that is cheap to clone.
#[derive(Debug, Clone)]
pub struct Store {
    pool: AnyPool,
    dialect: Dialect,
}

impl Store {
    /// Connects, and brings the schema up to date. Any number of replicas may do so at once.
    pub async fn open(url: &DatabaseUrl) -> Result<Self, StoreError> {
        let options = AnyPoolOptions::new().max_connections(CONNECTIONS);
        Self::connect(options, url.with_secrets(), url.dialect()).await
    }

    /// A SQLite store that lasts as long as its handles.
    pub async fn in_memory() -> Result<Self, StoreError> {
        let options = AnyPoolOptions::new()
            .max_connections(1)
            .test_before_acquire(false)
            .idle_timeout(None)
            .max_lifetime(None);
        Self::connect(options, "sqlite::memory:", Dialect::Sqlite).await
    }

    async fn connect(
        options: AnyPoolOptions,
        url: &str,
        dialect: Dialect,
    ) -> Result<Self, StoreError> {
        sqlx::any::install_default_drivers();
        let session = match dialect {
            Dialect::Sqlite => SQLITE_SESSION,
            Dialect::Postgres => POSTGRES_SESSION,
        };
        // The pool would retry a refused connection, and then report only a timeout.
        let first = tokio::time::timeout(CONNECTION_WAIT, AnyConnection::connect(url)).await;
        first
            .map_err(|late| sqlx::Error::Io(late.into()))??
            .close()
            .await?;
        let pool = options
            .acquire_timeout(CONNECTION_WAIT)
            .after_connect(move |connection, _| {
                Box::pin(async move { connection.execute(session).await.map(drop) })
            })
            .connect(url)
            .await?;
        let store = Self { pool, dialect };
        store.migrate().await?;
        Ok(store)
    }

    /// Succeeds if the database answers.
    pub async fn ping(&self) -> Result<(), StoreError> {
        self.pool.execute("SELECT 1").await?;
        Ok(())
    }

    /// A transaction that will write. SQLite takes its lock at once, because one that
    /// starts as a reader fails, rather than waits, when it meets another writer.
    async fn begin(&self) -> Result<Transaction<'static, Any>, StoreError> {
        Ok(match self.dialect {
            Dialect::Sqlite => self.pool.begin_with("BEGIN IMMEDIATE").await?,
            Dialect::Postgres => self.pool.begin().await?,
        })
    }
}

fn now_ms() -> i64 {
    let elapsed = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    i64::try_from(elapsed.as_millis()).unwrap_or(i64::MAX)
}
