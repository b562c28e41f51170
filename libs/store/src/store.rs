//! The pool of connections, and its transactions.

use std::time::Duration;

use sqlx::{Any, AnyPool, Connection, Executor, Transaction, any::AnyPoolOptions};

use crate::{
    database_url::{DatabaseUrl, Dialect},
    error::StoreError,
};

const CONNECTIONS: u32 = 8;
const CONNECTION_WAIT: Duration = Duration::from_secs(15);
/// What is deleted is overwritten, or a purged name would stay in a free page.
const SQLITE_SESSION: &str =
    "PRAGMA busy_timeout = 15000; PRAGMA synchronous = FULL; PRAGMA secure_delete = ON";
/// A replica that freezes inside a transaction must not hold its locks for ever. A restore tells
/// by the name that the store is in use.
const POSTGRES_SESSION: &str = "SET idle_in_transaction_session_timeout = '60s';
    SET application_name = 'runprint'; SET client_encoding = 'UTF8'";
/// The planner takes a probe for each trail for costly, and would compile the statement first,
/// start workers, or read a whole table.
const POSTGRES_SNAPSHOT: &str = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;
    SET LOCAL jit = off; SET LOCAL max_parallel_workers_per_gather = 0;
    SET LOCAL random_page_cost = 1.1; SET LOCAL statement_timeout = '30s'";

/// A handle that is cheap to clone.
#[derive(Debug, Clone)]
pub struct Store {
    pub(crate) pool: AnyPool,
    pub(crate) dialect: Dialect,
}

impl Store {
    /// Connects, and brings the schema up to date. Any number of replicas may do so at once.
    pub async fn open(url: &DatabaseUrl) -> Result<Self, StoreError> {
        let options = AnyPoolOptions::new().max_connections(CONNECTIONS);
        Self::connect(options, url).await
    }

    /// A SQLite store that lasts as long as its handles.
    pub async fn in_memory() -> Result<Self, StoreError> {
        let options = AnyPoolOptions::new()
            .max_connections(1)
            .test_before_acquire(false)
            .idle_timeout(None)
            .max_lifetime(None);
        Self::connect(options, &DatabaseUrl::in_memory()).await
    }

    async fn connect(options: AnyPoolOptions, url: &DatabaseUrl) -> Result<Self, StoreError> {
        let dialect = url.dialect();
        let session = match dialect {
            Dialect::Sqlite => SQLITE_SESSION,
            Dialect::Postgres => POSTGRES_SESSION,
        };
        // The pool would retry a refused connection or a damaged file, and report only a timeout.
        let first = tokio::time::timeout(CONNECTION_WAIT, url.connect()).await;
        let (mut first, url) = first.map_err(|late| sqlx::Error::Io(late.into()))??;
        first.execute(session).await?;
        first.close().await?;
        let pool = options
            .acquire_timeout(CONNECTION_WAIT)
            .after_connect(move |connection, _| {
                Box::pin(async move { connection.execute(session).await.map(drop) })
            })
            .connect(&url)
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

    /// SQLite's write-ahead log has earlier versions of pages, with what has been deleted since.
    pub async fn empty_write_ahead_log(&self) -> Result<(), StoreError> {
        if self.dialect == Dialect::Sqlite {
            self.pool.execute("PRAGMA wal_checkpoint(TRUNCATE)").await?;
        }
        Ok(())
    }

    /// Ends every handle's connections. A SQLite store is then whole in its one file.
    pub async fn close(&self) -> Result<(), StoreError> {
        let emptied = self.empty_write_ahead_log().await;
        self.pool.close().await;
        emptied
    }

    /// A transaction that only reads, and sees one state.
    pub(crate) async fn snapshot(&self) -> Result<Transaction<'static, Any>, StoreError> {
        Ok(match self.dialect {
            Dialect::Sqlite => self.pool.begin().await?,
            Dialect::Postgres => self.pool.begin_with(POSTGRES_SNAPSHOT).await?,
        })
    }

    /// A transaction that will write. SQLite takes its lock at once, because one that
    /// starts as a reader fails, rather than waits, when it meets another writer.
    pub(crate) async fn begin(&self) -> Result<Transaction<'static, Any>, StoreError> {
        Ok(match self.dialect {
            Dialect::Sqlite => self.pool.begin_with("BEGIN IMMEDIATE").await?,
            Dialect::Postgres => self.pool.begin().await?,
        })
    }
}
