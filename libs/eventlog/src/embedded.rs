//! The log as one SQLite table, for a single host.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::{File, TryLockError},
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use async_trait::async_trait;
use futures::TryStreamExt;
use nix::sys::statvfs::statvfs;
use sqlx::{
    Executor, SqlitePool,
    sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous},
};
use tokio::{
    sync::watch,
    time::{sleep, timeout},
};

use crate::log::{
    Assignment, Entry, Log, LogError, LogRecord, READ_BYTES, READ_RECORDS, Reader, Topic,
};

/// AUTOINCREMENT, so that no offset is used again once its record has expired.
const SCHEMA: &str = "
    CREATE TABLE IF NOT EXISTS records (
        position INTEGER PRIMARY KEY AUTOINCREMENT,
        topic TEXT NOT NULL,
        appended_s INTEGER NOT NULL,
        key BLOB NOT NULL,
        value BLOB NOT NULL
    );
    CREATE INDEX IF NOT EXISTS records_by_topic ON records (topic, position);
    CREATE TABLE IF NOT EXISTS expired (topic TEXT PRIMARY KEY, next_position INTEGER NOT NULL);
    CREATE TABLE IF NOT EXISTS identity (id TEXT NOT NULL);
    INSERT INTO identity SELECT 'embedded/' || lower(hex(randomblob(16)))
        WHERE NOT EXISTS (SELECT 1 FROM identity);
";
/// It has earlier versions of pages, with what has been deleted since.
const EMPTY_WRITE_AHEAD_LOG: &str = "PRAGMA wal_checkpoint(TRUNCATE)";
const EXPIRED_AT_ONCE: i64 = 1_000;
/// The largest request, as it stands in the write-ahead log and then in the file.
const ROOM_FOR_A_BATCH: u64 = 16 << 20;
const LOCK_WAIT: Duration = Duration::from_secs(15);
/// How soon what another process did is noticed.
const POLL_INTERVAL: Duration = Duration::from_millis(250);

pub struct Embedded {
    id: String,
    path: PathBuf,
    /// One connection, so that appends queue here and not in SQLite's sleeping lock.
    writer: SqlitePool,
    readers: SqlitePool,
    appended: watch::Sender<()>,
}

impl Embedded {
    pub async fn open(path: &Path) -> Result<Self, LogError> {
        // SQLite does not wait for its turn when several processes set a new file up at once.
        let setup = lock_file(path, "setup")?;
        let _turn = tokio::task::spawn_blocking(|| setup.lock().map(|()| setup))
            .await
            .map_err(std::io::Error::other)??;
        let options = SqliteConnectOptions::new()
            .filename(path)
            .create_if_missing(true)
            .journal_mode(SqliteJournalMode::Wal)
            .synchronous(SqliteSynchronous::Full)
            .pragma("secure_delete", "ON")
            .busy_timeout(LOCK_WAIT);
        let pool = |size| {
            SqlitePoolOptions::new()
                .max_connections(size)
                .acquire_timeout(LOCK_WAIT)
        };
        let writer = pool(1).connect_with(options.clone()).await?;
        writer.execute(SCHEMA).await?;
        Ok(Self {
            id: sqlx::query_scalar("SELECT id FROM identity")
                .fetch_one(&writer)
                .await?,
            path: path.to_owned(),
            writer,
            readers: pool(4).connect_with(options).await?,
            appended: watch::Sender::new(()),
        })
    }
}

#[async_trait]
impl Log for Embedded {
    fn id(&self) -> &str {
        &self.id
    }

    async fn append(&self, topic: Topic, records: Vec<LogRecord>) -> Result<(), LogError> {
        let now = seconds_ago(Duration::ZERO);
        let mut transaction = self.writer.begin_with("BEGIN IMMEDIATE").await?;
        for record in records {
            sqlx::query(
                "INSERT INTO records (topic, appended_s, key, value) VALUES ($1, $2, $3, $4)",
            )
            .bind(topic.name())
            .bind(now)
            .bind(record.key)
            .bind(record.value)
            .execute(&mut *transaction)
            .await?;
        }
        transaction.commit().await?;
        self.appended.send_replace(());
        Ok(())
    }

    async fn expire(&self, age: Duration, needed_from: u64) -> Result<u64, LogError> {
        let mut transaction = self.writer.begin_with("BEGIN IMMEDIATE").await?;
        let query = sqlx::query_as(
            "DELETE FROM records
             WHERE position IN (SELECT position FROM records ORDER BY position LIMIT $1)
             AND appended_s <= $2 AND (topic <> $3 OR position < $4) RETURNING topic, position",
        );
        let query = query.bind(EXPIRED_AT_ONCE).bind(seconds_ago(age));
        let query = query
            .bind(Topic::Events.name())
            .bind(needed_from.cast_signed());
        let mut gone: Vec<(String, i64)> = query.fetch_all(&mut *transaction).await?;
        let count = gone.len() as u64;
        gone.sort();
        for (topic, newest) in BTreeMap::from_iter(gone) {
            let sql = "INSERT INTO expired VALUES ($1, $2 + 1) ON CONFLICT (topic)
                DO UPDATE SET next_position = max(next_position, $2 + 1)";
            sqlx::query(sql)
                .bind(topic)
                .bind(newest)
                .execute(&mut *transaction)
                .await?;
        }
        transaction.commit().await?;
        if count > 0 {
            self.writer.execute(EMPTY_WRITE_AHEAD_LOG).await?;
        }
        Ok(count)
    }

    async fn expired_offset(&self, topic: Topic, _partition: u32) -> Result<u64, LogError> {
        let query = sqlx::query_scalar("SELECT next_position FROM expired WHERE topic = $1");
        let found = query.bind(topic.name()).fetch_optional(&self.readers);
        Ok(found.await?.unwrap_or(0))
    }

    async fn probe(&self) -> Result<(), LogError> {
        let disk = statvfs(&self.path).map_err(std::io::Error::from)?;
        if disk.blocks_available().saturating_mul(disk.fragment_size()) < ROOM_FOR_A_BATCH {
            return Err(std::io::Error::other("its disk is full").into());
        }
        let transaction = self.writer.begin_with("BEGIN IMMEDIATE").await?;
        Ok(transaction.rollback().await?)
    }

    async fn close(&self) -> Result<(), LogError> {
        self.readers.close().await;
        let emptied = self.writer.execute(EMPTY_WRITE_AHEAD_LOG).await;
        self.writer.close().await;
        Ok(emptied.map(drop)?)
    }

    /// The one partition goes to whoever holds the group's lock file.
    fn join(&self, topic: Topic, group: &str) -> Result<Assignment, LogError> {
        let lock = lock_file(&self.path, &format!("{}.{group}", topic.name()))?;
        let (assign, assignment) = watch::channel(BTreeSet::new());
        tokio::spawn(async move {
            while !assign.is_closed() {
                match lock.try_lock() {
                    Ok(()) => {
                        assign.send_replace([0].into());
                        return assign.closed().await;
                    }
                    Err(TryLockError::WouldBlock) => sleep(POLL_INTERVAL).await,
                    Err(error) => return tracing::error!(%error, "cannot lock the embedded log"),
                }
            }
        });
        Ok(assignment)
    }

    fn read(&self, topic: Topic, _partition: u32, from: u64) -> Result<Box<dyn Reader>, LogError> {
        Ok(Box::new(Cursor {
            pool: self.readers.clone(),
            appended: self.appended.clone(),
            topic,
            next: from,
        }))
    }

    async fn end_offset(&self, topic: Topic, _partition: u32) -> Result<u64, LogError> {
        let query = sqlx::query_scalar("SELECT max(position) FROM records WHERE topic = $1");
        let newest: Option<u64> = query.bind(topic.name()).fetch_one(&self.readers).await?;
        Ok(newest.map_or(0, |newest| newest + 1))
    }
}

struct Cursor {
    pool: SqlitePool,
    appended: watch::Sender<()>,
    topic: Topic,
    next: u64,
}

impl Cursor {
    async fn fetch(&self) -> Result<Vec<Entry>, LogError> {
        let mut rows = sqlx::query_as(
            "SELECT position, key, value FROM records WHERE topic = $1 AND position >= $2
             ORDER BY position LIMIT $3",
        )
        .bind(self.topic.name())
        .bind(self.next.cast_signed())
        .bind((READ_RECORDS as u64).cast_signed())
        .fetch(&self.pool);
        let (mut entries, mut bytes) = (Vec::new(), 0);
        while bytes < READ_BYTES
            && let Some((offset, key, value)) = rows.try_next().await?
        {
            let record = LogRecord { key, value };
            bytes += record.value.len();
            entries.push(Entry { offset, record });
        }
        Ok(entries)
    }
}

#[async_trait]
impl Reader for Cursor {
    async fn next(&mut self) -> Result<Vec<Entry>, LogError> {
        loop {
            let mut appended = self.appended.subscribe();
            let entries = self.fetch().await?;
            if let Some(last) = entries.last() {
                self.next = last.offset + 1;
                return Ok(entries);
            }
            let _ = timeout(POLL_INTERVAL, appended.changed()).await;
        }
    }
}

fn lock_file(log: &Path, purpose: &str) -> std::io::Result<File> {
    File::create(log.with_added_extension(format!("{purpose}.lock")))
}

fn seconds_ago(age: Duration) -> i64 {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    now.saturating_sub(age).as_secs().cast_signed()
}
